"""`read_table`."""

import bz2
import gzip
import lzma
import os
import re
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from lagwise.base.errors import DataError
from lagwise.files.delimited import read_delimited
from lagwise.files.footer import ends_with_sums
from lagwise.files.gaps import with_missing_steps
from lagwise.files.grid import check_size
from lagwise.files.layout import find_table
from lagwise.files.merged import mark_merged_numbers
from lagwise.files.missing import Missing, MissingCodes
from lagwise.files.statistical import read_statistical
from lagwise.files.values import convert
from lagwise.files.workbook import read_workbook
from lagwise.tables.date_text import ORDERS

_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_COMPRESSIONS: dict[bytes, Callable[[bytes], bytes]] = {
    rb"\x1f\x8b": gzip.decompress,
    rb"BZh\d1AY&SY": bz2.decompress,
    rb"\xfd7zXZ": lzma.decompress,
}


def read_table(
    path: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    header: int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    date_format: str | None = None,
    encoding: str | None = None,
    missing: Missing = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Parquet, Excel, Stata, SPSS, SAS or R file, as people save them.

    The index holds the file's own line or row numbers, so that errors can point at them. The
    options are needed only where the file is ambiguous, and a `DataError` then names the one.

    Args:
        sheet: The name of the workbook's sheet, or of the R workspace's data frame.
        header: The line or row that has the columns' names, counted from 1.
        separator: The character between cells.
        decimal: The decimal mark, "." or ",", for numbers such as 1,234.
        date_format: "dmy", "mdy" or "ymd", or a format such as "%b-%y".
        encoding: Of text that is not UTF-8, UTF-16, Windows-1252, Shift JIS or EUC-KR.
        missing: Further values that mean missing, in any column, such as ``[-999, "***"]``.
    """
    if decimal not in (None, ".", ","):
        raise ValueError(f"the decimal mark must be '.' or ',', not {decimal!r}")
    if date_format is not None and date_format not in ORDERS and "%" not in date_format:
        raise ValueError(
            f"the date format must be dmy, mdy, ymd or such as '%d.%m.%Y', not {date_format!r}"
        )
    codes = MissingCodes.of(missing)
    data = Path(path).expanduser().read_bytes()
    try:
        data = _decompressed(data)
        if (frame := read_statistical(data, sheet, encoding)) is not None:
            return codes.blank(frame)
        if data.startswith(b"PAR1\x15"):
            return codes.blank(_read_parquet(data))
        if data.startswith(_WORKBOOK_STARTS):
            grid = read_workbook(data, sheet)
        else:
            grid = read_delimited(data, separator, encoding)
        cells, places = find_table(grid, header, codes)
        table = convert(cells, decimal, date_format, grid.has_semicolons)
        if ends_with_sums(cells, table):
            table = convert(cells.iloc[:-1], decimal, date_format, grid.has_semicolons)
        table = codes.blank(table)
    except DataError as error:
        raise DataError(f"{os.fspath(path)}: {error}") from None
    table = mark_merged_numbers(table, [grid.merged.get(place, ()) for place in places])
    table = with_missing_steps(table, grid.empty_rows)
    # Errors say "row" unless the index is named "line", which no column may be as well.
    keeps_name = table.index.name == "line" and "line" not in table
    return table if keeps_name else table.rename_axis(None)


def _decompressed(data: bytes) -> bytes:
    for start, decompress in _COMPRESSIONS.items():
        if re.match(start, data):
            try:
                return decompress(data)
            except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError) as error:
                raise DataError(f"it cannot be decompressed ({error})") from None
    return data


def _read_parquet(data: bytes) -> pd.DataFrame:
    try:
        file = parquet.ParquetFile(pa.BufferReader(data))
        check_size(file.metadata.num_rows, file.metadata.num_columns)
        frame: pd.DataFrame = file.read().to_pandas(date_as_object=False)
    except (pa.ArrowException, OSError, ValueError, KeyError) as error:
        raise DataError(f"it cannot be read as Parquet ({error})") from None
    return frame


def read_companion(path: str | os.PathLike[str], options: Mapping[str, Any]) -> pd.DataFrame:
    """A second file, to which only the options that describe a source's habits carry over."""
    habits = ("decimal", "date_format", "encoding", "missing")
    return read_table(path, **{name: options[name] for name in habits if name in options})
