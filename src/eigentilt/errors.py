"""Errors that a user can act on. Each says what was found, where, and what to do."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class EigentiltError(Exception):
    """The base of every error that eigentilt raises on purpose.

    Examples
    --------
    >>> import eigentilt as et
    >>> issubclass(et.InputError, et.EigentiltError)
    True
    """


class InputError(EigentiltError, ValueError):
    """Data, a file or an argument can't be used. It is also a `ValueError`.

    Examples
    --------
    >>> import eigentilt as et
    >>> et.audit([[1, 2], [3, 5], [0, 1]], 4)
    Traceback (most recent call last):
    eigentilt.errors.InputError: 3 centred rows and 2 columns allow 1 to 2 components, not 4.
    """


class ModelError(InputError):
    """A classifier can't be loaded or used, or is not the one that a detector was calibrated with."""


class MissingExtraError(EigentiltError, ImportError):
    """An optional group of dependencies is not installed."""


def listed(names: Sequence[str], most: int = 5, form: str = '"{}"') -> str:
    """For a message: the first few, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(form.format, names[:most])) + more


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import into advice."""
    try:
        yield
    except MissingExtraError:
        raise
    except ImportError as error:
        raise MissingExtraError(
            f'This needs the {extra} extra ({error}): run pip install ".[{extra}]" in eigentilt\'s folder.'
        ) from error
