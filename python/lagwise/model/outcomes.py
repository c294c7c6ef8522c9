"""Checks that an outcome suits its family."""

from collections.abc import Iterator

import numpy as np

from lagwise.base.arrays import Flags, Floats, Integers
from lagwise.families import FAMILIES
from lagwise.formula.specification import Specification
from lagwise.tables.rows import RowFilter
from lagwise.tables.table import Table

_LARGEST_COUNT = 2.0**53


def check_outcome(
    table: Table,
    rows: RowFilter,
    spec: Specification,
    name: str,
    outcome: Floats,
    trials: Floats | None,
    weights: Floats | None,
) -> None:
    def require(column: object, valid: Flags, values: Floats, cause: str) -> None:
        table.require(str(column), valid | ~rows.kept, values, cause)

    def require_counts(column: object, values: Floats) -> None:
        whole = (values >= 0) & (values == np.floor(values)) & (values < _LARGEST_COUNT)
        require(column, whole, values, "a count must be a whole number, zero or more")

    if FAMILIES[spec.family].counts:
        require_counts(name, outcome)
    if trials is not None:
        require_counts(spec.trials, trials)
        require(name, outcome <= trials, outcome, "that is more than its trials")
        rows.drop(trials == 0, "with no trials")
    elif spec.family == "binomial":
        require(name, outcome <= 1, outcome, "it must be 0 or 1, unless trials= is given")
    if weights is not None:
        require(spec.weights, weights >= 0, weights, "a weight cannot be negative")
        rows.drop(weights == 0, "with zero weight")


def uninformative_strata(
    strata: Integers, outcome: Floats, kept: Flags
) -> Iterator[tuple[Flags, str]]:
    """Rows that say nothing once each stratum's total is conditioned on."""
    totals = np.bincount(strata, np.where(kept, outcome, 0))
    yield totals[strata] == 0, "in a stratum with only zeros"
    yield np.bincount(strata, kept)[strata] == 1, "alone in their stratum"
