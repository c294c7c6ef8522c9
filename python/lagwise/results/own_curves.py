"""For burdens: how each counted row's own curve departs from the common one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from lagwise.base.arrays import Floats, Integers
from lagwise.base.errors import DataError
from lagwise.results.counted_rows import CountedRows, placed, series_of
from lagwise.results.given import draws_of
from lagwise.terms.variation import Variation
from lagwise.terms.windows import Windows


@dataclass(frozen=True)
class OwnCurves:
    variations: tuple[Variation, ...]
    has_new_rows: bool  # the rows may come from another table than the fitted one

    def effects(
        self, rows: CountedRows, changes: Windows, draws: Integers, lags: Floats
    ) -> Iterator[Callable[[Any], Floats]]:
        """For each variation, from rows of the windows to (rows, draws). See `effects_of`."""
        for each in self.variations:
            own = rows.fit.design.windows_of(each).select(self._fitted_rows(rows, each))
            windows = replace(changes, levels=own.levels, modifier=own.modifier)
            yield each.effects_of(windows, draws_of(rows.fit, each)[draws], lags)

    def _fitted_rows(self, rows: CountedRows, variation: Variation) -> Integers:
        """For each window, the fitted row whose curve it has: its own or the nearest in time, or
        for another table's, any of its group."""
        design, frame = rows.fit.design, rows.frame[rows["window"] >= 0]
        found = np.zeros(len(rows.windows.starts), np.int64)
        if not self.has_new_rows:
            middles = (design.keys[1:] + design.keys[:-1]) / 2
            nearest = np.searchsorted(middles, frame["key"])
            found[frame["window"]] = np.where(frame.index < design.rows.used, frame.index, nearest)
            return found
        own, groups = design.windows_of(variation), series_of(rows.fit, placed(design))
        values = pd.Series(own.levels if own.modifier is None else own.modifier)
        if (values.groupby(groups).nunique() > 1).any():
            raise DataError(
                f"the curve of {variation.curve.name} varies with {variation.variable}, which "
                "changes over time; say with given= at which value to project exposure="
            )
        firsts = groups.drop_duplicates()
        places = pd.Index(firsts).get_indexer(pd.Index(series_of(rows.fit, frame)))
        found[frame["window"]] = firsts.index[places]
        return found
