"""The block of a curve's departures by level.

The core's curve is the average over the levels that have rows, and the curve's prior applies to
that. The data decide it well, whereas a prior on the population's mean would shrink the total by
about a standard error when the levels differ much. Users get the population's mean.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from lagwise.base.arrays import Flags, Floats, Integers
from lagwise.terms.sparse_block import Part, SparseBlock


def around_average(has_rows: Flags) -> Part:
    """Independent levels less their average, and last the population's mean less that average."""
    levels, precisions = len(has_rows), np.append(np.ones(len(has_rows)), has_rows.sum())
    sums = np.append(has_rows, False)[None]
    return Part.of(sparse.eye_array(levels, levels + 1), sparse.diags_array(precisions), sums)


@dataclass(frozen=True, kw_only=True)
class LevelsBlock(SparseBlock):
    curve: str
    shapes: Floats  # (components, functions, lags)
    means: Integers  # for each component, the place of the population's mean among the effects
    spread: float  # of the exposure

    def _means(self, effects: Floats, unit: float) -> Floats:
        return effects[..., self.means] * (unit / self.spread)

    def unscaled(self, effects: Floats, unit: float) -> Floats:
        values = super().unscaled(effects, unit)
        values -= self._means(effects, unit)[..., None, :]
        return values

    def amend(self, values: Mapping[str, Floats], effects: Floats, unit: float) -> None:
        if (curve := values.get(self.curve)) is not None:
            curve += np.tensordot(self._means(effects, unit), self.shapes, 1).reshape(curve.shape)
