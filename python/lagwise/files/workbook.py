"""Excel and OpenDocument workbooks."""

import io
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from lagwise.base.errors import DataError
from lagwise.files.grid import Grid

_LEAST_ROWS = 5  # with numbers, for a sheet to be data and not notes


class _Sheet(NamedTuple):
    name: str
    rows: list[list[Any]]
    merged: dict[int, list[int]]


def read_workbook(data: bytes, sheet: str | None) -> Grid:
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        chosen = _choose(book, sheet)
        return replace(Grid.of(_numbered_rows(chosen), "row"), merged=chosen.merged)
    except CalamineError as error:
        raise DataError(f"it cannot be read as a workbook ({error})") from None


def _choose(book: CalamineWorkbook, name: str | None) -> _Sheet:
    if name is not None:
        if name not in book.sheet_names:
            raise DataError(f"it has no sheet {name!r}, only {_listed(book.sheet_names)}")
        return _open(book, name)
    sheets = [
        _open(book, each.name)
        for each in book.sheets_metadata
        if each.visible == SheetVisibleEnum.Visible and each.typ == SheetTypeEnum.WorkSheet
    ]
    filled = [each for each in sheets if each.rows]
    tables = [each for each in filled if _has_numbers(each)] or filled
    if not tables:
        raise DataError("it is empty")
    if len(tables) > 1:
        raise DataError(
            f"the sheets {_listed([each.name for each in tables])} each hold a table; "
            "choose one with --sheet (sheet= in Python)"
        )
    return tables[0]


def _open(book: CalamineWorkbook, name: str) -> _Sheet:
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # OpenDocument
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    # A label merged down several rows, such as a city's name, belongs to each of them.
    repeating: dict[int, list[int]] = {}
    for (top, left), (bottom, _) in merged:
        for number, row in enumerate(rows[top + 1 : bottom + 1], start=top + 2):
            if left < len(row):
                row[left] = rows[top][left]
                repeating.setdefault(left, []).append(number)
    return _Sheet(name, rows, repeating)


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names))


def _has_numbers(sheet: _Sheet) -> bool:
    rows = (row for _, row in islice(_numbered_rows(sheet), 1000))
    return sum(any(cell[:1].isdigit() for cell in row) for row in rows) >= _LEAST_ROWS


def _numbered_rows(sheet: _Sheet) -> Iterator[tuple[int, list[str]]]:
    for number, row in enumerate(sheet.rows, start=1):
        yield number, [_as_text(cell) for cell in row]


def _as_text(cell: object) -> str:
    if isinstance(cell, CellError):
        return cell.value
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell).removesuffix(".0")
    return f"{text}0" if text[-4:-3] == "." and "e" not in text else text  # 1.234 is no thousand
