"""The threads of a running service."""

import threading
from functools import partial
from typing import Any

import uvicorn

from eigentilt.service.access import Listener
from eigentilt.service.app import create_app
from eigentilt.service.batches import Batcher
from eigentilt.service.connections import impatient_protocol, lingering
from eigentilt.service.settings import Settings
from eigentilt.vision import Detector
from eigentilt.vision.detection.conformal import check_rate


class _Config(uvicorn.Config):
    def configure_logging(self) -> None:
        """uvicorn would set up the host's logging."""


class Service:
    def __init__(self, detector: Detector, listener: Listener, settings: Settings) -> None:
        check_rate(settings.false_alarm_rate, detector.calibration.n_images)
        self.detector, self.url, self._listener = detector, listener.url, listener
        # The uploads are decoded already, so none of the results is a `FileError`.
        scan: Any = partial(detector.scan_files, false_alarm_rate=settings.false_alarm_rate)
        self._batcher = Batcher(scan)
        config = _Config(
            lingering(create_app(detector.model, self._batcher.submit, settings, listener.token)),
            http=impatient_protocol(settings.timeout),
            ws="none",
            lifespan="off",
            server_header=False,
        )
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        """Serve until stopped.

        The model stays on the calling thread, which loaded it, and HTTP goes to another: PyTorch would start
        a second thread pool there, which slows the first.
        """
        http = threading.Thread(target=self._answer, daemon=True)
        http.start()
        self._batcher.run()
        http.join()

    def stop(self) -> None:
        """Take no more connections. `run` returns once the requests under way have their answers."""
        self._server.should_exit = True

    def _answer(self) -> None:
        try:
            self._server.run([self._listener.socket])
        finally:
            self._batcher.close()
