"""A source read once: its numbers in a store, with what was learnt about its columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter

import numpy as np
import polars as pl

from eigentilt.errors import InputError
from eigentilt.io.tables.shelf import PLACE, Part, Store
from eigentilt.io.tables.source import PieceError, Source
from eigentilt.io.tables.splitting import FORMULA
from eigentilt.io.tables.survey import Survey, surveyed
from eigentilt.io.tables.table import Rows
from eigentilt.matrices.arrays import Positions
from eigentilt.matrices.stacked import Stacked, picked


@dataclass(frozen=True)
class Stored:
    """All of a source's columns as numbers."""

    values: Stacked
    survey: Survey
    first_places: Positions
    """Of each part."""

    @classmethod
    def of(cls, source: Source, store: Store, na: Sequence[str]) -> "Stored":
        survey, starts, places = None, [0], [0]
        tasks = (partial(surveyed, piece, na, source.index) for piece in source.pieces())
        try:
            for own in store.take(tasks):
                survey = survey.then(own) if survey else own
                starts.append(survey.n_rows)
                places.append(survey.n_places)
        except PieceError as error:
            raise InputError(f"{source.where(places[-1] + error.place)} {error.fault}") from error
        if not survey or not survey.n_rows:
            raise InputError("it has no rows.")
        values = Stacked(store, np.array(starts), len(source.layout.names), attrgetter("values"))
        return cls(values, survey, np.array(places))

    def rows(self, naming: int | None, positions: Positions) -> Rows:
        """With the names in the column `naming`."""
        starts = self.values.starts
        found, order = picked(self.values.parts, starts, positions, partial(_places_and_names, naming))
        rows = pl.concat(found)[order] if found else pl.DataFrame(schema={PLACE: pl.Int32, "name": pl.String})
        places = rows[PLACE].to_numpy() + self.first_places[starts.searchsorted(positions, side="right") - 1]
        return Rows(places, None if naming is None else rows["name"])


def _places_and_names(naming: int | None, rows: Positions, part: Part) -> pl.DataFrame:
    labels = pl.read_ipc(bytes(part.labels))[rows]
    if naming is None:
        return labels.select(PLACE)
    if str(naming) in labels.columns:
        names = labels[str(naming)].str.replace(f"^'({FORMULA})", "$1")
    else:
        names = pl.Series(part.values[rows, naming], nan_to_null=True).cast(pl.String).str.strip_suffix(".0")
    return labels.select(PLACE, name=names.fill_null(""))
