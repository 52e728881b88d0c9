"""The process monitor as a scikit-learn estimator. It is apart since that library is slow to import."""

import warnings
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_array

from eigentilt.matrices.arrays import Array
from eigentilt.monitoring.model import UNSUPPORTED, Limits
from eigentilt.monitoring.run import Run, Scan
from eigentilt.workflows.monitor import FilePath, FittedMonitor, fit_monitor


def _checked(X: Any) -> Any:
    """An array that is no table of numbers is refused in scikit-learn's own words."""
    if type(X) is np.ndarray and not (X.ndim == 2 and X.size and X.dtype.kind == "f"):
        return check_array(X, ensure_all_finite=False)
    return X


class Monitor(OutlierMixin, BaseEstimator):  # type: ignore[misc]
    """Raises alarms on a process's sensors, and names those that account for them. It needs normal rows only.

    Rows go in order of time, and each call starts a fresh run.

    Parameters
    ----------
    false_alarm_rate
        The share of normal rows that may raise an alarm.
    n_components
        None gives the default monitor, which watches how well each sensor is predicted by the others and by
        the recent past. A number gives the textbook T² and Q of a PCA of the standardised readings.
    limits
        "held-out" takes the limits from blocks of the training rows that the fit did not see. For T² and Q,
        "textbook" takes each from its formula, for the whole `false_alarm_rate`.
    robust
        Whether the default monitor guards against forged training rows. The textbook one never does.

    Attributes
    ----------
    model_
        The [`FittedMonitor`][eigentilt.FittedMonitor], which prints as a summary.
    limits_
        Each statistic's limit, by its name.
    dropped_, pulled_in_
        For each training row, whether cleaning left it out, and whether it moved it nearer the rest.
    notes_
        What the user should know, such as that the rows can't support the rate that was asked for.
    n_features_in_, feature_names_in_, offset_
        As in scikit-learn.

    Examples
    --------
    >>> import numpy as np, eigentilt as et
    >>> monitor = et.Monitor(false_alarm_rate=0.01).fit(np.random.default_rng(0).normal(size=(500, 3)))
    >>> new_rows = [[0.2, -0.4, 0.1], [0.2, 40.0, 0.1]]
    >>> monitor.predict(new_rows).tolist(), monitor.scan(new_rows).sensors
    ([1, -1], [(), ('1',)])
    """

    def __init__(
        self,
        false_alarm_rate: float = 0.01,
        *,
        n_components: int | None = None,
        limits: Limits = "held-out",
        robust: bool = True,
    ) -> None:
        self.false_alarm_rate = false_alarm_rate
        self.n_components = n_components
        self.limits = limits
        self.robust = robust

    def fit(self, X: Any, y: None = None, **reading: Any) -> Self:
        """Learn from normal rows: an array, a frame, or a path with the options of `read_table`.

        It warns if they can't support the false-alarm rate.
        """
        self.model_ = model = fit_monitor(
            _checked(X),
            self.false_alarm_rate,
            n_components=self.n_components,
            limits=self.limits,
            robust=self.robust,
            **reading,
        )
        self.limits_, self.notes_, self.offset_ = model.limits, model.notes, -1.0
        self.dropped_, self.pulled_in_ = np.zeros((2, model.n_rows), bool)
        self.dropped_[list(model.dropped)] = self.pulled_in_[list(model.pulled_in)] = True
        self.n_features_in_ = len(model.sensors)
        self.__dict__.pop("feature_names_in_", None)
        if model.is_named:
            self.feature_names_in_ = np.array(model.sensors, object)
        for note in model.notes:
            if note.startswith(UNSUPPORTED):
                warnings.warn(note, stacklevel=2)
        return self

    @property
    def _fitted(self) -> FittedMonitor:
        if not hasattr(self, "model_"):
            raise NotFittedError("This Monitor is not fitted yet. Call fit on normal rows first.")
        return self.model_

    def scan(self, X: Any, **reading: Any) -> Scan:
        """Each row's alarm, p-value, statistics and sensors, and the events. See `FittedMonitor.scan`."""
        return self._fitted.scan(_checked(X), **reading)

    def predict(self, X: Any, **reading: Any) -> NDArray[np.int64]:
        """−1 for each row that raises an alarm, and 1 for the others."""
        return self._fitted.predict(_checked(X), **reading)

    def score_samples(self, X: Any) -> Array:
        """Minus each row's score, since in scikit-learn lower is more abnormal."""
        return -self._fitted._scan_and_warn(_checked(X)).score

    def decision_function(self, X: Any) -> Array:
        """One minus each row's score, which is negative for an alarm."""
        return self.score_samples(X) - self.offset_

    def start(self) -> Run:
        """A fresh run, to score row by row."""
        return self._fitted.start()

    def watch(self, source: Any, **options: Any) -> Iterator[Scan]:
        """Score a file or a pipe as its rows arrive. See `FittedMonitor.watch`."""
        return self._fitted.watch(source, **options)

    def save(self, path: FilePath) -> None:
        """Write a monitor file, which `load_monitor` and `eigentilt monitor run` read."""
        self._fitted.save(path)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
