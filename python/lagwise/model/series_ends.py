"""Finds the rows and columns that a fit keeps for its forecasts."""

import ast
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from lagwise.base.arrays import Flags, Integers
from lagwise.formula.evaluation import Evaluator
from lagwise.formula.parsing import argument, display
from lagwise.model.design import Design
from lagwise.model.recent import Recent, reach_of
from lagwise.tables.calendar import Calendar
from lagwise.tables.columns import from_outside
from lagwise.terms.lags import LagTerm
from lagwise.terms.term import Term
from lagwise.terms.windows import Windows, covered


def recent_rows(
    evaluator: Evaluator, design: Design, used: Flags, in_subset: Flags
) -> Recent | None:
    """The last values of the columns that the formula lags. No row after the subset is kept."""
    calendar, spans = evaluator.calendar, reach_of(evaluator.recipe, design.terms).whole
    outside = {display(source): source for source in evaluator.recipe.outside_columns}
    columns = {}
    for name in (name for name, (_, last) in spans.items() if last > 0):
        if name in outside:
            columns[name] = from_outside(calendar.table, name, evaluator.callers(outside[name]))
        elif name in calendar.table.names:
            columns[name] = calendar.table.column(name)
    if not all(isinstance(values, pd.Series) for values in columns.values()):
        return None
    if design.rows.filled:
        columns = _with_filled(columns, calendar, zip(design.terms, design.windows, strict=True))
    lasts, ends = (_last_in_groups(calendar, rows) for rows in (used, in_subset))
    lasts, ends = lasts[lasts >= 0], ends[lasts >= 0]
    reach = max((last for _, last in spans.values()), default=0)
    recent = Recent.of(calendar, lasts, ends, reach, columns)
    return recent if recent.can_be_saved else None


def _with_filled(
    columns: Mapping[str, Any], calendar: Calendar, terms: Iterable[tuple[Term, Windows]]
) -> dict[str, Any]:
    """With what `missing="fill"` gave the blank cells of those that are exposures as they stand."""
    found = dict(columns)
    for term, windows in terms:
        if not isinstance(term, LagTerm) or windows.positions is None:
            continue
        if (name := display(ast.unparse(argument(term.text, "x", 0)))) in found:
            seen = covered(windows.starts, windows.width, len(windows.series))
            seen &= windows.positions >= 0
            fitted = pd.Series(windows.series[seen], windows.positions[seen])
            given = calendar.table.numbers(name, found[name])
            filled = np.where(np.isnan(given), fitted.reindex(calendar.positions), given)
            found[name] = pd.Series(filled)
    return found


def _last_in_groups(calendar: Calendar, rows: Flags) -> Integers:
    """Of these rows, or -1 for a group that has none."""
    places = np.flatnonzero(rows)
    ends = np.searchsorted(places, np.append(calendar.group_starts[1:], len(rows)))
    return np.where(np.diff(ends, prepend=0) > 0, places[ends - 1], -1)
