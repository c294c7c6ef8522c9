"""Reads the outcome, the offsets and the options that give each row a value, such as `weights=`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from lagwise.base.arrays import Flags, Floats, Integers
from lagwise.formula.evaluation import Evaluator
from lagwise.formula.functions import FUNCTION_NAMES
from lagwise.formula.parsing import alias, display, hide_awkward_names
from lagwise.formula.recipe import Recipe
from lagwise.model.formulas import hidden
from lagwise.tables.levels import as_levels
from lagwise.terms.term import Reading


def chosen_rows(evaluator: Evaluator, subset: Any) -> Flags:
    table = evaluator.table
    if isinstance(subset, str):
        # With its own recipe, what picks the rows stays out of the fit and its file.
        own = evaluator.with_recipe(Recipe(evaluator.recipe.specification))
        chosen = own.numbers(hide_awkward_names(subset, own.names, FUNCTION_NAMES))
    else:
        chosen = table.numbers("subset", table.align("subset", subset))
    valid = np.isnan(chosen) | (chosen == 0) | (chosen == 1)
    table.require("subset", valid, chosen, "it must be true or false in each row")
    return np.asarray(chosen == 1)


def numbers(reading: Reading, expression: str) -> Floats:
    values = reading.evaluator.numbers(expression)
    reading.drop_unless_finite(display(expression), values)
    return values


def optional_numbers(reading: Reading, source: str | int | None) -> Floats | None:
    evaluator = reading.evaluator
    if not isinstance(source, str):
        return None if source is None else np.full(len(evaluator.table), float(source))
    is_column = source in evaluator.table.names
    return numbers(reading, alias(source) if is_column else hidden(evaluator, source))


def combinations(reading: Reading, columns: Sequence[str]) -> Integers:
    names = dict.fromkeys(columns)
    codes = pd.DataFrame(
        {name: as_levels(_stratifier(reading.evaluator, name)).codes for name in names}
    )
    for name in names:
        reading.rows.drop(codes[name].to_numpy() < 0, f"missing {name}")
    return np.asarray(codes.groupby(list(names)).ngroup(), dtype=np.int64)


def _stratifier(evaluator: Evaluator, name: str) -> Any:
    """A column, or an expression such as `date.dt.month`."""
    if evaluator.table.has(name) or name.isidentifier():
        return evaluator.table.column(name)
    return evaluator.value(f"C({hidden(evaluator, name)})").values
