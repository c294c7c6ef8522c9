"""The curves of a `by=` with many levels. Each is kept on its own rows and sampled among the sparse
effects (see cpp/tiers/curve_sampler.hpp), so that the cost is linear in the levels."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from lagwise.base import limits
from lagwise.base.arrays import Integers
from lagwise.base.notes import Note
from lagwise.model.design import Design
from lagwise.terms.block import Block
from lagwise.terms.lags import LagTerm
from lagwise.terms.scaled_covariates import ScaledCovariates, with_strata
from lagwise.terms.variation import Variation
from lagwise.terms.windows import covered

_MOST_DENSE = 250  # lags of one dl(), over its levels and functions


@dataclass(frozen=True)
class Subgroup:
    block: Block
    rows: Integers


@dataclass(frozen=True)
class Curves:
    """What the core reads."""

    matrix: sparse.csr_array
    priors: list[dict[str, Any]]

    @staticmethod
    def of(subgroups: Sequence[Subgroup], rows: int, unit: float) -> "Curves":
        parts = []
        for each in subgroups:
            block = each.block
            values = unit * np.hstack([columns.written_out() for columns in block.columns()]).T
            places = np.tile(each.rows, block.size), len(each.rows) * np.arange(block.size + 1)
            parts.append(sparse.csc_array((values.ravel(), *places), (rows, block.size)))
        matrix = sparse.csr_array(sparse.hstack(parts, format="csc"))
        return Curves(matrix, [dict(each.block.prior.core) for each in subgroups])


def many_subgroups(design: Design) -> dict[str, LagTerm]:
    """By name. A curve that varies is sampled with its changes, so it is never among them."""
    varying = {term.curve.name for term in design.terms if isinstance(term, Variation)}
    terms = [t for t in design.terms if isinstance(t, LagTerm) and t.subgroup is not None]
    terms = [term for term in terms if term.name not in varying]
    levels, sizes = Counter(term.variable for term in terms), Counter[str]()
    for term in terms:
        sizes[term.variable] += len(term.lags) * (term.basis.size if term.basis else 1)
    return {t.name: t for t in terms if levels[t.variable] > 2 and sizes[t.variable] > _MOST_DENSE}


def with_common_knots(
    design: Design, many: dict[str, LagTerm], choose: Callable[[Design], tuple[Design, list[Note]]]
) -> tuple[Design, list[Note]]:
    """So many curves take the knots that `choose` gives to one curve for all their rows."""
    if not many:
        return choose(design)
    undivided = {}
    for term, windows in zip(design.terms, design.windows, strict=True):
        if term.name in many:
            whole = replace(many[term.name], name=term.variable, subgroup=None)
            undivided[whole.name] = whole, replace(windows, active=None)
        else:
            undivided[term.name] = term, windows  # type: ignore[assignment]
    terms, windows_of_each = zip(*undivided.values(), strict=True)
    chosen, notes = choose(replace(design, terms=terms, windows=windows_of_each))
    found: dict[str, Any] = {term.name: term for term in chosen.terms}
    for name, term in many.items():
        knots = found[term.variable].options.get("lag_knots")
        found[name] = term if knots is None else term.with_knots(knots)
    return replace(design, terms=tuple(found[term.name] for term in design.terms)), notes


def on_own_rows(
    design: Design, terms: Sequence[LagTerm], covariates: ScaledCovariates
) -> Iterator[Subgroup]:
    from scipy.sparse.linalg import splu

    matrix = with_strata(covariates.matrix, 0, covariates.strata).covariates
    solve, count = splu((matrix.T @ matrix).tocsc()).solve, len(covariates.sources)
    levels = Counter(term.variable for term in terms)
    for term in terms:
        windows = design.windows_of(term)
        starts = windows.starts[rows := np.flatnonzero(np.asarray(windows.active))]
        is_seen = covered(starts, windows.width, len(windows.series))
        own = {"series": windows.series[is_seen], "starts": is_seen.cumsum()[starts] - 1}
        block = term.block(replace(windows, active=None, **own), covariates)
        limits.require_lag_coefficients(
            block.size * levels[term.variable], limits.SUBGROUP_COEFFICIENTS
        )
        ones = solve(matrix[rows].sum(axis=0))[matrix.shape[1] - count :]
        yield Subgroup(replace(block, baseline=covariates.to_original(ones)), rows)
