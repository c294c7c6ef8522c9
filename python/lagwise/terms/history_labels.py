"""What a history's columns are called, and a remark when some of them are left out."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from lagwise.base.errors import DataError, whole_number
from lagwise.base.notes import Note, Wording
from lagwise.terms.lags import LagTerm
from lagwise.terms.term import Term

_LARGEST = 10**9
_DROPPED = Wording(
    "dropped_columns",
    "The first column of {name} is taken as lag 0, so min_lag={count} left out its first {count}. "
    "If its columns start at lag {count}, give labels=range({count}, ...) in place of min_lag.",
)


def labelled(term: LagTerm, labels: Any, unit: Any) -> LagTerm:
    """With the arguments of `dl()` that name a history's columns."""
    if labels is None:
        if unit is not None:
            raise ValueError("unit= says what labels= count, so it needs them")
        return term
    if not isinstance(unit, str | None) or unit == "":
        raise ValueError(f"unit must be a word such as 'week', not {unit!r}")
    if not (isinstance(labels, range) or np.ndim(labels) == 1) or len(labels) > 10**6:
        raise ValueError("labels must have a number for each column, as range(1, 38) does")
    numbers = tuple(whole_number(each, "each of labels", -_LARGEST, _LARGEST) for each in labels)
    if not ((steps := np.diff(numbers)) > 0).all() and not (steps < 0).all():
        raise ValueError("labels must rise or fall from each column to the next")
    return replace(term, column_labels=numbers, unit=unit or "lag")


def check_labels(term: LagTerm, columns: int, max_lag: int | None) -> None:
    if term.column_labels is None:
        return
    if not term.is_history:
        raise DataError(f"labels= are for a history's columns, and {term.name!r} is a series")
    if len(term.column_labels) != columns:
        raise DataError(
            f"the history {term.name!r} has {columns} columns and {len(term.column_labels)} labels"
        )
    if term.min_lag or max_lag not in (None, columns - 1):
        raise DataError("with labels=, give only the columns to use, and no min_lag or max_lag")


def dropped_columns(terms: Iterable[Term]) -> Iterator[Note]:
    histories = (term for term in terms if isinstance(term, LagTerm) and term.is_history)
    for name, count in {term.variable: term.min_lag for term in histories}.items():
        if count:
            yield _DROPPED(name=name, count=count)
