"""The columns' names, among titles, notes, headings and units."""

import numpy as np
import pandas as pd

from lagwise.base.arrays import Flags, Integers, evenly
from lagwise.base.errors import DataError
from lagwise.files.cells import EDGE_ROWS, are_numbers, are_words, matches, numeric_columns

_MOST_UNIT_ROWS = 3


def find_header(cells: pd.DataFrame, lengths: Integers) -> int:
    """The first of the rows of names that stand directly above the data."""
    typical, size = _typical_rows(cells), EDGE_ROWS
    is_used = (typical != "").to_numpy(bool)
    usual, usual_numbers = (np.median(each.sum(axis=1)) for each in (is_used, are_numbers(typical)))
    first_used = np.argmax(is_used.any(axis=0))
    while True:
        head = cells.head(size)
        filled, numeric = (head != "").to_numpy(bool), are_numbers(head)
        counts, has_number = filled.sum(axis=1), np.asarray(numeric.any(axis=1))
        # R and pandas leave the name of the first column blank.
        is_full = (counts >= usual) | ((counts + 1 >= usual) & ~filled[:, first_used])
        is_data = (2 * numeric.sum(axis=1) > usual_numbers) & (2 * counts > usual)
        starts = np.flatnonzero(is_data[:-2] & is_data[1:-1] & is_data[2:] & is_full[:-2])
        if starts.size or not usual_numbers or size >= len(cells):
            break
        size *= 8

    start = starts[0] if starts.size else 0
    has_missing = np.asarray(head.isin(["NA", "N/A", "NaN", "#N/A", "."]).any(axis=1))
    is_names = (is_full & ~has_number & ~has_missing)[:start]
    fits = is_names & (counts[:start] <= lengths[start])  # prose may have more cells than that
    if (above := np.flatnonzero(fits if fits.any() else is_names)).size == 0:
        place = int(np.argmax(is_full))
        if has_number[place] and not (filled[place] & ~numeric[place] & numeric.any(axis=0)).any():
            raise DataError(
                f"{head.index.name} {head.index[place]} holds data, not the columns' names; add a "
                "header, or give its number with --header, or the right --separator (header= and "
                "separator= in Python)"
            )
        return place
    lines = head.index[above].to_numpy()
    adjacent = above[lines[-1] - lines == np.arange(len(above))[::-1]][-1 - _MOST_UNIT_ROWS :]
    # Headings above the names span several columns, so they repeat or leave gaps.
    names = ([*filter(None, head.iloc[row])] for row in adjacent)
    scores = [len({*row}) * (not _is_sentence(row)) for row in names]
    return int(adjacent[np.argmax(scores)])


def _is_sentence(cells: list[str]) -> bool:
    return all(" " in cell for cell in cells) and "".join(cells).endswith((".", ":"))


def _typical_rows(cells: pd.DataFrame) -> pd.DataFrame:
    """Of the table, however long the notes around it: those that hold most of the numbers."""
    rows = cells.iloc[evenly(len(cells), min(len(cells), 4 * EDGE_ROWS))]
    if not (counts := are_numbers(rows).sum(axis=1)).any():
        return rows.iloc[len(rows) // 2 :]
    return rows.iloc[np.flatnonzero(2 * counts > np.median(np.repeat(counts, counts)))]


def unit_rows(body: pd.DataFrame) -> Flags:
    """The first rows, if they have words and no numbers above columns of numbers. A word may be a
    format, such as 8.2f, where the row has several."""
    found, head = np.zeros(len(body), bool), body.head(EDGE_ROWS)
    numeric = numeric_columns(head)
    for place in range(min(_MOST_UNIT_ROWS, len(head) - 2)):
        row = head.iloc[[place]]
        words, is_numbered = are_words(row)[0] & numeric, matches(row, r"(?s)\W*\d.*")[0]
        are_formats = words.sum() > 1 and matches(row, r"[\d.]+\pL+")[0, is_numbered].all()
        if not words.any() or are_numbers(row).any() or (is_numbered.any() and not are_formats):
            break
        found[place] = True
    return found


def told_apart(names: list[str], others: pd.DataFrame) -> list[str]:
    """Repeated names take on their cells of the rows around the header, until they differ."""
    for _, row in others.iterrows():
        is_repeat = pd.Series(names).duplicated(keep=False)
        cells = row.groupby(names).transform("nunique").gt(1) & is_repeat
        names = [
            f"{n} {c}".strip() if adds and n else n
            for n, c, adds in zip(names, row, cells, strict=True)
        ]
    return names
