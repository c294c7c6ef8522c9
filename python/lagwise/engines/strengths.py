"""Gives the levels of `vary=` a component in the rough shape of their common curve.

Levels often differ in strength. Independent components of other shapes could only mimic that
together, and would understate how much the totals differ. The shape comes from all levels at once,
so it says next to nothing about their differences.
"""

from dataclasses import replace

import numpy as np

from lagwise.base.native import core
from lagwise.engines.problem import Problem
from lagwise.families import Family
from lagwise.model.design import Design
from lagwise.terms.by_level import ByLevel
from lagwise.terms.columns import LagColumns


def add_strengths(design: Design, family: Family) -> Design:
    """Least squares is near enough for any family, since it only gives a shape."""
    if not (terms := [term for term in design.terms if isinstance(term, ByLevel)]):
        return design
    problem = Problem.of(replace(design, terms=(), windows=()))
    for term in terms:
        rows, count = (sums := term.sums(design.windows_of(term))).shape
        lags = [LagColumns(sums.ravel(), count * np.arange(rows), np.eye(count))]
        columns = replace(problem.columns_within_strata, lags=lags)
        products = core.project(columns, problem.residuals(family))[2]
        information, scores = products[:-1, :-1], products[:-1, -1]
        # A ridge whose prior is as wide as the largest effect that a component has alone.
        sizes = information.diagonal().clip(np.finfo(float).tiny)
        if widest := np.max((scores / sizes) ** 2):
            ridge = products[-1, -1] / rows / widest * np.eye(count)
            scores = np.linalg.lstsq(information + ridge, scores, rcond=None)[0]
        design = design.with_term(term.with_strength(scores))
    return design
