"""A term's exposure as a series again, so that the fitted rows can see other lags of it."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lagwise.base.arrays import Flags, Floats, Integers
from lagwise.base.errors import DataError
from lagwise.formula.evaluation import Evaluator
from lagwise.formula.parsing import argument
from lagwise.results.fitted_rows import find_rows
from lagwise.results.posterior import RegressionPosterior
from lagwise.tables.calendar import Calendar
from lagwise.terms.lags import LagTerm
from lagwise.terms.padding import padded
from lagwise.terms.windows import Windows, covered


@dataclass(frozen=True)
class Exposures:
    """Keys count steps, as in a calendar."""

    keys: Integers
    values: Floats
    rows: Integers  # the keys of the fitted rows
    elapsed: Integers | None = None  # as in their windows
    is_joined: bool = False  # the keys are those of `exposures=`

    def windows(self, term: LagTerm, active: Flags | None) -> Windows:
        """A row that lacks one of the term's lags starts at -1."""
        width = len(term.lags)
        starts = np.searchsorted(self.keys, self.rows - term.max_lag)
        ends = np.searchsorted(self.keys, self.rows - term.min_lag, side="right")
        starts = np.where(ends - starts == width, starts, -1)
        windows = Windows(self.values, starts, width, active, elapsed=self.elapsed)
        windows = replace(windows, keys=self.rows if self.is_joined else None)
        if term.before is None or self.elapsed is None:
            return windows
        return padded(windows, self.keys, self.rows, term.max_lag, term.before)[0]


def exposures_of(
    fit: RegressionPosterior, terms: Sequence[LagTerm], table: Any
) -> dict[str, Exposures]:
    """The values that the fitted rows saw, and any others in the table."""
    design = fit.design
    given = None if table is None else find_rows(fit, table, np.arange(design.rows.used))
    found = {}
    for term in terms:
        windows = design.windows_of(term)
        seen = seen_exposures(term, windows, given[0].keys[given[1]] if given else design.keys)
        if design.series is not None and windows.keys is not None:
            calendar = design.series.calendar(fit.recipe)
        elif given:
            calendar = given[0]
        else:
            found[term.name] = seen
            continue
        values = read_exposure(fit, term, calendar)
        keys, values = calendar.keys[np.isfinite(values)], values[np.isfinite(values)]
        _, old, new = np.intersect1d(seen.keys, keys, return_indices=True)
        if not np.allclose(seen.values[old], values[new], rtol=1e-6, atol=0):
            raise DataError(f"table= has other values of {term.variable} than the fitted table had")
        keys, firsts = np.unique(np.r_[seen.keys, keys], return_index=True)
        found[term.name] = replace(seen, keys=keys, values=np.r_[seen.values, values][firsts])
    return found


def read_exposure(fit: RegressionPosterior, term: LagTerm, calendar: Calendar) -> Floats:
    """In each row of another table."""
    given = Evaluator(calendar, fit.recipe, {}).value(ast.unparse(argument(term.text, "x", 0)))
    given = calendar.table.column(given) if isinstance(given, str) else given
    return calendar.table.numbers(term.variable, given)


def seen_exposures(term: LagTerm, windows: Windows, rows: Integers) -> Exposures:
    """`rows` are the keys of the rows, unless the windows have their own."""
    rows = rows if windows.keys is None else windows.keys
    places = np.flatnonzero(covered(windows.starts, windows.width, len(windows.series)))
    by_start = np.argsort(windows.starts, kind="stable")
    viewers = by_start[np.searchsorted(windows.starts[by_start], places, side="right") - 1]
    lags = term.max_lag - places + windows.starts[viewers]
    is_real = lags <= (term.max_lag if windows.elapsed is None else windows.elapsed[viewers])
    keys, places = (rows[viewers] - lags)[is_real], places[is_real]
    order = np.argsort(keys, kind="stable")  # a table may have its groups in another order
    return Exposures(
        keys[order], windows.series[places[order]], rows, windows.elapsed, windows.keys is not None
    )
