"""A file's cells as text, before anything is known of their meaning."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lagwise import limits
from lagwise.arrays import Integers
from lagwise.errors import DataError

MOST_COLUMNS = 16_384  # as in a spreadsheet
_MOST_CELLS = 2_000_000_000
_BATCH_ROWS = 1_000


@dataclass(frozen=True)
class Grid:
    """`cells` is indexed by the file's own line or row numbers. Short rows are padded with "", and
    `lengths` has each row's length before that."""

    cells: pd.DataFrame
    lengths: Integers

    @staticmethod
    def of(numbered_rows: Iterable[tuple[int, list[str]]], index_name: str) -> "Grid":
        """Rows with nothing in them are left out."""
        source = (each for each in numbered_rows if "".join(each[1]).strip())
        numbers: list[int] = []
        batches, width = [], 0
        while batch := list(islice(source, _BATCH_ROWS)):
            batch_numbers, rows = zip(*batch, strict=True)
            numbers += batch_numbers
            width = max(width, *map(len, rows))
            if len(numbers) > min(limits.ROWS, _MOST_CELLS // width) or width > MOST_COLUMNS:
                raise DataError(
                    f"the table passes the limit of {limits.ROWS:,} rows, {MOST_COLUMNS:,} columns "
                    f"or {_MOST_CELLS:,} cells"
                )
            batches.append(pa.array(rows, pa.large_list(pa.large_string())))
        if not batches:
            raise DataError("it is empty")
        whole = pa.concat_arrays(batches)
        batches.clear()
        offsets, text = whole.offsets.to_numpy(), whole.values
        lengths = np.diff(offsets)
        columns = {
            str(place): pc.utf8_trim_whitespace(
                text.take(pa.array(offsets[:-1] + place, mask=lengths <= place)).fill_null("")
            )
            for place in range(width)
        }
        return Grid(
            pa.table(columns).to_pandas().set_axis(pd.Index(numbers, name=index_name)), lengths
        )
