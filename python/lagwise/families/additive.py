"""Outcomes that are their mean plus noise."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from lagwise.base import limits
from lagwise.base.arrays import Floats
from lagwise.families.family import Family


class _Additive(Family):
    link, side, arguments = "identity", "scale", frozenset({"scale", "weights"})
    largest_order = limits.AR_ORDER
    ratio_of, effect_on = "exp({})", "{}"
    priors: ClassVar = {
        "nu": "Gamma(shape 2, rate 0.1) for nu - 1",
        "ar": "uniform for the errors' partial autocorrelations",
    }
    simulated: ClassVar = {"mean": 0.0, "sigma": 0.1, "error_ar": 0.2}

    def simulate(
        self, signal: Floats, settings: Mapping[str, float], rng: np.random.Generator
    ) -> Floats:
        return settings["mean"] + signal


class Gaussian(_Additive):
    name, title = "gaussian", "Gaussian"
    has_exact_sampler, heavy_tailed = True, "student"


class Student(_Additive):
    name, title = "student", "Student t"
    simulated: ClassVar = {**_Additive.simulated, "nu": 4.0}
