"""An audit in words, for the terminal and for its page."""

import math
from collections.abc import Iterator, Mapping, Sequence

from eigentilt.errors import listed
from eigentilt.formatting import Rows, Section, at_least, counted, degrees, percent_at_least
from eigentilt.report import advice, exposure
from eigentilt.subspace.audit import Audit
from eigentilt.subspace.findings.costs import REFERENCE_TILT
from eigentilt.subspace.solvers import MOST_TO_DECOMPOSE
from eigentilt.subspace.tilt import in_words

FEW_ROWS = 3
NOTABLE_TILT = math.radians(1)
SHORT_SUMMARY = ("which", "main", "advice", "risks")


def sections(audit: Audit) -> dict[str, Section]:
    """Paragraphs and tables, in the terminal's order."""
    has_neighbours = audit.costs and any(near.budget for near in audit.neighbours)
    return {
        "which": [*_which_pca(audit)],
        "main": main_findings(audit),
        "advice": [*advice.on_n_components(audit)],
        "neighbours": [advice.neighbour_table(audit)] if has_neighbours else [],
        "risks": exposure.risks(audit, audit.exposure) if audit.exposure else [],
        "rests_on": [*exposure.rests_on(audit.exposure), *_rows_apart(audit, NOTABLE_TILT, lesser=True)]
        if audit.exposure
        else [],
        "least_change": [" ".join([_least_change(audit), *_beside_chance(audit)])],
        "costs": [*_costs(audit)] if any(cost.budget for cost in audit.costs) else [],
        "warnings": [*_warnings(audit)],
    }


def main_findings(audit: Audit) -> list[str]:
    """What was asked comes first, and then the rows that distort everything after them."""
    return [*_named_threat(audit), *_rows_apart(audit, NOTABLE_TILT, lesser=False), _stability(audit)]


def pca_in_words(k: int, *, center: bool, scale: bool) -> str:
    return f"k = {k}, {'centred' if center else 'uncentred'}, {'standardised' if scale else 'unscaled'}"


def what_was_read(left_out: Mapping[str, str], notes: Sequence[str]) -> Iterator[str]:
    for reason in dict.fromkeys(left_out.values()):
        yield f"Left out ({reason}): {listed([key for key, why in left_out.items() if why == reason])}."
    yield from (f"{note}." for note in notes)


def _which_pca(audit: Audit) -> Iterator[str]:
    names = f' ("{audit.columns[0]}" to "{audit.columns[-1]}")' if audit.fit.dataset.labels.is_named else ""
    steps = f" Refitted under attack: {', '.join(audit.refitted_steps)}." if audit.refitted_steps else ""
    fixed = f" Held fixed: {', '.join(audit.fixed_steps)}." if audit.fixed_steps else ""
    yield (
        f"PCA{f' of {audit.name}' if audit.name else ''}: "
        f"{pca_in_words(audit.n_components, center=audit.center, scale=audit.scale)}; "
        f"{counted(audit.n_samples, 'row')} × {counted(audit.n_features, 'column')}{names}.{steps}{fixed}"
    )
    yield from what_was_read(audit.left_out, audit.notes)
    if audit.fit.selection:
        yield f"k is {audit.rule}. An attack that changes k counts as a tilt of 90°."


def _named_threat(audit: Audit) -> Iterator[str]:
    if not (attack := audit.attack):
        return
    texts = [in_words(attack)]
    if audit.regression and audit.attack_error is not None:
        before, name = audit.regression.error, audit.regression.response
        texts.append(
            f'That attack takes the error in "{name}" from {before:.3g} to {audit.attack_error:.3g}.'
        )
    if audit.max_tilt is not None:
        limit, excess = f"{math.degrees(audit.max_tilt):g}°", math.degrees(attack.achieved - audit.max_tilt)
        if audit.passed:
            texts.insert(0, f"Passed: the tilt is proved to stay within {limit}.")
        elif excess > 0:
            texts.insert(0, f"Failed: an attack exceeds {limit}, by {excess:.2g}°.")
        else:
            texts.insert(
                0, f"Failed: no attack was found that exceeds {limit}, but the bound does not rule one out."
            )
    yield " ".join(texts)


def _rows_apart(audit: Audit, notable: float, *, lesser: bool) -> Iterator[str]:
    if not (found := audit.exposure):
        return
    if (found.without_suspects < notable) == lesser:
        yield exposure.suspects(found)
    if (group := found.second_group) and (group.tilt < REFERENCE_TILT) == lesser:
        yield exposure.second_group(group)


def _stability(audit: Audit) -> str:
    """Whether k holds. Only chance has a natural size, so that decides; an adversary's is for the user."""
    k, tilt, noise, wobble = f"k = {audit.n_components}", degrees(REFERENCE_TILT), audit.noise, audit.wobble
    if not audit.costs:
        return f"{k} holds, but reduces nothing."
    if not audit.determined:
        return f"{k} does not hold: the data does not single out one subspace."
    if audit.scale and audit.constant_columns:
        return (
            f"{k} does not hold while a constant column is scaled. Leave out "
            f"{_names(audit, audit.constant_columns)}."
        )
    if noise is None or wobble is None:
        return f"Whether {k} holds against chance was not tested, since the bootstrap was left out."
    if audit.stability == "borderline":
        return f"{k} is borderline: chance alone can tilt the components by {tilt}, though seldom."
    if audit.stability == "holds":
        return (
            f"{k} holds against chance, which tilts the components by less than {tilt}{_but_few_rows(audit)}."
        )
    count, within = wobble.n_steadiest, degrees(wobble.tilt)
    first = f"first {count} components" if count > 1 else "first component"
    if wobble.n_stable:
        stable = f" The {first} {'hold' if count > 1 else 'holds'}, to {within}."
    else:
        stable = (
            f" Even the steadiest part, the {first}, tilts by {within}." if count < audit.n_components else ""
        )
    return (
        f"{k} {audit.stability}: another sample of the same process would typically tilt it by "
        f"{degrees(noise.median)}.{stable} That wobble costs "
        f"{100 * wobble.lost_variance:.2g} of the {100 * audit.explained_variance:.3g} "
        "points of explained variance."
    )


def _but_few_rows(audit: Audit) -> str:
    if found := audit.exposure:
        for kind, risk in (("deleted", found.deleted_rows), ("forged", found.forged_rows)):
            if risk and risk.reached and risk.size <= FEW_ROWS:
                return f", but not against {counted(int(risk.size), f'{kind} row')}"
    return ""


def _least_change(audit: Audit) -> str:
    k = audit.n_components
    if not audit.costs:
        return f"k = {k} keeps every direction that the columns have, so nothing can tilt it."
    if not audit.determined:
        return (
            f"Singular values {k} and {k + 1} are tied, so rounding alone can turn the subspace by up to 90°."
        )
    if audit.scale and audit.constant_columns:
        return (
            "No change is too small to tilt this PCA: scaling blows the slightest edit of a constant column "
            "up to a whole column."
        )
    cost = next(cost for cost in audit.costs if cost.tilt == REFERENCE_TILT)
    unit = "standard deviations" if audit.scale else "in the table's units"
    size = (
        f"{percent_at_least(cost.share_of_norm)} of the data's norm, or "
        f"{at_least(cost.per_cell, 2)} {unit} per cell,"
    )
    tilt, achieved = degrees(cost.tilt), degrees(cost.achieved)
    if cost.achieved < cost.tilt / 2:
        return (
            f"No change below {size} tilts the subspace by {tilt}. That floor is loose here: the best attack "
            f"found at that size reaches {achieved}."
        )
    return f"A change of {size} can tilt the subspace by {achieved}. No smaller change tilts it by {tilt}."


def _beside_chance(audit: Audit) -> Iterator[str]:
    if audit.random_tilt is not None:
        yield f"A random change of that size tilts it by {degrees(audit.random_tilt)}."
    if noise := audit.noise:
        yield (
            f"Another sample like this one would tilt it by {degrees(noise.median)}, and one in twenty by "
            f"{degrees(noise.high)} (bootstrap in blocks of {counted(noise.block_length, 'row')})."
        )


def _costs(audit: Audit) -> Iterator[str | Rows]:
    is_exact = not audit.scale and not audit.fit.selection
    rows = [
        [
            "tilt",
            "needs a norm of",
            "share of data",
            "per cell (RMS)",
            "norm if rank one" if is_exact else "attack reaches",
        ]
    ]
    for cost in audit.costs:
        last = at_least(cost.rank_one_budget, 4) if is_exact else degrees(cost.achieved)
        sizes = [at_least(cost.budget, 4), percent_at_least(cost.share_of_norm), at_least(cost.per_cell, 2)]
        rows.append([degrees(cost.tilt), *sizes, last])
    yield rows
    if not is_exact:
        yield "Each size is a proved floor, beside the best attack found at that size."


def _warnings(audit: Audit) -> Iterator[str]:
    if min(audit.n_samples, audit.n_features) > MOST_TO_DECOMPOSE:
        yield (
            f"Both sides of the table pass {MOST_TO_DECOMPOSE:,}, so the threats to single rows, "
            "columns and cells were not examined: they need every component."
        )
    if audit.constant_columns and not audit.scale:
        yield f"Constant: {_names(audit, audit.constant_columns)}."
    yield (
        "Tilt is the largest angle between the subspaces before and after. It does "
        "not cover changed means or "
        "gains that leave the subspace in place: compare shows those."
    )


def _names(audit: Audit, positions: tuple[int, ...]) -> str:
    return listed([audit.columns[position] for position in positions])
