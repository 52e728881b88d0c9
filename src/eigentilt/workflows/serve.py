"""Run the service. Its packages are imported on the call, since they are an extra of their own."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from eigentilt.errors import needs_extra
from eigentilt.service.settings import Settings

if TYPE_CHECKING:
    from eigentilt.service.server import Service
    from eigentilt.vision import Detector


def serve(
    detector: "Detector | Callable[[], Detector]",
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
    on_ready: Callable[["Service"], None] = lambda _: None,
    **settings: Any,
) -> None:
    """Screen images over HTTP, as `eigentilt serve` does. It needs the `serve` extra.

    It returns once it is stopped and the requests under way have their answers. On the main thread, Ctrl-C
    and SIGTERM stop it.

    Parameters
    ----------
    detector
        A detector, or a function that loads one. That is called once the address is known to be free.
    host, port
        Where to listen. Any address but a loopback one needs a token, and port 0 takes any free port.
    token
        What clients must send as a bearer token. By default it is `EIGENTILT_TOKEN`, if that is set.
    on_ready
        Called with the service before the first request. That has a `url`, a `detector` and `stop()`.
    **settings
        `false_alarm_rate`, `scores`, `max_upload_mb`, `max_pixels`, `queue_size` and `timeout`, which are
        the command's options of those names.

    Examples
    --------
    >>> vision.serve(vision.load_detector(), port=8000, false_alarm_rate=0.01)  # doctest: +SKIP
    """
    chosen, token = Settings(**settings), os.environ.get("EIGENTILT_TOKEN") if token is None else token
    with needs_extra("serve"):
        from eigentilt.service.access import listen
        from eigentilt.service.server import Service

    listener = listen(host, port, token and token.strip())
    with listener.socket:
        service = Service(detector() if callable(detector) else detector, listener, chosen)
        with _stopping_on_signal(service.stop):
            on_ready(service)
            service.run()


@contextmanager
def _stopping_on_signal(stop: Callable[[], None]) -> Iterator[None]:
    """The first signal restores the host's handlers, so a second one does not wait."""

    def handle(*_: object) -> None:
        handlers.close()
        stop()

    with ExitStack() as handlers:
        if threading.current_thread() is threading.main_thread():  # no other may set a handler
            for number in (signal.SIGINT, signal.SIGTERM):
                handlers.callback(signal.signal, number, signal.signal(number, handle))
        yield
