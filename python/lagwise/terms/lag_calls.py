"""Reads `dl(...)`: the curves to estimate, and the exposures that each row needs."""

import ast
import re
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lagwise.base import limits
from lagwise.base.arrays import Flags, Floats, Integers
from lagwise.base.errors import DataError, is_finite_number, whole_number
from lagwise.formula.covariates import CovariateEncoder
from lagwise.formula.evaluation import Evaluator
from lagwise.formula.parsing import alias, argument, display, without_map
from lagwise.priors.adaptive import default_knots
from lagwise.tables.filling import fill_gaps
from lagwise.tables.joining import NO_MATCH, JoinedCalendar, about_exposures
from lagwise.tables.levels import as_levels
from lagwise.terms.history_labels import check_labels, labelled
from lagwise.terms.lags import LagTerm
from lagwise.terms.modifier_basis import DEFAULT_DF, MOST_DF
from lagwise.terms.padding import padded
from lagwise.terms.term import Call, Reading, Term, by_factor
from lagwise.terms.variation_calls import LevelsReader, ModifierReader
from lagwise.terms.windows import Windows, covered

_LONGEST_DEFAULT_LAG = 60
_MOST_MODIFIED_KNOTS = 23  # the time grows as the cube of several curves' knots


class Arguments(NamedTuple):
    exposure: Any
    by: Any
    modifier: Any
    modifier_df: int
    vary: Any
    max_lag: int | None  # if it was given
    term: LagTerm  # the rest


def dl(
    x: Any,
    max_lag: int | None = None,
    min_lag: int = 0,
    prior: str = "adaptive",
    shape: str = "linear",
    by: Any = None,
    name: str | None = None,
    *,
    modifier: Any = None,
    modifier_df: int | None = None,
    vary: Any = None,
    before: float | None = None,
    labels: Any = None,
    unit: str | None = None,
    **options: Any,
) -> Arguments:
    min_lag = whole_number(min_lag, "min_lag", -limits.LAG, limits.LAG)
    if max_lag is not None:
        max_lag = whole_number(max_lag, "max_lag", min_lag, limits.LAG)
    if not isinstance(name, str | None):
        raise ValueError(f"name must be text, not {type(name).__name__}")
    if modifier is None and modifier_df is not None:
        raise ValueError("modifier_df= needs modifier=")
    df = DEFAULT_DF if modifier_df is None else whole_number(modifier_df, "modifier_df", 1, MOST_DF)
    term = LagTerm(name or "", "", "", min_lag, min_lag, prior, shape, options)
    if before is not None:
        if not is_finite_number(before):
            raise ValueError("before must be one finite number, such as 0")
        term = replace(term, before=float(before))
    return Arguments(x, by, modifier, df, vary, max_lag, labelled(term, labels, unit))


def _arguments(reading: Reading, text: str) -> tuple[Arguments, Evaluator]:
    """With the evaluator of the table that has the exposure. The area stands for a map, which only
    the fitted table needs."""
    call: Any = ast.parse(text, mode="eval").body
    own, node = reading.evaluator, argument(text, "x", 0)
    source = own.lagging(node)
    for each in call.keywords:
        each.value = without_map(each.value) if each.arg == "vary" else each.value
    if source is not own:
        call.args = [ast.Constant(None), *call.args[1:]]
        call.keywords = [each for each in call.keywords if each.arg != "x"]
    found: Arguments = own.value(ast.unparse(call), dl)
    if isinstance(found.exposure, str):
        source = own.lagging(node := ast.Name(alias(found.exposure)))
    if source is not own:
        with about_exposures():
            values = source.value(ast.unparse(node))
            if np.shape(values) != (len(source.table),):
                raise DataError(f"{display(ast.unparse(node))} must be a series, not a history")
        found = found if isinstance(found.exposure, str) else found._replace(exposure=values)
    return found, source


class LagCall(Call):
    function = "dl"

    def __init__(self, text: str, reading: Reading) -> None:
        super().__init__(text, reading)
        arguments, self._source = _arguments(reading, text)
        exposure, by, modifier, df, vary, self._max_lag, asked = arguments
        self._is_joined = self._source is not reading.evaluator
        with about_exposures() if self._is_joined else nullcontext():
            name, self._values = self._numbers(exposure)
        name, self.has_lags = reading.unique(asked.name or name), self._values.ndim == 1
        self._term: LagTerm = replace(
            asked, name=name, text=text, variable=name, is_history=not self.has_lags
        )
        check_labels(self._term, self._values.shape[-1], self._max_lag)
        self._is_filled: Flags | None = None
        self._by = () if by is None else (by_factor(text, by),)
        self._is_modified = modifier is not None
        self._variations: list[ModifierReader | LevelsReader] = []
        if modifier is not None:
            self._variations.append(ModifierReader(text, modifier, df, reading))
        if vary is not None:
            self._variations.append(LevelsReader(text, vary, reading))

    def _numbers(self, exposure: Any) -> tuple[str, Floats]:
        """The exposure's name, and a series, or a history with lag 0 first."""
        evaluator, table = self._source, self._source.table

        def numbers(name: str, values: Any) -> Floats:
            if isinstance(values, str):
                name, values = values, evaluator.amounts(values, table.column(values))
            series = table.numbers(name, values)
            table.require(name, ~np.isinf(series), series, "an exposure must be finite")
            return series

        node = argument(self.text, "x", 0)
        if isinstance(exposure, np.ndarray) and exposure.ndim == 2:
            exposure = list(exposure.T)
        if not isinstance(exposure, list | tuple):
            name = exposure if isinstance(exposure, str) else display(ast.unparse(node))
            return name, numbers(name, exposure)
        if not 0 < len(exposure) <= limits.LAG + 1:
            raise DataError(f"a history needs 1 to {limits.LAG + 1:,} lags, not {len(exposure):,}")
        name = _history_name(node)
        labels = [display(ast.unparse(part)) for part in getattr(node, "elts", [])]
        if len(labels) != len(exposure):
            labels = [f"{name}[{lag}]" for lag in range(len(exposure))]
        return name, np.column_stack(list(map(numbers, labels, exposure)))

    @property
    def blank(self) -> Flags:
        if self._is_joined:
            return super().blank
        missing = np.isnan(self._values)
        return missing if self.has_lags else np.asarray(missing.all(axis=1))

    def drop_unusable(self) -> None:
        self._windows = windows = self._of_series() if self.has_lags else self._of_history()
        if (missing := np.isnan(windows.series)).any():
            before = np.append(0, np.cumsum(missing))
            ends = np.minimum(windows.starts + windows.width, len(missing))
            cause = f"missing {self._term.name} at some lag"
            self.reading.rows.drop(before[ends] > before[windows.starts], cause)
        for variation in self._variations:
            variation.drop_unusable()
        # Without its own intercept, a subgroup's curve would absorb that.
        self.covariates = (*self._by, *(f for each in self._variations for f in each.covariates()))
        for factor in self.covariates:
            self.reading.factor(factor)

    def _of_history(self) -> Windows:
        if self._term.before is not None:
            raise DataError(f"before= is for a series, and {self._term.name!r} is a history")
        first, longest = self._term.min_lag, self._values.shape[1] - 1
        last = longest if self._max_lag is None else self._max_lag
        if not 0 <= first <= last <= longest:
            raise DataError(
                f"the history {self._term.name!r} has lags 0 to {longest}, not {first} to {last}"
            )
        series, width = self._values[:, first : last + 1][:, ::-1].ravel(), last - first + 1
        return Windows(series, np.arange(len(self._values)) * width, width)

    def _of_series(self) -> Windows:
        """A row that lacks one of its lags starts at -1."""
        reading, calendar, first = self.reading, self._source.calendar, self._term.min_lag
        last = max(self._default_max_lag(), first) if self._max_lag is None else self._max_lag
        if ast.unparse(argument(self.text, "x", 0)) == reading.outcome and first <= 0 <= last:
            raise DataError("lag 0 of the outcome is the outcome itself; give dl() min_lag=1")
        series, keys, positions = self._values, calendar.keys, calendar.positions
        if reading.outcome and reading.evaluator.recipe.specification.missing == "fill":
            filled = fill_gaps(self._term.name, series, calendar)
            series, keys, self._is_filled = filled.series, filled.keys, filled.is_filled
            positions = np.full(len(keys), -1)
            positions[np.searchsorted(keys, calendar.keys)] = calendar.positions
        starts = calendar.window_starts(first, last, keys)
        windows = Windows(series, starts, last - first + 1, None, positions)
        before, own = self._term.before, reading.evaluator.calendar
        is_near_end = calendar.near_ends(first, last if before is None else 0)
        rows, elapsed = calendar.keys, None if before is None else calendar.elapsed
        if self._is_joined and isinstance(own, JoinedCalendar):
            is_matched, rows = own.matches >= 0, own.origins + own.since_origin
            reading.rows.drop(~is_matched & (before is None), NO_MATCH)
            starts = np.where(is_matched, starts[own.matches], -1)
            windows = replace(windows, starts=starts, positions=None, keys=rows)
            is_near_end, elapsed = is_matched & is_near_end[own.matches], own.since_origin
        if before is not None:
            windows, added = padded(replace(windows, elapsed=elapsed), keys, rows, last, before)
            if self._is_filled is not None:
                self._is_filled = np.insert(self._is_filled, added, False)
        reading.rows.drop(is_near_end, "without enough history")
        hint = " (step='trading day' skips holidays)" * (calendar.step.unit == "business day")
        reading.rows.drop(windows.starts < 0, f"with a missing date among their lags{hint}")
        return windows

    def _default_max_lag(self) -> int:
        evaluator = self._source
        if (lag := evaluator.recipe.default_max_lag) is None:
            present = ~evaluator.functions.blank
            stretch = evaluator.calendar.longest_stretch(_LONGEST_DEFAULT_LAG, present)
            lag = evaluator.recipe.default_max_lag = min(stretch // 5, _LONGEST_DEFAULT_LAG)
        return lag

    def _seen(self, used: Integers) -> Flags:
        return covered(self._windows.starts[used], self._windows.width, len(self._windows.series))

    def filled(self, used: Integers) -> dict[str, int]:
        count = 0 if self._is_filled is None else int(self._is_filled[self._seen(used)].sum())
        return {self._term.name: count} if count else {}

    def terms(self, used: Integers, encoder: CovariateEncoder) -> Iterator[tuple[Term, Windows]]:
        for curve, windows in self._curves(used, encoder):
            yield curve, windows
            yield from (each.term(curve, windows, used, encoder) for each in self._variations)

    def _curves(
        self, used: Integers, encoder: CovariateEncoder
    ) -> Iterator[tuple[LagTerm, Windows]]:
        """One, or one for each subgroup."""
        series = np.where(self._seen(used), self._windows.series, 0.0)
        windows = replace(self._windows.select(used), series=series)
        term = replace(self._term, max_lag=self._term.min_lag + windows.width - 1)
        if self._is_modified and term.shape == "linear" and term.lacks_knots("adaptive"):
            knots = default_knots(term.lags, _MOST_MODIFIED_KNOTS, term.is_history)
            term = term.with_knots(knots.tolist()) if len(knots) < len(term.lags) else term
        if not self._by:
            yield term, windows
        for by in self._by:
            subgroups = encoder.levels(display(by), self.reading.factor(by).values)
            if (count := len(subgroups.categories)) > limits.SUBGROUPS:
                raise DataError(
                    f"by= makes {count:,} curves of {term.name}, and the limit is "
                    f"{limits.SUBGROUPS}"
                )
            for code, level in enumerate(subgroups.categories):
                part = replace(term, name=f"{term.name}[{level}]", subgroup=str(level))
                yield part, replace(windows, active=subgroups.codes == code)

    def events(self, outcome: Floats) -> dict[str, float]:
        for by in self._by:
            levels = as_levels(self.reading.factor(by).values)
            sums = np.bincount(levels.codes.astype(int) + 1, outcome)[1:].tolist()
            names = (f"{self._term.name}[{level}]" for level in levels.categories)
            return dict(zip(names, sums, strict=True))
        return {self._term.name: float(outcome.sum())}


def _history_name(node: ast.expr) -> str:
    """`dose` for `[dose_0, dose_1]`."""
    names = [part for part in ast.walk(node) if isinstance(part, ast.Name) and part.id != "np"]
    if isinstance(node, ast.Name) or not names:
        return display(node.id) if isinstance(node, ast.Name) else "history"
    first = display(min(names, key=lambda name: name.col_offset).id)
    return re.sub(r"[\d_. -]+$", "", first) or first
