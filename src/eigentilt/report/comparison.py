"""A comparison in words, with the worst finding first."""

import math
from collections.abc import Iterator, Sequence

from eigentilt.errors import listed
from eigentilt.formatting import Section, counted, degrees, percent
from eigentilt.report.certificate import pca_in_words, what_was_read
from eigentilt.subspace.blame import Blame, Share
from eigentilt.subspace.compare import Change, Comparison

NAMED = 4
NOTICEABLE = 1e-6
GROSS = 1  # a mean that moves by one SD, or an SD that changes e-fold, is the likely cause of all the rest


def sections(result: Comparison) -> dict[str, Section]:
    columns, tilt, variances = _columns(result), _tilt(result), _variances(result.variances)
    changes = (*result.means, *result.scales)
    is_gross = any(abs(change.size) >= GROSS and change.beyond_noise is not False for change in changes)
    ranked = [
        (5 if is_gross else 2 * any(change.beyond_noise for change in changes), columns),
        (4 if result.tilted else 0.5, tilt),
        (any(change.beyond_noise for change in result.variances), variances),
    ]
    if result.unmatched:
        ranked.append((3, f"In one table only, and left out: {listed(result.unmatched)}."))
    return {
        "which": [*_which(result)],
        "findings": [text for _, text in sorted(ranked, key=lambda pair: -pair[0])],
        "blame": [*_blame(result.blame, result.a.name, result.b.name)] if result.blame else [],
    }


def gate(result: Comparison) -> str:
    if result.passed is None:
        return "Failed: without the bootstrap, no change can be ruled out."
    return (
        "Passed: nothing changed by more than is allowed." if result.passed else "Failed: the tables differ."
    )


def _which(result: Comparison) -> Iterator[str]:
    a, b = result.a, result.b
    yield (
        f"PCAs of {a.name} and {b.name}: "
        f"{pca_in_words(result.n_components, center=result.center, scale=result.scale)}; "
        f"{a.n_samples:,} and {b.n_samples:,} rows × {counted(len(result.columns), 'column')}."
    )
    yield from (
        f"{table.name}: {text}" for table in (a, b) for text in what_was_read(table.left_out, table.notes)
    )


def _tilt(result: Comparison) -> str:
    text = f"The subspaces are {degrees(result.angles[0])} apart"
    if result.max_tilt is not None:
        text += f", {'beyond' if result.tilted else 'within'} the limit of {math.degrees(result.max_tilt):g}°"
    texts = [f"{text}."]
    if result.blame and result.blame.paired:
        texts.append(
            f"{result.b.name} is an edited copy of {result.a.name}, so sampling noise explains none of it."
        )
    elif noise := result.noise:
        texts.append(
            f"That is {'more than' if result.beyond_noise else 'within'} sampling noise: two such samples "
            f"differ by {degrees(noise.median)}, and one pair in twenty by {degrees(noise.high)}."
        )
        if result.n_shared_rows:
            texts.append(
                f"The tables share {counted(result.n_shared_rows, 'row')}, which the noise allows for."
            )
    if not result.determined:
        texts.append(
            "One of the tables has tied singular values at the cut, so rounding alone can account for that."
        )
    return " ".join([*texts, f"Principal angles: {listed(list(map(degrees, result.angles)), 12, '{}')}."])


def ratio(change: Change) -> str:
    return f"×{change.after / change.before:.4g}" if change.before else "from 0"


def _columns(result: Comparison) -> str:
    texts = [(change, f"mean {change.before:.6g} → {change.after:.6g}") for change in result.means]
    texts += [(change, f"SD {ratio(change)}") for change in result.scales]
    texts.sort(key=lambda pair: -abs(pair[0].size))
    largest, described = texts[0]
    if abs(largest.size) < NOTICEABLE:
        return "The columns' means and standard deviations are unchanged."
    changed: dict[str, list[str]] = {}
    for change, text in texts:
        if change.beyond_noise:
            changed.setdefault(change.label, []).append(text)
    if not changed:
        within = (
            ""
            if largest.beyond_noise is None
            else "The columns' means and standard deviations are within noise. "
        )
        return f'{within}The largest change in a column is in "{largest.label}": {described}.'
    named = listed([f'"{label}" ({", ".join(own)})' for label, own in changed.items()], NAMED, "{}")
    return f"{counted(len(changed), 'column')} changed by more than noise: {named}."


def _variances(changes: Sequence[Change]) -> str:
    if abs(changes[0].size) < NOTICEABLE:
        return "The components' variances are unchanged."
    if beyond := [f"{change.label} {ratio(change)}" for change in changes if change.beyond_noise]:
        return f"Variances that changed by more than noise: {listed(beyond, NAMED, '{}')}."
    within = "" if changes[0].beyond_noise is None else "The components' variances are within noise. "
    return f"{within}The largest change in a variance is {changes[0].label} {ratio(changes[0])}."


def _blame(blame: Blame, first: str, second: str) -> Iterator[str]:
    def shares(items: Sequence[Share], form: str = "{}") -> str:
        return ", ".join(f"{form.format(item.label)} {percent(item.share)}" for item in items[:NAMED])

    columns = shares(blame.columns, '"{}"')
    yield f"Columns with the largest share of the turn: {columns}."
    if blame.rows_of_b:
        kind = "Edited rows" if blame.paired else f"Rows only in {second}"
        yield f"{kind} that pull most: {shares(blame.rows_of_b)}."
    if blame.rows_of_a:
        yield f"Rows only in {first} that held most: {shares(blame.rows_of_a)}."
