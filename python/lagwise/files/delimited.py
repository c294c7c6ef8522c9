"""CSV, TSV and their kin."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import ftfy
import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from lagwise.base.errors import DataError
from lagwise.files.grid import Grid, check_size

_SEPARATORS = "\t;|,"  # in a tie the comma loses, since it may be the decimal mark
_SAMPLE_CHARACTERS = 200_000
_EMPTY_LINE = re.compile(r"\n\r?\n[^\r\n]")


def read_delimited(data: bytes, separator: str | None, encoding: str | None) -> Grid:
    text = decode(data, encoding)
    separator = {"tab": "\t", r"\t": "\t", "space": " "}.get(separator or "", separator)
    if separator is None:
        separator = _find_separator(text[:_SAMPLE_CHARACTERS])
    elif len(separator) != 1 or separator in '"\r\n':
        raise ValueError(f"the separator must be one character, or 'tab', not {separator!r}")
    return _read_rectangle(text, separator) or Grid.of(_numbered_rows(text, separator), "line")


def decode(data: bytes, encoding: str | None) -> str:
    try:
        text = data.decode(encoding) if encoding else ftfy.guess_bytes(data)[0]
    except (UnicodeError, LookupError) as error:
        raise DataError(f"it cannot be read as text ({error})") from None
    return text.removeprefix("\N{BYTE ORDER MARK}").replace("\0", "")  # NUL pads some exports


def _find_separator(sample: str) -> str:
    """The one that splits the most rows into the same number of cells."""

    def agreeing_rows(separator: str) -> int:
        widths: Counter[int] = Counter()
        with suppress(DataError):
            widths.update(len(row) for _, row in _numbered_rows(sample, separator) if row)
        width, rows = next(iter(widths.most_common()), (1, 0))
        return rows if width > 1 else 0

    scores = {separator: agreeing_rows(separator) for separator in _SEPARATORS}
    if not (best := max(scores.values())):
        return " " if agreeing_rows(" ") else ","
    return next(separator for separator, rows in scores.items() if rows >= 0.8 * best)


def _read_rectangle(text: str, separator: str) -> Grid | None:
    """Arrow is several times as fast as `csv`, where every line is a row of the same length."""
    if separator == " " or not separator.isascii() or f'{separator} "' in text:
        return None
    if _EMPTY_LINE.search(text):  # Arrow would not tell it from a row of separators
        return None
    width = len(next(_numbered_rows(text[:_SAMPLE_CHARACTERS], separator), (0, []))[1])
    names = [str(place) for place in range(width)]
    check_size(lines := text.count("\n") + (not text.endswith("\n")), width)
    try:
        cells = arrow_csv.read_csv(
            pa.BufferReader(text.encode()),
            arrow_csv.ReadOptions(column_names=names, use_threads=False),
            arrow_csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    if not width or cells.num_rows != lines:
        return None
    return Grid.of_columns(
        cells.columns, pd.RangeIndex(1, lines + 1, name="line"), np.full(lines, width)
    )


def _numbered_rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    lines = io.StringIO(text, newline=None)
    reader = csv.reader(
        map(str.strip, lines) if separator == " " else lines,
        delimiter=separator,
        skipinitialspace=True,
    )
    line = 1
    try:
        for row in reader:
            # A cell may have line breaks, but not whole rows.
            if (breaks := reader.line_num - line) and _holds_rows(row, separator, breaks):
                raise csv.Error("a quotation mark is not closed")
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise DataError(f"line {line} cannot be read; check its quotes ({error})") from None


def _holds_rows(row: list[str], separator: str, breaks: int) -> bool:
    inside = sum(cell.count(separator) for cell in row if "\n" in cell)
    return breaks > 2 and inside >= breaks * max(len(row) - 1, 1)
