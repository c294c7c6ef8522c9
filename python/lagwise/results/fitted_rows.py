"""Finds a fit's rows in a table that the caller gives again."""

from typing import Any

import numpy as np
import pandas as pd

from lagwise.base.arrays import Floats, Integers
from lagwise.base.errors import DataError
from lagwise.model.second_table import calendar_of
from lagwise.model.unused import UnusedRows
from lagwise.results.posterior import PlainPosterior, Posterior, RegressionPosterior
from lagwise.tables.calendar import Calendar
from lagwise.tables.table import Table, as_frame


def with_rows(fit: Posterior, question: str) -> RegressionPosterior:
    if isinstance(fit, RegressionPosterior):
        return fit
    if isinstance(fit, PlainPosterior):
        raise ValueError(
            f"{question}() needs a formula and its rows, and fit_zip keeps only how often each "
            "count occurs; use lw.fit(..., family='zip')"
        )
    raise ValueError(
        f"{question}() needs the fitted rows, and pooled curves have none; ask a site's own fit, "
        f"as in sites[name].{question}()"
    )


def find_rows(
    fit: RegressionPosterior, table: Any, rows: Integers, among: UnusedRows | None = None
) -> tuple[Calendar, Integers]:
    """The table's calendar, and the places in it of these rows of the design, or of `among`. They
    are matched by group and time, or else by position."""
    model, design = fit.model, among or fit.design
    calendar = calendar_of(fit.recipe, Table(as_frame(table)), fit.design.series)
    repeats = not (np.diff(calendar.keys).all() and np.diff(design.keys).all())
    if is_by_position := model.time is None or design.times is None or repeats:
        found = pd.Index(calendar.positions).get_indexer(pd.Index(design.positions[rows]))
    else:
        places = calendar.places(np.arange(len(calendar.keys)))
        found = _labels(places).get_indexer(_labels(vars(design))[rows])
    if (found < 0).any():
        name = fit.design.row_name(int(design.positions[rows[found < 0][0]]))
        raise DataError(
            f"table= must hold the fitted rows, and it lacks {name} of the fitted table"
        )
    if is_by_position:
        _require_same_outcomes(fit, calendar.table.select(found), np.asarray(design.outcome)[rows])
    return calendar, np.asarray(found, np.int64)


def _require_same_outcomes(fit: RegressionPosterior, table: Table, fitted: Floats) -> None:
    name = fit.design.outcome_name
    if name in table.names and (given := table.column(name)).dtype.kind in "iufb":
        is_same = np.isclose(table.numbers(name, given), fitted, rtol=1e-6, atol=0)
        cause = "the fit had another outcome there; table= must be in the fitted order"
        table.require(name, is_same, given, cause)


def _labels(places: dict[str, Any]) -> pd.MultiIndex:
    times, groups = places["times"], places.get("groups")
    if groups is None:
        return pd.MultiIndex.from_arrays([times])
    return pd.MultiIndex.from_arrays([np.array([*map(str, places["group_names"])])[groups], times])
