"""Builds a design: sorts the rows, evaluates the formulas, drops incomplete rows, encodes."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lagwise.base import limits
from lagwise.base.arrays import Flags, Floats
from lagwise.base.errors import DataError
from lagwise.formula.covariates import CovariateEncoder
from lagwise.formula.evaluation import Evaluator
from lagwise.formula.parsing import called_function, display, factor_column
from lagwise.formula.recipe import Recipe
from lagwise.formula.time_spans import past_time_span
from lagwise.model.design import Design
from lagwise.model.formulas import gives_intercepts, read_formulas
from lagwise.model.outcomes import check_outcome, settle_strata
from lagwise.model.row_values import chosen_rows, combinations, numbers, optional_numbers
from lagwise.model.second_table import calendar_of, drop_unmatched, groups_only_match, kept_series
from lagwise.model.series_ends import recent_rows
from lagwise.model.suspects import suspects
from lagwise.model.unused import UnusedRows
from lagwise.tables.calendar import Calendar
from lagwise.tables.rows import OUTSIDE_SUBSET, RowFilter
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
        for _, _, refuse in suspects(builder.evaluator):
            refuse()
        raise
    for name, codes, refuse in suspects(builder.evaluator):
        fresh = Recipe(recipe.specification, default_max_lag=recipe.default_max_lag)
        blanked = _Builder(fresh, whole, scope, calendar, {name: codes})
        with suppress(DataError):
            if _usage(blanked.build(subset, True, True)) == _usage(design):
                continue  # the subset or the formula keeps the code from the model
        refuse()
    series = kept_series(builder.evaluator)
    recipe.is_complete = True
    if with_outcome and design.strata is None and series is None:  # it can forecast
        recent = recent_rows(builder.evaluator, design, builder.rows.kept, builder.in_subset)
        design = replace(design, recent=recent)
    return replace(design, series=series, labels=Table(whole.frame.iloc[:, :0]))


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
        texts, formula, side = read_formulas(self.evaluator)
        if subset is not None:
            self.rows.drop(~chosen_rows(self.evaluator, subset), OUTSIDE_SUBSET)
        self.in_subset = self.rows.kept.copy()
        reading = Reading(self.evaluator, self.rows, formula.outcome if with_outcome else None)
        outcome = numbers(reading, reading.outcome) if reading.outcome else None
        has_outcome = self.rows.kept.copy()
        drop_unmatched(self.calendar, self.rows)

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
            if not (is_there or gives_intercepts(formula, factor_column(factor), reading)):
                formula = replace(formula, terms=(*formula.terms, (factor,)))
        offsets = [numbers(reading, expression) for expression in formula.offsets]
        trials = optional_numbers(reading, spec.trials)
        weights = optional_numbers(reading, spec.weights) if with_weights else None
        has_strata = spec.strata and with_outcome
        strata = combinations(reading, spec.stratifiers) if has_strata else None
        has_clusters = isinstance(spec.robust, str) and with_outcome
        clusters = combinations(reading, [str(spec.robust)]) if has_clusters else None

        events, unused = {}, None
        if outcome is not None:
            check_outcome(reading, outcome, trials, weights)
            strata = settle_strata(reading, calls, outcome, has_outcome, strata)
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
        has_own = spec.is_conditional or gives_intercepts(formula, spec.group, reading)
        has_own = has_own or groups_only_match(self.evaluator, used)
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
