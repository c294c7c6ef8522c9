"""Finds the table among a file's titles, units, notes and totals."""

import re
import warnings

import numpy as np
import pandas as pd

from lagwise.base.arrays import Flags, Integers
from lagwise.base.errors import DataError
from lagwise.files.grid import TEXT, Grid
from lagwise.files.missing import MissingCodes
from lagwise.files.values import MISSING_NUMBERS

_EDGE_ROWS = 500  # the header and the footer lie this close to the file's ends
_NUMBER_OR_DATE = r"[-+−(]?[.,]?\d[\d\s.,:/+\-TZeEQ)%]*"  # noqa: RUF001
_TOTAL = r"(?i)(grand )?(totals?|sum|summe|gesamt|totale|totaal|mean|average)\b.{0,20}"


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
    place = (
        _find_header(cells.head(_EDGE_ROWS)) if header is None else cells.index.searchsorted(header)
    )
    names = cells.iloc[place]
    body, lengths = cells.iloc[place + 1 :], lengths[place:]
    is_header = np.all([body[key].eq(name).to_numpy(bool) for key, name in names.items()], axis=0)
    body = codes.blank_text(body)
    kept = ~(_units(body) | _footer(body, lengths[1:] < lengths[0]) | is_header)
    body = body[kept]
    if body.empty:
        raise DataError("it has no rows of data")
    _check_lengths(body, lengths[1:][kept], names, int(lengths[0]))
    used = [place for place, name in enumerate(names) if name or (body[place] != "").any()]
    tidy = [" ".join(name.split()) for name in names.str.normalize("NFC")]
    return body[used].rename(columns=lambda place: tidy[place] or f"column_{place + 1}"), used


def _matches(cells: pd.DataFrame, pattern: str) -> Flags:
    flat = pd.Series(cells.to_numpy().ravel(), dtype=TEXT)
    return flat.str.fullmatch(pattern).to_numpy(bool).reshape(cells.shape)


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


def _find_header(head: pd.DataFrame) -> int:
    """The first of the rows of names that stand directly above the data."""
    filled, numeric = (head != "").to_numpy(bool), _matches(head, _NUMBER_OR_DATE)
    counts, has_number = filled.sum(axis=1), np.asarray(numeric.any(axis=1))
    usual = np.median(counts[len(head) // 2 :])
    first_used = np.argmax(filled[len(head) // 2 :].any(axis=0))
    # R and pandas leave the name of the first column blank.
    is_full = (counts >= usual) | ((counts + 1 >= usual) & ~filled[:, first_used])
    is_data = has_number & (2 * counts > usual)
    starts = np.flatnonzero(is_data[:-2] & is_data[1:-1] & is_data[2:] & is_full[:-2])
    has_missing = np.asarray(head.isin(["NA", "N/A", "NaN", "#N/A", "."]).any(axis=1))
    above = np.flatnonzero(
        (is_full & ~has_number & ~has_missing)[: starts[0] if starts.size else 0]
    )
    if above.size == 0:
        place = int(np.argmax(is_full))
        if has_number[place] and not (filled[place] & ~numeric[place] & numeric.any(axis=0)).any():
            raise DataError(
                f"{head.index.name} {head.index[place]} holds data, not the columns' names; add a "
                "header, or give its number with --header (header= in Python)"
            )
        return place
    lines = head.index[above].to_numpy()
    adjacent = above[lines[-1] - lines == np.arange(len(above))[::-1]]
    # Headings above the names span several columns, so they repeat or leave gaps.
    distinct = [len(set(head.iloc[row]) - {""}) for row in adjacent]
    return int(adjacent[np.argmax(distinct)])


def _units(body: pd.DataFrame) -> Flags:
    """A first row that has words, and no numbers, above columns of numbers."""
    found = np.zeros(len(body), bool)
    if len(head := body.head(_EDGE_ROWS)) > 2 and not head.iloc[0].str.match(r"\W*\d").any():
        words = ~head.iloc[0].str.lower().isin(MISSING_NUMBERS).to_numpy()
        if (words & (_matches(head.iloc[1:], _NUMBER_OR_DATE).mean(axis=0) > 0.5)).any():
            found[0] = True
            _mention(body, 0, "units")
    return found


def _footer(body: pd.DataFrame, is_short: Flags) -> Flags:
    found = np.zeros(len(body), bool)
    for place in range(len(body) - 1, max(len(body) - _EDGE_ROWS, 1), -1):
        filled = {key: cell for key, cell in body.iloc[place].items() if cell}
        # "Total" may also be a group's name, and then it comes more than once.
        totals = [key for key, cell in filled.items() if re.fullmatch(_TOTAL, cell)]
        is_total = any((body[key] == filled[key]).sum() == 1 for key in totals)
        key, first = next(iter(filled.items()))
        is_words = re.match(r"\W*[^\W\d]{2}", first) and first.lower() not in MISSING_NUMBERS
        is_note = is_words and (len(filled) == 1 or is_short[place]) and body.shape[1] > 1
        if not (is_total or (is_note and (body[key] == first).sum() == 1)):
            break
        found[place] = True
        _mention(body, place, "a total" if is_total else "a note")
    return found


def _mention(body: pd.DataFrame, place: int, kind: str) -> None:
    text = " ".join(filter(None, body.iloc[place]))[:60]
    warnings.warn(
        f"{body.index.name} {body.index[place]} was left out as {kind}: {text!r}", stacklevel=5
    )


def _check_lengths(
    body: pd.DataFrame, lengths: Integers, names: "pd.Series[str]", header_length: int
) -> None:
    """In a row with too few or too many cells, values may stand under the wrong names."""
    named = int(np.flatnonzero(names != "")[-1]) + 1
    spills = np.asarray((body.iloc[:, header_length:] != "").to_numpy(bool).any(axis=1))
    if (faulty := spills | (lengths < named)).any():
        row = int(np.argmax(faulty))
        advice = "an empty value still needs its separator"
        if spills[row]:
            advice = "put quotes around a value that has the separator in it"
        raise DataError(
            f"line {body.index[row]} has {lengths[row]} cells, but the header on line {names.name} "
            f"has {header_length}; {advice}"
        )
