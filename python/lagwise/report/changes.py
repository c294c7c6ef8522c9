"""The changes in an exposure whose lag curves are reported."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from lagwise.report.logarithms import logged_exposure
from lagwise.report.scale import Scale
from lagwise.results.amounts import IQR, amount, entry
from lagwise.results.curves import curve_draws
from lagwise.results.posterior import Posterior
from lagwise.results.surfaces import EXTREMES, Surface
from lagwise.terms.lags import LagTerm


@dataclass(frozen=True)
class Change:
    """`fit.curve(term.name, per, **place)` is its curve."""

    term: LagTerm
    words: str
    per: float
    place: dict[str, Any]
    size: float = 1  # as the reader is told it
    is_percent: bool = False  # it is a change of so many per cent in a logged exposure

    @property
    def in_subgroup(self) -> str:
        """The words, where nothing else tells the subgroups of one exposure apart."""
        subgroup = self.term.subgroup
        return self.words if subgroup is None else f"{self.words}, in subgroup {subgroup}"


def linear_change(fit: Posterior, term: LagTerm, scale: Scale) -> Change:
    size, is_iqr = amount(fit, term, scale.per), entry(fit, term, scale.per, "per", 1) == IQR
    logged = logged_exposure(term) if scale.ratio else None
    if logged and is_iqr:
        size = 100 * math.expm1(size * logged.unit)
    words = f"a {'rise' if size > 0 else 'fall'} of {abs(size):{'.4g' if is_iqr else 'g'}}"
    aside = " (its interquartile range)" * is_iqr
    # A ratio is a power of e, so an outcome in other logarithms needs its effects stretched.
    stretch = (scale.outcome_unit or 1) if scale.ratio else 1
    if logged is None:
        return Change(term, f"{words} in {term.variable}{aside}", size * stretch, {}, size)
    if size <= -100:
        raise ValueError(
            f"per is in per cent for the logged exposure {logged.text}, so it must be above -100, "
            f"not {size:g}"
        )
    name = f" ({term.variable})" * (logged.text not in term.variable)
    per = math.log1p(size / 100) / logged.unit * stretch
    words = f"{words}% in {logged.quantity}{name}{aside}"
    return Change(term, words, per, {}, size, is_percent=True)


def changes(fit: Posterior, term: LagTerm, scale: Scale) -> list[Change]:
    """One for a linear term. For a surface, one from the reference to each exposure of `at`."""
    if term.basis is None:
        return [linear_change(fit, term, scale)]
    surface, found = Surface.of(fit, term.name), []
    reference = surface.reference(scale.reference)
    for given in scale.at or EXTREMES:
        at = surface.one(given, "at")
        notes = [f"percentile {str(given)[:-1]}"] * str(given).endswith("%")
        if term.basis.is_outside(np.array([at, reference])).any():
            notes.append("an extrapolation beyond the data")
        aside = f" ({'; '.join(notes)})" if notes else ""
        words = f"{term.variable} at {at:.4g}{aside} instead of {reference:.4g}"
        found.append(Change(term, words, 1, {"at": at, "reference": reference}))
    # Below a threshold, say, the shape itself makes the effect zero.
    varying = [each for each in found if curve_draws(fit, term.name, **each.place).any()]
    return varying or found
