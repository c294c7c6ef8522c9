"""A table of published estimates, as sites with one coefficient each."""

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from lagwise.base.arrays import Floats
from lagwise.base.errors import DataError
from lagwise.formula.specification import Specification
from lagwise.pooling.evidence import Evidence
from lagwise.pooling.names import listed
from lagwise.pooling.pool import FittedSites
from lagwise.pooling.summaries import SiteSummary
from lagwise.tables.levels import Level, as_levels
from lagwise.tables.rows import Rows
from lagwise.terms.lags import LagTerm

_USUAL = {
    "estimate": ("estimate", "coef", "yi", "mean"),
    "variance": ("variance", "var", "vcov", "vi"),
    "se": ("se", "sei", "sd"),
}
_MODEL = Specification("outcome ~ dl(exposure, 0)", ar=0)
_TERM = LagTerm("exposure", "dl(exposure, 0)", "exposure", 0, 0, "free", "linear", {})
_NORMAL = ndtri((np.arange(1000) + 0.5) / 1000)[:, None]


def published_sites(
    frame: pd.DataFrame, estimate: str | None, variance: str | None, se: str | None
) -> FittedSites:
    """`frame` is from `by_site`. Sites that lack a number are its failures."""
    if variance is not None and se is not None:
        raise ValueError("give variance= or se=, not both")
    if variance is None and se is None and not frame.columns.isin(_USUAL["variance"]).any():
        se = next((name for name in _USUAL["se"] if name in frame), None)
    names = frame.index.tolist()
    values = _numbers(frame, "estimate", estimate, names)
    given = _numbers(frame, *(("variance", variance) if se is None else ("se", se)), names)
    is_kept = ~np.isnan(values + given)
    lacking, names = [*compress(names, ~is_kept)], [*compress(names, is_kept)]
    if len(names) < 2:
        raise DataError(f"pooling needs at least 2 estimates with variances, and got {len(names)}")
    values, given = values[is_kept], given[is_kept]
    if (given <= 0).any():
        what, place = "variance" if se is None else "standard error", int(given.argmin())
        raise DataError(f"the {what} of {names[place]!r} is {given[place]:g}, and must be positive")
    variances = given if se is None else given**2

    # The scale of the prior on the spread, which is nearly flat over all that the table allows.
    unit = 3 * float(np.sqrt(np.var(values) + np.median(variances)))
    unit = max(unit, float(np.abs(np.median(values))))
    blank = SiteSummary((_TERM,), (), None, Rows(1, {}), None, (), None, "", _MODEL.formula)
    summaries = {
        name: replace(
            blank,
            totals=(value + np.sqrt(each) * _NORMAL,),
            evidence=Evidence((_TERM,), np.array([[1, value]]) / each, (unit,)),
        )
        for name, value, each in zip(names, values, variances, strict=True)
    }
    return FittedSites(_MODEL, str(frame.index.name), summaries, lacking, is_published=True)


def by_site(frame: pd.DataFrame, by: str | None) -> pd.DataFrame:
    """With the sites as its index. They are by default a named index, or the first
    column of text that tells the rows apart."""
    if by is None:
        is_text = [each.dtype.kind not in "biuf" and each.is_unique for _, each in frame.items()]
        is_named = frame.index.name not in (None, "line") or frame.index.dtype.kind not in "iu"
        by = None if is_named else next(iter(frame.columns[is_text]), None)
    elif by not in frame and by != frame.index.name:
        raise DataError(f"by={by!r} is not among the table's columns: {listed(frame.columns)}")
    column: Any = frame[by] if by in frame else frame.index.to_series()
    if column.isna().any():
        raise DataError(f"row {int(column.isna().argmax()) + 1} has no {by or 'name'}")
    if not column.is_unique:
        site = column[column.duplicated()].iloc[0]
        raise DataError(
            f"the table has more than one row for {site!r}; for several estimates from one place, "
            "give that column as levels="
        )
    name = str(by or frame.index.name or "site")
    return frame.set_axis(pd.Index(as_levels(column).tolist(), name=name))


def _numbers(frame: pd.DataFrame, argument: str, name: str | None, sites: list[Level]) -> Floats:
    if name is None:
        name = next((usual for usual in _USUAL[argument] if usual in frame), None)
    if name not in frame:
        given = "" if name is None else f", not {name!r}"
        raise DataError(
            f"{argument}= must be one of the columns {listed(frame.columns, 12)}{given}"
        )
    values = pd.to_numeric(frame[name], errors="coerce").to_numpy(float, na_value=np.nan)
    if (is_bad := ~np.isfinite(values) & frame[name].notna().to_numpy()).any():
        site = sites[int(is_bad.argmax())]
        raise DataError(f"the column {name!r} has no usable number for {site!r}")
    return np.asarray(values)
