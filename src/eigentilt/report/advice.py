"""The advice on scaling and on the number of components, in words."""

from collections.abc import Iterator

from eigentilt.errors import listed
from eigentilt.formatting import Rows, degrees, percent_at_least
from eigentilt.subspace.audit import Audit
from eigentilt.subspace.findings.advice import Neighbour
from eigentilt.subspace.findings.costs import REFERENCE_TILT


def on_n_components(audit: Audit) -> Iterator[str]:
    k, advice, regression = audit.n_components, audit.advice, audit.regression
    if audit.dominant_columns:
        yield (
            "Most of the variance is in "
            f"{listed([audit.columns[at] for at in audit.dominant_columns])}, with "
            "ten times the typical column's spread or more. If that comes from the "
            "units, pass --scale or scale=True."
        )
    yield (
        "Recommended k = "
        f"{advice.n_components}{', as audited' if k == advice.n_components else ''}: {advice.reason}."
    )
    if regression:
        error = f"{regression.error:.3g} at k = {k}"
        if k != advice.n_components:
            error += f", {regression.errors[advice.n_components - 1]:.3g} at k = {advice.n_components}"
        mean = regression.error_of_the_mean
        yield (
            f'The cross-validated error in "{regression.response}" is {error}, and '
            f"{mean:.3g} with no components."
        )
    if own := next((near for near in audit.neighbours if near.n_components == k), None):
        yield from _safer(audit, own)


def _safer(audit: Audit, own: Neighbour) -> Iterator[str]:
    if safer := audit.safer:
        gain = f"takes {safer.budget / own.budget:.1f}× the change to tilt" if own.budget else "is determined"
        yield f"Safer: k = {safer.n_components} {gain}. {_trade(safer, own)}"
    elif (widest := max(audit.neighbours, key=lambda near: near.budget)).budget > 1.5 * own.budget:
        serves = (
            "predicts worse"
            if audit.regression
            else "drops signal"
            if widest.n_components < own.n_components
            else "adds noise"
        )
        yield f"k = {widest.n_components} is harder to tilt, but {serves}. {_trade(widest, own)}"


def _trade(other: Neighbour, own: Neighbour) -> str:
    points = 100 * (other.explained_variance - own.explained_variance)
    if points < 0:
        text = f"It gives up {-points:.2g} points of explained variance"
    else:
        text = f"It takes {points:.2g} points of variance out of the residuals, on which a limit for Q rests"
    return f"{text}{'' if other.error is None else f', and its error is {other.error:.3g}'}."


def neighbour_table(audit: Audit) -> Rows:
    def label(near: Neighbour) -> str:
        return f"[{near.n_components}]" if near.n_components == audit.n_components else str(near.n_components)

    nearby = audit.neighbours
    rows = [
        ["k", *map(label, nearby)],
        ["variance", *(f"{near.explained_variance:.1%}" for near in nearby)],
        [
            f"{degrees(REFERENCE_TILT)} needs",
            *(percent_at_least(near.share_of_norm) if near.determined else "tied" for near in nearby),
        ],
    ]
    return [*rows, ["error", *(f"{near.error:.3g}" for near in nearby)]] if audit.regression else rows
