"""CSV, TSV and their kin."""

import re
from collections import defaultdict
from typing import Any

import chardet
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from lagwise.base.arrays import Integers
from lagwise.base.errors import DataError
from lagwise.files.cells import NUMBER_OR_DATE
from lagwise.files.grid import Grid, check_size

# With further candidates, even cp949, short Western files are taken for them.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp932", "euc_kr")
_SEPARATORS = "\t;|,"  # in a tie the comma loses, since it may be the decimal mark
_STAND_IN = "\x1f"  # for a separator beyond ASCII, which Arrow does not take
_SAMPLE_CHARACTERS = 200_000
_PROSE = re.compile(r"[^\W\d][,;:]? [^\W\d]+[,;:]? [^\W\d]")  # three words in a row
_LONGEST_QUOTE = 131_072  # characters


def read_delimited(data: bytes, separator: str | None, encoding: str | None) -> Grid:
    text = decode(data, encoding).replace("\r\n", "\n").replace("\r", "\n").rstrip("\n")
    separator = {"tab": "\t", r"\t": "\t", "space": " "}.get(separator or "", separator)
    if separator is None:
        separator = _find_separator(text)
    elif len(separator) != 1 or separator in '"\r\n':
        raise ValueError(f"the separator must be one character, or 'tab', not {separator!r}")
    # A spreadsheet that saves the file with another separator pads its lines with that one.
    for other in (each for each in ",;" if each != separator and separator + each in text):
        text = re.sub(f"(?m)(?<={re.escape(separator)}){other}+$", "", text)
    if separator.isascii():
        return _read(text, separator)._replace(has_semicolons=separator == ";")
    grid = _read(text.replace(separator, _STAND_IN), _STAND_IN)
    return grid._replace(cells=grid.cells.replace(_STAND_IN, separator, regex=True))


def decode(data: bytes, encoding: str | None) -> str:
    advice = "give --encoding (encoding= in Python)"
    encoding = encoding or chardet.detect(
        data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS, no_match_encoding=None
    ).get("encoding")
    if encoding is None:
        raise DataError(f"it cannot be read as text; {advice}")
    try:
        return data.decode(encoding).removeprefix("\ufeff").replace("\0", "")
    except (UnicodeError, LookupError) as error:
        raise DataError(f"it cannot be read as text ({error}); {advice}") from None


def _find_separator(text: str) -> str:
    """The one that splits the most rows into the same number of cells. Notes have separators too,
    so rows with a number count, if there are any."""
    found = {separator: _usual_width(text, separator)[1:] for separator in _SEPARATORS + " "}
    has_numbers = any(numeric for numeric, _ in found.values())
    scores = {separator: each[not has_numbers] for separator, each in found.items()}
    spaced = scores.pop(" ")
    if not (best := max(scores.values())) or (has_numbers and spaced > 2 * best):
        return " " if spaced else ","
    return next(separator for separator, rows in scores.items() if rows >= 0.8 * best)


def _usual_width(text: str, separator: str) -> tuple[int, int, int]:
    """The commonest number of cells near the start and the middle. Then, of the rows that are split
    into so many, how many have a number, and how many there are."""
    blank_line = r"(?m)^\s*\n" if separator == " " else r"(?m)^\n"
    middle = text.find("\n", max(len(text) // 2, _SAMPLE_CHARACTERS))
    sample = text[:_SAMPLE_CHARACTERS] + text[middle:][:_SAMPLE_CHARACTERS] * (middle > 0)
    sample = _unpadded(re.sub(blank_line, "", sample + "\n"), separator)
    unsplit, _, rows = _parse(sample, separator, 1)
    rows[1], mark = unsplit.column(0).to_pylist(), _escaped(separator)
    number = f'(^|{mark})[ "]*{NUMBER_OR_DATE}[ "]*({mark}|$)'
    if separator == " ":  # which splits any sentence
        rows = {width: [row * _is_plain(row) for row in each] for width, each in rows.items()}
    counts = {
        width: (pc.match_substring_regex(pa.array(each, pa.string()), number).true_count, len(each))
        for width, each in rows.items()
    }
    width = max(counts, key=counts.__getitem__)
    return (width, *counts[width]) if width > 1 else (1, 0, 0)


def _escaped(separator: str) -> str:
    """For Arrow's regular expressions."""
    return f"\\x{{{ord(separator):x}}}"


def _is_plain(line: str) -> bool:
    """As opposed to a sentence. Quotes may hold one in a row of data."""
    return '"' in line or not _PROSE.search(line)


def _unpadded(text: str, separator: str) -> str:
    """Without the spaces that would hide a cell's opening quote, or count as separators."""
    if separator == " ":
        text = "\n".join(map(str.strip, text.split("\n")))
    elif ' "' not in text:
        return text
    return re.sub(rf'(?<![^\n{re.escape(separator)}])(?: *((?:"[^"]*")+)| +)', r"\1", text)


def _read(text: str, separator: str) -> Grid:
    text, width = _unpadded(text, separator), _usual_width(text, separator)[0]
    # R's write.table gives no cell of the header to its quoted row numbers.
    names = rf'("[^"\n]*"{re.escape(separator)}){{{max(width - 2, 0)}}}"[^"\n]*"'
    if re.match(rf'{names}\n"\d+"{re.escape(separator)}', text) and width > 1:
        text = f'""{separator}{text}'
    if separator == " ":  # a note stays one cell, as under any other separator
        text = "\n".join(
            line if line.count(" ") + 1 == width or _is_plain(line) else f'"{line}"'
            for line in text.split("\n")
        )
    line_ends = np.flatnonzero(np.frombuffer(f"{text}\n".encode(), np.uint8) == ord("\n"))
    check_size(len(line_ends), width)
    usual, lengths, misfits = _parse(text, separator, width)
    check_size(len(lengths), lengths.max())
    parts = {size: _parse("\n".join(rows), separator, size)[0] for size, rows in misfits.items()}
    parts[width] = usual
    table = pa.concat_tables([parts[size] for size in sorted(parts)], promote_options="default")
    if misfits:
        table = table.take(lengths.argsort(kind="stable").argsort())
    lines = np.arange(1, len(lengths) + 1)
    if len(lines) < len(line_ends):
        lines = _first_lines(table, lengths, separator)
    lengths[np.diff(line_ends, prepend=-1)[lines - 1] == 1] = 0  # Arrow pads an empty line
    return Grid.of(table.columns, pd.Index(lines, name="line"), lengths)


def _parse(text: str, separator: str, width: int) -> tuple[Any, Integers, dict[int, list[str]]]:
    """The rows that have `width` cells, every row's length, and the others' text by length."""
    lengths, misfits = {}, defaultdict(list)

    def set_aside(row: Any) -> str:
        lengths[row.number - 1] = row.actual_columns
        misfits[row.actual_columns].append(row.text)
        return "skip"

    data, names = text.encode() or b"\n", [str(place) for place in range(width)]
    table = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=min(len(data), 2**30)),
        csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    )
    every_length = np.full(len(table) + len(lengths), width)
    every_length[list(lengths)] = list(lengths.values())
    return table, every_length, misfits


def _first_lines(table: Any, lengths: Integers, separator: str) -> Integers:
    """The line on which each row starts. A cell may have line breaks, but not whole rows."""
    breaks, separators, characters, numbers = np.zeros((4, len(table)), np.int64)
    mark = _escaped(separator)
    bare_number = f"\n{NUMBER_OR_DATE}{mark}|{mark}{NUMBER_OR_DATE}\n"
    for column in table.columns:
        inside = pc.count_substring(column, "\n").fill_null(0).to_numpy()
        breaks += inside
        separators += (inside > 0) * pc.count_substring(column, separator).fill_null(0).to_numpy()
        numbers += pc.count_substring_regex(column, bare_number).fill_null(0).to_numpy()
        characters += (inside > 0) * pc.utf8_length(column).fill_null(0).to_numpy()
    lines: Integers = np.cumsum(breaks + 1) - breaks
    holds_rows = separators >= breaks * np.maximum(lengths - 1, 1)
    holds_rows &= (breaks > 2) | (numbers > 0)  # or else it may be a note with commas
    if (unclosed := lines[holds_rows | (characters > _LONGEST_QUOTE)]).size:
        raise DataError(f"line {unclosed[0]} cannot be read: a quotation mark is not closed")
    return lines
