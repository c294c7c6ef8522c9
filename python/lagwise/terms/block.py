"""All that the core sees of a term: its columns, free of units, and its prior. And the way back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import numpy as np

from lagwise.base.arrays import Floats, Integers
from lagwise.priors.prior import Prior
from lagwise.terms.columns import LagColumns
from lagwise.terms.wide_windows import WIDE


@dataclass(frozen=True)
class Block:
    """Each series has the same windows and the prior's basis. A surface has a series for each
    function of the exposure."""

    name: str
    labels: dict[str, Any]
    prior: Prior
    series: tuple[Floats, ...]
    starts: Integers
    spread: float = 1.0
    centre: float = 0.0
    baseline: Floats | None = None  # covariates' coefficients that add one to each of its rows
    weights: tuple[Floats, ...] = ()  # of the rows, for each series

    @property
    def width(self) -> int:
        return len(self.prior.basis)

    @property
    def size(self) -> int:
        return len(self.series) * int(self.prior.basis.shape[1])

    def columns(self, basis: Floats | None = None) -> list[LagColumns]:
        """By default in the prior's basis."""
        longest_first = (self.prior.basis if basis is None else basis)[::-1]
        (width, size), rows = longest_first.shape, len(self.starts)
        pairs = zip_longest(self.series, self.weights)
        columns = [LagColumns(each, self.starts, longest_first, weights) for each, weights in pairs]
        if width <= WIDE or width**2 <= rows * size:
            return columns
        # Written out, the columns are smaller than the lags-by-lags matrix that the core forms.
        written = (each.written_out() for each in columns)
        return [LagColumns(each.ravel(), size * np.arange(rows), np.eye(size)) for each in written]

    def after(self, blocks: Sequence["Block"]) -> list["Block"]:
        """The model's blocks so far, with this one last."""
        return [*blocks, self]

    def amend(self, values: Mapping[str, Floats]) -> None:
        """Changes other terms' unscaled coefficients, if the core saw them differently."""

    def narrowed(self, factor: float) -> "Block":
        """With its prior on a scale that is smaller by this factor."""
        series = tuple(factor * each for each in self.series)
        return replace(self, series=series, spread=self.spread / factor)

    def unscaled(self, coefficients: Floats) -> Floats:
        """The term's coefficients in the user's units, with an axis for each of its labels."""
        if len(self.labels) > 1:
            *sizes, _ = map(len, self.labels.values())
            coefficients = coefficients.reshape(*coefficients.shape[:-1], *sizes, -1)
        return np.tensordot(coefficients, self.prior.basis.T / self.spread, 1)

    def uncentre(self, curve: Floats, covariates: Floats) -> None:
        """Add what the covariates' coefficients gain when the variable is no longer centred."""
        if self.centre and self.baseline is not None:
            columns = np.flatnonzero(self.baseline)
            shift = self.centre * curve.sum(axis=-1)
            covariates[..., columns] -= shift[..., None] * self.baseline[columns]
