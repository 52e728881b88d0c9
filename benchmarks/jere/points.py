"""Measure the (k, p) points of clean and attacked photographs, and keep each batch as it finishes."""

import json
import sys
from functools import partial

import torch

from eigentilt import vision
from eigentilt.errors import ModelError
from eigentilt.io.atomic import write_whole
from eigentilt.io.images import load_images
from eigentilt.vision import attacks
from eigentilt.vision.tensors import margins

# Each of the paper's networks, then what stands in for it where its weights can't be had.
NETWORKS = {
    "resnet": ["resnet50.tv_in1k"],
    "inception": ["inception_v3.tv_in1k"],
    "vgg": ["vgg19.tv_in1k", "vgg16.tv_in1k"],
}
ATTACKS = {
    "deepfool": attacks.deepfool,
    "cw": attacks.cw,
    "jsma": attacks.jsma,
    "deepfool unrounded": partial(attacks.deepfool, rounded=False),
    "cw unrounded": partial(attacks.cw, rounded=False),
}
BATCH = 4


def measure(network, paths, labels, counts, folder):
    """The model's name, and for each kind of image a record of every photograph that was tried."""
    file = folder / f"{network}.json"
    kept = json.loads(file.read_text()) if file.exists() else {"kinds": {}}
    model, label_of = None, dict(zip((path.name for path in paths), labels, strict=True))
    for kind in ("clean", *ATTACKS):
        records, wanted = kept["kinds"].setdefault(kind, {}), counts[kind != "clean"]
        while (missing := wanted - sum(record["usable"] for record in records.values())) > 0:
            clean = kept["kinds"]["clean"]
            untried = [path for path in paths if path.name not in records]
            eligible = [path for path in untried if kind == "clean" or clean.get(path.name, {}).get("usable")]
            if not (batch := eligible[: min(missing, BATCH)]):
                break
            model = model or _load([kept["model"]] if "model" in kept else NETWORKS[network])
            kept["model"] = model.name
            found = _records(model, kind, load_images(batch, model), [label_of[path.name] for path in batch])
            records.update(zip((path.name for path in batch), found, strict=True))
            write_whole(file, json.dumps(kept).encode())
            print(f"{model.name}, {kind}: {wanted - missing + len(batch)} of {wanted}", file=sys.stderr)
    return kept


def seeing_the_whole_picture(name):
    """The photographs are square and already cropped to their subject, so they get no further crop."""
    model = vision.load_classifier(name)
    own = model.preprocessing
    return model.restated(preprocessing=vision.Preprocessing(own.size, own.kernel))


def _load(names):
    try:
        return seeing_the_whole_picture(names[0])
    except ModelError as error:
        if len(names) == 1:
            raise
        print(f"{error} Using {names[1]} instead.", file=sys.stderr)
        return _load(names[1:])


def _records(model, kind, images, labels):
    if kind == "clean":
        usable = (model.logits(images).argmax(dim=1) == torch.tensor(labels)).tolist()
    else:
        outcomes = ATTACKS[kind](model, images)
        images, usable = [outcome.image for outcome in outcomes], [outcome.success for outcome in outcomes]
    for image, is_usable in zip(images, usable, strict=True):
        record = {"usable": is_usable}
        if is_usable:
            (point,), logits = vision.kp_points(model, image[None]), model.logits(image[None])
            margin = float(margins(logits, logits.argmax(dim=1)))
            record |= {"k": point.k, "height": image.shape[1], "p": point.p, "margin": margin}
        yield record
