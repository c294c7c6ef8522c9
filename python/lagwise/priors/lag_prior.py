"""The one form that every prior on a lag curve takes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lagwise.arrays import Floats


@dataclass(frozen=True)
class LagPrior:
    """The standardised curve is `basis @ d`, with independent normal d whose variances are a
    function of hyperparameters."""

    basis: Floats  # (lags, coefficients), shortest lag first
    core: Mapping[str, Any]  # that function: a `kind` of cpp/bindings/priors.cpp and its settings
    dimension: int  # the number of hyperparameters
    reported: Mapping[str, int]  # the positive ones that users see: name, and place of its log
    places: Floats | None = None  # the lag at which each coefficient lets the curve bend
