"""How a row's own curve departs from that of a lag term: what `modifier=` and `vary=` share."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from lagwise.base.arrays import Flags, Floats
from lagwise.terms.lags import LagTerm
from lagwise.terms.scaled_covariates import spread
from lagwise.terms.term import Term
from lagwise.terms.windows import Windows


@dataclass(frozen=True)
class Variation(Term):
    """Its coefficients are by `shapes`, and by the functions or levels of its variable.

    It acts on the exposure less `centre`, so that it leaves the variable's main effect alone.
    """

    curve: LagTerm
    centre: float

    @property
    @abstractmethod
    def shapes(self) -> Floats:
        """(shapes, functions of the exposure, lags)."""

    @abstractmethod
    def mixer(self, windows: Windows, draws: Floats) -> Callable[[slice, Floats], Floats]:
        """From some rows, and each one's sums over the shapes, to (rows, draws)."""

    @abstractmethod
    def places(self, given: Any) -> tuple["pd.Index[Any]", Any]:
        """Some values or levels, by default a grid or all: as labels, and as an array."""

    @abstractmethod
    def coefficients(self, places: Any, draws: Floats) -> Floats:
        """(draws, places, shapes)."""

    def is_beyond(self, places: Any) -> Flags:
        return np.zeros(len(places), bool)

    def settled(self, windows: Windows) -> Self:
        curve = self.curve.settled(windows)
        return replace(
            self, curve=curve, centre=0.0 if curve.basis else float(windows.seen().mean())
        )

    def updated(self, new: Term) -> Term:
        if isinstance(new, LagTerm) and new.name == self.curve.name:
            return replace(self, curve=new)
        return super().updated(new)

    def functions(self, windows: Windows) -> Floats:
        """(entries, functions of the exposure)."""
        basis = self.curve.basis
        return basis(windows.series) if basis else windows.series[:, None] - self.centre

    def exposure_spread(self, windows: Windows) -> float:
        """The functions of a surface are already free of units."""
        return 1.0 if self.curve.basis else spread(windows.seen())

    def effects(
        self, windows: Windows, draws: Floats, posterior: xr.Dataset
    ) -> Callable[[slice], Floats]:
        return self.effects_of(replace(windows, series=self.functions(windows)), draws)

    def effects_of(
        self, windows: Windows, draws: Floats, lags: Floats | None = None
    ) -> Callable[[slice], Floats]:
        """Where the series holds values of the exposure's functions. The matrix `lags` makes the
        windows' lags out of the curve's."""
        shapes = self.shapes if lags is None else self.shapes @ lags
        columns, mix = shapes.reshape(len(shapes), -1).T, self.mixer(windows, draws)
        return lambda rows: mix(rows, windows.effect(rows, columns))

    def weights(self, at: Any) -> tuple[Any, sparse.csr_array]:
        raise ValueError(f"{self.name!r} has lags, so use totals(), or curve() with given=")
