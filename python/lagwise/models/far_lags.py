"""Gives a long curve more knots where the data show a feature that wide knots would smear."""

from dataclasses import replace

import numpy as np

from lagwise.arrays import Floats, Integers
from lagwise.design.design import Design
from lagwise.models.problem import Problem
from lagwise.models.scaled_covariates import with_strata
from lagwise.native import core
from lagwise.priors.adaptive import default_knots, hats

_MOST_ADDED = 64
_FALSE_ALARM = 0.01  # the chance of adding any knot to a curve that needs none


def add_far_knots(design: Design, counts: bool) -> tuple[Design, list[str]]:
    """Fills in `lag_knots=` for each adaptive term that needs more, and says where they went."""
    long = [
        place
        for place, term in enumerate(design.terms)
        if term.prior == "adaptive"
        and term.basis is None
        and term.options.get("lag_knots") is None
        and len(default_knots(term.lags)) < len(term.lags)
    ]
    if not long:
        return design, []
    terms, remarks, problem = list(design.terms), [], Problem.of(design)
    for place in long:
        term = terms[place]
        knots, features = _search(*_products(problem, place, counts), term.lags)
        if features:
            terms[place] = replace(term, options={**term.options, "lag_knots": knots.tolist()})
            remarks.append(
                f"The curve of {term.name} got more knots, because the data show more detail near "
                f"lag{'s' * (len(features) > 1)} {', '.join(map(str, sorted(set(features))))}."
            )
    return replace(design, terms=tuple(terms)), remarks


def _products(problem: Problem, place: int, counts: bool) -> tuple[Floats, int]:
    """Cross-products of a term's lags and the outcome, with all else projected out, and the rows
    that are left. Least squares is near enough for any family, since it only places knots."""
    design, covariates = problem.design, problem.covariates
    outcome = design.observed / (1 if design.trials is None else design.trials)
    if design.offset is not None:
        offset = design.offset - design.offset.mean() * counts
        outcome = outcome * np.exp(-offset) if counts else outcome - offset
    outcome = outcome / (np.abs(outcome).max() or 1)
    outcome = outcome - covariates.matrix @ covariates.least_squares(outcome)
    width = len(problem.terms[place].term.lags)
    others = [term for term in problem.terms if term is not problem.terms[place]]
    lags = [block for term in others for block in term.columns()]
    columns = with_strata(covariates.matrix, covariates.banded_size, covariates.strata)
    columns = replace(columns, lags=lags + problem.terms[place].columns(np.eye(width)))
    products, count = core.project(columns, outcome)[2], sum(term.size for term in others)
    products = _without(
        products[count:, count:], products[count:, :count], products[:count, :count]
    )
    return products, design.rows.used - columns.covariates.shape[1] - count


def _without(products: Floats, mixed: Floats, own: Floats) -> Floats:
    """Projects further columns out, given their products with these and with themselves."""
    return np.asarray(products - mixed @ np.linalg.pinv(own, 1e-10, hermitian=True) @ mixed.T)


def _search(products: Floats, rows: int, lags: Integers) -> tuple[Integers, list[int]]:
    """Tests the residuals against an effect on each run of 1, 2, 4, ... lags, puts knots around
    the clearest, and repeats until none is clear."""
    knots, features, width = default_knots(lags), [], len(lags)
    most = len(knots) + _MOST_ADDED
    lengths = 2 ** np.arange(int(np.log2(width)) - 2)
    first = np.concatenate([np.arange(width - length + 1) for length in lengths])
    end = first + np.repeat(lengths, width - lengths + 1)
    threshold = 2 * np.log(len(first) / _FALSE_ALARM)
    while len(knots) < min(most, rows // 2):
        basis = np.vstack([hats(lags, knots), np.zeros(len(knots))])
        mixed = products @ basis
        left = _without(products, mixed, basis.T @ mixed)
        sums = np.pad(left[:-1, :-1].cumsum(axis=0).cumsum(axis=1), (1, 0))
        scores = np.append(0, left[:-1, -1].cumsum())
        information = sums[end, end] + sums[first, first] - 2 * sums[first, end]
        noise = max(left[-1, -1], 1e-9 * products[-1, -1]) / (rows - len(knots))
        is_new = information > 1e-6 * products[0, 0]
        gains = is_new * (scores[end] - scores[first]) ** 2 / np.where(is_new, information, 1)
        if gains[best := gains.argmax()] <= threshold * noise:
            break
        low, high = first[best], end[best] - 1
        around = lags[np.clip([low - 1, low, (low + high) // 2, high, high + 1], 0, width - 1)]
        if np.isin(around, knots).all():
            break
        knots = np.union1d(knots, around)
        features.append(int(around[2]))
    return knots, features
