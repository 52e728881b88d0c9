"""The audit of a monitor, in words."""

from collections.abc import Sequence

from eigentilt.errors import listed
from eigentilt.formatting import Rows, Section, at_most, counted
from eigentilt.monitoring.audit import MonitorAudit
from eigentilt.monitoring.biases import UnseenBias


def _bound(bias: UnseenBias) -> str:
    return "any, if slow" if bias.bound is None else at_most(bias.bound)


def _sensor(bias: UnseenBias) -> str:
    return bias.sensor + (f" with {listed(bias.accomplices, 3, '{}')}" if bias.accomplices else "")


def _bias_table(biases: Sequence[UnseenBias]) -> Rows:
    def row(bias: UnseenBias) -> list[str]:
        moves = [f"{size:+.3g} on {name}" for name, size in bias.attack.items()]
        size = "" if bias.bound is None else at_most(bias.relative_bound)
        return [_sensor(bias), _bound(bias), size, listed(moves, 3, "{}") or "a slow ramp"]

    return [["Sensor", "Bound", "In SD", "An attack that went unseen"], *map(row, biases)]


def _headline(audit: MonitorAudit) -> list[str]:
    model, texts = audit.monitor, []
    if steady := [each for each in audit.biases if each.bound is not None]:
        worst = steady[0]
        texts.append(
            f'The most exposed sensor is "{worst.sensor}", which can carry a bias of '
            f"{worst.achieved:.3g} unseen. No steady bias above {_bound(worst)} "
            f"({at_most(worst.relative_bound)} SD) stays within the limit."
        )
    if audit.faults:
        fault = audit.faults[0]
        texts.append(
            f'{counted(audit.n_forged, "forged training row")} took the detection of "{fault.name}" from '
            f"{fault.before:.1%} to {fault.after:.1%}, the largest loss that was found."
        )
    return [*texts, f"This is the {model.title}, from {counted(model.n_rows, 'row')}.", *model.notes]


def audit_words(audit: MonitorAudit, most: int | None = None) -> dict[str, Section]:
    """By heading. Each table but that of the named sets stops after `most` rows."""
    search = f"They are the worst of {audit.trials} trials for each placement, and more may find worse."
    words: dict[str, Section] = {
        "": _headline(audit),
        "One sensor": [
            "What one sensor can carry, in its own units. Past the bound, the average score is above "
            "the limit. The attack raised the alarms on normal rows by 5 points at most.",
            _bias_table(audit.biases[:most]),
        ],
    }
    if audit.pairs:
        words["Two sensors"] = ["With a second sensor moved to cover it:", _bias_table(audit.pairs[:most])]
    if audit.sets:
        words["The sets that you named"] = [
            "With the rest of its set moved to cover it:",
            _bias_table(audit.sets),
        ]
    if audit.forged:
        rows = [
            [
                _sensor(each.before),
                _bound(each.before),
                _bound(each.after),
                f"{each.factor:.3g}",
                each.forgery.placement,
            ]
            for each in audit.forged[:most]
        ]
        words["Forged training rows"] = [
            f"The bound after {counted(audit.n_forged, 'forged training row')}. {search}",
            [["Sensor", "Before", "After", "Factor", "Rows"], *rows],
        ]
    if audit.faults:
        rows = [
            [each.name, *(f"{share:.1%}" for share in (each.before, *each.after_by_placement.values()))]
            for each in audit.faults
        ]
        words["Known faults"] = [
            "The share of each fault's rows with an alarm, before and after the rows forged to hide it:",
            [["Fault", "Before", "Appended", "Scattered"], *rows],
        ]
    return words
