"""Attacks on images, taken from the store where it has them."""

import hashlib
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from eigentilt.vision.attacks import Outcome
from eigentilt.vision.copies import digest
from eigentilt.vision.evaluation.examples import Example
from eigentilt.vision.evaluation.results import Record
from eigentilt.vision.evaluation.store import EvaluationStore

CHUNK = 8  # images; an interruption loses at most one attack on these

Unscored = list[tuple[Record, Tensor | None]]


def chunks(examples: list[Example]) -> Iterator[tuple[list[Example], Tensor]]:
    for start in range(0, len(examples), CHUNK):
        chunk = examples[start : start + CHUNK]
        yield chunk, torch.stack([example.image for example in chunk])


def attempts_on(
    chunk: list[Example],
    images: Tensor,
    name: str,
    attack: Callable[[Tensor], list[Outcome]],
    settings: str,
    store: EvaluationStore,
) -> Unscored:
    """`settings` must state all that the attack's result depends on, besides the model and the image."""
    keys = [hashlib.sha256(f"{settings} {digest(image)}".encode()).hexdigest() for image in images]
    stored = store.attempts(keys)
    attempts = {place: stored[key] for place, key in enumerate(keys) if key in stored}
    if missing := [place for place in range(len(chunk)) if place not in attempts]:
        for place, outcome in zip(missing, attack(images[missing]), strict=True):
            attempts[place] = store.keep_attempt(keys[place], name, chunk[place], outcome)
    return [
        (Record(name, chunk[place].name, attempt.file, attempt.facts), attempt.image)
        for place, attempt in sorted(attempts.items())
    ]
