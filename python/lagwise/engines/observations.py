"""An outcome and its likelihood, as the core reads them (see cpp/families/likelihood.hpp)."""

from dataclasses import dataclass, replace

import numpy as np

from lagwise.base.arrays import Flags, Floats, Integers
from lagwise.families import Family
from lagwise.families.parameters import Parameters, parameters
from lagwise.model.design import Design

Selection = slice | Integers


@dataclass(frozen=True)
class Observations:
    family: str
    outcome: Floats
    trials: Floats
    strata: Integers  # empty if there are none
    predecessors: Integers
    order: int = 0
    constant_side: bool = False

    @staticmethod
    def of(design: Design, family: Family, order: int) -> "Observations":
        """A design made for prediction gets an outcome of zeros."""
        rows = design.rows.used
        return Observations(
            family.name,
            np.zeros(rows) if design.outcome is None else design.outcome,
            np.ones(rows) if design.trials is None else design.trials,
            np.zeros(0, np.int64) if design.strata is None else design.strata,
            predecessors(design.continues),
            order,
            family.side == "zero" and design.side is None,
        )

    @property
    def parameters(self) -> Parameters:
        return parameters(self.family, self.order, self.strata.size > 0)

    def select(self, rows: Selection) -> "Observations":
        strata = self.strata
        return replace(
            self,
            outcome=self.outcome[rows],
            trials=self.trials[rows],
            strata=np.unique(strata[rows], return_inverse=True)[1] if strata.size else strata,
            predecessors=self.predecessors[rows],
        )


def predecessors(continues: Flags) -> Integers:
    """How many rows come before each in its unbroken run."""
    places = np.arange(len(continues))
    return np.asarray(places - np.maximum.accumulate(np.where(continues, 0, places)))


def log_scale_offsets(design: Design) -> Floats:
    """What the weights add to log sigma, which is that of a row of weight 1."""
    return np.zeros(design.rows.used) if design.weights is None else -0.5 * np.log(design.weights)
