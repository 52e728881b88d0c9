"""The detection methods, a file each. `calibrate`, detector files and the commands take them from here."""

from eigentilt.vision.detection.scorer import Scorer
from eigentilt.vision.scorers.kp import KPScorer
from eigentilt.vision.scorers.probes import ProbeScorer

METHODS: dict[str, type[Scorer]] = {"probes": ProbeScorer, "kp": KPScorer}
