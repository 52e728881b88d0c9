"""How close the reduced precisions come to a wrong k: their errors at every rank, against float32.

    python benchmarks/kp_errors.py ../shared/data

A stage clears a picture when its margin exceeds its doubt. A wrong k takes an error of more than one doubt
at the very rank where the float32 margin falls below 0.
"""

from itertools import islice

import torch
from photos import parse_photos

from eigentilt import vision
from eigentilt.io.images import load_images
from eigentilt.vision.cascade import BATCH, Cascade
from eigentilt.vision.reconstruction import falling_ranks
from eigentilt.vision.tensors import margins


@torch.no_grad()
def margins_in_doubts(model, image):
    """Stage × (float32, rough) × rank, down to the batch where the label changes."""
    cascade, pictures, found = Cascade(model, image), (picture for _, picture in falling_ranks(image)), []
    while len(batch := list(islice(pictures, BATCH))) == BATCH:
        batch, labels = torch.stack(batch), torch.full((BATCH,), cascade.label)
        exact = margins(model.logits(batch), labels)
        pairs = [torch.stack([exact, margins(stage.forward(batch), labels)]) / stage.doubt for stage in cascade.stages]
        found.append(torch.stack(pairs))
        if exact.min() < 0:
            break
    return torch.cat(found, dim=2)


def main():
    options = parse_photos(__doc__, count=16)
    model = vision.load_classifier(options.model)
    clean = load_images(options.paths, model)
    groups = {"Clean": clean}
    for name, levels, steps in (("PGD, 1 step of 1/255", 1, 1), ("PGD at 4/255", 4, 10)):
        groups[name] = [outcome.image for outcome in vision.attacks.pgd(model, clean[::2], levels / 255, steps=steps)]
    print("| Photographs | Ranks | Largest overstatement near the boundary, in doubts, by stage |\n|---|---|---|")
    for name, images in groups.items():
        exact, rough = torch.cat([margins_in_doubts(model, image) for image in images], dim=2).unbind(1)
        worst = (rough - exact).where(exact < 1, 0).amax(dim=1)
        print(f"| {name} | {exact.shape[1]:,} | {', '.join(f'{value:.2f}' for value in worst)} |", flush=True)


if __name__ == "__main__":
    main()
