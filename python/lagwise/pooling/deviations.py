"""How a site's curves may depart from the pooled ones, in the shapes of terms/departures.py and
terms/arms.py."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from scipy import linalg, special

from lagwise.base.arrays import Floats
from lagwise.pooling.common_terms import functions, knots
from lagwise.terms.arms import arms, has_arms
from lagwise.terms.departures import components, departing_functions
from lagwise.terms.lags import LagTerm

_MOST_COMPONENTS = 72  # the time grows as their cube
_FALSE_ALARM = 0.02  # the chance of more detail for sites that need none
_SURFACE_FALSE_ALARM = 1e-4  # since more detail then takes ten times as long
_GROUP_SD = 2.0  # of the part of a component's log variance that its group of functions shares


@dataclass(frozen=True)
class Deviations:
    """A site's coefficients, on the scale of the priors, are the pooled ones plus `basis @ u`."""

    basis: Floats
    priors: list[dict[str, Any]]  # for the core, each of a run of u
    names: list[str]  # of those priors' scales

    @staticmethod
    def of(terms: Sequence[LagTerm], detail: int = 0, all_functions: bool = False) -> "Deviations":
        """At a `detail` of 0, a surface that has arms has nothing else."""
        blocks, priors, names = [], [], []
        for term in terms:
            kinds = [("arm", *arms(term, knots(term)))] if has_arms(term) else []
            if detail or not kinds:
                kinds += _windows(term, max(detail, 1), all_functions)
            blocks.append(np.hstack([shapes for _, shapes, _ in kinds]))
            priors += [prior for *_, prior in kinds]
            names += [f"{term.name}_{kind}_spread" for kind, *_ in kinds]
        return Deviations(linalg.block_diag(*blocks), priors, names)


def _windows(
    term: LagTerm, detail: int, all_functions: bool
) -> Iterator[tuple[str, Floats, dict[str, Any]]]:
    kept, groups = departing_functions(term, all_functions)
    for kind, shapes, loadings in components(term, knots(term), detail):
        columns = np.asarray(np.kron(np.eye(functions(term))[:, kept], shapes), float)
        parts = [np.tile(loadings, (len(kept), 1))] * (len(loadings) > 1)
        parts += [_GROUP_SD * groups.repeat(len(loadings), axis=0)] * (groups.shape[1] > 1)
        loadings = np.hstack([np.empty((columns.shape[1], 0)), *parts])
        yield kind, columns, {"kind": "spread", "loadings": loadings}


def choose_deviations(
    terms: Sequence[LagTerm], products: Floats, units: Floats
) -> tuple[Deviations, bool]:
    """The coarsest that leave no sign of further differences between the sites, or failing that the
    best, and whether they are enough. `products` has each site's [S s]."""
    choices = [Deviations.of(terms, *pair) for pair in product((0, 1, 2, 4, 8), (False, True))]
    by_size = {choice.basis.shape[1]: choice for choice in reversed(choices)}
    allowed = [size for size in sorted(by_size) if size <= max(_MOST_COMPONENTS, min(by_size))]
    false_alarm = _SURFACE_FALSE_ALARM if any(map(has_arms, terms)) else _FALSE_ALARM
    ratios = {}
    for size in allowed:
        deviance, freedom = _misfit(products, units, by_size[size].basis)
        if freedom <= 0 or special.chdtrc(freedom, deviance) > false_alarm:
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
