"""The times at which a spline of time can be believed: those fitted, and one more knot spacing."""

import ast
from typing import Any

import numpy as np
import pandas as pd

from lagwise.base.arrays import Flags, Floats
from lagwise.formula.evaluation import Evaluator
from lagwise.formula.parsing import called_function
from lagwise.formula.splines import Spline, as_days, is_dates

_CURVES = ("bs", "cr", "cs", "poly")


def past_time_span(factor: str, value: Any, evaluator: Evaluator, is_time_series: bool) -> Flags:
    """The rows beyond the factor's span. The fitted table sets it, if the factor follows time."""
    recipe, nowhere = evaluator.recipe, np.zeros(1, bool)
    if not isinstance(value, Spline) and called_function(factor) not in _CURVES:
        return nowhere
    call: Any = ast.parse(factor, mode="eval").body
    given = evaluator.value(ast.unparse([*call.args, *(k.value for k in call.keywords)][0]))
    is_date = isinstance(given, pd.Series) and is_dates(given)
    if isinstance(value, Spline):
        times, is_date = value.values, is_date or given.dtype.kind == "O"
    else:
        times = as_days(given) if is_date else np.asarray(given, dtype=np.float64)
    is_time = is_date or given is evaluator.calendar.times

    if not recipe.is_complete:
        if is_time or (is_time_series and _never_falls(times, evaluator.calendar.groups)):
            recipe.time_spans[factor] = time_span(_knots(value, times))
        return nowhere
    span = recipe.time_spans.get(factor)
    return nowhere if span is None else np.asarray((times < span[0]) | (times > span[1]))


def _never_falls(values: Floats, groups: Any) -> bool:
    """Such as a day's number or a year, beside a column of dates."""
    known = ~np.isnan(values)
    steps = np.diff(values[known])[np.diff(groups[known]) == 0]
    return bool((steps >= 0).all() and (steps > 0).any())


def _knots(value: Any, times: Floats) -> Floats:
    """formulaic's curves count as having a knot for each column."""
    if isinstance(value, Spline):
        return value.knots
    columns = len(value) if isinstance(value, dict) else 1
    return np.linspace(np.nanmin(times), np.nanmax(times), columns + 1)


def time_span(knots: Floats) -> list[float]:
    spacing = np.median(np.diff(knots))
    return [float(knots[0] - spacing), float(knots[-1] + spacing)]
