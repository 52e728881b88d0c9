"""Prometheus metrics. They are in a registry of their own, so that a host's are left alone."""

from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram


class Metrics:
    def __init__(self, queued: Callable[[], float]) -> None:
        self.registry = own = CollectorRegistry()
        self.verdicts = Counter("eigentilt_verdicts", "Images that were screened.", ["verdict"], registry=own)
        self.errors = Counter(
            "eigentilt_errors", "Requests to /scan that were refused.", ["status"], registry=own
        )
        self.seconds = Histogram(
            "eigentilt_scan_seconds", "From a whole upload to its verdict.", registry=own
        )
        Gauge("eigentilt_queued", "Requests under way.", registry=own).set_function(queued)
        for verdict in ("passed", "flagged"):  # so that a rate can be taken before the first flag
            self.verdicts.labels(verdict)
