"""Array types, and the check that users' arrays pass on the way in."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from eigentilt.errors import InputError

Array = NDArray[np.float64]
Positions = NDArray[np.intp]
Index = tuple[slice | Positions, slice]
EPSILON = float(np.finfo(np.float64).eps)


class Matrix(Protocol):
    """Anything that hands out rectangular pieces of itself, so that it need not be copied whole."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, index: Index, /) -> NDArray[Any]: ...


Data = ArrayLike | Matrix
"""An array, a pandas or Polars frame, a SciPy sparse matrix or a Dask array."""


def as_matrix(data: ArrayLike, name: str = "X", *, vector_is_row: bool = False) -> NDArray[Any]:
    """`data` as a two-dimensional array of real numbers, in its own precision and without a copy."""
    if hasattr(data, "toarray"):
        raise InputError(f"{name} is a sparse matrix, which is not supported here. Pass {name}.toarray().")
    data = unmasked(data, name)
    try:
        values = np.asarray(data)
        if values.dtype == object:
            values = values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a table of numbers only: {error}.") from error
    if vector_is_row:
        values = np.atleast_2d(values)
    require_table(values, name)
    return values


def unmasked(data: ArrayLike, name: str = "X") -> ArrayLike:
    """NumPy and scikit-learn drop a mask in silence, and would analyse the codes below it."""
    if np.ma.is_masked(data):
        raise InputError(f"{name} has masked cells. Drop or fill them first.")
    return data


def require_table(values: Any, name: str) -> None:
    if values.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, but its type is {values.dtype}.")
    if values.ndim != 2 or 0 in values.shape:
        raise InputError(f"{name} must have rows and columns, but its shape is {values.shape}.")
