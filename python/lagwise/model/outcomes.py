"""Checks that an outcome suits its family, and drops the rows that say nothing."""

import numpy as np

from lagwise.base.arrays import Flags, Floats, Integers
from lagwise.families import FAMILIES
from lagwise.families.counts import WHOLE, are_counts
from lagwise.formula.parsing import display
from lagwise.tables.rows import NO_TRIALS
from lagwise.terms.term import Reading


def check_outcome(
    reading: Reading,
    outcome: Floats,
    trials: Floats | None,
    weights: Floats | None,
    strata: Integers | None,
) -> None:
    rows, spec = reading.rows, reading.evaluator.recipe.specification

    def require(column: object, valid: Flags, values: Floats, cause: str) -> None:
        reading.evaluator.table.require(display(str(column)), valid | ~rows.kept, values, cause)

    if trials is not None:
        require(spec.trials, are_counts(trials), trials, WHOLE)
    for valid, cause in FAMILIES[spec.family].support(outcome, trials):
        require(reading.outcome, valid, outcome, cause)
    if trials is not None:
        rows.drop(trials == 0, NO_TRIALS)
    if weights is not None:
        require(spec.weights, weights >= 0, weights, "a weight cannot be negative")
        rows.drop(weights == 0, "with zero weight")
    if strata is not None:
        totals = np.bincount(strata, np.where(rows.kept, outcome, 0))
        rows.drop(totals[strata] == 0, "in a stratum with only zeros")
        rows.drop(np.bincount(strata, rows.kept)[strata] == 1, "alone in their stratum")
