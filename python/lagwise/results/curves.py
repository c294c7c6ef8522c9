"""A term's effect lag by lag. Methods of `Fit`."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lagwise.arrays import Floats
from lagwise.results.parameters import pooled
from lagwise.results.predictor import term_variable
from lagwise.results.surfaces import Exposure, Surface

if TYPE_CHECKING:
    from lagwise.results.fit import Fit


def curve_draws(
    fit: "Fit",
    term: str | None = None,
    per: float = 1,
    at: Exposure = None,
    reference: Exposure = None,
) -> Floats:
    """(draws, lags): the effect on the link scale. See `curve`."""
    found = fit.term(term)
    if not np.isfinite(per):
        raise ValueError(f"per must be a finite number, not {per!r}")
    if found.basis is None and at is None and reference is None:
        return per * pooled(term_variable(fit.posterior, found.name))
    if per != 1:
        raise ValueError("per= suits only a linear term with no at=; give at= and reference=")
    return Surface.of(fit, term).curves(at, reference)


def curve(
    fit: "Fit",
    term: str | None = None,
    per: float = 1,
    level: float = 0.95,
    ratio: bool = False,
    *,
    at: Exposure = None,
    reference: Exposure = None,
) -> pd.DataFrame:
    """The effect at each lag of `per` more units of exposure. `ratio` gives relative risks.

    For a non-linear term it is the effect of the exposure `at` against `reference`. Each is a
    number or a percentile such as `"99%"`, and the reference has the default of `response`.
    """
    draws, lags = curve_draws(fit, term, per, at, reference), _lags(fit, term)
    return stated(fit, fit.effect_table(draws, lags, level, ratio), term, at, reference)


def cumulative(
    fit: "Fit",
    term: str | None = None,
    per: float = 1,
    level: float = 0.95,
    ratio: bool = False,
    *,
    at: Exposure = None,
    reference: Exposure = None,
) -> pd.DataFrame:
    """As `curve`, for the sum of the effects up to each lag."""
    draws, lags = curve_draws(fit, term, per, at, reference).cumsum(axis=1), _lags(fit, term)
    return stated(fit, fit.effect_table(draws, lags, level, ratio), term, at, reference)


def stated(
    fit: "Fit",
    table: pd.DataFrame,
    term: str | None,
    at: Exposure = None,
    reference: Exposure = None,
) -> pd.DataFrame:
    """A table made from `curve_draws`, saying which reference that took, if any."""
    if at is None:
        return table
    surface = Surface.of(fit, term)
    return surface.stated(table, surface.basis.locate(at, "at"), surface.reference(reference))


def _lags(fit: "Fit", term: str | None) -> "pd.Index[Any]":
    return pd.Index(fit.term(term).lags, name="lag")
