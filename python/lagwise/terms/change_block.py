"""The block of a curve's changes with a modifier, which is tied to the curve's own block."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lagwise.base.arrays import Floats, Integers
from lagwise.priors.prior import Prior
from lagwise.terms.block import Block

_FADING = (-3.0, 3.0)  # the mean and sd of the step in log variance from a change to the next


def fading(prior: Prior, copies: int, prefix: str = "") -> dict[str, Any]:
    """The core's prior for curves of one smoothness, each a learned share of the one before."""
    steps = _FADING if prior.dimension else None
    own = {"parts": [dict(prior.core)], "copies": copies, "fading": steps, "prefix": prefix}
    return {**prior.core, "kind": "repeated", **own}


@dataclass(frozen=True, kw_only=True)
class ChangeBlock(Block):
    """The core sees the modifier's functions less their `means`, so its curve is the average one,
    which the data separate best from the changes. Users get the curve where they are zero."""

    curve: str
    means: Floats
    functions: Integers  # of the exposure: those that change
    joins_curve: bool  # its prior is part of the curve's, and has no hyperparameters of its own

    def after(self, blocks: Sequence[Block]) -> list[Block]:
        if not self.joins_curve:
            return super().after(blocks)
        *others, curve = blocks
        assert curve.name == self.curve
        both = replace(curve.prior, core=fading(curve.prior, 1 + len(self.means)))
        return [*others, replace(curve, prior=both), self]

    def amend(self, values: Mapping[str, Floats]) -> None:
        curve, shift = values[self.curve], np.tensordot(values[self.name], self.means, (-2, 0))
        if curve.ndim == 3:
            curve -= shift
        else:
            curve[:, :, self.functions] -= shift
