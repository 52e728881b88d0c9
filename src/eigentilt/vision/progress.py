"""Long work tells its caller how far it is, and prints nothing itself."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with what is being done, the count finished and the total."""


def no_progress(doing: str, done: int, total: int) -> None:
    pass
