"""The values that stand far out in each of a design's numeric columns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from lagwise.base.arrays import Floats, Integers
from lagwise.model.design import Design
from lagwise.terms.lags import LagTerm
from lagwise.terms.term import Term
from lagwise.terms.variation import Variation
from lagwise.terms.windows import Windows, covered

_LEAST_SIZE = 4.5  # standard deviations
_MOST_TOGETHER = 10
_LEAST_GAP = 3  # for several values to count as one fault
_MOST_NAMED = 3
_TAIL = 20  # values


@dataclass(frozen=True)
class Outlier:
    """One value, or a few that stand out together."""

    column: str
    values: tuple[float, ...]
    places: tuple[str, ...]
    rows: Integers  # of the design, that depend on it
    share: float  # of the column's squared deviations, or of its squared changes
    rarity: float  # the chance of so wide a gap to the next value, in a tail like the column's

    def __str__(self) -> str:
        pairs = zip(self.values[:_MOST_NAMED], self.places, strict=False)
        more = len(self.values) - _MOST_NAMED
        listed = ", ".join(f"{value:.10g} {place}" for value, place in pairs)
        return f"{self.column!r} is {listed}" + f" and as wild in {more} more" * (more > 0)


def find_outliers(design: Design, residuals: Floats) -> list[Outlier]:
    """A value that several columns hold, as a lagged outcome does, is one outlier."""
    merged: dict[tuple[float, ...], Outlier] = {}
    for found in filter(None, _by_column(design, residuals)):
        first = merged.get(found.values, found)
        merged[found.values] = replace(
            first,
            rows=np.union1d(first.rows, found.rows),
            share=max(first.share, found.share),
            rarity=min(first.rarity, found.rarity),
        )
    return list(merged.values())


def _by_column(design: Design, residuals: Floats) -> Iterator[Outlier | None]:
    def in_row(row: int) -> tuple[str, Integers]:
        return f"in {design.row_name(design.positions[row])}", np.array([row])

    yield _outlier(design.outcome_name, design.observed, in_row)
    yield _outlier(design.outcome_name, design.observed, in_row, residuals)
    for term, windows in zip(design.terms, design.windows, strict=True):
        if windows.modifier is not None:
            yield _outlier(term.variable, windows.modifier, in_row)
        elif windows.width and not isinstance(term, Variation):
            yield _in_windows(term, windows, design)
    columns = design.covariates.matrix.tocsc()
    for block, span in design.covariates.spans():
        if block.kind == "numbers":
            for place, label in enumerate(block.labels, span.start):
                yield _outlier(label, columns[:, [place]].toarray()[:, 0], in_row)
    for name, values in (("the offset", design.offset), ("the weight", design.weights)):
        yield None if values is None else _outlier(name, values, in_row)


def _in_windows(term: Term, windows: Windows, design: Design) -> Outlier | None:
    own = np.arange(len(windows.starts))
    own = own if windows.active is None else own[windows.active]
    starts = windows.starts[own]
    entries = np.flatnonzero(covered(starts, windows.width, len(windows.series)))

    def locate(place: int) -> tuple[str, Integers]:
        entry = entries[place]
        rows = own[(starts <= entry) & (entry < starts + windows.width)]
        if windows.positions is not None and windows.positions[entry] >= 0:
            return f"in {design.row_name(windows.positions[entry])}", rows
        lag = ""
        if isinstance(term, LagTerm):
            lag = f"{term.unit} {term.shown_lags[windows.starts[rows[0]] - entry - 1]} of "
        return f"at {lag}{design.row_name(design.positions[rows[0]])}", rows

    return _outlier(term.variable, windows.series[entries], locate)


def _outlier(
    name: str,
    values: Floats,
    locate: Callable[[int], tuple[str, Integers]],
    judged: Floats | None = None,
) -> Outlier | None:
    """`locate` gives an entry's place and its rows. `judged` stands for the values, if given."""
    judged = np.nan_to_num(values if judged is None else judged)
    deviations = judged - np.median(judged)
    if (largest := np.abs(deviations).max()) == 0:
        return None
    sizes = np.abs(deviations := deviations / largest)
    most = min(_MOST_TOGETHER, max(int(np.count_nonzero(sizes)) // 10, 1))
    if 1 / np.mean(sizes**2) < min(_LEAST_SIZE**2, len(sizes) / 4):
        return None
    top = np.argpartition(-sizes, most)[: most + 1]
    top = top[np.argsort(-sizes[top])]
    if sizes[top[-1]] == 0:  # without its only event, a column says nothing
        return None
    gaps = sizes[top[:-1]] / sizes[top[1:]]
    count = 1 + int(gaps.argmax()) * bool(gaps.max() > _LEAST_GAP)
    chosen, changes = np.sort(top[:count]), np.diff(deviations)
    squares = sizes[chosen] @ sizes[chosen]
    places, rows = zip(*map(locate, chosen), strict=True)
    return Outlier(
        name,
        tuple(values[chosen].tolist()),
        places,
        np.unique(np.concatenate(rows)),
        float(squares / min(sizes @ sizes, max(changes @ changes / 2, squares))),
        _rarity(sizes, count),
    )


def _rarity(sizes: Floats, count: int) -> float:
    """Of the gap below the `count` largest, in a Pareto tail whose index the next ones give."""
    sizes = sizes[sizes > 0]
    tail = int(np.clip((len(sizes) - count) // 3, 1, _TAIL))
    if len(sizes) < count + tail + 1:
        return 1.0
    logs = np.log(np.sort(np.partition(sizes, -count - tail - 1)[-count - tail - 1 :]))
    gap, spacings = logs[tail + 1] - logs[tail], np.sum(logs[: tail + 1] - logs[0])
    return float((1 + gap / max(spacings, 1e-3)) ** -tail)
