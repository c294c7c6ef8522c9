"""The one form that every prior on a lag curve takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lagwise.arrays import Floats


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


def repeated(prior: LagPrior, groups: Mapping[str, int]) -> LagPrior:
    """A curve in the same basis for each function of a surface. Each group of functions has one
    set of hyperparameters."""
    parts = [
        {"kind": "repeated", "parts": [dict(prior.core)], "copies": n} for n in groups.values()
    ]
    reported = {
        f"{group}_{name}".lstrip("_"): number * prior.dimension + place
        for number, group in enumerate(groups)
        for name, place in prior.reported.items()
    }
    core = {**prior.core, "kind": "joint", "parts": parts}
    return LagPrior(prior.basis, core, len(groups) * prior.dimension, reported)
