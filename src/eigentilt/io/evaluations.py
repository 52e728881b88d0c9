"""An evaluation's folder: finished work, so that a run resumes and another detector reuses the attacks."""

import csv
import hashlib
import io
import json
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, fields, replace
from itertools import count
from pathlib import Path

from pydantic import TypeAdapter
from torch import Tensor

from eigentilt.errors import InputError, ModelError
from eigentilt.io.atomic import require_writable, write_whole
from eigentilt.io.images import attacked_file, file_preprocessing, read_image
from eigentilt.vision import Classifier, Evaluation
from eigentilt.vision.attacks.common.outcome import Facts, Outcome
from eigentilt.vision.copies import digest
from eigentilt.vision.evaluation.examples import Example
from eigentilt.vision.evaluation.results import FORMAT
from eigentilt.vision.evaluation.store import Attempt, EvaluationStore
from eigentilt.vision.networks.identity import Identity
from eigentilt.vision.preprocessing.uncropping import require_saveable

WORK, RESULTS, SCORES, REPORT = "work.sqlite", "results.json", "scores.csv", "report.html"
# Part of every key. Raise it when an attack or a score comes out otherwise for the same settings and pixels.
# Work under an earlier one stays in the folder, and is not used again.
METHODS_VERSION = 2
_IDENTITY = TypeAdapter(Identity)


class EvaluationFolder(EvaluationStore):
    """A `store` for `evaluate`, so that a run resumes and another detector reuses its attacks.

    Parameters
    ----------
    folder
        A new or empty folder, or one that holds an earlier evaluation of the same model.

    Examples
    --------
    >>> folder = EvaluationFolder("results")
    >>> evaluation = vision.evaluate(model, images, attacks={}, store=folder)
    >>> folder.write_results(evaluation, evaluation.to_html())
    """

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        is_ours = (self.folder / WORK).is_file()
        if not is_ours and self.folder.exists() and (self.folder.is_file() or any(self.folder.iterdir())):
            raise InputError(f"{folder}: it holds something other than an evaluation. Name a new folder.")
        require_writable(self.folder / WORK)

    def open(self, model: Classifier, image_shape: tuple[int, ...]) -> None:
        self._model, self._preprocessing = model, file_preprocessing(model, image_shape)
        require_saveable(self._preprocessing)
        given = model.identity(image_shape)
        # A saved attack has the margin of one pre-processing, and fools no other.
        self._attempts = f"attempt {METHODS_VERSION} {given.described_preprocessing} "
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._database() as database:
            database.execute("CREATE TABLE IF NOT EXISTS work (key TEXT PRIMARY KEY, value TEXT NOT NULL)")
        network = replace(given, preprocessing=None, transform=None, origin=None, class_names=None)
        head = {"format": json.dumps(FORMAT), "model": _IDENTITY.dump_json(network).decode()}
        head |= self._get("", head)
        if json.loads(head["format"]) not in (FORMAT | {"version": 1}, FORMAT):
            raise InputError(f"{self.folder}: its format version is a later one. Upgrade eigentilt.")
        earlier = replace(_IDENTITY.validate_json(head["model"]), preprocessing=None)
        if difference := earlier.difference(network):
            raise ModelError(
                f'{self.folder}: it holds attacks on "{earlier.name}", but this classifier ("{model.name}") '
                f"has {difference}. Name a new folder."
            )
        self._put(head | {"format": json.dumps(FORMAT)})

    def attempts(self, keys: Iterable[str]) -> dict[str, Attempt]:
        texts = self._get(self._attempts, keys)
        return {key: attempt for key, text in texts.items() if (attempt := self._attempt(text))}

    def _attempt(self, text: str) -> Attempt | None:
        entry = json.loads(text)
        facts = Facts(**entry["facts"])
        if not facts.success:
            return Attempt(facts, None)
        try:
            image: Tensor = read_image(self.folder / entry["file"], self._preprocessing)
        except InputError:
            return None  # a lost image is made again, and so is an edited one
        return Attempt(facts, image, entry["file"]) if digest(image) == entry["digest"] else None

    def keep_attempt(self, key: str, attack: str, source: Example, outcome: Outcome) -> Attempt:
        outcome, png = attacked_file(self._model, source.image, source.surroundings, outcome)
        entry: dict[str, object] = {"facts": asdict(outcome.facts())}
        attempt, key = super().keep_attempt(key, attack, source, outcome), self._attempts + key
        if png:
            suffix = hashlib.sha256(key.encode()).hexdigest()[:12]
            file = f"attacked/{_file_name(attack)}/{_file_name(Path(source.name).stem)}-{suffix}.png"
            write_whole(self.folder / file, png)
            entry |= {"file": file, "digest": digest(outcome.image)}
            attempt = replace(attempt, file=file)
        self._put({key: json.dumps(entry)})
        return attempt

    def scores(self, keys: Iterable[str]) -> dict[str, float]:
        return {key: float(text) for key, text in self._get(f"score {METHODS_VERSION} ", keys).items()}

    def keep_scores(self, scores: dict[str, float]) -> None:
        self._put({f"score {METHODS_VERSION} {key}": repr(score) for key, score in scores.items()})

    def write_results(self, evaluation: Evaluation, page: str | None = None) -> Path | None:
        """Write `results.json`, `scores.csv` and `report.html`.

        Parameters
        ----------
        evaluation
            From `evaluate`.
        page
            The report's HTML. Without it, no report is written.

        Returns
        -------
        Path or None
            The numbered folder that other results were moved to, if there were any.
        """
        figures = json.dumps(evaluation.to_dict(), indent=1, allow_nan=False)
        contents = {RESULTS: figures.encode() + b"\n", SCORES: _scores_csv(evaluation)}
        present = [path for name in (RESULTS, SCORES, REPORT) if (path := self.folder / name).exists()]
        earlier = None
        if any(path.read_bytes() != contents[path.name] for path in present if path.name in contents):
            earlier = next(path for n in count(1) if not (path := self.folder / "earlier" / str(n)).exists())
            earlier.mkdir(parents=True)
            for path in present:
                path.rename(earlier / path.name)
        for name, content in (contents | ({REPORT: page.encode()} if page else {})).items():
            write_whole(self.folder / name, content)
        return earlier

    def _get(self, prefix: str, keys: Iterable[str]) -> dict[str, str]:
        query = "SELECT value FROM work WHERE key = ?"
        with self._database() as database:
            return {key: value for key in keys for (value,) in database.execute(query, [prefix + key])}

    def _put(self, values: dict[str, str]) -> None:
        with self._database() as database:
            database.executemany("INSERT OR REPLACE INTO work VALUES (?, ?)", values.items())

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.folder / WORK)) as database, database:
                yield database
        except sqlite3.Error as error:
            raise InputError(f"{self.folder / WORK}: can't be used ({error}).") from error


def _file_name(text: str) -> str:
    return re.sub(r"[^\w-]+", "_", text)[:50] or "_"


def _scores_csv(evaluation: Evaluation) -> bytes:
    text, names = io.StringIO(), list(evaluation.detectors)
    facts = [fact.name for fact in fields(Facts)]
    readings = [f"{reading} {name}" for name in names for reading in ("score", "flagged")]
    table = csv.writer(text)
    table.writerow(["source", "kind", "file", "method", "settings", *facts, *readings])
    attacks = {kind: each.attack for kind, each in evaluation.attacks.items()}
    attacks |= {f"adaptive-{each.setting}": each.attack for each in evaluation.adaptive}
    for record in evaluation.records:
        attack = attacks.get(record.kind)
        table.writerow(
            [
                *map(_as_text, (record.source, record.kind, record.file)),
                *((attack.method, json.dumps(attack.settings)) if attack else (None, None)),
                *(getattr(record.facts, fact, None) for fact in facts),
                *(reading.get(name) for name in names for reading in (record.scores, record.flagged)),
            ]
        )
    return text.getvalue().encode(errors="backslashreplace")


def _as_text(cell: str | None) -> str | None:
    """A spreadsheet would run a name that starts like a formula."""
    return f"'{cell}" if cell and cell.lstrip().startswith(("=", "+", "-", "@")) else cell
