"""The ways in which the curve of a site or a level may depart from the common one.

The lags are covered by overlapping windows that widen with the lag. A few components add to the
total effect, over an early, a late or a long run of windows. Others move effect from some windows
to the next and leave the total alone. Each kind has its own size, so that sites can agree on the
total and differ in its timing, or the reverse. cpp/priors/spread.hpp has the sizes' prior.
"""

from collections.abc import Iterator

import numpy as np

from lagwise.base.arrays import Floats, Integers
from lagwise.priors.adaptive import hats
from lagwise.terms.lags import LagTerm

_WINDOWS, _SURFACE_WINDOWS = 12, 5
# The runs of windows, in eighths, over which a total may change. A surface takes the first three.
_RUNS = ((0, 8), (0, 3), (0, 1), (3, 6), (5, 8))
_SMALL_FUNCTION = 0.1  # of the largest in its group

# The standard deviations of the parts of a component's log variance.
_OWN_SD, _DEPTH_SD, _PLACE_SD = 2.5, 1.0, 3.0


def departing_functions(term: LagTerm, everything: bool) -> tuple[Integers, Floats]:
    """The functions of the exposure whose curves may differ, and indicators of their groups."""
    if term.basis is None:
        return np.zeros(1, np.int64), np.ones((1, 1))
    counts, percentiles = list(term.basis.groups.values()), term.basis.percentiles
    sizes = term.basis(np.linspace(percentiles[0], percentiles[-1], 101)).std(axis=0)
    groups = np.eye(len(counts)).repeat(counts, axis=0)
    largest = groups @ (groups * sizes[:, None]).max(axis=0)
    kept = np.flatnonzero(everything | (sizes >= _SMALL_FUNCTION * largest))
    return kept, groups[kept]


def components(term: LagTerm, at: Integers, detail: float) -> Iterator[tuple[str, Floats, Floats]]:
    """Each kind, with its shapes at the knots `at` and the loadings of their log variances."""
    widths, is_wide = hats(term.lags, at).sum(axis=0), bool(term.basis and term.basis.size > 2)
    count = round(detail * (_SURFACE_WINDOWS if is_wide else _WINDOWS))
    for prefix, side in (("", np.flatnonzero(at >= 0)), ("lead_", np.flatnonzero(at < 0)[::-1])):
        if not side.size:
            continue
        distances = np.abs(at[side] - at[side[0]])
        windows = np.zeros((len(at), min(count, len(side))))
        windows[side] = hats(distances, _peaks(distances, windows.shape[1]))
        windows /= widths @ windows  # each has a total effect of 1

        eighths = np.array(_RUNS[:3] if is_wide else _RUNS) * windows.shape[1] / 8
        runs = dict.fromkeys((int(first), int(np.ceil(end))) for first, end in eighths)
        totals = np.column_stack([windows[:, first:end].mean(axis=1) for first, end in runs])
        yield f"{prefix}total", totals, _OWN_SD * np.eye(len(runs))
        if splits := list(_halvings(0, windows.shape[1], 0)):
            moves = [windows[:, a:b].mean(1) - windows[:, b:c].mean(1) for a, b, c, _ in splits]
            _, middles, _, depths = np.array(splits).T
            shared = np.c_[_DEPTH_SD * depths, _PLACE_SD * middles / windows.shape[1]]
            loadings = np.c_[shared - shared.mean(axis=0), _OWN_SD * np.eye(len(splits))]
            yield f"{prefix}shape", np.column_stack(moves), loadings


def _peaks(distances: Integers, count: int) -> Integers:
    """`count` of the knots, evenly spaced in the square root of the lag where they can be."""
    wanted = distances[-1] * np.linspace(0, 1, count) ** 2
    nearest = np.abs(distances - wanted[:, None]).argmin(axis=1)
    slack = np.maximum.accumulate(nearest - np.arange(count)).clip(0, len(distances) - count)
    return np.asarray(distances[np.arange(count) + slack])


def _halvings(first: int, end: int, depth: int) -> Iterator[tuple[int, int, int, int]]:
    """The start, middle and end of a run and of its halves in turn, with their depths."""
    if end - first > 1:
        middle = (first + end) // 2
        yield first, middle, end, depth
        yield from _halvings(first, middle, depth + 1)
        yield from _halvings(middle, end, depth + 1)
