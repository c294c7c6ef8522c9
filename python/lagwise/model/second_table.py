"""What `exposures=` changes in a design: its calendar, its usable rows, and what it keeps."""

import numpy as np
import pandas as pd

from lagwise.base.arrays import Integers
from lagwise.base.errors import DataError
from lagwise.formula.evaluation import Evaluator
from lagwise.formula.recipe import Recipe
from lagwise.model.kept_series import KeptSeries
from lagwise.tables.calendar import Calendar, RepeatedTime, build_calendar
from lagwise.tables.joining import NO_MATCH, JoinedCalendar, join, read_series
from lagwise.tables.rows import RowFilter
from lagwise.tables.steps import Step
from lagwise.tables.table import Table


def calendar_of(recipe: Recipe, table: Table, exposures: object) -> Calendar:
    """`exposures` is None, a table, or what a fit kept of one."""
    spec, step = recipe.specification, recipe.step
    if step is None and spec.step is not None:
        step = Step.parse(spec.step)
    if isinstance(exposures, KeptSeries):
        return join(table, exposures.calendar(recipe), str(spec.time), spec.group)
    if exposures is not None:
        series = read_series(exposures, spec.time, spec.group, step)
        return join(table, series, str(spec.time), spec.group)
    try:
        return build_calendar(table, spec.time, spec.group, step)
    except RepeatedTime as error:
        hint = "; if several outcomes share a time, give the series as a second table in exposures="
        raise DataError(f"{error}{hint * (not recipe.is_complete)}") from None


def drop_unmatched(calendar: Calendar, rows: RowFilter) -> None:
    if isinstance(calendar, JoinedCalendar):  # before= may serve early rows
        rows.drop((calendar.matches < 0) & ~calendar.is_early, NO_MATCH)


def groups_only_match(evaluator: Evaluator, used: Integers) -> bool:
    """People with one row each, and their own exposures, cannot have an intercept each."""
    recipe = evaluator.recipe
    if evaluator.series is None or recipe.specification.group is None:
        return False
    if recipe.is_complete:
        return "group=" not in recipe.levels
    return bool(np.diff(evaluator.calendar.groups[used]).all())


def kept_series(evaluator: Evaluator) -> KeptSeries | None:
    if not isinstance(own := evaluator.calendar, JoinedCalendar) or not evaluator.series:
        return None
    spec, table = evaluator.recipe.specification, own.series.table
    names = [name for name in evaluator.series.columns_read if name not in (spec.time, spec.group)]
    if not names:
        raise DataError(
            f"the model uses no column of exposures=, which has {', '.join(table.names[:30])}"
        )
    for name in (name for name in names if name in evaluator.table.names):
        given = evaluator.table.column(name)
        mine, theirs = (
            pd.to_numeric(each.astype(object), errors="coerce").to_numpy(float)
            for each in (given, own.matched(table.column(name)))
        )
        is_same = np.isclose(mine, theirs, rtol=1e-6) | np.isnan(mine + theirs)
        cause = "exposures= has another value then, and supplies the lags; drop or rename one"
        evaluator.table.require(name, is_same, given, cause)
    return KeptSeries.of(own.series, names)
