"""Builds a design: sorts the rows, evaluates the formulas, drops incomplete rows, encodes."""

import ast
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lagwise.base.arrays import Flags, Floats, Integers
from lagwise.base.errors import DataError
from lagwise.families import FAMILIES
from lagwise.formula.covariates import CovariateEncoder, is_categorical
from lagwise.formula.evaluation import Evaluator, is_missing
from lagwise.formula.functions import FUNCTION_NAMES
from lagwise.formula.misreadings import refuse_misreadings
from lagwise.formula.parsing import (
    Formula,
    alias,
    argument,
    display,
    factor_column,
    hide_awkward_names,
    parse,
)
from lagwise.formula.recipe import Recipe
from lagwise.formula.time_spans import past_time_span
from lagwise.model.design import Design
from lagwise.model.outcomes import check_outcome, uninformative_strata
from lagwise.tables.calendar import build_calendar
from lagwise.tables.levels import as_levels
from lagwise.tables.missing_codes import find_codes, refuse_codes
from lagwise.tables.rows import RowFilter
from lagwise.tables.steps import Step
from lagwise.tables.table import Table, as_frame
from lagwise.terms.lag_calls import Exposure, Source, read_source
from lagwise.terms.lags import LagTerm, Windows

_LONGEST_DEFAULT_LAG = 60


def build_design(
    recipe: Recipe,
    table: object,
    *,
    scope: Mapping[str, Any],
    subset: Any = None,
    with_outcome: bool = True,
    with_weights: bool = False,
) -> Design:
    """`scope` supplies the formula's names that are not columns. Weights come with the outcome."""
    builder = _Builder(recipe, Table(as_frame(table)), scope)
    try:
        design = builder.build(subset, with_outcome, with_weights or with_outcome)
    except DataError:  # a code is the likelier cause of a negative count, or an undefined log
        for name, codes in builder.suspects():
            refuse_codes(builder.table, name, builder.evaluator.numbers_read[name], codes)
        raise
    for name, codes in builder.suspects():
        blanked = _Builder(Recipe(recipe.specification), builder.whole, scope, {name: codes})
        with suppress(DataError):
            if _usage(blanked.build(subset, True, True)) == _usage(design):
                continue  # the subset or the formula keeps the code from the model
        refuse_codes(builder.table, name, builder.evaluator.numbers_read[name], codes)
    recipe.is_complete = True
    return design


def _usage(design: Design) -> object:
    return design.rows.used, design.rows.filled, design.events


class _Builder:
    def __init__(
        self,
        recipe: Recipe,
        table: Table,
        scope: Mapping[str, Any],
        blanked: Mapping[str, Floats] = {},
    ) -> None:
        self.whole = table
        self.recipe, self.spec = recipe, recipe.specification
        if self.spec.missing not in ("drop", "fill"):
            raise ValueError(f"missing must be 'drop' or 'fill', not {self.spec.missing!r}")
        if recipe.step is None and self.spec.step is not None:
            if self.spec.time is None:
                raise ValueError("step= needs time=")
            recipe.step = Step.parse(self.spec.step)
        self.calendar = build_calendar(table, self.spec.time, self.spec.group, recipe.step)
        recipe.step = self.calendar.step
        self.table = self.calendar.table
        self.evaluator = Evaluator(self.calendar, recipe, scope, blanked)
        placing = " or ".join(filter(None, [self.spec.time, self.spec.group]))
        self.filter = RowFilter(
            len(self.table), {f"missing {placing}": len(table) - len(self.table)}
        )
        self.values: dict[str, Any] = {}  # of the covariates' factors

    def build(self, subset: Any, with_outcome: bool, with_weights: bool) -> Design:
        spec = self.spec
        if not self.recipe.is_complete:  # a saved fit goes on being read as it was fitted
            side = spec.side_formula and self._hide(spec.side_formula)
            refuse_misreadings(self._hide(spec.formula), side, self.evaluator)
        terms = parse(self._hide(spec.formula), with_outcome=True)
        side_terms = self._side_terms()
        if subset is not None:
            self.filter.drop(~self._subset(subset), "outside the subset")
        outcome_name = display(str(terms.outcome))
        outcome = self._numbers(str(terms.outcome)) if with_outcome else None
        has_outcome = self.filter.kept.copy()
        exposures = self._exposures(terms, outcome)
        for expression in terms.factors + (side_terms.factors if side_terms else []):
            self._factor(expression)
        for by in filter(None, (exposure.source.by for exposure in exposures)):
            self._factor(by)
            # Without its own intercept, a subgroup's curve would absorb its baseline.
            if not self._gives_intercepts(terms, factor_column(by)):
                terms = replace(terms, covariates=(*terms.covariates, (by,)))
        offsets = [self._numbers(expression) for expression in terms.offsets]
        trials = self._optional_column(spec.trials)
        weights = self._optional_column(spec.weights) if with_weights else None
        strata = self._strata() if spec.strata and with_outcome else None

        if outcome is not None:
            check_outcome(self.table, self.filter, spec, outcome_name, outcome, trials, weights)
            if strata is not None:
                for lost, cause in uninformative_strata(strata, outcome, self.filter.kept):
                    self.filter.drop(lost, cause)
            if not self.filter.kept.any():
                raise DataError(f"no row is usable: {self.filter.account()}")
        elif weights is not None:
            valid = (weights > 0) | ~self.filter.kept
            self.table.require(str(spec.weights), valid, weights, "a weight must be positive")
        used = np.flatnonzero(self.filter.kept)
        encoder = CovariateEncoder(self.table, used, self.recipe)
        curves: list[tuple[LagTerm, Windows]] = []
        for exposure in exposures:
            name = exposure.source.by
            subgroups = encoder.levels(display(name), self.values[name].values) if name else None
            curves += exposure.curves(used, subgroups)
        filled = {e.source.name: count for e in exposures if (count := e.filled_count(used))}
        group = None if spec.strata or self._gives_intercepts(terms, spec.group) else spec.group
        is_time_series = spec.time is not None or any(not e.source.is_history for e in exposures)
        events = None
        if outcome is not None and FAMILIES[spec.family].counts:
            counted = np.where(has_outcome & (outcome > 0), outcome, 0)
            events = dict(self._events(counted, exposures))
        past_ends = {
            display(factor): rows[used]
            for factor, value in self.values.items()
            if (rows := past_time_span(factor, value, self.evaluator, is_time_series)).any()
        }
        return Design(
            rows=replace(self.filter.account(), filled=filled),
            positions=used if self.table.positions is None else self.table.positions[used],
            continues=np.diff(self.calendar.keys[used], prepend=-2) == 1,
            is_time_series=is_time_series,
            outcome_name=outcome_name,
            outcome=None if outcome is None else outcome[used],
            offset=np.sum(offsets, axis=0)[used] if offsets else None,
            trials=None if trials is None else trials[used],
            weights=None if weights is None else weights[used],
            strata=None if strata is None else pd.factorize(strata[used])[0],
            covariates=encoder.encode(terms, self.values, group),
            side=encoder.encode(side_terms, self.values, None) if side_terms else None,
            terms=tuple(term for term, _ in curves),
            windows=tuple(windows for _, windows in curves),
            events=events,
            keys=None if with_outcome else self.calendar.keys[used],
            past_ends=past_ends,
            labels=Table(self.whole.frame.iloc[:, :0]),
        )

    def _events(self, counts: Floats, exposures: list[Exposure]) -> Iterator[tuple[str, float]]:
        for source in (exposure.source for exposure in exposures):
            yield source.name, float(counts.sum())
            if source.by:
                levels = as_levels(self.values[source.by].values)
                sums = np.bincount(levels.codes.astype(int) + 1, counts)[1:].tolist()
                yield from zip(map(source.subgroup_name, levels.categories), sums, strict=True)

    def suspects(self) -> Iterator[tuple[str, Floats]]:
        """The columns read so far that seem to have missing codes. A scenario may hold anything."""
        if self.recipe.is_complete or self.spec.extremes == "keep":
            return
        for name, values in self.evaluator.numbers_read.items():
            codes = np.setdiff1d(find_codes(values), [*self.evaluator.matched])
            if codes.size and name not in (self.spec.group, *self.spec.strata):
                yield name, codes

    def _hide(self, formula: object) -> str:
        """A later table may lack a column, such as the outcome, and must not change the reading."""
        if not isinstance(formula, str):
            raise ValueError(f"a formula must be text, not {type(formula).__name__}")
        if formula not in self.recipe.aliased:
            hidden = hide_awkward_names(formula, self.table.names, FUNCTION_NAMES)
            self.recipe.aliased[formula] = hidden
        return self.recipe.aliased[formula]

    def _side_terms(self) -> Formula | None:
        if self.spec.side_formula is None:
            return None
        terms = parse(self._hide(self.spec.side_formula), with_outcome=False)
        if terms.lags or terms.offsets or not terms.intercept:
            raise ValueError("zero= and scale= need an intercept, and take no dl() or offset()")
        return terms

    def _subset(self, subset: Any) -> Flags:
        if isinstance(subset, str):
            # With its own recipe, what picks the rows stays out of the fit and its file.
            evaluator = self.evaluator.with_recipe(Recipe(self.spec))
            chosen = evaluator.numbers(hide_awkward_names(subset, self.table.names, FUNCTION_NAMES))
        else:
            chosen = self.table.numbers("subset", self.table.align("subset", subset))
        valid = np.isnan(chosen) | (chosen == 0) | (chosen == 1)
        self.table.require("subset", valid, chosen, "it must be true or false in each row")
        return np.asarray(chosen == 1)

    def _numbers(self, expression: str) -> Floats:
        values, name = self.evaluator.numbers(expression), display(expression)
        self.filter.drop(np.isnan(values), f"missing {name}")
        self.table.require(
            name, ~(np.isinf(values) & self.filter.kept), values, "it must be finite"
        )
        return values

    def _optional_column(self, source: str | int | None) -> Floats | None:
        if source is None:
            return None
        if isinstance(source, str):
            return self._numbers(
                alias(source) if source in self.table.names else self._hide(source)
            )
        return np.full(len(self.table), float(source))

    def _factor(self, expression: str) -> None:
        if expression not in self.values:
            self.values[expression] = value = self.evaluator.value(expression)
            if (missing := is_missing(value)).shape != (len(self.table),):
                raise DataError(f"{display(expression)!r} must give one value for each row")
            self.filter.drop(missing, f"missing {factor_column(expression)}")

    def _gives_intercepts(self, terms: Formula, column: str | None) -> bool:
        """Whether the formula already has the column as a factor."""
        for name in (term[0] for term in terms.covariates if len(term) == 1):
            if factor_column(name) == column:
                was_categorical = display(name) in self.recipe.levels
                if (
                    was_categorical
                    if self.recipe.is_complete
                    else is_categorical(self.values[name])
                ):
                    return True
        return False

    def _strata(self) -> Integers:
        """Strata never span groups."""
        names = dict.fromkeys(filter(None, [self.spec.group, *self.spec.strata]))
        codes = pd.DataFrame({name: as_levels(self._stratifier(name)).codes for name in names})
        for name in names:
            self.filter.drop(codes[name].to_numpy() < 0, f"missing {name}")
        return np.asarray(codes.groupby(list(names)).ngroup(), dtype=np.int64)

    def _stratifier(self, name: str) -> Any:
        """A column, or an expression such as `date.dt.month`."""
        if name in self.table.names or name.isidentifier():
            return self.table.column(name)
        return self.evaluator.value(f"C({self._hide(name)})").values

    def _exposures(self, terms: Formula, outcome: Floats | None) -> list[Exposure]:
        sources: list[Source] = []
        for expression in terms.lags:
            request, taken = self.evaluator.value(expression), [source.name for source in sources]
            sources.append(read_source(expression, request, self.evaluator, taken))
        if outcome is not None and self.spec.time is not None:
            # A row with only a date must count for no more than a deleted one.
            blanks = [np.isnan(outcome), *(source.blank for source in sources)]
            self.evaluator.functions.blank = np.logical_and.reduce(blanks)
        if self.recipe.default_max_lag is None and any(s.request.max_lag is None for s in sources):
            present = ~self.evaluator.functions.blank
            stretch = self.calendar.longest_stretch(_LONGEST_DEFAULT_LAG, present)
            self.recipe.default_max_lag = min(stretch // 5, _LONGEST_DEFAULT_LAG)
        default = self.recipe.default_max_lag or 0
        fill = self.spec.missing == "fill" and outcome is not None
        exposures = [Exposure.of(source, self.calendar, default, fill=fill) for source in sources]
        for expression, exposure in zip(terms.lags, exposures, strict=True):
            is_outcome = ast.unparse(argument(expression, "x", 0)) == terms.outcome
            if is_outcome and exposure.min_lag <= 0 <= exposure.max_lag:
                raise DataError("lag 0 of the outcome is the outcome itself; give dl() min_lag=1")
            exposure.drop_incomplete(self.calendar, self.filter)
        return exposures
