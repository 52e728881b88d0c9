"""A comparison in words."""

from collections.abc import Callable, Iterator, Sequence

from eigentilt.errors import listed
from eigentilt.formatting import counted, degrees, percent
from eigentilt.subspace.blame import Blame, Share
from eigentilt.subspace.compare import Change, Comparison

NAMED = 4
NOTICEABLE = 1e-6


def comparison_text(result: Comparison, first: str, second: str) -> list[list[str]]:
    """Groups of paragraphs."""
    groups = [list(_verdict(result)), list(_changes(result))]
    return groups + ([list(_blame(result.blame, first, second))] if result.blame else [])


def _verdict(result: Comparison) -> Iterator[str]:
    if result.unmatched:
        yield f"Left out (in one table only): {listed(result.unmatched)}."
    text = f"The subspaces are {degrees(result.angles[0])} apart"
    if noise := result.noise:
        text += (
            f", which is {'more than' if result.beyond_noise else 'within'} sampling noise: two such samples "
            f"differ by {degrees(noise.median)}, and one pair in twenty by {degrees(noise.high)}"
        )
    yield f"{text}. Principal angles: {listed(list(map(degrees, result.angles)), 12, '{}')}."
    if result.n_shared_rows:
        yield f"The tables share {counted(result.n_shared_rows, 'row')}, which the noise allows for."
    if not result.determined:
        yield "One of the tables has tied singular values at the cut, so rounding alone can account for that."


def _changes(result: Comparison) -> Iterator[str]:
    def ratio(change: Change) -> str:
        return f"×{change.after / change.before:.4g}" if change.before else "from 0"

    def shift(change: Change) -> str:
        return f"{change.before:.6g} → {change.after:.6g}"

    yield _changed("Means", result.means, lambda change: f'"{change.label}" {shift(change)}')
    yield _changed("Standard deviations", result.scales, lambda change: f'"{change.label}" {ratio(change)}')
    yield _changed("Variances", result.variances, lambda change: f"{change.label} {ratio(change)}")


def _changed(title: str, changes: Sequence[Change], text: Callable[[Change], str]) -> str:
    if abs(changes[0].size) < NOTICEABLE:
        return f"{title}: unchanged."
    if beyond := [text(change) for change in changes if change.beyond_noise]:
        return f"{title} that changed by more than noise: {listed(beyond, NAMED, '{}')}."
    within = "" if changes[0].beyond_noise is None else "all within noise; "
    return f"{title}: {within}the largest change is {text(changes[0])}."


def _blame(blame: Blame, first: str, second: str) -> Iterator[str]:
    def shares(items: Sequence[Share], form: str = "{}") -> str:
        return ", ".join(f"{form.format(item.label)} {percent(item.share)}" for item in items[:NAMED])

    if blame.paired:
        yield f"{second} is an edited copy of {first}, so sampling noise does not explain any difference."
    columns = shares(blame.columns, '"{}"')
    yield f"Columns with the largest share of the turn: {columns}."
    if blame.rows_of_b:
        kind = "Edited rows" if blame.paired else f"Rows only in {second}"
        yield f"{kind} that pull most: {shares(blame.rows_of_b)}."
    if blame.rows_of_a:
        yield f"Rows only in {first} that held most: {shares(blame.rows_of_a)}."
