"""Windows that reach back before their series starts, for `dl(x, before=...)`."""

from dataclasses import replace

import numpy as np

from lagwise.base import limits
from lagwise.base.arrays import Integers
from lagwise.base.errors import DataError
from lagwise.terms.windows import Windows


def padded(
    windows: Windows, keys: Integers, rows: Integers, max_lag: int, before: float
) -> tuple[Windows, Integers]:
    """With `before` in front of each series, and the places at which it was inserted.

    `keys` are those of the series' entries, and `rows` those of the rows that see them.
    """
    assert windows.elapsed is not None
    early = np.flatnonzero(windows.elapsed < max_lag)
    origins = (rows - windows.elapsed)[early]
    lacking = np.minimum(max_lag - windows.elapsed[early], windows.width)
    firsts, known = np.searchsorted(keys, origins), windows.width - lacking
    is_whole = np.searchsorted(keys, origins + known) - firsts == known
    early, firsts, lacking = early[is_whole], firsts[is_whole], lacking[is_whole]

    sizes = np.zeros(len(keys) + 1, np.int64)
    np.maximum.at(sizes, firsts, lacking)
    if (count := int(sizes.sum())) > limits.ROWS:
        raise DataError(f"before= would add {count:,} values, and the limit is {limits.ROWS:,}")
    places, shifts = np.repeat(np.arange(len(sizes)), sizes), sizes.cumsum()
    starts = np.where(windows.starts < 0, -1, windows.starts + shifts[windows.starts])
    starts[early] = firsts + shifts[firsts] - lacking
    positions = None if windows.positions is None else np.insert(windows.positions, places, -1)
    series = np.insert(windows.series, places, before)
    return replace(windows, series=series, starts=starts, positions=positions), places
