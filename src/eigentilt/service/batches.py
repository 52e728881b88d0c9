"""Images from many threads, screened in batches on one."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from itertools import islice

from eigentilt.vision import Verdict
from eigentilt.vision.preprocessing.readings import Readings

BATCH_SIZE = 16  # keeps the cores busy, and bounds the wait of the first in a batch
Jobs = dict[Future[Verdict], Readings]


class Batcher:
    """A batch is whatever arrived during the one before, so a lone image never waits for company."""

    def __init__(self, scan: Callable[[list[Readings]], Iterable[Verdict]]) -> None:
        self._scan = scan
        self._waiting: Jobs = {}
        self._changed = threading.Condition()
        self._closed = False

    def submit(self, image: Readings) -> Future[Verdict]:
        """Cancelling the future frees the image, unless its batch has begun."""
        future: Future[Verdict] = Future()
        future.add_done_callback(self._forget)
        with self._changed:
            self._waiting[future] = image
            self._changed.notify()
        return future

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()

    def run(self) -> None:
        """Work on the calling thread until closed."""
        while not self._closed:
            with self._changed:
                if not self._waiting:
                    self._changed.wait(0.5)  # Python runs signal handlers only when this thread is awake
                futures = list(islice(self._waiting, BATCH_SIZE))
                taken = {future: self._waiting.pop(future) for future in futures}
            if jobs := {job: image for job, image in taken.items() if job.set_running_or_notify_cancel()}:
                self._settle(jobs)

    def _settle(self, jobs: Jobs) -> None:
        try:
            verdicts = list(self._scan(list(jobs.values())))
        except Exception as error:
            for future, image in jobs.items():
                if len(jobs) == 1:
                    future.set_exception(error)
                else:  # one client's image must not fail the others'
                    self._settle({future: image})
        else:
            for future, verdict in zip(jobs, verdicts, strict=True):
                future.set_result(verdict)

    def _forget(self, future: Future[Verdict]) -> None:
        with self._changed:
            self._waiting.pop(future, None)
