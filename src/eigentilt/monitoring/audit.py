"""What can be hidden from a monitor: biases at run time, and what forged training rows add to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from eigentilt.formatting import Section
from eigentilt.matrices.arrays import Array
from eigentilt.monitoring.biases import Biases, UnseenBias
from eigentilt.monitoring.forgery import PLACEMENTS, Forger, Forgery
from eigentilt.monitoring.model import Model, fit_model
from eigentilt.monitoring.run import Run
from eigentilt.results import Result

PAIRS = 5
MOST_FORGED_SENSORS = 60


@dataclass(frozen=True, eq=False)
class ForgedBias:
    """A sensor's unseen bias before and after the worst forgery that was found for it.

    Attributes
    ----------
    before, after
        The [biases][eigentilt.monitoring.biases.UnseenBias] that the honest and the misled monitor miss.
    forgery
        The [rows][eigentilt.monitoring.forgery.Forgery] that mislead it.
    """

    before: UnseenBias
    after: UnseenBias
    forgery: Forgery

    @property
    def factor(self) -> float:
        """How many times as large the bound has become."""
        return self.after.relative_bound / max(self.before.relative_bound, 1e-12)


@dataclass(frozen=True, eq=False)
class ForgedFault:
    """The detection of a known fault before and after the worst forgery that was found for it.

    Attributes
    ----------
    name
        The fault's.
    before, after
        The share of its rows that raise an alarm.
    after_by_placement
        That share for the worst appended and the worst scattered rows.
    forgery
        The worse of those two.
    """

    name: str
    before: float
    after: float
    after_by_placement: dict[str, float]
    forgery: Forgery


@dataclass(frozen=True, eq=False, repr=False)
class MonitorAudit(Result):
    """What an adversary can hide from a monitor, in the sensors' own units.

    Attributes
    ----------
    monitor
        The monitor that was audited.
    biases
        Each sensor's [unseen bias][eigentilt.monitoring.biases.UnseenBias], the most exposed first.
    pairs
        The same for the sensors that go furthest with one accomplice.
    sets
        The same for each sensor of each named set, with the rest of the set as its accomplices.
    n_forged
        The number of forged training rows.
    forged
        [What they do][eigentilt.monitoring.audit.ForgedBias] to the unseen biases, worst first.
    faults
        [What they do][eigentilt.monitoring.audit.ForgedFault] to each known fault, worst first.

    Examples
    --------
    >>> import numpy as np, eigentilt as et
    >>> rows = np.random.default_rng(0).normal(size=(500, 3))
    >>> len(et.audit_monitor(rows, forged_rows=0).biases)
    3
    """

    monitor: Model
    biases: tuple[UnseenBias, ...]
    pairs: tuple[UnseenBias, ...]
    sets: tuple[UnseenBias, ...]
    n_forged: int
    forged: tuple[ForgedBias, ...]
    faults: tuple[ForgedFault, ...]
    trials: int = field(repr=False)

    def to_html(self) -> str:
        from eigentilt.report.monitor import audit_page

        return audit_page(self)

    def _summary(self) -> list[Section]:
        from eigentilt.report.monitor_words import audit_words

        return list(audit_words(self, most=5).values())


class Attacker:
    """Forges training rows, and fits the same kind of monitor to them again."""

    def __init__(self, model: Model, rows: Array, count: int, trials: int, seed: int = 0) -> None:
        self.model, self.rows, self.trials, self.forger = model, rows, trials, Forger(rows, count, seed)

    def refitted(self, rows: Array) -> Model:
        return fit_model(rows, self.model.sensors, self.model.is_named, self.model.settings)

    def against_fault(self, name: str, fault: Array, start: int = 0) -> ForgedFault:
        """The rows of `fault` before `start` are normal."""

        def scores(rows: Array) -> Array:
            return Run(self.refitted(rows)).scan(fault).score[start:]

        def harm(rows: Array) -> float:
            """A smooth count of the missed rows, with a slope where every row still raises an alarm."""
            logarithms = np.log(np.maximum(scores(rows), 1e-12))
            return -float(np.mean(np.tanh(10 * logarithms) / 2 + 0.02 * np.minimum(logarithms, 3)))

        known = np.where(np.isfinite(fault[start:]), fault[start:], self.forger.mean)
        directions, found = self.forger.along_fault(known), {}
        for placement in PLACEMENTS:
            recipe = self.forger.search(harm, directions, placement, self.trials, known)
            found[placement] = self.forger.forge(recipe, directions, known)
        after: dict[str, float] = {
            key: float(np.mean(scores(each.apply(self.rows)) > 1)) for key, each in found.items()
        }
        worst = min(PLACEMENTS, key=after.__getitem__)
        before = float(Run(self.model).scan(fault).alarm[start:].mean())
        return ForgedFault(name, before, after[worst], after, found[worst])

    def against_biases(self, targets: Sequence[UnseenBias], honest: Biases) -> list[ForgedBias]:
        """A search for every target would take too long, so all share the recipes found for the first."""
        place = {name: at for at, name in enumerate(self.model.sensors)}

        def positions(target: UnseenBias) -> tuple[int, list[int]]:
            return place[target.sensor], [place[name] for name in target.accomplices]

        def misled(rows: Array) -> Biases:
            return Biases(self.refitted(rows), honest.normal, honest.spreads)

        def harm(target: UnseenBias, rows: Array) -> float:
            return misled(rows).bound(*positions(target))

        def direction(target: UnseenBias) -> Array:
            bias = honest.extremes(*positions(target))[0]
            return self.forger.along_bias(bias if bias.any() else np.eye(len(bias))[place[target.sensor]])

        first, directions = partial(harm, targets[0]), list(map(direction, targets))
        recipes = [self.forger.search(first, directions[0], each, self.trials) for each in PLACEMENTS]
        results = []
        for target, own in zip(targets, directions, strict=True):
            forgeries = [self.forger.forge(recipe, own) for recipe in recipes]
            after, worst = max(
                ((misled(each.apply(self.rows)), each) for each in forgeries),
                key=lambda pair: pair[0].bound(*positions(target)),
            )
            results.append(ForgedBias(target, after.unseen(*positions(target)), worst))
        return sorted(results, key=lambda each: -each.factor)


def audit_of(
    model: Model,
    rows: Array,
    normal: Array,
    sets: Sequence[Sequence[int]],
    faults: Mapping[str, Array],
    *,
    fault_start: int,
    n_forged: int,
    trials: int,
) -> MonitorAudit:
    """`rows` are those that the model was fitted to."""
    honest = Biases(model, normal)
    singles = sorted(map(honest.unseen, range(len(model.sensors))), key=lambda each: -each.relative_bound)
    named = [honest.unseen(at, [other for other in each if other != at]) for each in sets for at in each]
    forged, attacked = [], []
    if n_forged:
        attacker = Attacker(model, rows, n_forged, trials)
        steady = [each for each in singles if each.bound is not None][:MOST_FORGED_SENSORS]
        if targets := steady + [each for each in named if each.bound is not None and each.accomplices]:
            forged = attacker.against_biases(targets, honest)
        attacked = [attacker.against_fault(name, fault, fault_start) for name, fault in faults.items()]
    attacked.sort(key=lambda each: each.after - each.before)
    pairs = honest.worst_pairs(PAIRS)
    return MonitorAudit(
        model, tuple(singles), tuple(pairs), tuple(named), n_forged, tuple(forged), tuple(attacked), trials
    )
