"""Gives a long curve more knots where the data show a feature that wide knots would smear."""

import numpy as np

from lagwise.base.arrays import Integers
from lagwise.base.notes import Note, Wording
from lagwise.engines.lag_products import LagProducts, lag_products, run_sums, whitener
from lagwise.engines.problem import Problem
from lagwise.families import Family
from lagwise.model.design import Design
from lagwise.priors.adaptive import default_knots, hats
from lagwise.terms.lags import LagTerm

_MOST_ADDED = 64
_FALSE_ALARM = 0.01  # the chance of adding any knot to a curve that needs none


def _finer(term: str, lags: list[int]) -> str:
    places = f"lag{'s' * (len(lags) > 1)} {', '.join(map(str, lags))}"
    return f"The curve of {term} got more knots, because the data show more detail near {places}."


_FINER = Wording("more_knots", _finer)


def add_far_knots(design: Design, family: Family) -> tuple[Design, list[Note]]:
    """Fills in `lag_knots=` for each adaptive term that needs more, and says where they went."""
    long = {
        place: term
        for place, term in enumerate(design.terms)
        if isinstance(term, LagTerm)
        and term.lacks_knots("adaptive")
        and term.basis is None
        and len(default_knots(term.lags)) < len(term.lags)
    }
    if not long:
        return design, []
    notes, problem = [], Problem.of(design)
    for place, term in long.items():
        knots, features = _search(*_products(problem, place, family), term)
        if features:
            design = design.with_term(term.with_knots(knots.tolist()))
            notes.append(_FINER(term=term.name, lags=sorted(set(features))))
    return design, notes


def _products(problem: Problem, place: int, family: Family) -> tuple[LagProducts, int]:
    """Cross-products of a term's lags and the outcome, with all else projected out, and the rows
    that are left. Least squares is near enough for any family, since it only places knots."""
    design, covariates = problem.design, problem.covariates
    term = problem.blocks[place]
    others = problem.size - term.size + len(covariates.sources)
    strata = 0 if design.strata is None else int(design.strata.max()) + 1
    products = lag_products(problem, term, problem.residuals(family))
    return products, design.rows.used - others - strata


def _search(products: LagProducts, rows: int, term: LagTerm) -> tuple[Integers, list[int]]:
    """Tests the residuals against an effect on each run of 1, 2, 4, ... lags, puts knots around
    the clearest, and repeats until none is clear."""
    lags = term.lags
    knots, features, width = default_knots(lags, is_history=term.is_history), [], len(lags)
    most = len(knots) + _MOST_ADDED
    lengths = [2**power for power in range(int(np.log2(width)) - 2)]
    first = np.concatenate([np.arange(width - length + 1) for length in lengths])
    end = first + np.repeat(lengths, width + 1 - np.array(lengths))
    threshold = 2 * np.log(len(first) / _FALSE_ALARM)
    squares = np.concatenate([products.run_squares(length) for length in lengths])
    while len(knots) < min(most, rows // 2):
        basis = hats(lags, knots)
        mixed = products.with_curves(basis)
        explained = mixed @ whitener(basis.T @ mixed[:-1])
        left = products.with_outcome - explained @ explained[-1]
        scores = np.concatenate([run_sums(left[:-1], length) for length in lengths])
        information = squares - np.concatenate(
            [(run_sums(explained[:-1], length) ** 2).sum(axis=1) for length in lengths]
        )
        noise = max(left[-1], 1e-9 * products.with_outcome[-1]) / (rows - len(knots))
        is_new = information > 1e-6 * squares[0]
        gains = is_new * scores**2 / np.where(is_new, information, 1)
        if gains[best := gains.argmax()] <= threshold * noise:
            break
        low, high = first[best], end[best] - 1
        around = lags[np.clip([low - 1, low, (low + high) // 2, high, high + 1], 0, width - 1)]
        if np.isin(around, knots).all():
            break
        knots = np.union1d(knots, around)
        features.append(int(around[2]))
    return knots, features
