"""The attacks beside Foolbox's and ART's, on the same photographs. It needs the `peers` extra.

    python benchmarks/attack_speed.py ../shared/data

Each contender is warmed up first. The peers get the plain float32 module and return unrounded tensors, in
batches of four where that helps them.
"""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import median

import torch
from photos import parse_photos

from eigentilt import vision
from eigentilt.io.images import load_images
from eigentilt.vision import attacks

# Foolbox's defaults take 90,000 steps. This step size and constant did best of five on tuning photographs.
CW_LADDER = [(1, 50), (3, 50), (3, 100)]  # rounds of the search for c, and steps in each
CW_STEP_SIZE, CW_FIRST_CONSTANT = 5e-4, 0.008
PEER_BATCH = 4
ART_SECONDS_EACH = 60


def timed(run, images):
    start = time.perf_counter()
    return run(images), (time.perf_counter() - start) / len(images)


class Race:
    def __init__(self, model, images):
        self.model, self.images = model, images
        self.labels = model.logits(images).argmax(dim=1)

    def fooled(self, attacked):
        return self.model.logits(attacked).argmax(dim=1) != self.labels

    def report(self, name, attacked, seconds, ours=None):
        """Prints a row, and returns the median L2, in which a failure counts as infinite."""
        changes, fooled = attacked - self.images, self.fooled(attacked)
        l2 = median(changes.flatten(1).norm(dim=1).where(fooled, torch.inf).tolist())
        saved = int(self.fooled((attacked * 255).round() / 255).sum())
        cells = [name, f"{seconds:.2f}", f"{seconds / ours:.1f}×" if ours else "", f"{l2:.3f}"]
        print(f"| {' | '.join(cells)} | {int(fooled.sum())} | {saved} |", flush=True)
        return l2

    def ours(self, name, attack):
        outcomes, seconds = timed(partial(attack, self.model), self.images)
        return seconds, self.report(name, torch.stack([outcome.image for outcome in outcomes]), seconds)

    def foolbox(self, name, attack, ours, batch=PEER_BATCH, **settings):
        import foolbox

        normalising = {"mean": self.model.mean, "std": self.model.std, "axis": -3}
        peer = foolbox.PyTorchModel(self.model.module, (0, 1), device="cpu", preprocessing=normalising)

        def run(images):
            batches = zip(images.split(batch), self.labels.split(batch), strict=True)
            attacked = torch.cat([attack.run(peer, *each, **settings) for each in batches])
            return attacked.where(attacked.any(dim=(1, 2, 3), keepdim=True), images)  # its CW fails in black

        return self.report(name, *timed(run, self.images), ours)


def against_foolbox(race, methods):
    from foolbox import attacks as theirs

    print(
        "| Attack | Seconds each | Ours is faster by | Median L2 | Fooled | Fooled as 8 bits |\n"
        + "|---" * 6
        + "|"
    )
    if "deepfool" in methods:
        seconds, _ = race.ours("DeepFool", attacks.deepfool)
        race.ours("DeepFool, unrounded", partial(attacks.deepfool, rounded=False))
        # In a batch, Foolbox goes on with finished images until the last is done.
        race.foolbox("Foolbox's DeepFool", theirs.L2DeepFoolAttack(), seconds, batch=1)
    if "pgd" in methods:
        for norm, peer, budget in (("linf", theirs.LinfPGD, 4 / 255), ("l2", theirs.L2PGD, 2.0)):
            seconds, _ = race.ours(f"PGD in {norm}, 10 steps", partial(attacks.pgd, budget=budget, norm=norm))
            race.foolbox("Foolbox's PGD", peer(steps=10, rel_stepsize=0.25), seconds, epsilon=budget)
    if "cw" in methods:
        seconds, _ = race.ours("CW", attacks.cw)
        _, l2 = race.ours("CW, unrounded", partial(attacks.cw, rounded=False))
        for rounds, steps in CW_LADDER:
            peer = theirs.L2CarliniWagnerAttack(rounds, steps, CW_STEP_SIZE, 0, CW_FIRST_CONSTANT, False)
            if race.foolbox(f"Foolbox's CW, {rounds} × {steps} steps", peer, seconds) <= l2:
                break


def our_jsma(name, paths, targets):
    """In a process of its own, so that the peak memory is this attack's."""
    model = vision.load_classifier(name)
    images = load_images(paths, model)
    attacks.fgsm(model, images[:4])
    outcomes, seconds = timed(partial(attacks.jsma, model, target=targets), images)
    results = [(outcome.success, outcome.l0) for outcome in outcomes]
    # Unlike getrusage, this does not count the parent's memory from before the process began.
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return results, seconds, int(status["VmHWM"].split()[0]) * 1024 / 1e9


def art_jsma(model, image, target):
    """Whether it succeeded, and the pixels changed, by the end or by the time limit."""
    import numpy as np
    from art.attacks.evasion import SaliencyMapMethod
    from art.estimators.classification import PyTorchClassifier

    deadline, latest = time.perf_counter() + ART_SECONDS_EACH, [image.numpy()[None]]

    class Capped(PyTorchClassifier):
        def predict(self, x, **settings):
            latest[0] = x.copy()
            if time.perf_counter() > deadline:
                raise TimeoutError
            return super().predict(x, **settings)

    normalising = tuple(np.float32(values)[:, None, None] for values in (model.mean, model.std))
    peer = Capped(
        model.module,
        torch.nn.CrossEntropyLoss(),
        image.shape,
        model.logits(image[None]).shape[1],
        clip_values=(0, 1),
        preprocessing=normalising,
        device_type="cpu",
    )
    with suppress(TimeoutError):
        SaliencyMapMethod(peer, theta=0.1, verbose=False).generate(latest[0], np.array([target]))
    attacked = torch.from_numpy(latest[0])
    return int(model.logits(attacked).argmax()) == target, int((attacked[0] != image).any(dim=0).sum())


def against_art(race, paths):
    """ART's JSMA needs a target, so both get the easiest: the runner-up."""
    targets = race.model.logits(race.images).topk(2).indices[:, 1].tolist()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as apart:
        ours, our_seconds, peak = apart.submit(our_jsma, race.model.name, paths, targets).result()
    theirs, seconds = timed(
        lambda images: list(map(partial(art_jsma, race.model), images, targets)), race.images
    )
    print(
        "\n| JSMA, theta 0.1 | Seconds each | Ours is faster by | Median L0 | Reached the target |\n"
        + "|---" * 5
        + "|"
    )
    for name, results, each in (("eigentilt", ours, our_seconds), ("ART", theirs, seconds)):
        reached, l0 = zip(*results, strict=True)
        ratio = "" if results is ours else f"{each / our_seconds:.1f}×"
        print(f"| {name} | {each:.2f} | {ratio} | {median(l0):.0f} | {sum(reached)} |")
    print(f"\nOur process peaked at {peak:.2f} GB. ART was stopped after {ART_SECONDS_EACH} s on an image.")


def main():
    methods = ["deepfool", "pgd", "cw", "jsma"]
    options = parse_photos(
        __doc__,
        12,
        lambda parser: parser.add_argument("--methods", nargs="+", choices=methods, default=methods),
    )
    model = vision.load_classifier(options.model)
    race = Race(model, load_images(options.paths, model))
    attacks.deepfool(model, race.images[:4])
    model(race.images[:PEER_BATCH].clone().requires_grad_()).sum().backward()
    print(f"{len(race.images)} photographs on {model.name}\n")
    against_foolbox(race, options.methods)
    if "jsma" in options.methods:
        against_art(race, options.paths)


if __name__ == "__main__":
    main()
