"""An evaluation's figures as JSON, and every image's scores as CSV."""

import csv
import io
import json
from dataclasses import asdict, fields, replace

from eigentilt.vision import Evaluation
from eigentilt.vision.attacks.common.outcome import Facts

FORMAT = {"format": "eigentilt-evaluation", "version": 2}


def results_of(evaluation: Evaluation) -> dict[str, object]:
    figures = asdict(replace(evaluation, records=[]))
    del figures["records"]
    return FORMAT | figures


def results_json(evaluation: Evaluation) -> bytes:
    return json.dumps(results_of(evaluation), indent=1, allow_nan=False).encode() + b"\n"


def scores_csv(evaluation: Evaluation) -> bytes:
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
