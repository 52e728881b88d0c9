"""Progress bars, on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """Call it with what is being done, the count finished and the total."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TimeRemainingColumn

    progress = Progress(
        "{task.description}",
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True, soft_wrap=True),
        redirect_stdout=sys.stdout.isatty(),  # results that are piped must stay on standard output
        refresh_per_second=2,
        speed_estimate_period=300,
    )
    tasks: dict[str, TaskID] = {}

    def show(doing: str, done: int, total: int) -> None:
        if doing not in tasks:
            tasks[doing] = progress.add_task(doing, total=total)
            progress.start()
        progress.update(tasks[doing], completed=done)

    try:
        yield show
    finally:
        progress.live.transient = not progress.finished  # an error's message then stands alone
        progress.live.stop()
        if tasks and progress.finished and not progress.console.is_interactive:
            progress.console.line()
