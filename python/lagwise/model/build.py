"""Builds a design: sorts the rows, evaluates the formulas, drops incomplete rows, encodes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from lagwise.base import limits
from lagwise.base.arrays import Flags, Floats, Integers
from lagwise.base.errors import DataError
from lagwise.formula.covariates import CovariateEncoder, is_categorical
from lagwise.formula.evaluation import Evaluator
from lagwise.formula.functions import FUNCTION_NAMES
from lagwise.formula.misreadings import refuse_misreadings
from lagwise.formula.parsing import (
    Formula,
    alias,
    called_function,
    display,
    factor_column,
    hide_awkward_names,
    parse,
)
from lagwise.formula.recipe import Recipe
from lagwise.formula.time_spans import past_time_span
from lagwise.model.design import Design
from lagwise.model.kept_series import KeptSeries
from lagwise.model.outcomes import check_outcome, drop_silent_strata
from lagwise.model.recent import Recent, last_in_groups, reach_of, with_filled
from lagwise.model.risk_sets import risk_sets
from lagwise.model.unused import UnusedRows
from lagwise.tables.calendar import Calendar, RepeatedTime, build_calendar
from lagwise.tables.columns import from_outside
from lagwise.tables.joining import NO_MATCH, JoinedCalendar, about_exposures, join, read_series
from lagwise.tables.levels import as_levels
from lagwise.tables.missing_codes import find_codes, refuse_codes
from lagwise.tables.rows import OUTSIDE_SUBSET, RowFilter
from lagwise.tables.steps import Step
from lagwise.tables.table import Table, as_frame
from lagwise.terms.term import CALLS, Reading


def build_design(
    recipe: Recipe,
    table: object,
    *,
    scope: Mapping[str, Any],
    subset: Any = None,
    exposures: object = None,
    with_outcome: bool = True,
    with_weights: bool = False,
) -> Design:
    """`scope` supplies the formula's names that are not columns. Weights come with the outcome."""
    whole = Table(as_frame(table))
    calendar = calendar_of(recipe, whole, exposures)
    builder = _Builder(recipe, whole, scope, calendar)
    try:
        design = builder.build(subset, with_outcome, with_weights or with_outcome)
    except DataError:  # a code is the likelier cause of a negative count, or an undefined log
        for _, _, refuse in builder.suspects():
            refuse()
        raise
    for name, codes, refuse in builder.suspects():
        fresh = Recipe(recipe.specification, default_max_lag=recipe.default_max_lag)
        blanked = _Builder(fresh, whole, scope, calendar, {name: codes})
        with suppress(DataError):
            if _usage(blanked.build(subset, True, True)) == _usage(design):
                continue  # the subset or the formula keeps the code from the model
        refuse()
    series = builder.kept_series()
    recipe.is_complete = True
    can_forecast = with_outcome and design.strata is None and series is None
    recent = builder.recent(design) if can_forecast else None
    return replace(design, recent=recent, series=series, labels=Table(whole.frame.iloc[:, :0]))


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


def design_at(recipe: Recipe, calendar: Calendar, wanted: Flags) -> Design:
    """For new observations in the wanted rows of a calendar. The others only supply lags."""
    builder = _Builder(recipe, calendar.table, {}, calendar)
    builder.rows.drop(~wanted, OUTSIDE_SUBSET)
    return builder.build(None, False, True)


def _usage(design: Design) -> object:
    return design.rows.used, design.rows.filled, design.events


class _Builder:
    def __init__(
        self,
        recipe: Recipe,
        table: Table,
        scope: Mapping[str, Any],
        calendar: Calendar,
        blanked: Mapping[str, Floats] = {},
    ) -> None:
        self.recipe, self.spec = recipe, recipe.specification
        time, group, self.calendar = self.spec.time, self.spec.group, calendar
        recipe.step, self.table = self.calendar.step, self.calendar.table
        self.evaluator = Evaluator(self.calendar, recipe, scope, blanked)
        placing = " or ".join(filter(None, [time, group]))
        self.rows = RowFilter(len(self.table), {f"missing {placing}": len(table) - len(self.table)})

    def build(self, subset: Any, with_outcome: bool, with_weights: bool) -> Design:
        spec = self.spec
        texts, formula, side = self._formulas()
        if subset is not None:
            self.rows.drop(~self._subset(subset), OUTSIDE_SUBSET)
        self._in_subset = self.rows.kept.copy()
        reading = Reading(self.evaluator, self.rows, formula.outcome if with_outcome else None)
        outcome = self._numbers(reading.outcome) if reading.outcome else None
        has_outcome = self.rows.kept.copy()
        if isinstance(joined := self.calendar, JoinedCalendar):  # before= may serve early rows
            self.rows.drop((joined.matches < 0) & ~joined.is_early, NO_MATCH)

        calls = [CALLS[str(called_function(text))](text, reading) for text in texts]
        if outcome is not None and spec.time is not None:
            # A row with only a date must count for no more than a deleted one.
            blanks = [np.isnan(outcome), *(call.blank for call in calls)]
            self.evaluator.functions.blank = np.logical_and.reduce(blanks)
        for call in calls:
            call.drop_unusable()
        for expression in formula.factors + (side.factors if side else []):
            reading.factor(expression)
        for factor in (factor for call in calls for factor in call.covariates):
            is_there = (factor,) in formula.terms
            if not (is_there or self._gives_intercepts(formula, factor_column(factor), reading)):
                formula = replace(formula, terms=(*formula.terms, (factor,)))
        offsets = [self._numbers(expression) for expression in formula.offsets]
        trials = self._optional_column(spec.trials)
        weights = self._optional_column(spec.weights) if with_weights else None
        has_strata = spec.strata and with_outcome
        strata = self._combinations(spec.stratifiers) if has_strata else None
        has_clusters = isinstance(spec.robust, str) and with_outcome
        clusters = self._combinations([str(spec.robust)]) if has_clusters else None

        events, unused = {}, None
        if outcome is not None:
            check_outcome(reading, outcome, trials, weights)
            if spec.distribution.has_risk_sets:
                strata = risk_sets(reading, calls, outcome, has_outcome, strata)
            if strata is not None:
                drop_silent_strata(self.rows, spec.distribution, outcome, strata)
            if not self.rows.kept.any():
                raise DataError(f"no row is usable: {self.rows.account()}")
            if not spec.distribution.is_additive:
                counted = np.where(has_outcome & (outcome > 0), outcome, 0)
                events = dict(pair for call in calls for pair in call.events(counted).items())
                if events and (lost := np.flatnonzero(has_outcome & ~self.rows.kept)).size:
                    unused = UnusedRows(counted[lost], **self.calendar.places(lost))
        elif weights is not None:
            valid = (weights > 0) | ~self.rows.kept
            self.table.require(str(spec.weights), valid, weights, "a weight must be positive")

        used = np.flatnonzero(self.rows.kept)
        if clusters is not None and (count := len(set(clusters[used]))) < limits.FEWEST_CLUSTERS:
            raise DataError(
                f"robust={spec.robust!r} gives {count} clusters in the rows used, and needs at "
                f"least {limits.FEWEST_CLUSTERS}"
            )
        encoder = CovariateEncoder(self.table, used, self.recipe)
        terms = [pair for call in calls for pair in call.terms(used, encoder)]
        terms.sort(key=lambda pair: pair[0].is_sparse)
        filled = dict(pair for call in calls for pair in call.filled(used).items())
        has_own = spec.is_conditional or self._gives_intercepts(formula, spec.group, reading)
        has_own = has_own or self._groups_only_match(used)
        has_histories = any(getattr(term, "is_history", False) for term, _ in terms)
        is_time_series = spec.time is not None or any(call.has_lags for call in calls)
        is_time_series |= bool(spec.ar or spec.background) and not has_histories
        return Design(
            rows=replace(self.rows.account(), filled=filled),
            is_time_series=is_time_series,
            outcome_name=display(str(formula.outcome)),
            outcome=None if outcome is None else outcome[used],
            offset=np.sum(offsets, axis=0)[used] if offsets else None,
            trials=None if trials is None else trials[used],
            weights=None if weights is None else weights[used],
            strata=None if strata is None else pd.factorize(strata[used])[0],
            clusters=None if clusters is None else pd.factorize(clusters[used])[0],
            stride=1 if outcome is None else self.calendar.stride(used),
            covariates=encoder.encode(formula, reading.factors, None if has_own else spec.group),
            side=encoder.encode(side, reading.factors, None) if side else None,
            terms=tuple(term for term, _ in terms),
            windows=tuple(windows for _, windows in terms),
            events=events,
            unused=unused,
            past_ends={
                display(factor): rows[used]
                for factor, value in reading.factors.items()
                if (rows := past_time_span(factor, value, self.evaluator, is_time_series)).any()
            },
            **self.calendar.places(used),
        )

    def recent(self, design: Design) -> Recent | None:
        """The last values of the columns that the formula lags. No row after the subset is kept."""
        calendar, spans = self.calendar, reach_of(self.recipe, design.terms).whole
        outside = {display(source): source for source in self.recipe.outside_columns}
        columns = {}
        for name in (name for name, (_, last) in spans.items() if last > 0):
            if name in outside:
                columns[name] = from_outside(
                    self.table, name, self.evaluator.callers(outside[name])
                )
            elif name in self.table.names:
                columns[name] = self.table.column(name)
        if not all(isinstance(values, pd.Series) for values in columns.values()):
            return None
        if design.rows.filled:
            columns = with_filled(columns, calendar, zip(design.terms, design.windows, strict=True))
        lasts, ends = (last_in_groups(calendar, rows) for rows in (self.rows.kept, self._in_subset))
        lasts, ends = lasts[lasts >= 0], ends[lasts >= 0]
        reach = max((last for _, last in spans.values()), default=0)
        recent = Recent.of(calendar, lasts, ends, reach, columns)
        return recent if recent.can_be_saved else None

    def kept_series(self) -> KeptSeries | None:
        if not isinstance(own := self.calendar, JoinedCalendar) or not self.evaluator.series:
            return None
        keys, table = (self.spec.time, self.spec.group), own.series.table
        names = [name for name in self.evaluator.series.columns_read if name not in keys]
        if not names:
            raise DataError(
                f"the model uses no column of exposures=, which has {', '.join(table.names[:30])}"
            )
        for name in (name for name in names if name in self.table.names):
            given = self.table.column(name)
            mine, theirs = (
                pd.to_numeric(each.astype(object), errors="coerce").to_numpy(float)
                for each in (given, own.matched(table.column(name)))
            )
            is_same = np.isclose(mine, theirs, rtol=1e-6) | np.isnan(mine + theirs)
            cause = "exposures= has another value then, and supplies the lags; drop or rename one"
            self.table.require(name, is_same, given, cause)
        return KeptSeries.of(own.series, names)

    def suspects(self) -> Iterator[tuple[str, Floats, Callable[[], None]]]:
        """The columns read so far that seem to have missing codes, each with those and its refusal.
        A scenario may hold anything."""
        if self.recipe.is_complete or self.spec.extremes == "keep":
            return
        for each in filter(None, [self.evaluator, self.evaluator.series]):
            refuse = refuse_codes if each is self.evaluator else about_exposures()(refuse_codes)
            for name, values in each.numbers_read.items():
                codes = np.setdiff1d(find_codes(values), [*each.matched])
                if codes.size and name not in (
                    self.spec.group,
                    self.spec.robust,
                    *self.spec.strata,
                ):
                    yield name, codes, partial(refuse, each.table, name, values, codes)

    def _groups_only_match(self, used: Integers) -> bool:
        """People with one row each, and their own exposures, cannot have an intercept each."""
        if self.evaluator.series is None or self.spec.group is None:
            return False
        if self.recipe.is_complete:
            return "group=" not in self.recipe.levels
        return bool(np.diff(self.calendar.groups[used]).all())

    def _formulas(self) -> tuple[list[str], Formula, Formula | None]:
        """The calls that make terms, the rest of the formula, and that of `zero=` or `scale=`."""
        main, side = self._hide(self.spec.formula), self.spec.side_formula
        side = side and self._hide(side)
        if not self.recipe.is_complete:  # a saved fit goes on being read as it was fitted
            refuse_misreadings(main, side, self.evaluator)
        # A fit may be older than a kind of term, and call the user's own function of that name.
        functions = (
            CALLS.keys() - self.recipe.constants.keys() if self.recipe.is_complete else CALLS
        )
        calls, formula = self.recipe.formula.split(functions)
        if not side:
            return calls, formula, None
        others, second = parse(side, with_outcome=False).split(functions)
        if others or second.offsets or not second.intercept:
            raise ValueError(
                "zero= and scale= need an intercept, and take no dl(), offset(), smooth or random "
                "effect"
            )
        return calls, formula, second

    def _hide(self, formula: str) -> str:
        """A later table may lack a column, such as the outcome, and must not change the reading."""
        if formula not in self.recipe.aliased:
            hidden = hide_awkward_names(formula, self.evaluator.names, FUNCTION_NAMES)
            self.recipe.aliased[formula] = hidden
        return self.recipe.aliased[formula]

    def _subset(self, subset: Any) -> Flags:
        if isinstance(subset, str):
            # With its own recipe, what picks the rows stays out of the fit and its file.
            evaluator = self.evaluator.with_recipe(Recipe(self.spec))
            chosen = evaluator.numbers(hide_awkward_names(subset, evaluator.names, FUNCTION_NAMES))
        else:
            chosen = self.table.numbers("subset", self.table.align("subset", subset))
        valid = np.isnan(chosen) | (chosen == 0) | (chosen == 1)
        self.table.require("subset", valid, chosen, "it must be true or false in each row")
        return np.asarray(chosen == 1)

    def _numbers(self, expression: str) -> Floats:
        values, name = self.evaluator.numbers(expression), display(expression)
        self.rows.drop(np.isnan(values), f"missing {name}")
        self.table.require(name, ~(np.isinf(values) & self.rows.kept), values, "it must be finite")
        return values

    def _optional_column(self, source: str | int | None) -> Floats | None:
        if not isinstance(source, str):
            return None if source is None else np.full(len(self.table), float(source))
        return self._numbers(alias(source) if source in self.table.names else self._hide(source))

    def _gives_intercepts(self, formula: Formula, column: str | None, reading: Reading) -> bool:
        """Whether the formula already has the column as a factor, fixed or random."""
        if reading.has_random_effect(column):
            return True
        names = [t[0] for t in formula.terms if len(t) == 1 and factor_column(t[0]) == column]
        if self.recipe.is_complete:
            return any(display(name) in self.recipe.levels for name in names)
        return any(is_categorical(reading.factors[name]) for name in names)

    def _combinations(self, columns: Sequence[str]) -> Integers:
        names = dict.fromkeys(columns)
        codes = pd.DataFrame({name: as_levels(self._stratifier(name)).codes for name in names})
        for name in names:
            self.rows.drop(codes[name].to_numpy() < 0, f"missing {name}")
        return np.asarray(codes.groupby(list(names)).ngroup(), dtype=np.int64)

    def _stratifier(self, name: str) -> Any:
        """A column, or an expression such as `date.dt.month`."""
        if self.table.has(name) or name.isidentifier():
            return self.table.column(name)
        return self.evaluator.value(f"C({self._hide(name)})").values
