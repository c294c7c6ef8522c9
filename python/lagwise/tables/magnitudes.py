"""What floating point can hold of a column: its size, and its variation."""

import numpy as np

from lagwise.base import limits
from lagwise.base.arrays import Floats
from lagwise.base.errors import DataError

_ROUNDING_SHARE = 2.0**-32  # of a value: what is lost by adding a million times it, and subtracting
_MOST_ROUNDED_VALUES = 64


def is_constant(values: Floats) -> bool:
    """Also if they differ only by rounding. That leaves a few values close together, whereas real
    variation on a large level leaves many."""
    low, high = float(values.min()), float(values.max())
    if high - low > _ROUNDING_SHARE * abs(high):
        return False
    return low == high or len(np.unique(values)) <= min(_MOST_ROUNDED_VALUES, len(values) / 2)


def require_ordinary_size(name: str, values: Floats) -> None:
    """An effect is a ratio of two columns, and its variance the square of that."""
    size = max(-values.min(initial=0), values.max(initial=0))
    if size and not 1 / limits.MAGNITUDE <= size <= limits.MAGNITUDE:
        raise DataError(
            f"the values of {name} are too {'large' if size > 1 else 'small'} to compute with: "
            f"the largest is {size:.3g} in size, and must be from {1 / limits.MAGNITUDE:g} to "
            f"{limits.MAGNITUDE:g}. Correct them, or change their units"
        )


def as_covariate(name: str, values: Floats) -> Floats:
    """The values, made equal if only rounding parts them, since scaling would blow that up."""
    require_ordinary_size(name, values)
    return np.full_like(values, values[0]) if values.size and is_constant(values) else values


def require_variation(name: str, exposures: Floats) -> None:
    """Of the values that a lag term sees."""
    if not exposures.size:
        raise DataError(f"none of the rows used has the exposure {name!r}")
    require_ordinary_size(repr(name), exposures)
    if is_constant(exposures):
        rounding = ", but for rounding" * bool(np.ptp(exposures))
        raise DataError(
            f"the exposure {name!r} is constant ({exposures[0]:g}{rounding}) in the rows used, so "
            "it has no effect to estimate"
        )
