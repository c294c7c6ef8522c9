"""A term's effect as a function of the exposure, against a reference. Methods of `Fit`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from lagwise.base.arrays import Flags, Floats
from lagwise.base.errors import whole_number
from lagwise.priors.adaptive import hats
from lagwise.results.effects import LagEffects, noting, noting_held_outcomes
from lagwise.results.intervals import summarise, summarise_effects
from lagwise.results.posterior import Posterior, RegressionPosterior
from lagwise.terms.exposure_basis import ExposureBasis
from lagwise.terms.lags import LagTerm
from lagwise.terms.shapes import linear_basis

Exposure = float | str | None  # a number, or a percentile such as "99%"
Lags = tuple[int, int] | None  # the first and the last

EXTREMES = ("1%", "99%")

_GRID = 241  # exposures among which the minimum is sought
_DETAIL = 6  # steps of the grid between independent values of a rough detail
_U_SHAPED = 0.8  # the probability that the minimum is not at an edge
_CLEAR = 3  # standard deviations, for the rise from the lowest point to the highest


@dataclass(frozen=True, kw_only=True)
class Surface(LagEffects):
    """The effect at exposure x and each lag is basis(x) @ draws, up to a constant."""

    basis: ExposureBasis

    @staticmethod
    def of(fit: Posterior, name: str | None, feedback: bool | None = None) -> "Surface":
        term, effects = fit.term(name), vars(LagEffects.of(fit, name, feedback))
        if term.basis is not None:
            return Surface(**effects, basis=term.basis)
        if not isinstance(fit, RegressionPosterior):
            raise ValueError(f"{term.name!r} is linear, and this fit has no exposures: use curve()")
        return Surface(**effects, basis=linear_basis(fit.design.windows_of(term).seen()))

    @cached_property
    def grid(self) -> Floats:
        """From the 1st to the 99th percentile: beyond them the data are too thin for a minimum."""
        trim = int(self.basis.percentiles[1] < self.basis.percentiles[99])
        return self.basis.span(_GRID, trim=trim)

    @cached_property
    def minima(self) -> Floats:
        """The exposure of least risk in each draw."""
        return np.asarray(self.grid[(self.totals @ self.basis(self.grid).T).argmin(axis=1)])

    @cached_property
    def plausible_minima(self) -> Floats:
        """The same with the basis's roughness added. On a flat floor, detail that is far too small
        to change any effect decides where the risk is least."""
        if not self.basis.roughness:
            return self.minima
        values = self.totals @ self.basis(self.grid).T
        detail = np.random.default_rng(0).standard_normal((len(values), _GRID // _DETAIL + 1))
        detail = detail @ hats(np.arange(_GRID), np.arange(0, _GRID, _DETAIL)).T
        return np.asarray(self.grid[(values + self.basis.detail(values) * detail).argmin(1)])

    @property
    def edge_share(self) -> float:
        return float(np.isin(self.minima, self.grid[[0, -1]]).mean())

    @cached_property
    def refers_to_minimum(self) -> bool:
        """A response that may be flat does not: any exposure would look harmful against its
        chance minimum."""
        if self.basis.threshold is not None:
            return False
        values = self.basis(self.grid)
        means = values @ self.totals.mean(axis=0)
        rise = self.totals @ (values[means.argmax()] - values[means.argmin()])
        return bool(1 - self.edge_share >= _U_SHAPED or rise.mean() > _CLEAR * rise.std())

    def reference(self, given: object) -> float:
        """By default the minimum, a threshold, or the median if the response may be flat."""
        if given is not None:
            return self.one(given, "reference")
        if self.refers_to_minimum:
            return float(np.median(self.minima))
        median = float(self.basis.percentiles[50])
        return median if self.basis.threshold is None else self.basis.threshold

    def one(self, given: object, name: str) -> float:
        if len(found := self.basis.locate(given, name)) != 1:
            raise ValueError(f"{name} must be one exposure here, not {len(found)}")
        return float(found[0])

    def against(self, exposures: Floats, reference: float) -> Floats:
        """(exposures, functions)."""
        return self.basis(exposures) - self.basis(np.array([reference]))

    def stated(self, table: pd.DataFrame, at: Floats, reference: float) -> pd.DataFrame:
        """The table with its reference in the header and `attrs`. If an exposure lies outside the
        data, the column `outside` says which rows rest on it."""
        outside = self.basis.is_outside(at) | self.basis.is_outside(np.array([reference]))
        table = table.assign(outside=np.resize(outside, len(table))) if outside.any() else table
        table.attrs["reference"] = reference
        table = noting(table, f"reference {reference:.4g}")
        return noting_held_outcomes(table, self.holds_outcomes)


def response(
    fit: Posterior,
    term: str | None = None,
    at: Any = None,
    reference: Exposure = None,
    ratio: bool = False,
    level: float = 0.95,
    *,
    lags: Lags = None,
    feedback: bool | None = None,
) -> pd.DataFrame:
    """The overall cumulative exposure-response curve: each exposure in `at` against `reference`.

    Exposures are numbers, or percentiles such as `"99%"`. By default `at` spans the data, and the
    reference is the `minimum`, a threshold, or the median if the response may be flat.
    `lags=(first, last)` sums only those, against the same reference.
    """
    surface = Surface.of(fit, term, feedback)
    base = surface.reference(reference)
    exposures = surface.basis.span(101) if at is None else surface.basis.locate(at, "at")
    totals = surface.totals
    if lags is not None:
        totals = surface.draws[..., lag_window(surface.term, lags)].sum(axis=-1)
    draws = totals @ surface.against(exposures, base).T
    table = summarise_effects(draws, pd.Index(exposures, name=surface.term.variable), level, ratio)
    table = surface.stated(table, exposures, base)
    return table if lags is None else noting(table, f"{surface.term.unit}s {lags[0]} to {lags[1]}")


def lag_window(term: LagTerm, lags: Lags) -> Flags:
    if lags is None:
        return term.counted
    if np.shape(lags) != (2,) or isinstance(lags, range):
        raise ValueError(f"lags must be a pair (first, last), not {lags!r}")
    shown = term.shown_lags
    first = whole_number(lags[0], f"the first {term.unit}", shown.min(), shown.max())
    last = whole_number(lags[1], f"the last {term.unit}", first, shown.max())
    if not (window := (first <= shown) & (shown <= last)).any():
        raise ValueError(f"{term.name} has no column from {first} to {last}")
    return window


def minimum(fit: Posterior, term: str | None = None, level: float = 0.95) -> pd.DataFrame:
    """The minimum-risk exposure, such as the minimum mortality temperature (MMT).

    It is sought between the 1st and 99th percentiles. If it may lie at the edge of that range, the
    header and `attrs["remark"]` say so.
    """
    surface = Surface.of(fit, term)
    table = summarise(surface.plausible_minima[:, None], pd.Index([surface.term.name]), level)
    table = noting_held_outcomes(table, surface.holds_outcomes)
    table.attrs["edge_probability"] = surface.edge_share
    if surface.edge_share > 1 - _U_SHAPED:
        table.attrs["remark"] = (
            f"With probability {surface.edge_share:.2f} the minimum risk is at the edge of the "
            f"exposures ({surface.grid[0]:.4g} to {surface.grid[-1]:.4g}), so the response may "
            "have no minimum."
        )
        return noting(table, f"at the edge with probability {surface.edge_share:.2f}")
    return table
