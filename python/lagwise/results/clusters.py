"""The sets of rows within which the robust step allows errors to be related in any way."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import fft, sparse

from lagwise.base import limits
from lagwise.base.arrays import Flags, Floats, Integers
from lagwise.formula.covariates import indicators
from lagwise.results.posterior import RegressionPosterior

UNEVEN = "vary in size"
_FEWEST_WAVES = 8
_LARGEST_SHARE = 0.75  # of the rows' squared pulls, in one group
_MOST_TIMES = 1 << 15  # more are joined with their neighbours


def squares(halves: Floats) -> Floats:
    """Each column is given twice, from the two halves of the draws. Their product is free of Monte
    Carlo variance."""
    return np.asarray(np.multiply(*np.split(halves, 2, axis=1)))


@dataclass(frozen=True)
class Clusters:
    cause: str  # what the errors do, if these clusters widen an interval
    codes: Integers  # each row's, numbered from zero
    are_rows: bool = False  # or strata: the units that the model takes to be independent

    @property
    def count(self) -> int:
        return int(self.codes.max()) + 1

    @property
    def freedom(self) -> int:
        return self.count - 1

    def sums(self, values: Floats) -> Floats:
        return np.asarray(indicators(self.codes, self.count).T @ values)

    def errors(self, values: Floats) -> Floats:
        """Nearly independent numbers, whose squares add up to the variance of each column's sum."""
        sums = self.sums(values)
        return np.asarray((sums - sums.mean(axis=0)) * np.sqrt(self.count / self.freedom))

    def holds(self, columns: sparse.csr_array) -> Flags:
        """Which columns are zero outside one cluster."""
        touched = indicators(self.codes, self.count).T @ abs(columns)
        return np.asarray((touched > 0).sum(axis=0) == 1)


class Groups(Clusters):
    """They say nothing of an effect that rests on one of them, as a subgroup's curve can. Its pulls
    there add up to the prior's, which is no error."""

    def errors(self, values: Floats) -> Floats:
        spreads = self.sums(squares(values))
        is_shared = spreads.max(axis=0) < _LARGEST_SHARE * spreads.sum(axis=0)
        return np.asarray(super().errors(values) * np.tile(is_shared, 2))


class Times(Clusters):
    """Neighbouring times are related too. Slow cosines weigh them as blocks of time would, but have
    no edges. Their number is the rule of Lazarus, Lewis, Stock and Watson (2018)."""

    @property
    def freedom(self) -> int:
        return min(max(round(0.4 * self.count ** (2 / 3)), _FEWEST_WAVES), self.count - 1)

    def errors(self, values: Floats) -> Floats:
        waves = fft.dct(self.sums(values), axis=0, norm="ortho")[1 : self.freedom + 1]
        return np.asarray(waves * np.sqrt(self.count / self.freedom))


def clusterings(fit: RegressionPosterior) -> Iterator[Clusters]:
    design, model = fit.design, fit.model
    units = np.arange(design.rows.used) if design.strata is None else design.strata
    # Where people are the units, a step's shock cancels from its risk set. They take the rows'
    # place, so they judge even an effect that rests on one of them.
    of_people = fit.family.has_risk_sets and design.groups is not None
    found = [] if of_people else [Clusters(UNEVEN, units, are_rows=True)]
    if design.is_time_series and not of_people:
        times, places = np.unique(design.moments, return_inverse=True)
        found.append(
            Times("are correlated over time", places * min(len(times), _MOST_TIMES) // len(times))
        )
    for name, codes, kind in (
        (model.group, design.groups, Clusters if of_people else Groups),
        (model.robust, design.clusters, Groups),
    ):
        if codes is not None:
            found.append(kind(f"are correlated within each {name}", codes))
    return (each for each in found if each.count >= limits.FEWEST_CLUSTERS)
