"""Finds the table among a file's titles, units, notes and totals."""

import numpy as np
import pandas as pd

from lagwise.base.arrays import Flags, Integers
from lagwise.base.errors import DataError
from lagwise.files.cells import EDGE_ROWS, are_words, matches, mention, numeric_columns
from lagwise.files.footer import footer
from lagwise.files.grid import Grid
from lagwise.files.header import find_header, told_apart, unit_rows
from lagwise.files.missing import MissingCodes


def find_table(
    grid: Grid, header: int | None, codes: MissingCodes
) -> tuple[pd.DataFrame, list[int]]:
    """The rows of data under the names in the header, and the columns' places in the grid.

    `header` is its line or row number.
    """
    if grid.cells.empty:
        raise DataError("it is empty")
    is_comment = _comments(grid) & (grid.cells.index != header)
    cells, lengths = grid.cells[~is_comment], grid.lengths[~is_comment]
    if len(cells) < 2:
        raise DataError("it has no rows of data")
    if header is not None and header not in cells.index:
        raise DataError(f"{cells.index.name} {header} is empty, so it cannot be the header")
    place = find_header(cells, lengths) if header is None else int(cells.index.searchsorted(header))
    names, width = cells.iloc[place], int(lengths[place])
    has_heading = (
        place and cells.index[place - 1] == cells.index[place] - 1 and lengths[place - 1] == width
    )
    heading = (
        cells.iloc[place - bool(has_heading) : place].replace("", None).ffill(axis=1).fillna("")
    )
    body, lengths = cells.iloc[place + 1 :], lengths[place + 1 :]
    is_header = np.all([body[key].eq(name).to_numpy(bool) for key, name in names.items()], axis=0)
    body = codes.blank_text(body)
    is_units = unit_rows(body)
    mention(body[is_units], "units")
    around = pd.concat([body[is_units & (lengths == width)], heading])
    kept = ~(is_units | footer(body, lengths - width) | is_header)
    body = body[kept]
    if body.empty:
        raise DataError("it has no rows of data")
    _check_lengths(body, lengths[kept], names, width)
    used = [place for place, name in enumerate(names) if name or (body[place] != "").any()]
    distinct = pd.Series(told_apart([*names], around)).str.normalize("NFC")
    tidy = [" ".join(name.split()) for name in distinct]
    return body[used].rename(columns=lambda place: tidy[place] or f"column_{place + 1}"), used


def _comments(grid: Grid) -> Flags:
    """A full row that starts with # is data, or the header."""
    first = grid.cells.iloc[:, 0]
    marked = first.str.startswith(("#", "```")).to_numpy(bool, copy=True)
    if marked.all() or not marked.any():
        return np.zeros_like(marked)
    is_alone = (grid.cells[marked].iloc[:, 1:] == "").to_numpy(bool).all(axis=1)
    is_misfit = grid.lengths[marked] != np.median(grid.lengths[~marked])
    is_error = first[marked].str.fullmatch(r"#[A-Z/0]+[!?]?").to_numpy(bool)
    marked[marked] = (is_alone | is_misfit) & ~is_error
    return marked


def _check_lengths(
    body: pd.DataFrame, lengths: Integers, names: "pd.Series[str]", header_length: int
) -> None:
    """In a row with too few or too many cells, values may stand under the wrong names."""
    named = int(np.flatnonzero(names != "")[-1]) + 1
    spills = np.asarray((body.iloc[:, header_length:] != "").to_numpy(bool).any(axis=1))
    if spills.any() and numeric_columns(body.head(EDGE_ROWS))[header_length - 1]:
        # A word after the last number is a remark, since a split value would push a number out.
        last, further = (body[spills].iloc[:, at] for at in ([header_length - 1], [header_length]))
        is_remark = ~are_words(last) & are_words(further) & matches(further, r"\pL{2}\D*")
        spills = spills.copy()
        spills[spills] = ~is_remark[:, 0]
    if (faulty := spills | (lengths < named)).any():
        row = int(np.argmax(faulty))
        advice = "an empty value still needs its separator"
        if spills[row]:
            advice = "put quotes around a value that has the separator in it"
        raise DataError(
            f"line {body.index[row]} has {lengths[row]} cells, but the header on line {names.name} "
            f"has {header_length}; {advice}"
        )
