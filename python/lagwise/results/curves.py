"""A term's effect lag by lag. Methods of `Fit`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from lagwise.base.arrays import Floats
from lagwise.results.amounts import IQR, Per, amount, entry
from lagwise.results.bands import simultaneous_band
from lagwise.results.effects import LagEffects, noting, noting_held_outcomes
from lagwise.results.intervals import summarise_effects
from lagwise.results.posterior import Posterior
from lagwise.results.surfaces import Exposure, Surface
from lagwise.terms.lags import LagTerm


@dataclass(frozen=True)
class Curve:
    """The effect of one change in the exposure, on the link scale."""

    term: LagTerm
    draws: Floats  # (draws, lags)
    totals: Floats
    is_long_run: bool
    stated: Callable[[pd.DataFrame], pd.DataFrame]  # adds what a table of it must say
    change: dict[str, float]  # `per`, or `at` and `reference`, as numbers
    functions: Floats  # the change in each function of the exposure

    @staticmethod
    def of(
        fit: Posterior,
        term: str | None = None,
        per: Per = 1,
        at: Exposure = None,
        reference: Exposure = None,
        feedback: bool | None = None,
    ) -> "Curve":
        size = amount(fit, found := fit.term(term), per)
        if found.basis is None and at is None and reference is None:
            effects, change = LagEffects.of(fit, term, feedback), np.array([size])
            iqr = size if entry(fit, found, per, "per", 1) == IQR else None
            stated = partial(_stated, iqr=iqr, is_held=effects.holds_outcomes)
            asked = {"per": size}
        elif size != 1:
            raise ValueError("per= suits only a linear term with no at=; give at= and reference=")
        else:
            surface = Surface.of(fit, term, feedback)
            if at is None:
                raise ValueError(
                    f"the lag curve of {surface.term.name!r} depends on the exposure: give at=, "
                    "such as at='99%'; response() gives the effect over all lags"
                )
            exposure, base = np.array([surface.one(at, "at")]), surface.reference(reference)
            effects, change = surface, surface.against(exposure, base)[0]
            stated = partial(surface.stated, at=exposure, reference=base)
            asked = {"at": float(exposure[0]), "reference": base}
        draws, totals = change @ effects.draws, effects.totals @ change
        return Curve(effects.term, draws, totals, effects.is_long_run, stated, asked, change)

    @property
    def lags(self) -> "pd.Index[Any]":
        return pd.Index(self.term.shown_lags, name=self.term.unit)

    def table(
        self, draws: Floats, index: "pd.Index[Any]", level: float, ratio: bool
    ) -> pd.DataFrame:
        return self.stated(summarise_effects(draws, index, level, ratio))


def _stated(table: pd.DataFrame, iqr: float | None, is_held: bool) -> pd.DataFrame:
    if iqr is not None:
        table.attrs["per"] = iqr
        table = noting(table, f"per {iqr:.4g}")
    return noting_held_outcomes(table, is_held)


def curve_draws(
    fit: Posterior,
    term: str | None = None,
    per: Per = 1,
    at: Exposure = None,
    reference: Exposure = None,
    feedback: bool | None = None,
) -> Floats:
    """(draws, lags): the effect on the link scale. See `curve`."""
    return Curve.of(fit, term, per, at, reference, feedback).draws


def curve(
    fit: Posterior,
    term: str | None = None,
    per: Per = 1,
    level: float = 0.95,
    ratio: bool = False,
    *,
    at: Exposure = None,
    reference: Exposure = None,
    feedback: bool | None = None,
    simultaneous: bool = False,
) -> pd.DataFrame:
    """The effect at each lag of `per` more units of exposure. `ratio` gives relative risks.

    `per` may also be `"iqr"`, the interquartile range, or a mapping from term to either.

    For a non-linear term it is the effect of the exposure `at` against `reference`. Each is a
    number or a percentile such as `"99%"`, and the reference has the default of `response`.

    With a lagged outcome it is the impulse response, or with `feedback=False` the coefficients.
    With `simultaneous`, `lower` and `upper` hold at all lags at once, and apart at all leads.
    """
    found = Curve.of(fit, term, per, at, reference, feedback)
    table = found.table(found.draws, found.lags, level, ratio)
    if simultaneous:
        for lags in (each for each in (found.term.counted, ~found.term.counted) if each.any()):
            band = np.transpose(simultaneous_band(found.draws[:, lags], level))
            table.loc[lags, ["lower", "upper"]] = np.exp(band) if ratio else band
    return table


def cumulative(
    fit: Posterior,
    term: str | None = None,
    per: Per = 1,
    level: float = 0.95,
    ratio: bool = False,
    *,
    at: Exposure = None,
    reference: Exposure = None,
    feedback: bool | None = None,
) -> pd.DataFrame:
    """As `curve`, for the sum of the effects up to each lag."""
    found = Curve.of(fit, term, per, at, reference, feedback)
    return found.table(found.draws.cumsum(axis=1), found.lags, level, ratio)
