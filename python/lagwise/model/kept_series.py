"""What a fit keeps of `exposures=`, so that later questions need not be given it again."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lagwise.base.arrays import Integers
from lagwise.base.records import saved
from lagwise.formula.recipe import Recipe, is_plain
from lagwise.model.recent import plain_column
from lagwise.tables.calendar import Calendar
from lagwise.tables.levels import Level
from lagwise.tables.table import Table


@saved("series", "columns keys group_starts group_names times time_zone group")
@dataclass(frozen=True)
class KeptSeries:
    """The columns that the model reads, on a calendar. `times` are as in a design."""

    columns: Mapping[str, Any]
    keys: Integers
    group_starts: Integers
    group_names: tuple[Level, ...]
    times: Any
    time_zone: str | None
    group: str | None = None  # the columns of `group=` that it has

    @staticmethod
    def of(series: Calendar, names: Iterable[str]) -> "KeptSeries":
        places = series.places(np.arange(len(series.keys)))
        return KeptSeries(
            {name: _savable(plain_column(series.table.column(name))) for name in names},
            series.keys,
            series.group_starts,
            tuple(series.group_names),
            places["times"],
            places.get("time_zone"),
            series.group,
        )

    def calendar(self, recipe: Recipe) -> Calendar:
        times = pd.Series(self.times)
        if self.time_zone:
            times = times.dt.tz_localize("UTC").dt.tz_convert(self.time_zone)
        table = Table(pd.DataFrame({**self.columns, str(recipe.specification.time): times}))
        assert recipe.step is not None
        return Calendar(
            table,
            self.keys,
            self.group_starts,
            recipe.step,
            times,
            False,
            self.group_names,
            self.group,
        )


def _savable(values: Any) -> Any:
    return [v if is_plain(v) else str(v) for v in values] if isinstance(values, list) else values
