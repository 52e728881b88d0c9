"""The numeric columns of a pandas or Polars frame. Text and dates are labels, not data."""

from typing import Any

import numpy as np

from eigentilt.errors import InputError


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and hasattr(X, "dtypes") and not hasattr(X, "dask")


def numeric_part(X: Any) -> tuple[Any, dict[str, str]]:
    """X without its labels, and those columns with the reason. Anything but a frame stays as it is."""
    if hasattr(X, "collect_schema") and hasattr(X, "collect"):  # a lazy one
        X = X.collect()
    if not is_frame(X):
        return X, {}
    cells = getattr(X, "iloc", X)
    others = (at for at, dtype in enumerate(X.dtypes) if not _is_numeric(dtype))
    labels = {at for at in others if _is_label(cells[:, at])}
    if labels and len(labels) == X.shape[1]:
        raise InputError("The frame has no column of numbers.")
    left_out = {str(X.columns[at]): "text" for at in sorted(labels)}
    return cells[:, [at for at in range(X.shape[1]) if at not in labels]] if labels else X, left_out


def frame_values(frame: Any, name: str) -> Any:
    """Of a `numeric_part`."""
    if (values := np.asarray(frame)).dtype.kind in "OUT":
        values = frame.to_numpy(object, na_value=np.nan) if hasattr(frame, "iloc") else values
        values = values.astype(np.float64)
    with np.errstate(invalid="ignore", over="ignore"):
        sums = values.sum(axis=0) if values.dtype.kind == "f" else 0
    for column in np.flatnonzero(~np.isfinite(sums)):
        if len(rows := np.flatnonzero(~np.isfinite(values[:, column]))):
            raise InputError(
                f'{name}: column "{frame.columns[int(column)]}" has {len(rows):,} missing or infinite cells, '
                f"from row {rows[0]}. Drop or fill them first."
            )
    return values


def _is_numeric(dtype: Any) -> bool:
    return bool(
        dtype.kind in "biufc" if hasattr(dtype, "kind") else dtype.is_numeric() or str(dtype) == "Boolean"
    )


def _is_label(column: Any) -> bool:
    """A column of numbers with a stray word is neither."""
    if np.asarray(column[:1]).dtype.kind in "mM" or str(column.dtype).startswith(
        ("categor", "Categor", "Enum")
    ):
        return True
    given = column.notna() if hasattr(column, "notna") else column.is_not_null()
    cells, rows = column.to_list(), np.flatnonzero(given).tolist()
    words = [row for row in rows if not _is_number(cells[row])]
    if 0 < len(words) < len(rows):
        raise InputError(
            f'Row {words[0]}, column "{column.name}" holds "{cells[words[0]]}" among numbers. '
            "Correct it, or drop the column."
        )
    return bool(words)


def _is_number(cell: Any) -> bool:
    try:
        float(cell)
    except (TypeError, ValueError):
        return False
    return True
