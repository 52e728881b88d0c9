"""The threads of a running service."""

import threading

import uvicorn

from eigentilt.service.access import Listener
from eigentilt.service.app import create_app
from eigentilt.service.batches import Batcher
from eigentilt.service.connections import impatient_protocol, lingering
from eigentilt.service.settings import Settings
from eigentilt.vision import Detector
from eigentilt.vision.detection.conformal import check_rate


class Service:
    def __init__(self, detector: Detector, listener: Listener, settings: Settings) -> None:
        check_rate(settings.false_alarm_rate, detector.calibration.n_images)
        self._listener = listener
        self._batcher = Batcher(lambda files: detector.scan_readings(files, settings.false_alarm_rate))
        config = uvicorn.Config(
            lingering(create_app(detector.model, self._batcher.submit, settings, listener.token)),
            http=impatient_protocol(settings.timeout),
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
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
