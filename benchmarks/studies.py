"""Simulated studies with known answers."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.signal import lfilter

Array = NDArray[np.float64]
RUN_IN = 600


@dataclass(frozen=True)
class Study:
    """`lw.fit(formula, table, **options)` is the call that a user would first try."""

    table: pd.DataFrame
    formula: str
    options: dict[str, Any]
    curve: Array  # the true effect at each lag
    more: dict[str, Any] = field(default_factory=dict)


def persistent(rng: np.random.Generator, shape: Any, coefficient: float) -> Array:
    """AR(1) values with unit variance, along the last axis."""
    *leading, size = np.atleast_1d(shape)
    noise = rng.standard_normal((*leading, size + RUN_IN))
    return lfilter([np.sqrt(1 - coefficient**2)], [1, -coefficient], noise)[..., RUN_IN:]


def lagged(x: Array, curve: Array) -> Array:
    return lfilter(curve, [1], x)


def _field(rng: np.random.Generator, side: int) -> Array:
    """Smooth over a square of side by side areas, with unit variance."""
    kernel = np.exp(-0.5 * (np.subtract.outer(np.arange(side), np.arange(side)) / 2.5) ** 2)
    values = (kernel @ rng.standard_normal((side, side)) @ kernel).ravel()
    return (values - values.mean()) / values.std()


def districts(
    seed: int,
    side: int = 12,
    years: int = 12,
    mean: float = 8,
    outbreaks: float = 0.6,
    memory: float = 0.8,
) -> Study:
    """Monthly cases on a map, like dengue. Each 4 by 4 block of districts is a state, with its own
    season and outbreaks. `more` has the neighbours, and each district's true log level."""
    rng, curve = np.random.default_rng(seed), np.array([0.02, 0.06, 0.08, 0.06, 0.03, 0.01, 0])
    count, months = side * side, np.arange(12 * years)
    row, column = np.divmod(np.arange(count), side)
    state = row // 4 * -(-side // 4) + column // 4
    by_state = (state.max() + 1, len(months))
    x = 2 * np.cos(2 * np.pi * months / 12) + 0.8 * persistent(rng, len(months), 0.7)
    x = x + 0.5 * persistent(rng, by_state, 0.7)[state]
    x = x + 0.3 * persistent(rng, (count, len(months)), 0.5)
    level = 0.7 * _field(rng, side) + 0.3 * rng.standard_normal(count)
    season = 0.8 * np.cos(2 * np.pi * (months - rng.uniform(1, 4, (by_state[0], 1))) / 12)
    shocks = outbreaks * persistent(rng, by_state, memory)
    population = np.round(1e5 * rng.lognormal(0, 0.8, count))
    log_risk = lagged(x, curve) + level[:, None] + (season + shocks)[state]
    rate = mean * population[:, None] / 1e5 * np.exp(log_risk)
    district, month = np.indices(x.shape).reshape(2, -1)
    table = pd.DataFrame(
        {
            "district": district,
            "state": state[district],
            "date": pd.date_range("2001", periods=len(months), freq="MS")[month],
            "month": month % 12 + 1,
            "population": population[district],
            "x": x.ravel(),
            "y": rng.negative_binomial(4, 4 / (4 + rate)).ravel(),
        }
    )
    pairs = [(a, a + 1) for a in range(count) if (a + 1) % side]
    pairs += [(a, a + side) for a in range(count - side)]
    options = {"time": "date", "group": "district", "family": "negbin"}
    more = {"edges": pd.DataFrame(pairs, columns=["a", "b"]), "levels": level}
    return Study(table, "y ~ dl(x, 6) + offset(log(population))", options, curve, more)
