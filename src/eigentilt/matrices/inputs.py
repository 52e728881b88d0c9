"""A user's table, of whatever kind, as a matrix that is read in pieces."""

from typing import Any

import numpy as np

from eigentilt.errors import InputError
from eigentilt.matrices.arrays import Matrix, as_matrix, require_table
from eigentilt.matrices.chunks import stacked_chunks
from eigentilt.matrices.frames import frame_values, is_frame
from eigentilt.matrices.passes import Scattered, is_large
from eigentilt.matrices.sparse import Sparse
from eigentilt.matrices.views import Transposed

MOST_COLUMNS = 2_000_000


def require_few_enough_columns(count: int, most: int = MOST_COLUMNS) -> None:
    if count > most:
        raise InputError(
            f"the table has {count:,} columns, and the limit is {most:,}. Are its samples in columns?"
        )


def matrix_of(X: Any, name: str = "X") -> Matrix:
    """A frame must be a `numeric_part`. Only a small or wide Dask array is computed whole."""
    values = _matrix(X, name)
    require_few_enough_columns(values.shape[1])
    return values


def _matrix(X: Any, name: str) -> Matrix:
    if isinstance(X, Scattered | Sparse | Transposed):
        return X
    if is_frame(X):
        return as_matrix(frame_values(X, name), name)
    if hasattr(X, "tocsr"):
        require_table(X, name)
        return Sparse.of(X)
    if hasattr(X, "to_dask_array"):
        raise InputError(
            f"{name} is a Dask frame. Pass its numeric columns, with to_dask_array(lengths=True)."
        )
    if hasattr(X, "to_delayed"):
        X = X.copy().compute_chunk_sizes() if np.isnan(X.shape).any() else X
        require_table(X, name)
        require_few_enough_columns(X.shape[1])
        return stacked_chunks(X) if is_large(X) else _matrix(X.compute(), name)
    return as_matrix(X, name)
