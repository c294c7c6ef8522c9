"""New observations in the rows that follow the fitted ones. A method of `Fit`."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lagwise.base.arrays import Floats, Integers
from lagwise.base.errors import DataError
from lagwise.engines.observations import predecessors
from lagwise.formula.evaluation import Evaluator
from lagwise.formula.reach import Reach
from lagwise.model.build import design_at
from lagwise.model.design import Design
from lagwise.model.recent import reach_of
from lagwise.results.continuation import Continuation
from lagwise.results.fed_back import FedBack, altered, outcome_column
from lagwise.results.fitted_rows import with_rows
from lagwise.results.intervals import tail_shares
from lagwise.results.likelihood import Likelihood, Quantity
from lagwise.results.posterior import Posterior, RegressionPosterior
from lagwise.results.prediction import COLUMNS, as_fitted, no_baseline, outside, within_time_spans
from lagwise.results.wandering import Wandering
from lagwise.tables.calendar import Calendar
from lagwise.tables.rows import OUTSIDE_SUBSET, Rows
from lagwise.tables.table import Table, as_frame

_MEMORY = 500  # steps, after which a level has forgotten its start and a gap its errors
_LARGEST_LOG = 30.0  # of a mean, which keeps an exploding path finite


def forecast(
    fit: Posterior,
    future: Any,
    level: float = 0.95,
    *,
    one_step: bool = False,
    table: Any = None,
    seed: int | None = None,
) -> pd.DataFrame:
    """The mean and the interval of a new observation in each row of `future`, on its own index.

    The rows follow the fitted ones, which supply the first lags and the latest errors. A row that
    lacks a value or a lag is NaN, and the result's `attrs["rows"]` says why.

    Args:
        one_step: Whether each forecast uses the outcomes in the earlier rows of `future`. By
            default they are ignored. The parameters are not estimated again.
        table: The fitted table, for a fit that does not hold its last rows. Any later rows in it,
            up to `future`, are history too.
        seed: For the new observations. By default it is the fit's.
    """
    fit, tails = with_rows(fit, "forecast"), tail_shares(level)
    if fit.design.strata is not None:
        raise no_baseline(fit, "forecast()")
    if fit.design.series is not None:
        raise ValueError("a fit with exposures= cannot forecast(); use predict(table, exposures=)")
    frame, reach = as_frame(future), reach_of(fit.recipe, fit.terms)
    joined = Continuation.of(fit, Table(frame), table, reach)
    observed = np.full(len(joined.is_future), np.nan)
    if one_step or table is not None:
        if one_step:
            Table(frame).column(outcome_column(reach) or fit.outcome_name)
        observed = _observed(fit, reach, joined, one_step)
    fed_back = FedBack(fit, reach, joined.calendar, joined.is_future & np.isnan(observed))
    design = design_at(fit.recipe, fed_back.calendar, joined.is_wanted)
    design = within_time_spans(as_fitted(fit, design))

    values = np.full((len(frame), len(COLUMNS)), np.nan)
    random = np.random.default_rng(fit.sampling.seed if seed is None else seed)
    for row, means, new in _Paths(fit, joined, design, fed_back, observed, random):
        if (position := design.positions[row]) < len(frame):
            values[position] = means.mean(), *np.quantile(new, tails)
    result = pd.DataFrame(values, frame.index, COLUMNS)
    if fit.family.is_discrete:
        result = result.assign(lower=np.floor(result["lower"]), upper=np.ceil(result["upper"]))
    own = [term for term in design.terms if term.name not in fed_back.terms]
    if (is_outside := outside(design, len(observed), own)[: len(frame)]).any():
        result["outside"] = is_outside
    result.attrs["rows"] = rows = _account(design, result)
    if not rows.used:
        raise DataError(
            f"no row can be forecast: {rows}. The rows must start right after the fitted ones, or "
            "those between must be given, and have all that the formula needs"
        )
    return result


def _observed(
    fit: RegressionPosterior, reach: Reach, joined: Continuation, one_step: bool
) -> Floats:
    """The outcomes that forecasts may use, in the calendar's rows after the fitted ones."""
    calendar, name = joined.calendar, fit.outcome_name
    is_used = joined.is_wanted & (one_step | ~joined.is_future)
    if not one_step and (column := outcome_column(reach)):
        calendar = _without(calendar, column, joined.is_future)
    outcome = Evaluator(calendar, fit.recipe, {}).numbers(str(fit.recipe.formula.outcome))
    outcome = np.where(is_used, outcome, np.nan)
    calendar.table.require(name, ~np.isinf(outcome), outcome, "it must be finite")
    return outcome


def _without(calendar: Calendar, name: str, rows: Any) -> Calendar:
    values = calendar.table.column(name).mask(rows)
    return altered(calendar, {name: calendar.table.numbers(name, values)})


def _account(design: Design, result: pd.DataFrame) -> Rows:
    used = int(result["mean"].notna().sum())
    lost = {cause: count for cause, count in design.rows.lost.items() if cause != OUTSIDE_SUBSET}
    if unfed := int(np.sum(design.positions < len(result))) - used:
        lost["after a row that has no forecast"] = unfed
    return Rows(used, lost if used < len(result) else {})


class _Paths:
    """Walks along each series, with a path for each draw. Yields each of the design's rows that
    can be served, with its expected outcomes and its new ones."""

    def __init__(
        self,
        fit: RegressionPosterior,
        joined: Continuation,
        design: Design,
        fed_back: FedBack,
        observed: Floats,
        random: np.random.Generator,
    ) -> None:
        self._fit, self._joined, self._fed_back, self._random = fit, joined, fed_back, random
        self._places = np.searchsorted(joined.calendar.keys, design.keys)
        self._groups = joined.calendar.groups[self._places]
        self._observed = observed[self._places]
        self._check_outcomes(design)
        own = [t for t in design.terms if t is not fit.background and t.name not in fed_back.terms]
        windows = tuple(map(design.windows_of, own))
        self._model = Likelihood(fit, replace(design, terms=(*own,), windows=windows), fit.adjusted)
        self._background = Wandering(fit, self._times(design), random) if fit.background else None

    def _check_outcomes(self, design: Design) -> None:
        outcome, table = self._observed, self._joined.calendar.table.select(self._places)
        for valid, cause in self._fit.family.support(outcome, design.trials):
            table.require(self._fit.outcome_name, valid | np.isnan(outcome), outcome, cause)

    def _times(self, design: Design) -> Floats:
        if self._fit.model.time is not None:
            return design.moments
        joined = self._joined
        starts = self._fit.design.moments[joined.lasts] - joined.calendar.keys[joined.anchors]
        return np.asarray(starts[self._groups] + design.keys)

    def __iter__(self) -> Iterator[tuple[int, Floats, Floats]]:
        starts, group, has_exploded = _starts(self._fit, self._joined.lasts), -1, False
        for row, mean, side in self._predictors():
            if self._groups[row] != group:
                group = self._groups[row]
                self._history, self._run = starts[group]
                self._key = self._joined.calendar.keys[self._joined.anchors[group]]
                if self._background:
                    self._background.restart()
            if self._background:
                mean = mean + self._background.step(row)
            if not self._fit.family.is_additive:
                has_exploded |= self._fit.family.link == "log" and mean.max() > _LARGEST_LOG
                mean = np.minimum(mean, _LARGEST_LOG) if self._fed_back.is_needed else mean
            means, new = self._step(row, mean, side)
            if self._fed_back.is_needed and np.isnan(self._observed[row]):
                self._fed_back.record(self._places[row], new)
            yield row, means, new
        if has_exploded and self._fed_back.is_needed:
            warnings.warn(
                "In some draws the lagged outcome grows without limit, so the later means are "
                "meaningless. Lag its logarithm, as in log1p(lag(y, 1)).",
                stacklevel=4,
            )

    def _predictors(self) -> Iterator[tuple[int, Floats, Floats | None]]:
        """Without the background. Each is worked out only once the row before is recorded."""
        model, predictor = self._model, self._model.predictor
        for rows in predictor.blocks():
            means, sides = predictor.mean(rows), model.side(rows)
            for place, row in enumerate(range(rows.start, rows.stop)):
                mean, side = means[place], None if sides is None else sides[place]
                if self._fed_back.is_needed:
                    if (parts := self._fed_back.predictors(self._places[row])) is None:
                        continue
                    one = slice(row, row + 1)
                    mean = parts[0] + sum(effect(one)[0] for effect in predictor.effects.values())
                    side = side if parts[1] is None else parts[1] + model.side_offsets[row]
                yield row, mean, side

    def _step(self, row: int, mean: Floats, side: Floats | None) -> tuple[Floats, Floats]:
        key, stride = self._model.design.keys[row], self._fit.design.stride
        history, run, observed = self._history, self._run, self._observed[row]

        def describe(quantity: Quantity, outcome: float = 0) -> tuple[Floats, Floats]:
            return self._model.one_row(
                quantity, row, mean, side, history, run, outcome, self._random
            )

        skipped = round((key - self._key) / stride) - 1 if self._fit.plan.order else 0
        for _ in range(min(skipped, _MEMORY)):  # rows like this one stand for those of a gap
            history, run = describe(Quantity.DRAW)[1], run + 1
        means, (new, after) = describe(Quantity.EXPECTED)[0], describe(Quantity.DRAW)
        if is_known := not np.isnan(observed):
            if self._background:
                mean = mean + self._background.learn(observed, new)
            after = describe(Quantity.EXPECTED, observed)[1]
        if is_known or key - self._key >= stride:  # the errors move at the outcome's own spacing
            self._history, self._run, self._key = after, run + 1, key
        return means, new


def _starts(fit: RegressionPosterior, lasts: Integers) -> list[tuple[Floats | None, int]]:
    """After each of these rows: the latest errors or the level, and how many rows they rest on."""
    if not (order := fit.plan.order):
        return [(None, 0)] * len(lasts)
    runs = predecessors(fit.design.continues)[lasts] + 1
    sizes = np.minimum(runs, order if fit.family.is_additive else _MEMORY)
    ends = sizes.cumsum()
    rows = np.repeat(lasts + 1 - ends, sizes) + np.arange(ends[-1])
    model = Likelihood(fit, fit.design.select(rows, "earlier"), fit.adjusted)
    return [(model.history_after(end - 1), size) for end, size in zip(ends, sizes, strict=True)]
