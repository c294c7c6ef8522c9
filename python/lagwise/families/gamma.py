"""A positive outcome whose spread is proportional to its mean, such as a cost or a river's flow."""

from collections.abc import Iterator, Mapping
from typing import ClassVar

import numpy as np

from lagwise.base.arrays import Flags, Floats, Integers
from lagwise.base.errors import DataError
from lagwise.families.family import Family
from lagwise.tables.magnitudes import is_constant


class Gamma(Family):
    name, title, reference = "gamma", "Gamma", "gamma"
    simulated: ClassVar = {**Family.simulated, "shape": 10.0}

    def support(self, outcome: Floats, trials: Floats | None) -> Iterator[tuple[Flags, str]]:
        yield outcome > 0, "family='gamma' needs values above zero"

    def require_information(
        self, name: str, outcome: Floats, trials: Floats, strata: Integers | None
    ) -> None:
        if is_constant(outcome):
            raise DataError(f"the outcome {name!r} is constant in the rows used")

    def variance(self, mean: Floats, trials: Floats | None) -> Floats:
        return mean**2

    def simulate(
        self, signal: Floats, settings: Mapping[str, float], rng: np.random.Generator
    ) -> Floats:
        shape = settings["shape"]
        return np.asarray(rng.gamma(shape, settings["mean"] * np.exp(signal) / shape))
