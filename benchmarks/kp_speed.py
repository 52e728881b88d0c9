"""Time `kp_points` beside the plain loop, image by image, and check that every k is the same.

python benchmarks/kp_speed.py ../shared/data
"""

import time

import torch
from peer_programs import plain_k
from photos import parse_photos

from eigentilt import vision
from eigentilt.io.images import load_images
from eigentilt.vision.acceleration.fast_paths import fastest_dtype

TARGET = 3.0


def timed(run, *arguments):
    start = time.perf_counter()
    return run(*arguments), time.perf_counter() - start


def compare(name, model, images):
    ours = plain = same = 0
    for image in images:
        (point,), seconds = timed(vision.kp_points, model, image[None])
        k, plain_seconds = timed(plain_k, model, image)
        ours, plain, same = ours + seconds, plain + plain_seconds, same + (point.k == k)
    count = len(images)
    print(
        f"| {name} | {ours / count:.2f} | {plain / count:.2f} | {plain / ours:.2f}× | {same} of {count} |",
        flush=True,
    )
    return plain / ours >= TARGET and same == count


def main():
    options = parse_photos(__doc__, count=40)
    model = vision.load_classifier(options.model)
    clean = load_images(options.paths, model)
    attacked = torch.stack(
        [outcome.image for outcome in vision.attacks.pgd(model, clean[: len(clean) // 4 + 1])]
    )
    model = vision.load_classifier(options.model)  # afresh, so that building the fast paths is timed too
    print(f"{model.name} in {fastest_dtype()}, {torch.get_num_threads()} threads; target {TARGET:g}×\n")
    print("| Photographs | eigentilt, s | Plain loop, s | Ratio | Same k |\n" + "|---" * 5 + "|")
    met = [compare("Clean", model, clean), compare("PGD at 4/255", model, attacked)]
    raise SystemExit(0 if all(met) else "A target was missed.")


if __name__ == "__main__":
    main()
