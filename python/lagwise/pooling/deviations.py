"""The ways in which a site's curves may depart from the pooled ones.

The lags are covered by overlapping windows that widen with the lag. A few components add to the
total effect, over an early, a late or a long run of windows. Others move effect from some windows
to the next and leave the total alone. Each kind has its own size, so that sites can agree on the
total and differ in its timing, or the reverse. cpp/priors/spread.hpp has the sizes' prior.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from scipy import linalg, special

from lagwise.base.arrays import Floats, Integers
from lagwise.pooling.common_terms import functions, interpolation, knots
from lagwise.priors.adaptive import hats
from lagwise.terms.lags import LagTerm

_WINDOWS, _SURFACE_WINDOWS = 12, 5
# The runs of windows, in eighths, over which a total may change. A surface takes the first three.
_RUNS = ((0, 8), (0, 3), (0, 1), (3, 6), (5, 8))
_MOST_COMPONENTS = 72  # the time grows as their cube
_SMALL_FUNCTION = 0.1  # of the largest in its group
_FALSE_ALARM = 0.02  # the chance of more detail for sites that need none

# The standard deviations of the parts of a component's log variance.
_OWN_SD, _DEPTH_SD, _PLACE_SD, _GROUP_SD = 2.5, 1.0, 3.0, 2.0


@dataclass(frozen=True)
class Deviations:
    """A site's coefficients, on the scale of the priors, are the pooled ones plus `basis @ u`."""

    basis: Floats
    priors: list[dict[str, Any]]  # for the core, each of a run of u
    names: list[str]  # of those priors' scales

    @staticmethod
    def of(terms: Sequence[LagTerm], detail: int = 1, all_functions: bool = False) -> "Deviations":
        blocks, priors, names = [], [], []
        for term in terms:
            kept, groups = _functions(term, all_functions)
            columns = []
            for kind, shapes, loadings in _components(term, detail):
                columns.append(np.kron(np.eye(functions(term))[:, kept], shapes))
                parts = [np.tile(loadings, (len(kept), 1))] * (len(loadings) > 1)
                parts += [_GROUP_SD * groups.repeat(len(loadings), axis=0)] * (groups.shape[1] > 1)
                loadings = np.hstack([np.empty((columns[-1].shape[1], 0)), *parts])
                priors.append({"kind": "spread", "loadings": loadings})
                names.append(f"{term.name}_{kind}_spread")
            blocks.append(np.hstack(columns))
        return Deviations(linalg.block_diag(*blocks), priors, names)


def choose_deviations(
    terms: Sequence[LagTerm], products: Floats, units: Floats
) -> tuple[Deviations, bool]:
    """The coarsest that leave no sign of further differences between the sites, or failing that the
    best, and whether they are enough. `products` has each site's [S s]."""
    choices = [Deviations.of(terms, *pair) for pair in product((1, 2, 4, 8), (False, True))]
    by_size = {choice.basis.shape[1]: choice for choice in reversed(choices)}
    allowed = [size for size in sorted(by_size) if size <= max(_MOST_COMPONENTS, min(by_size))]
    ratios = {}
    for size in allowed:
        deviance, freedom = _misfit(products, units, by_size[size].basis)
        if freedom <= 0 or special.chdtrc(freedom, deviance) > _FALSE_ALARM:
            return by_size[size], True
        ratios[size] = deviance / freedom
    return by_size[min(ratios, key=ratios.__getitem__)], False


def _misfit(products: Floats, units: Floats, basis: Floats) -> tuple[float, int]:
    """The deviance of one free curve plus free deviations, and its degrees of freedom."""
    left, freedom, largest = np.zeros((len(units) + 1,) * 2), 0, 0.0
    for site in products:
        sizes, directions = np.linalg.eigh(site[:, :-1] * np.outer(units, units))
        informed = sizes > 1e-9 * max(sizes[-1], 1)
        roots, directions = np.sqrt(sizes[informed]), directions[:, informed].T
        rows = np.c_[roots[:, None] * directions, directions @ (units * site[:, -1]) / roots]
        own = linalg.orth(rows[:, :-1] @ basis, 1e-7)
        rows -= own @ (own.T @ rows)
        left += rows.T @ rows
        freedom, largest = freedom + len(rows) - own.shape[1], max(largest, sizes[-1])
    sizes, directions = np.linalg.eigh(left[:-1, :-1])
    informed = sizes > 1e-11 * largest
    explained = np.sum((left[-1, :-1] @ directions[:, informed]) ** 2 / sizes[informed])
    return float(left[-1, -1] - explained), freedom - int(informed.sum())


def _functions(term: LagTerm, everything: bool) -> tuple[Integers, Floats]:
    """The functions of the exposure whose curves may differ, and indicators of their groups."""
    if term.basis is None:
        return np.zeros(1, np.int64), np.ones((1, 1))
    counts, percentiles = list(term.basis.groups.values()), term.basis.percentiles
    sizes = term.basis(np.linspace(percentiles[0], percentiles[-1], 101)).std(axis=0)
    groups = np.eye(len(counts)).repeat(counts, axis=0)
    largest = groups @ (groups * sizes[:, None]).max(axis=0)
    kept = np.flatnonzero(everything | (sizes >= _SMALL_FUNCTION * largest))
    return kept, groups[kept]


def _components(term: LagTerm, detail: int) -> Iterator[tuple[str, Floats, Floats]]:
    """Each kind, with its shapes at the knots and the loadings of their log variances."""
    at, widths = knots(term), interpolation(term).sum(axis=0)
    is_wide = functions(term) > 2
    count = detail * (_SURFACE_WINDOWS if is_wide else _WINDOWS)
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
