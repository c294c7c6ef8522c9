"""Builds a design: sorts the rows, evaluates the formulas, drops incomplete rows, encodes."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lagwise.arrays import Floats, Integers
from lagwise.design.calendar import build_calendar
from lagwise.design.covariates import Encoder
from lagwise.design.design import Design
from lagwise.design.evaluation import Evaluator, is_missing
from lagwise.design.formula import Terms, alias, display, hide_awkward_names, parse
from lagwise.design.functions import FUNCTION_NAMES
from lagwise.design.lag_terms import (
    Exposure,
    LagRequest,
    LagTerm,
    Windows,
    exposure_names,
    read_exposure,
)
from lagwise.design.levels import as_levels
from lagwise.design.outcomes import check_outcome, uninformative_strata
from lagwise.design.recipe import Recipe
from lagwise.design.rows import RowFilter
from lagwise.design.steps import Step
from lagwise.design.table import Table, as_frame
from lagwise.errors import DataError

_LONGEST_DEFAULT_LAG = 60


def build_design(
    recipe: Recipe,
    table: object,
    *,
    scope: Mapping[str, Any],
    subset: Any = None,
    with_outcome: bool = True,
) -> Design:
    """`scope` supplies the formula's names that are not columns."""
    return _Builder(recipe, Table(as_frame(table)), scope).build(subset, with_outcome)


class _Builder:
    def __init__(self, recipe: Recipe, table: Table, scope: Mapping[str, Any]) -> None:
        self.recipe, self.spec = recipe, recipe.specification
        if recipe.step is None and self.spec.step is not None:
            if self.spec.time is None:
                raise ValueError("step= needs time=")
            recipe.step = Step.parse(self.spec.step)
        self.calendar = build_calendar(table, self.spec.time, self.spec.group, recipe.step)
        recipe.step = self.calendar.step
        if recipe.default_max_lag is None:
            stretch = self.calendar.longest_stretch(_LONGEST_DEFAULT_LAG)
            recipe.default_max_lag = min(stretch // 5, _LONGEST_DEFAULT_LAG)
        self.table = self.calendar.table
        self.evaluator = Evaluator(self.calendar, recipe, scope)
        placing = " or ".join(filter(None, [self.spec.time, self.spec.group]))
        self.filter = RowFilter(
            len(self.table), {f"missing {placing}": len(table) - len(self.table)}
        )

    def build(self, subset: Any, with_outcome: bool) -> Design:
        spec = self.spec
        terms = parse(self._hide(spec.formula), with_outcome=True)
        side_terms = self._side_terms()
        if subset is not None:
            self.filter.drop(~self._subset(subset), "outside the subset")
        outcome_name = display(str(terms.outcome))
        outcome = self._numbers(str(terms.outcome)) if with_outcome else None
        requests = [self.evaluator.value(expression) for expression in terms.lags]
        exposures = [self._exposure(*pair) for pair in zip(terms.lags, requests, strict=True)]
        terms = _with_subgroup_intercepts(terms)
        factors = dict.fromkeys(terms.factors + (side_terms.factors if side_terms else []))
        values = {expression: self._factor(expression) for expression in factors}
        offsets = [self._numbers(expression) for expression in terms.offsets]
        trials = self._optional_column(spec.trials)
        weights = self._optional_column(spec.weights) if with_outcome else None
        strata = self._strata() if spec.strata and with_outcome else None

        if outcome is not None:
            check_outcome(self.table, self.filter, spec, outcome_name, outcome, trials, weights)
            if strata is not None:
                for lost, cause in uninformative_strata(strata, outcome, self.filter.kept):
                    self.filter.drop(lost, cause)
            if not self.filter.kept.any():
                raise DataError(f"no row is usable: {self.filter.account()}")
        used = np.flatnonzero(self.filter.kept)
        encoder = Encoder(self.table, used, self.recipe)
        lag_terms = [
            pair
            for source in zip(terms.lags, requests, exposures, strict=True)
            for pair in self._lag_terms(*source, used, encoder)
        ]
        group = None if spec.strata or _gives_intercepts(terms, spec.group) else spec.group
        return Design(
            rows=self.filter.account(),
            positions=used if self.table.positions is None else self.table.positions[used],
            continues=np.diff(self.calendar.keys[used], prepend=-2) == 1,
            is_time_series=spec.time is not None or any(not e.is_history for e in exposures),
            outcome_name=outcome_name,
            outcome=None if outcome is None else outcome[used],
            offset=np.sum(offsets, axis=0)[used] if offsets else None,
            trials=None if trials is None else trials[used],
            weights=None if weights is None else weights[used],
            strata=None if strata is None else pd.factorize(strata[used])[0],
            covariates=encoder.encode(terms, values, group),
            side=encoder.encode(side_terms, values, None) if side_terms else None,
            terms=_named_uniquely([term for term, _ in lag_terms]),
            windows=tuple(windows for _, windows in lag_terms),
        )

    def _hide(self, formula: object) -> str:
        if not isinstance(formula, str):
            raise ValueError(f"a formula must be text, not {type(formula).__name__}")
        return hide_awkward_names(formula, self.table.names, FUNCTION_NAMES)

    def _side_terms(self) -> Terms | None:
        if self.spec.side_formula is None:
            return None
        terms = parse(self._hide(self.spec.side_formula), with_outcome=False)
        if terms.lags or terms.offsets or not terms.intercept:
            raise ValueError("zero= and scale= need an intercept, and take no dl() or offset()")
        return terms

    def _subset(self, subset: Any) -> Any:
        if isinstance(subset, str):
            chosen = self.evaluator.numbers(self._hide(subset))
        else:
            chosen = self.table.numbers("subset", self.table.align("subset", subset))
        valid = np.isnan(chosen) | (chosen == 0) | (chosen == 1)
        self.table.require("subset", valid, chosen, "it must be true or false in each row")
        return chosen == 1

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

    def _factor(self, expression: str) -> Any:
        value = self.evaluator.value(expression)
        missing = is_missing(value) | self.evaluator.compares_missing(expression)
        self.filter.drop(missing, f"missing {display(expression)}")
        return value

    def _strata(self) -> Integers:
        """Strata never span groups."""
        names = dict.fromkeys(filter(None, [self.spec.group, *self.spec.strata]))
        codes = pd.DataFrame({name: as_levels(self.table.column(name)).codes for name in names})
        for name in names:
            self.filter.drop(codes[name].to_numpy() < 0, f"missing {name}")
        return np.asarray(codes.groupby(list(names)).ngroup(), dtype=np.int64)

    def _exposure(self, expression: str, request: LagRequest) -> Exposure:
        default = self.recipe.default_max_lag or 0
        names = exposure_names(expression)
        if not request.is_history:
            unknown = self.evaluator.compares_missing(ast.unparse(_argument(expression, "x")))
            if unknown.any():
                request = replace(request, exposure=pd.Series(request.exposure).mask(unknown))
        exposure = read_exposure(request, names, self.calendar, default)
        exposure.drop_incomplete(self.calendar, self.filter)
        return exposure

    def _lag_terms(
        self,
        expression: str,
        request: LagRequest,
        exposure: Exposure,
        used: Integers,
        encoder: Encoder,
    ) -> Iterator[tuple[LagTerm, Windows]]:
        name, windows = exposure.name, exposure.windows(used)
        term = LagTerm(
            name,
            name,
            exposure.min_lag,
            exposure.max_lag,
            request.prior,
            request.shape,
            request.options,
        )
        if request.by is None:
            yield term, windows
            return
        by = _subgroup_factor(expression)
        levels = encoder.levels(display(by), self.evaluator.value(by).__wrapped__)
        for code, level in enumerate(levels.categories):
            yield (
                replace(term, name=f"{name}[{level}]", subgroup=str(level)),
                replace(windows, active=levels.codes == code),
            )


def _argument(call_source: str, name: str) -> ast.expr:
    """An argument of `dl`, or the constant None."""
    call = ast.parse(call_source, mode="eval").body
    assert isinstance(call, ast.Call)
    order = ["x", "max_lag", "min_lag", "prior", "shape", "by"]
    given = dict(zip(order, call.args, strict=False)) | {k.arg: k.value for k in call.keywords}
    return given.get(name, ast.Constant(None))


def _subgroup_factor(expression: str) -> str:
    by = _argument(expression, "by")
    if isinstance(by, ast.Constant):
        return "" if by.value is None else f"C({alias(str(by.value))})"
    return f"C({ast.unparse(by)})"


def _has_factor(terms: Terms, shown: str) -> bool:
    return any(len(term) == 1 and display(term[0]) == shown for term in terms.covariates)


def _gives_intercepts(terms: Terms, group: str | None) -> bool:
    return group is not None and _has_factor(terms, f"C({group})")


def _with_subgroup_intercepts(terms: Terms) -> Terms:
    """Without its own intercept, a subgroup's curve would absorb its baseline."""
    for factor in filter(None, map(_subgroup_factor, terms.lags)):
        if not _has_factor(terms, display(factor)):
            terms = replace(terms, covariates=(*terms.covariates, (factor,)))
    return terms


def _named_uniquely(terms: list[LagTerm]) -> tuple[LagTerm, ...]:
    names = [term.name for term in terms]
    return tuple(
        replace(term, name=f"{term.name}_{repeats + 1}")
        if (repeats := names[:place].count(term.name))
        else term
        for place, term in enumerate(terms)
    )
