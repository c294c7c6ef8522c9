"""Excel and OpenDocument workbooks."""

import io

import numpy as np
import pandas as pd
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from lagwise.base.errors import DataError
from lagwise.files.grid import Grid, check_size

_LEAST_ROWS = 5  # with numbers, for a sheet to be data and not notes


def read_workbook(data: bytes, sheet: str | None) -> Grid:
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if sheet not in (None, *book.sheet_names):
            raise DataError(f"it has no sheet {sheet!r}, only {str(book.sheet_names)[1:-1]}")
        return _only_table(book) if sheet is None else _read_sheet(book, sheet)
    except CalamineError as error:
        raise DataError(f"it cannot be read as a workbook ({error})") from None


def _only_table(book: CalamineWorkbook) -> Grid:
    sheets = {
        each.name: _read_sheet(book, each.name)
        for each in book.sheets_metadata
        if each.visible == SheetVisibleEnum.Visible and each.typ == SheetTypeEnum.WorkSheet
    }
    filled = [name for name, grid in sheets.items() if not grid.cells.empty]
    tables = [name for name in filled if _has_numbers(sheets[name].cells.loc[:1000])] or filled
    if not tables:
        raise DataError("it is empty")
    if len(tables) > 1:
        raise DataError(
            f"the sheets {str(tables)[1:-1]} each hold a table; "
            "choose one with --sheet (sheet= in Python)"
        )
    return sheets[tables[0]]


def _read_sheet(book: CalamineWorkbook, name: str) -> Grid:
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # OpenDocument
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    columns = [[_as_text(cell) for cell in column] for column in zip(*rows, strict=True)]
    check_size(len(rows), len(columns))
    # A label merged down several rows, such as a city's name, belongs to each of them.
    repeating: dict[int, list[int]] = {}
    for (top, left), (bottom, _) in merged:
        for row in range(top + 1, min(bottom + 1, len(rows)) if left < len(columns) else 0):
            columns[left][row] = columns[left][top]
            repeating.setdefault(left, []).append(row + 1)
    index = pd.RangeIndex(1, len(rows) + 1, name="row")
    return Grid.of(columns, index, np.full(len(rows), len(columns)))._replace(merged=repeating)


def _has_numbers(cells: pd.DataFrame) -> bool:
    return sum(any(cell[:1].isdigit() for cell in row) for row in cells.to_numpy()) >= _LEAST_ROWS


def _as_text(cell: object) -> str:
    if isinstance(cell, CellError):
        return cell.value
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell).removesuffix(".0")
    return f"{text}0" if text[-4:-3] == "." and "e" not in text else text  # 1.234 is no thousand
