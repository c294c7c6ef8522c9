"""Finds the columns of a model that seem to hold codes for missing values, such as -999."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from lagwise.base.arrays import Floats
from lagwise.formula.evaluation import Evaluator
from lagwise.tables.joining import about_exposures
from lagwise.tables.missing_codes import find_codes, refuse_codes


def suspects(evaluator: Evaluator) -> Iterator[tuple[str, Floats, Callable[[], None]]]:
    """The columns read so far that seem to have missing codes, each with those and its refusal.
    A scenario may hold anything."""
    spec = evaluator.recipe.specification
    if evaluator.recipe.is_complete or spec.extremes == "keep":
        return
    for each in filter(None, [evaluator, evaluator.series]):
        refuse = refuse_codes if each is evaluator else about_exposures()(refuse_codes)
        for name, values in each.numbers_read.items():
            codes = np.setdiff1d(find_codes(values), [*each.matched])
            if codes.size and name not in (spec.group, spec.robust, *spec.strata):
                yield name, codes, partial(refuse, each.table, name, values, codes)
