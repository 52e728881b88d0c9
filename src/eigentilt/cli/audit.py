"""eigentilt audit"""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from eigentilt.cli.certificate import certificate
from eigentilt.cli.terminal import print_result
from eigentilt.errors import InputError
from eigentilt.io.tables import Missing, Table, read_table
from eigentilt.io.tables.numbers import Decimal
from eigentilt.subspace.audit import Audit
from eigentilt.subspace.audit import audit as audit_values


def audit(
    table: Path,
    /,
    *,
    n_components: Annotated[int | None, Parameter(name=["--n-components", "-k"])] = None,
    scale: bool = False,
    no_center: bool = False,
    transpose: bool = False,
    exclude: list[str] | None = None,
    missing: Missing | None = None,
    na: Annotated[list[str] | None, Parameter(allow_leading_hyphen=True)] = None,
    header: Annotated[bool | None, Parameter(negative="--no-header")] = None,
    decimal: Decimal | None = None,
    encoding: str = "utf-8",
    json: bool = False,
) -> None:
    """How small a change tilts a table's PCA, and which k holds better.

    Parameters
    ----------
    table
        Delimited text with one sample on each line.
    n_components
        The number of components. Without it, one is recommended.
    scale
        Standardise the columns, as scikit-learn's StandardScaler does.
    no_center
        Leave the columns' means in.
    transpose
        The file has its samples in columns.
    exclude
        A column to leave out: its name, or its position from 0 if it has none. Repeat for more.
    missing
        What to do about missing cells. Without it they are an error.
    na
        A code for a missing cell, such as -200. Repeat for more.
    header
        Whether the first full line holds column names, where its cells leave that open.
    decimal
        The decimal mark, where the cells leave that open.
    encoding
        The file's text encoding.
    json
        Write one JSON object.
    """
    contents = read_table(
        table,
        exclude=exclude or (),
        transpose=transpose,
        missing=missing,
        na=na or (),
        header=header,
        decimal=decimal,
        encoding=encoding,
    )
    try:
        result = audit_values(contents.values, n_components, center=not no_center, scale=scale)
    except InputError as error:
        raise InputError(f"{table}: {error}") from error
    if json:
        print_result(_record(result, contents))
    else:
        print(certificate(result, contents, table.name))


def _record(result: Audit, table: Table) -> dict[str, object]:
    record = asdict(result)
    del record["components"]
    for cost in record["costs"]:
        for angle in ("tilt", "achieved"):
            cost[f"{angle}_deg"] = round(math.degrees(cost.pop(angle)), 12)
    for key in ("constant_columns", "dominant_columns"):
        record[key] = [table.columns[column] for column in record[key]]
    record["singular_values"] = result.singular_values.tolist()
    return record | {"columns": table.columns, "left_out": table.left_out, "notes": table.notes}
