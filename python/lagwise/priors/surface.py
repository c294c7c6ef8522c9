"""The default prior of a surface.

Each function of the exposure has a lag curve that is a sum of a few simple shapes. The functions
of a group learn together which shapes matter, so a weak one borrows its timing from a strong one.
cpp/priors/log_linear.hpp has the distribution.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from lagwise.base.arrays import Floats, Integers
from lagwise.priors.adaptive import sides
from lagwise.priors.prior import Prior

_BROAD, _BUMP, _BRIEF, _RISING = range(4)

# The mean and sd of the log of a group's level, and the sd that its brief shapes' log variances
# share. The bends can stand in for the line, which gives the posterior separate modes if the line
# vanishes as readily as they do, or is slow to take up a brief effect.
_LINE, _BENDS = ((-5.0, 1.5), 5.0), ((-6.5, 3.0), 1.5)

# Means and standard deviations of the parts of a log variance. The broad shape carries the total,
# so it starts higher than the others and does not fade: a gentle effect over many lags survives.
_KIND_MEANS = np.array([2.5, -1.5, -4.0, -3.0])  # broad, bump, brief, rising
_OWN_SDS = np.array([1.5, 3.0, 1.8, 3.0])
_LONGER_BRIEF = -0.5
_NEXT_FUNCTION = (-0.9, 2.0)
_BROAD_FADING_SD = 0.5
_LEADS_SD = 4.0


def surface(
    lags: Integers, groups: Mapping[str, int], log_level: tuple[float, float] | None = None
) -> Prior:
    """`groups` has the numbers of functions, of the line and of its bends. `log_level` takes the
    place of their own."""
    bases, kinds = [], []
    for side in sides(lags):
        shapes, of_side = lag_shapes(len(side))
        bases.append(np.zeros((len(lags), len(of_side))))
        bases[-1][side - lags[0]] = shapes
        kinds.append(of_side)
    parts = [_group(name, count, kinds) for name, count in groups.items()]
    parts = [part | {"log_level": log_level or part["log_level"]} for part in parts]
    return Prior(np.hstack(bases), {"kind": "joint", "parts": parts})


def lag_shapes(count: int) -> tuple[Floats, Integers]:
    """(lags, shapes), each of length one, and their kinds: a line that falls to zero over all the
    lags, bumps that widen with the lag, brief effects on the first lags, and a line that rises to
    the last lag, unless the others can already make any curve."""
    lags = np.arange(count)
    ends = [1, 2, 3, 5, *(2**power + 1 for power in range(3, count.bit_length() - 2))]
    brief = [np.maximum(1 - lags / end, 0) for end in ends if end < count]
    bumps = _bumps(count, min(round(2.15 * count ** (1 / 3)), count - 1 - len(brief)))
    brief[1:1] = [1.0 * (lags == 1)] * (count > 2)
    rising = [lags / count] * (1 + len(bumps) + len(brief) < count)
    shapes = np.column_stack([1 - lags / count, *bumps, *brief, *rising])
    kinds = np.repeat([_BROAD, _BUMP, _BRIEF, _RISING], [1, len(bumps), len(brief), len(rising)])
    return shapes / np.linalg.norm(shapes, axis=0), kinds


def _bumps(lags: int, count: int) -> list[Floats]:
    warped = np.arange(lags) ** 0.75
    centres, gap = np.linspace(1.35, warped[-1], count, endpoint=False, retstep=True)
    return [np.exp(-0.5 * ((warped - centre) / (1.05 * gap)) ** 2) for centre in centres]


def _group(name: str, functions: int, kinds_by_side: list[Integers]) -> dict[str, Any]:
    """The coefficients are each function's in turn."""
    log_level, brief_sd = _LINE if name == "line" else _BENDS
    kinds = np.concatenate(kinds_by_side)
    briefs = [(np.cumsum(each == _BRIEF) - 1) * (each == _BRIEF) for each in kinds_by_side]
    of_shapes = _KIND_MEANS[kinds] + _LONGER_BRIEF * np.concatenate(briefs)
    shared = [np.c_[brief_sd * (k == _BRIEF), np.diag(_OWN_SDS[k])] for k in kinds_by_side]
    shared[1:] = [np.c_[np.full(len(each), _LEADS_SD), each] for each in shared[1:]]

    order, is_broad = np.arange(functions).repeat(len(kinds)), np.tile(kinds == _BROAD, functions)
    step, step_sd = _NEXT_FUNCTION
    means = np.tile(of_shapes, functions) + step * order * ~is_broad
    loadings = np.c_[
        np.tile(block_diag(*shared), (functions, 1)),
        step_sd * (order[:, None] > np.arange(functions - 1)),
        _BROAD_FADING_SD * order * is_broad,
    ]
    return {
        "kind": "log_linear",
        "name": f"{name}_level",
        "log_level": log_level,
        "means": means,
        "loadings": loadings[:, loadings.any(axis=0)],
    }
