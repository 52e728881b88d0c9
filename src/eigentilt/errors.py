"""Errors that a user can act on. Each says what was found, where, and what to do."""


class EigentiltError(Exception):
    """The base of every error that eigentilt raises on purpose."""


class InputError(EigentiltError, ValueError):
    """Data, a file or an argument can't be used."""


class ModelError(InputError):
    """A classifier can't be loaded or used, or is not the one that a detector was calibrated with."""


class MissingExtraError(EigentiltError, ImportError):
    """An optional group of dependencies is not installed."""
