"""Site-level predictors, as standardised columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lagwise.base.arrays import Floats
from lagwise.base.errors import DataError
from lagwise.base.records import saved
from lagwise.pooling.names import listed, text
from lagwise.tables.levels import Level, as_levels
from lagwise.tables.missing_codes import check_extremes, find_codes, refuse_codes
from lagwise.tables.table import Table, as_frame


@saved("predictor", "column centre scale level levels")
@dataclass(frozen=True)
class SitePredictor:
    """A column of numbers, or the indicator of one level of a column of categories."""

    column: str
    centre: float
    scale: float
    level: str | None = None
    levels: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.column if self.level is None else f"{self.column}[{self.level}]"

    def centred(self, value: Any) -> float:
        if self.level is not None:
            if text(value) not in self.levels:
                raise ValueError(
                    f"{self.column} must be one of {listed(self.levels)}, not {value!r}"
                )
            value = text(value) == self.level
        if isinstance(value, str) or not np.isfinite(value):
            raise ValueError(f"{self.column} must be a finite number, not {value!r}")
        return float(value) - self.centre


def centred_values(predictors: Sequence[SitePredictor], given: Mapping[str, Any]) -> Floats:
    """A 1, then each predictor less its mean over the sites. One that is not given is the mean."""
    columns = dict.fromkeys(predictor.column for predictor in predictors)
    if unknown := [name for name in given if name not in columns]:
        raise ValueError(f"{unknown[0]!r} is not among the predictors: {listed(columns) or 'none'}")
    values = [p.centred(given[p.column]) if p.column in given else 0 for p in predictors]
    return np.array([1, *values], dtype=float)


def read_predictors(
    frame: pd.DataFrame | None, sites: Sequence[Level], extremes: str
) -> tuple[tuple[SitePredictor, ...], Floats]:
    """The predictors, and `centred_values` for each site. `frame` is from `rows_of`."""
    if frame is None or frame.columns.empty:
        return (), np.ones((len(sites), 1))
    check_extremes(extremes)
    predictors, rows = [], Table(frame)
    for name, column in frame.items():
        rows.require_unmerged(str(name), column)
        is_number = column.dtype.kind in "biuf"
        usable = np.isfinite(column.astype(float)) if is_number else column.notna()
        if not usable.all():
            site = sites[int(np.argmin(usable))]
            raise DataError(f"the predictor {name!r} has no usable value for the site {site!r}")
        if column.nunique() == 1:
            raise DataError(f"the predictor {name!r} is the same at every site")
        if is_number:
            values = column.to_numpy(float)
            if extremes != "keep" and (codes := find_codes(values)).size:
                refuse_codes(rows, str(name), values, codes)
            predictors.append(SitePredictor(str(name), values.mean(), values.std()))
            continue
        found = as_levels(column)
        levels, shares = tuple(map(str, found.categories)), np.bincount(found.codes) / len(sites)
        if len(levels) == len(sites):
            raise DataError(
                f"the predictor {name!r} is text that differs at every site, such as {levels[0]!r}"
            )
        for level, share in zip(levels[1:], shares[1:], strict=True):
            predictors.append(SitePredictor(str(name), share, 1.0, level, levels))
    given: Any = frame.rename(columns=str).to_dict("index").values()
    return tuple(predictors), np.array([centred_values(predictors, row) for row in given])


def rows_of(table: Any, by: str, sites: Sequence[Level]) -> pd.DataFrame:
    """The table's rows for these sites, in their order."""
    frame = as_frame(table.to_frame() if isinstance(table, pd.Series) else table)
    frame = frame.set_index(by) if by in frame else frame
    frame = frame.set_axis([text(site) for site in frame.index])
    if missing := [site for site in sites if str(site) not in frame.index]:
        raise DataError(
            f"the predictors have no row for {listed(missing)}; name the sites in the index or in "
            f"a column {by!r}"
        )
    frame = frame.loc[[str(site) for site in sites]]
    if frame.index.has_duplicates:
        site = frame.index[frame.index.duplicated()][0]
        raise DataError(f"the predictors have more than one row for the site {site!r}")
    return frame
