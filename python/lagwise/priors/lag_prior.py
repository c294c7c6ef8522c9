"""The one form that every prior on a lag curve takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lagwise.base.arrays import Floats
from lagwise.terms.exposure_basis import ExposureBasis

_FADING = (-6.0, 5.0)  # the mean and sd of the step in log variance from a function to the next


@dataclass(frozen=True)
class LagPrior:
    """The standardised curve is `basis @ d`, with zero-mean normal d whose distribution is a
    function of hyperparameters."""

    basis: Floats  # (lags, coefficients), shortest lag first
    core: Mapping[str, Any]  # that function: a `kind` of cpp/bindings/priors.cpp and its settings
    dimension: int  # the number of hyperparameters
    reported: Mapping[str, int]  # the positive ones that users see: name, and place of its log
    places: Floats | None = None  # the lag at which each coefficient lets the curve bend, or NaN


def side_by_side(priors: Sequence[LagPrior]) -> LagPrior:
    """Independent priors whose curves add up. The first gives the reported hyperparameters."""
    if len(priors) == 1:
        return priors[0]
    places = [np.full(p.basis.shape[1], np.nan) if p.places is None else p.places for p in priors]
    return LagPrior(
        np.hstack([prior.basis for prior in priors]),
        {"kind": "joint", "parts": [dict(prior.core) for prior in priors]},
        sum(prior.dimension for prior in priors),
        priors[0].reported,
        np.concatenate(places),
    )


def repeated(prior: LagPrior, basis: ExposureBasis) -> LagPrior:
    """A curve in the same basis for each function of a surface. Each group of functions has one
    set of hyperparameters. A penalised surface of a line and its bends also learns how much each
    function matters."""
    parts, reported, dimension = [], {}, 0
    fades = basis.is_adaptive and prior.dimension > 0
    for group, copies in basis.groups.items():
        part = {"parts": [dict(prior.core)], "copies": copies, "fading": _FADING if fades else None}
        parts.append({"kind": "repeated", **part})
        for name, place in prior.reported.items():
            reported[f"{group}_{name}".lstrip("_")] = dimension + place
        dimension += prior.dimension + copies * fades
    return LagPrior(
        prior.basis, {**prior.core, "kind": "joint", "parts": parts}, dimension, reported
    )
