"""The one form that every prior on a term's coefficients takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lagwise.base.arrays import Floats
from lagwise.base.native import core

_FADING = (-6.0, 5.0)  # the mean and sd of the step in log variance from a function to the next


@dataclass(frozen=True)
class Prior:
    """The standardised coefficients are `basis @ d`, with zero-mean normal d whose distribution is
    a function of hyperparameters."""

    basis: Floats  # for a curve, (lags, coefficients) with the shortest lag first
    core: Mapping[str, Any]  # that function: a kind that the core knows, and its settings
    places: Floats | None = None  # the lag at which each coefficient lets the curve bend, or NaN

    @cached_property
    def _parameters(self) -> list[dict[str, Any]]:
        return list(core.prior_parameters([dict(self.core)]))

    @property
    def dimension(self) -> int:
        """The number of hyperparameters."""
        return sum(each["size"] for each in self._parameters)

    @property
    def reported(self) -> dict[str, int]:
        """The positive ones, which users see, with the places of their logs. Of several parts that
        use one name, the first is shown."""
        places, place = dict[str, int](), 0
        for each in self._parameters:
            if each["transform"] == "exp":
                places.setdefault(each["name"], place)
            place += each["size"]
        return places


def side_by_side(priors: Sequence[Prior]) -> Prior:
    """Independent priors whose effects add up."""
    if len(priors) == 1:
        return priors[0]
    places = [np.full(p.basis.shape[1], np.nan) if p.places is None else p.places for p in priors]
    joint = {"kind": "joint", "parts": [dict(prior.core) for prior in priors]}
    return Prior(np.hstack([prior.basis for prior in priors]), joint, np.concatenate(places))


def repeated(prior: Prior, groups: Mapping[str, int], fades: bool) -> Prior:
    """A curve in the same basis for each function of a surface. Each group of functions has one
    set of hyperparameters. If it `fades`, a penalised one also learns how much each matters."""
    fading = _FADING if fades and prior.dimension else None
    shared = {"kind": "repeated", "parts": [dict(prior.core)], "fading": fading}
    parts = [{**shared, "copies": copies, "prefix": name} for name, copies in groups.items()]
    return Prior(prior.basis, {**prior.core, "kind": "joint", "parts": parts})


def learned_scale(size: int) -> dict[str, Any]:
    """The core's prior that shares one variance out equally. See cpp/priors/spread.hpp."""
    return {"kind": "spread", "loadings": np.zeros((size, 0))}
