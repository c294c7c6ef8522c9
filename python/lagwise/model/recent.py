"""The end of each fitted series, from which a forecast takes its first lags."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lagwise.base.arrays import Flags, Integers
from lagwise.base.records import saved
from lagwise.formula.reach import Reach
from lagwise.formula.recipe import Recipe, is_plain
from lagwise.tables.calendar import Calendar
from lagwise.tables.levels import Level
from lagwise.terms.lags import LagTerm
from lagwise.terms.term import Term


@saved("recent", "columns times groups group_names is_last_fitted")
@dataclass(frozen=True)
class Recent:
    """Rows by group and then time. `times` and the groups are as in a design."""

    columns: Mapping[str, Any]  # as the table had them
    times: Any
    groups: Integers
    group_names: tuple[Level, ...]
    is_last_fitted: Flags

    @staticmethod
    def of(
        calendar: Calendar, lasts: Integers, ends: Integers, reach: int, columns: Mapping[str, Any]
    ) -> "Recent":
        """From `reach` steps before the row after each of `lasts`, to each of `ends`."""
        # A gap there keeps the row before it, or it would pass for the start of the series.
        earliest = calendar.keys[lasts] - max(reach - 1, 0)
        firsts = np.searchsorted(calendar.keys, earliest, side="right") - 1
        groups = np.searchsorted(calendar.group_starts, lasts, side="right") - 1
        firsts = np.maximum(firsts, calendar.group_starts[groups])
        sizes = ends + 1 - firsts
        rows = np.repeat(ends + 1 - sizes.cumsum(), sizes) + np.arange(sizes.sum())
        names = calendar.group_names
        return Recent(
            {name: plain_column(values.take(rows)) for name, values in columns.items()},
            calendar.places(rows)["times"],
            np.repeat(np.arange(len(lasts)), sizes),
            tuple(names[group] for group in groups) if names else (),
            np.isin(rows, lasts),
        )

    @property
    def can_be_saved(self) -> bool:
        return all(is_plain(each) for each in self.columns.values() if isinstance(each, list))


def reach_of(recipe: Recipe, terms: Iterable[Term]) -> Reach:
    series = (term for term in terms if isinstance(term, LagTerm) and not term.is_history)
    return Reach(recipe, {term.text: (term.min_lag, term.max_lag) for term in series})


def plain_column(values: "pd.Series[Any]") -> Any:
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biufM":
        return values.to_numpy()
    return values.astype(object).where(values.notna(), None).tolist()
