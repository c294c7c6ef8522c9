"""Totals and notes under a table."""

import numpy as np
import pandas as pd

from lagwise.base.arrays import Flags, Integers
from lagwise.files.cells import EDGE_ROWS, are_numbers, are_words, matches, mention, numeric_columns

_TOTAL = r"(?i)(grand )?(totals?|sum|summe|gesamt|totale|totaal|mean|average)\b.{0,20}"
_BESIDE_A_TOTAL = r"(?i)(max(imum)?|min(imum)?|median|sd|std|count)\.?:?"
_FEWEST_ADDENDS = 5  # above zero, for a number not to be their sum by chance


def footer(body: pd.DataFrame, excess: Integers) -> Flags:
    """`excess` is how many more cells each row has than the header."""
    size, numeric = 8, numeric_columns(body.head(EDGE_ROWS))
    while True:
        tail = body.iloc[2:].tail(size)
        start, is_total = len(body) - len(tail), _totals(tail, body)
        is_below = _last_run(is_total | _like_notes(tail, excess[start:], numeric))
        if len(tail) < size or not is_below[0]:
            break
        size *= 8
    if is_below.any():  # a label that the table has is that of a row whose values are missing
        table = body.iloc[: len(body) - is_below.sum()]
        is_below = _last_run(is_below & (is_total | ~_is_known(tail, table)))
    mention(tail[is_below & is_total], "a total")
    mention(tail[is_below & ~is_total], "a note")
    return np.append(np.zeros(start, bool), is_below)


def ends_with_sums(cells: pd.DataFrame, table: pd.DataFrame) -> bool:
    """Whether the last row is a total with no label, or with one in any language. `table` has the
    values of `cells`."""
    label = str(cells.iloc[-1, 0])
    if any(map(str.isdigit, label)) or (label and cells.iloc[:-1, 0].eq(label).any()):
        return False
    for _, column in table.select_dtypes("number").items():
        addends, last = column.iloc[:-1], column.iloc[-1]
        is_amount = addends.min() >= 0 and (addends > 0).sum() >= _FEWEST_ADDENDS
        if is_amount and abs(addends.sum() - last) < 1e-9 * last:
            mention(cells.tail(1), "a total")
            return True
    return False


def _last_run(flags: Flags) -> Flags:
    return np.asarray(np.logical_and.accumulate(flags[::-1])[::-1])


def _like_notes(rows: pd.DataFrame, excess: Integers, numeric: Flags) -> Flags:
    """A row that may be data, though damaged, is left for the later checks to refuse."""
    filled, numbers, words = (rows != "").to_numpy(bool), are_numbers(rows), are_words(rows)
    first = np.arange(len(rows)), filled.argmax(axis=1)
    is_text, is_alone = ~numbers.any(axis=1), filled.sum(axis=1) == 1
    starts_with_word = words[first] & matches(rows, r"(?s)\W*[^\W\d]{2}.*")[first]
    is_remark = starts_with_word & (is_alone | (excess < 0))
    is_rule = is_alone & matches(rows, r"[-=_*]{3,}")[first] & (excess <= 0)
    is_prose = matches(rows, r"(?s).*\pL{2}.*").sum(axis=1) > numbers.sum(axis=1)
    is_prose &= (words & numeric).any(axis=1) | (is_alone & numeric.any())
    is_prose &= (is_text & (words == filled).all(axis=1)) | (excess != 0)
    return np.asarray((is_remark | is_rule | is_prose) & (rows.shape[1] > 1))


def _totals(rows: pd.DataFrame, body: pd.DataFrame) -> Flags:
    """A group may also be called Total, and then it comes more than once."""
    found, is_total = np.zeros(len(rows), bool), matches(rows, _TOTAL)
    places = np.flatnonzero(is_total.any(axis=0)).tolist()
    is_total = is_total | matches(rows, _BESIDE_A_TOTAL) if places else is_total
    for place in places:
        is_once = ~body.iloc[:, place].duplicated(keep=False).to_numpy()[len(body) - len(rows) :]
        found |= is_total[:, place] & is_once
    return found


def _is_known(rows: pd.DataFrame, table: pd.DataFrame) -> Flags:
    """Whether each row's first cell is in that column of the table."""
    firsts, found = (rows != "").to_numpy(bool).argmax(axis=1), np.zeros(len(rows), bool)
    for place in np.unique(firsts):
        is_there = rows.iloc[:, place].isin(table.iloc[:, place].unique()).to_numpy(bool)
        found |= (firsts == place) & is_there
    return found
