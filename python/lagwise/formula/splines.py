"""Natural and periodic cubic splines, as sparse matrices."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS
from scipy import sparse

from lagwise.base import limits
from lagwise.base.arrays import Floats
from lagwise.base.errors import DataError, whole_number
from lagwise.tables.magnitudes import is_constant, require_ordinary_size

_YEAR = 365.25
_LONGEST_FILLED_GAP = 62  # days, or steps where time is a number


def natural_basis(values: Floats, knots: Floats) -> sparse.csr_array:
    """One function for each knot, the two boundary knots included. They are local, sum to one, and
    continue as lines outside the boundary."""
    from scipy.interpolate import BSpline

    if len(values) == 0:
        return sparse.csr_array((0, len(knots)))
    padded = np.pad(knots, 3, mode="edge")
    size, ends = len(knots) + 2, knots[[0, -1]]
    # Only the three splines at each end have a slope or curvature there.
    edge = np.unique(np.r_[0:3, size - 3 : size])
    at_edge = BSpline(padded, (np.arange(size)[:, None] == edge).astype(float), 3)
    slopes, curvatures = np.zeros((2, 2, size))
    slopes[:, edge], curvatures[:, edge] = at_edge(ends, nu=1), at_edge(ends, nu=2)
    outer = sparse.csr_array(-curvatures[:, 1:-1] / curvatures[[0, 1], [0, -1], None])
    natural = sparse.vstack([outer[[0]], sparse.eye_array(size - 2), outer[[1]]], format="csr")

    inside = np.clip(values, *ends)
    basis = BSpline.design_matrix(inside, padded, 3)
    if (beyond := values - inside).any():
        distances = np.column_stack([np.minimum(beyond, 0), np.maximum(beyond, 0)])
        basis = basis + sparse.csr_array(distances) @ sparse.csr_array(slopes)
    return sparse.csr_array(basis @ natural)


def periodic_basis(values: Floats, period: float, size: int) -> sparse.csr_array:
    """Cubic B-splines on `size` even knots around a circle, the first at zero."""
    from scipy.interpolate import BSpline

    if len(values) == 0:
        return sparse.csr_array((0, size))
    splines = BSpline.design_matrix(values / period % 1 * size, np.arange(-3.0, size + 4), 3)
    return sparse.csr_array(
        splines @ sparse.eye_array(size, format="csr")[np.arange(size + 3) % size]
    )


@dataclass(frozen=True)
class Spline:
    """The value of `ns(...)`: a natural spline that is not yet evaluated."""

    values: Floats
    knots: Floats


def is_dates(values: "pd.Series[Any]") -> bool:
    return values.dtype.kind == "M" or isinstance(values.dtype, pd.PeriodDtype)


def as_days(dates: "pd.Series[Any]") -> Floats:
    if isinstance(dates.dtype, pd.PeriodDtype):
        dates = dates.dt.start_time
    if isinstance(dates.dtype, pd.ArrowDtype):
        dates = pd.to_datetime(dates.astype(object))
    days = (dates - pd.Timestamp(0, tz=dates.dt.tz).as_unit("s")) / pd.Timedelta(days=1)
    return np.asarray(days.to_numpy(dtype=np.float64, na_value=np.nan))


def choose_knots(
    values: Floats,
    *,
    is_time: bool,
    df: int | None,
    per_year: float | None,
    knots: Any,
) -> Floats:
    """Knots at quantiles. For a time, they are quantiles of the time covered: short gaps count as
    covered, so that a deleted date moves no knot, and long ones get no knots."""
    if sum(option is not None for option in (df, per_year, knots)) != 1:
        raise ValueError("ns() needs one of df=, per_year= and knots=")
    values = values[np.isfinite(values)]
    distinct = np.unique(values)
    if len(distinct) < 2 or is_constant(values):
        raise DataError("the column is constant, and a spline needs one that varies")
    require_ordinary_size("its column", distinct)
    if knots is not None:
        if not np.isfinite(knots := np.asarray(knots, dtype=np.float64)).all():
            raise ValueError("the knots must be finite numbers")
        return np.unique(np.r_[distinct[0], np.clip(knots, *distinct[[0, -1]]), distinct[-1]])
    gaps = np.diff(distinct)
    usual = np.median(gaps)
    covered = np.r_[0, np.where(gaps > max(_LONGEST_FILLED_GAP, 2.1 * usual), usual, gaps).cumsum()]
    if per_year is not None:
        if not 0 < per_year < np.inf:
            raise ValueError(f"per_year must be positive, not {per_year}")
        df = max(1, round(per_year * (covered[-1] + usual) / _YEAR))
    df = whole_number(df, "the spline's df", 1, min(len(values) - 1, limits.BANDED_COLUMNS))
    shares = np.linspace(0, 1, df + 1)
    if is_time:
        return np.asarray(np.interp(shares * covered[-1], covered, distinct))
    if (np.diff(quantiles := np.quantile(values, shares)) > 0).all():
        return np.asarray(quantiles)
    # Tied knots would merge, and leave a mostly-zero column a straight line.
    return distinct if len(distinct) <= df else np.asarray(np.quantile(distinct, shares))


def untied_bs(values: Floats, *args: Any, _state: dict[str, Any], **options: Any) -> Any:
    """formulaic's `bs`. Where its quantiles tie, they are those of the distinct values."""
    bs = TRANSFORMS["bs"]
    if "knots" not in _state and (options.get("df") or any(args[:1])):
        tried: dict[str, Any] = {}
        columns = bs(values, *args, _state=tried, **options)
        degree = options.get("degree", args[2] if len(args) > 2 else 3)
        inner = len(tried["knots"]) - 2 * (degree + 1)
        if len(set(tried["knots"])) == inner + 2:
            _state.update(tried)
            return columns
        bs(np.unique(values), *args, _state=_state, **options)
    return bs(values, *args, _state=_state, **options)
