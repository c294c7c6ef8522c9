"""Checks that an outcome suits its family, and drops the rows that say nothing."""

from collections.abc import Sequence

import numpy as np

from lagwise.base.arrays import Flags, Floats, Integers
from lagwise.families import Family
from lagwise.families.counts import WHOLE, are_counts
from lagwise.formula.parsing import display
from lagwise.model.risk_sets import risk_sets
from lagwise.tables.rows import NO_TRIALS, RowFilter
from lagwise.terms.term import Call, Reading


def check_outcome(
    reading: Reading,
    outcome: Floats,
    trials: Floats | None,
    weights: Floats | None,
) -> None:
    rows, spec = reading.rows, reading.evaluator.recipe.specification
    family = spec.distribution

    def require(column: object, valid: Flags, values: Floats, cause: str) -> None:
        reading.evaluator.table.require(display(str(column)), valid | ~rows.kept, values, cause)

    if trials is not None:
        require(spec.trials, are_counts(trials), trials, WHOLE)
    for valid, cause in family.support(outcome, trials):
        require(reading.outcome, valid, outcome, cause)
    if trials is not None:
        rows.drop(trials == 0, NO_TRIALS)
    if weights is not None:
        require(spec.weights, weights >= 0, weights, "a weight cannot be negative")
        rows.drop(weights == 0, "with zero weight")


def settle_strata(
    reading: Reading,
    calls: Sequence[Call],
    outcome: Floats,
    has_outcome: Flags,
    given: Integers | None,
) -> Integers | None:
    """The sets within which rows are compared, if there are any. Silent ones lose their rows."""
    family, strata = reading.evaluator.recipe.specification.distribution, given
    if family.has_risk_sets:
        strata = risk_sets(reading, calls, outcome, has_outcome, given)
    if strata is not None:
        _drop_silent_strata(reading.rows, family, outcome, strata)
    return strata


def _drop_silent_strata(rows: RowFilter, family: Family, outcome: Floats, strata: Integers) -> None:
    totals = np.bincount(strata, np.where(rows.kept, outcome, 0))
    sizes = np.bincount(strata, rows.kept)
    for is_silent, cause in zip((totals == 0, sizes == 1), family.empty_strata, strict=True):
        rows.drop(is_silent[strata], cause)
    if family.link == "logit":
        rows.drop((totals == sizes)[strata], "in a stratum with only cases")
