"""How close the reduced precisions come to a wrong k: their errors at every rank, against float32.

    python benchmarks/kp_errors.py ../shared/data

A stage clears an image when its margin exceeds its tolerance. A wrong k takes an error of more than that
at the very rank where the float32 margin falls below 0.
"""

from itertools import islice

import torch
from photos import parse_photos

from eigentilt import vision
from eigentilt.io.images import load_images
from eigentilt.vision.acceleration.fast_paths import fastest_dtype
from eigentilt.vision.ranks.cascade import BATCH, Cascade
from eigentilt.vision.reconstruction import falling_ranks
from eigentilt.vision.tensors import margins


@torch.no_grad()
def overstatements(model, image):
    """For each batch down to the change of label, the most that each stage overstated a small margin."""
    cascade, candidates = Cascade(model, image), falling_ranks(image)
    while len(batch := list(islice(candidates, BATCH))) == BATCH:
        ranks, pictures = zip(*batch, strict=True)
        pictures, labels = torch.stack(pictures), torch.full((BATCH,), cascade.label)
        exact, worst = margins(model.logits(pictures), labels), torch.zeros(2)
        for place, stage in enumerate(reversed(cascade.stages(ranks[-1]))):
            excess = (margins(stage.logits(pictures), labels) - exact) / stage.tolerance
            worst[place] = excess.where(exact < stage.tolerance, 0).max()
        yield worst
        if exact.min() < 0:
            return


def main():
    options = parse_photos(__doc__, count=16)
    model = vision.load_classifier(options.model)
    clean = load_images(options.paths, model)
    groups = {"Clean": clean}
    for name, levels, steps in (("PGD, 1 step of 1/255", 1, 1), ("PGD at 4/255", 4, 10)):
        groups[name] = [
            outcome.image for outcome in vision.attacks.pgd(model, clean[::2], levels / 255, steps=steps)
        ]
    print("Largest overstatement of a margin below the tolerance, in tolerances\n")
    print(f"| Photographs | Ranks | {fastest_dtype()} | 8 bits |\n" + "|---" * 4 + "|")
    for name, images in groups.items():
        batches = torch.stack([worst for image in images for worst in overstatements(model, image)])
        floating, quantised = batches.amax(dim=0)
        print(f"| {name} | {BATCH * len(batches):,} | {floating:.2f} | {quantised:.2f} |", flush=True)


if __name__ == "__main__":
    main()
