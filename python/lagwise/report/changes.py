"""The changes in an exposure whose lag curves are reported."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from lagwise.design.lag_terms import LagTerm
from lagwise.report.scale import Scale
from lagwise.results.surfaces import Surface

if TYPE_CHECKING:
    from lagwise.results.fit import Fit

EXTREMES = ("1%", "99%")


@dataclass(frozen=True)
class Change:
    """`fit.curve(term.name, per, **place)` is its curve."""

    term: LagTerm
    words: str
    per: float
    place: dict[str, Any]


def changes(fit: "Fit", term: LagTerm, scale: Scale) -> list[Change]:
    """One for a linear term. For a surface, one from the reference to each exposure of `at`."""
    if term.basis is None:
        words = f"a {'rise' if scale.per > 0 else 'fall'} of {abs(scale.per):g} in {term.exposure}"
        return [Change(term, words, scale.per, {})]
    surface, found = Surface.of(fit, term.name), []
    reference = surface.reference(scale.reference)
    for given in scale.at or EXTREMES:
        at = surface.one(given, "at")
        notes = [f"percentile {str(given)[:-1]}"] * str(given).endswith("%")
        if term.basis.is_outside(np.array([at, reference])).any():
            notes.append("an extrapolation beyond the data")
        aside = f" ({'; '.join(notes)})" if notes else ""
        words = f"{term.exposure} at {at:.4g}{aside} instead of {reference:.4g}"
        found.append(Change(term, words, 1, {"at": at, "reference": reference}))
    # Below a threshold, say, the shape itself makes the effect zero.
    varying = [each for each in found if fit.curve_draws(term.name, **each.place).any()]
    return varying or found
