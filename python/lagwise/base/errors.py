"""What lagwise raises and warns."""

import math
from numbers import Integral, Real


class DataError(ValueError):
    """The data cannot be used as given. The message names the column, the row and the cause."""


class ConvergenceWarning(UserWarning):
    """The chains did not converge, so the fit's numbers are not to be trusted."""


def whole_number(value: object, name: str, least: int, most: int) -> int:
    """Check an integer setting."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise ValueError(f"{name} must be a whole number, not {value!r}")
    if not least <= int(value) <= most:
        raise ValueError(f"{name} must be between {least:,} and {most:,}, not {int(value):,}")
    return int(value)


def is_finite_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
