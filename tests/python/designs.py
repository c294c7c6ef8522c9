"""Small tables, and designs made without sampling."""

from dataclasses import asdict, fields, replace

import numpy as np
import pandas as pd

from lagwise.formula.recipe import Recipe
from lagwise.formula.specification import Specification
from lagwise.model.build import build_design

CURVE = np.array([1.0, 0.6, 0.3, 0.1])
_COMPARED_OTHERWISE = (
    "recent",
    "rows",
    "positions",
    "keys",
    "covariates",
    "side",
    "terms",
    "windows",
    "labels",
)
PLAIN = {"background": False, "robust": False}
QUICK = {"chains": 2, "draws": 200, "warmup": 100, "seed": 1, "threads": 1, "check": False}


def daily(days=100, seed=0, start="2020-01-01", curve=CURVE, noise=0.3):
    rng = np.random.default_rng(seed)
    x, z, g = rng.normal(size=days), rng.normal(size=days), rng.choice(["a", "b", "c"], days)
    y = np.convolve(x, curve)[:days] + 0.5 * z + (g == "b") + noise * rng.normal(size=days)
    dates = pd.date_range(start, periods=days)
    return pd.DataFrame({"date": dates, "x": x, "z": z, "g": g, "y": y})


def altered(fit, **changes):
    return type(fit)(replace(fit.data, **changes))


def design(formula, table, *, scope=None, subset=None, **settings):
    recipe = Recipe(Specification(formula, **settings))
    return build_design(recipe, table, scope=scope or {}, subset=subset)


def matrix(result):
    """The covariates, labelled by column and by position in the caller's table."""
    covariates = result.covariates
    return pd.DataFrame(covariates.matrix.toarray(), result.positions, covariates.labels)


def assert_same_numbers(first, second):
    """All that a sampler reads is identical, so the draws are too."""
    np.testing.assert_equal([*map(asdict, first.terms)], [*map(asdict, second.terms)])
    for field in fields(first):
        if field.name not in _COMPARED_OTHERWISE:
            np.testing.assert_equal(getattr(first, field.name), getattr(second, field.name))
    np.testing.assert_array_equal(first.continues, second.continues)
    assert first.covariates.blocks == second.covariates.blocks
    np.testing.assert_array_equal(matrix(first), matrix(second))
    for one, other in zip(first.windows, second.windows, strict=True):
        np.testing.assert_array_equal(one.histories(), other.histories())
        np.testing.assert_array_equal(one.seen(), other.seen())
        np.testing.assert_equal(one.active, other.active)
