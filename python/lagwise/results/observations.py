"""The outcome's distribution in each row of a design, in each draw."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from lagwise.arrays import Floats
from lagwise.design.design import Design
from lagwise.results.parameters import pooled
from lagwise.results.predictor import Predictor


@dataclass(frozen=True)
class Observations:
    """Each method returns (rows, draws), on the outcome's scale, and takes no earlier outcome."""

    predictor: Predictor
    sigma: Floats  # of an error, not of its innovation

    @staticmethod
    def of(family: str, posterior: xr.Dataset, design: Design) -> "Observations":
        return Observations(Predictor.of(posterior, design), pooled(posterior["sigma"]))

    def expected(self, rows: slice) -> Floats:
        return self.predictor.mean(rows)

    def draw(self, rows: slice, random: np.random.Generator) -> Floats:
        mean = self.expected(rows)
        return mean + self.sigma * random.standard_normal(mean.shape)
