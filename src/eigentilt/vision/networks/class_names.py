"""From a true label, as people write it, to the model's class index."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from difflib import get_close_matches
from functools import cached_property
from typing import Any

from timm.data import ImageNetInfo

from eigentilt.errors import InputError, listed

IMAGENET_CLASSES = 1000


class ClassIndex:
    def __init__(self, class_names: Sequence[str] | None, classes: int) -> None:
        self._names = [str(class_names[label]) for label in range(classes)] if class_names else []
        self._classes = classes

    def __call__(self, label: Any, image: str) -> int:
        """Text is a class's name, or else its index. `image` is for messages."""
        if isinstance(label, str) and (found := self._named(label)):
            if len(found) > 1:
                raise InputError(
                    f'{image} has the label "{label}", which names the classes {found}. Give its index.'
                )
            return found[0]
        try:
            index = int(label)
        except (TypeError, ValueError) as error:
            raise InputError(f'{image} has the label "{label}", {self._advice(str(label))}') from error
        if index not in range(self._classes):
            raise InputError(
                f"{image} has the label {index}, but classes are counted from 0 to {self._classes - 1}."
            )
        return index

    def _named(self, text: str) -> list[int]:
        """As it is written, since ImageNet has both a Cardigan and a cardigan, and failing that, loosely."""
        exact = [label for label, name in enumerate(self._names) if name == text]
        return exact or next(
            (names[key] for names in self._loose_names if (key := _loose(text)) in names), []
        )

    @cached_property
    def _loose_names(self) -> list[dict[str, list[int]]]:
        """Whole names count before synonyms, as in "tabby, tabby cat", and WordNet's numbers."""
        whole, synonyms = defaultdict(list), defaultdict(list)
        others = [name.split(",") for name in self._names] or [[] for _ in range(self._classes)]
        if self._classes == IMAGENET_CLASSES and (not self._names or self._names[0].startswith("tench")):
            imagenet = ImageNetInfo()
            for label, names in enumerate(others):
                description = imagenet.index_to_description(label)
                names += [imagenet.index_to_label_name(label), description, *description.split(",")]
        for label, name in enumerate(self._names):
            whole[_loose(name)].append(label)
        for label, names in enumerate(others):
            for name in set(map(_loose, names)):
                synonyms[name].append(label)
        return [whole, synonyms]

    def _advice(self, label: str) -> str:
        if not self._names:
            return "but the model has no class names. Give --class-names, or a class index from 0."
        examples = listed(get_close_matches(label, self._names) or self._names, 3)
        return f"which is no class index and none of the model's names, such as {examples}."


def _loose(name: str) -> str:
    return " ".join(
        unicodedata.normalize("NFKC", name).casefold().replace("_", " ").replace("-", " ").split()
    )
