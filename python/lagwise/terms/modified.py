"""`dl(x, modifier=m)`: how the curve changes smoothly with a number or a date."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from lagwise.base.arrays import Flags, Floats, Integers
from lagwise.base.records import saved
from lagwise.priors import build_prior
from lagwise.priors.prior import Prior
from lagwise.priors.surface import surface
from lagwise.terms.axes import as_index, places_on_axis
from lagwise.terms.change_block import ChangeBlock, fading
from lagwise.terms.departures import departing_functions
from lagwise.terms.exposure_basis import ExposureBasis
from lagwise.terms.modifier_basis import modifier_basis
from lagwise.terms.scaled_covariates import ScaledCovariates
from lagwise.terms.variation import Variation
from lagwise.terms.windows import Windows

LOW, HIGH = "10%", "90%"  # the values between which a change is reported
USUAL = [LOW, "50%", HIGH]
_GRID = 101
_LOG_LEVEL = (-1.5, 1.5)  # its mean and sd, for a default surface's changes before they fade


@saved("modified", "name text variable curve centre is_date df basis")
@dataclass(frozen=True)
class Modified(Variation):
    """A lag curve for each function of the modifier. The lag term is the curve at the median."""

    is_date: bool  # then the modifier counts days from 1970
    df: int  # the most functions of the modifier
    basis: ExposureBasis | None = None

    def settled(self, windows: Windows) -> Self:
        basis = self.basis or modifier_basis(np.asarray(windows.modifier), self.df)
        return replace(super().settled(windows), basis=basis)

    @property
    def axis(self) -> ExposureBasis:
        assert self.basis is not None
        return self.basis

    @cached_property
    def _changing(self) -> Integers:
        return departing_functions(self.curve, False)[0]

    @property
    def labels(self) -> dict[str, Any]:
        functions = {"function": self._changing} if self.curve.basis else {}
        return {**functions, "change": np.arange(self.axis.size), "lag": self.curve.shown_lags}

    @cached_property
    def shapes(self) -> Floats:
        count, lags = self.curve.basis.size if self.curve.basis else 1, len(self.curve.lags)
        shapes: Any = np.kron(np.eye(count)[self._changing], np.eye(lags))
        return np.reshape(shapes, (-1, count, lags))

    def _by_change(self, draws: Floats) -> Floats:
        """(changes, shapes, draws)."""
        parts = draws.reshape(len(draws), len(self._changing), self.axis.size, -1)
        return parts.transpose(2, 1, 3, 0).reshape(self.axis.size, -1, len(draws))

    def mixer(self, windows: Windows, draws: Floats) -> Callable[[slice, Floats], Floats]:
        changes, curves = (
            self.axis(np.asarray(windows.modifier)),
            self._by_change(draws).reshape(-1, len(draws)),
        )

        def mix(rows: slice, sums: Floats) -> Floats:
            return np.asarray(
                np.hstack([each[:, None] * sums for each in changes[rows].T]) @ curves
            )

        return mix

    def places(self, given: Any) -> tuple["pd.Index[Any]", Floats]:
        values = self.axis.span(_GRID)
        if given is not None:
            percentiles = self.axis.percentiles
            values = places_on_axis(given, percentiles, self.variable, self.is_date, "given")
        return as_index(values, self.is_date).rename(self.variable), values

    def coefficients(self, places: Any, draws: Floats) -> Floats:
        return np.tensordot(self.axis(places), self._by_change(draws), 1).transpose(2, 0, 1)

    def is_beyond(self, places: Any) -> Flags:
        return self.axis.is_outside(places)

    def is_outside(self, windows: Windows) -> Flags:
        return self.is_beyond(windows.modifier)

    def directions(self) -> Iterator[tuple[str, Floats]]:
        """The change in each of the curve's headline effects."""
        low, high = self.axis(self.axis.locate([LOW, HIGH], "given"))
        for name, weights in self.curve.directions():
            if name:
                own = weights.reshape(-1, 1, len(self.curve.lags))[self._changing]
                yield f"the change in {name}", (own * (high - low)[:, None]).ravel()

    def block(self, windows: Windows, covariates: ScaledCovariates) -> ChangeBlock:
        """A curve's changes share its smoothness. A surface is too large for that, so each of its
        functions has a smoothness for its own changes."""
        curve, scale = self.curve, self.exposure_spread(windows)
        if curve.is_default_surface:
            prior = surface(curve.lags, {"change": 1}, _LOG_LEVEL)
        else:
            prior = build_prior(curve.prior, curve.lags, curve.options, curve.is_history)
        parts = [fading(prior, self.axis.size, f"function{each}") for each in self._changing]
        changes = self.axis(np.asarray(windows.modifier))
        active = np.ones(len(changes), bool) if windows.active is None else windows.active
        means = changes[active].mean(axis=0) * covariates.can_centre
        weights = [*np.ascontiguousarray((changes - means).T * active)]
        functions = np.ascontiguousarray(self.functions(windows).T[self._changing] / scale)
        return ChangeBlock(
            self.name,
            self.labels,
            Prior(prior.basis, {"kind": "joint", "parts": parts if curve.basis else []}),
            tuple(each for each in functions for _ in weights),
            windows.starts,
            scale,
            weights=tuple(weights * len(functions)),
            curve=curve.name,
            means=means,
            functions=self._changing,
            joins_curve=curve.basis is None,
        )

    def prior_in_words(self) -> str:
        return (
            f"The effect of {self.curve.variable} could change smoothly with {self.variable}, "
            "in size and in timing, under a prior that shrinks the change to a linear one and "
            "to none."
        )
