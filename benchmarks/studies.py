"""Simulated studies with known answers."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.signal import lfilter

Array = NDArray[np.float64]
DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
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


def decay(total: float, max_lag: int) -> Array:
    shape = np.exp(-5 * np.arange(max_lag + 1) / max_lag)
    return total * shape / shape.sum()


def _series(x: Array, y: Array, step: str, curve: Array, **options: Any) -> Study:
    table = pd.DataFrame({"date": pd.date_range("2000", periods=len(x), freq=step), "x": x, "y": y})
    return Study(table, f"y ~ dl(x, {len(curve) - 1})", {"time": "date", **options}, curve)


# One series, whose outcome moves with time for reasons of its own.


def walks(seed: int, size: int = 200, drift: float = 0.5, total: float = 0.0) -> Study:
    rng, curve = np.random.default_rng(seed), decay(total, 8)
    x, own = np.cumsum(drift + rng.standard_normal((2, size)), axis=1)
    return _series(x, lagged(x, curve) + own, "MS", curve)


def trends(seed: int, size: int = 200, power: float = 1.0, total: float = 0.5) -> Study:
    rng, curve = np.random.default_rng(seed), decay(total, 8)
    x, own = 6 * np.linspace(0, 1, size) ** power + persistent(rng, (2, size), 0.5)
    return _series(x, lagged(x, curve) + own, "MS", curve)


def faint_drift(seed: int, size: int = 1500, share: float = 0.05, memory: float = 0.99) -> Study:
    rng, curve = np.random.default_rng(seed), decay(0.2, 20)
    x = persistent(rng, size, 0.97)
    own = share**0.5 * persistent(rng, size, memory) + (1 - share) ** 0.5 * rng.normal(size=size)
    return _series(x, lagged(x, curve) + own, "D", curve)


def drifting_counts(seed: int, size: int = 1500, mean: float = 10, spread: float = 0.06) -> Study:
    rng, curve = np.random.default_rng(seed), decay(0.1, 20)
    x = persistent(rng, size, 0.9)
    rate = mean * np.exp(lagged(x, curve) + spread * persistent(rng, size, 0.98))
    return _series(x, rng.poisson(rate), "D", curve, family="negbin")


def seasons(seed: int, years: int = 6, mean: float = 40, peak: float = 15) -> Study:
    """The exposure peaks in summer, and the outcome near day `peak`, with a size for each year."""
    rng, curve, day = np.random.default_rng(seed), decay(0.03, 14), np.arange(365 * years)
    x = -np.cos(2 * np.pi * day / 365.25) + 0.7 * persistent(rng, len(day), 0.7)
    winter = np.exp(2 * np.cos(2 * np.pi * (day - peak) / 365.25) - 2)
    size = rng.lognormal(np.log(0.3), 0.3, years + 1)[(day + 180) // 365]
    rate = mean * np.exp(lagged(x, curve) + size * winter)
    return _series(x, rng.poisson(rate), "D", curve, family="negbin")


def serial_strata(seed: int, size: int = 1461, mean: float = 50, spread: float = 0.12) -> Study:
    rng, curve = np.random.default_rng(seed), decay(0.03, 7)
    x = persistent(rng, size, 0.7)
    rate = mean * np.exp(lagged(x, curve) + spread * persistent(rng, size, 0.8))
    study = _series(x, rng.poisson(rate), "D", curve, family="negbin", strata=["month", "dow"])
    study.table["month"] = study.table["date"].dt.strftime("%Y-%m")
    study.table["dow"] = study.table["date"].dt.dayofweek
    return study


def rare_outcome(seed: int, size: int = 600, every: int = 3, memory: float = 0.8) -> Study:
    """A monthly exposure, and an outcome that is seen only every few months."""
    rng, curve = np.random.default_rng(seed), decay(1.0, 11)
    x, y = 2 * persistent(rng, size, 0.9), np.full(size, np.nan)
    seen = slice(every - 1, None, every)
    y[seen] = lagged(x, curve)[seen] + 1.6 * persistent(rng, len(y[seen]), memory)
    return _series(x, y, "MS", curve)


# Panels.


def _panel(x: Array, y: Array, curve: Array) -> Study:
    unit, period = np.indices(x.shape).reshape(2, -1)
    table = pd.DataFrame({"unit": unit, "period": period, "x": x.ravel(), "y": y.ravel()})
    return Study(table, f"y ~ dl(x, {len(curve) - 1})", {"time": "period", "group": "unit"}, curve)


def shared_shocks(seed: int, units: int = 30, periods: int = 60, common: float = 0.5) -> Study:
    """`common` is the share of the exposure's variance that all units have in common."""
    rng, curve, shape = np.random.default_rng(seed), decay(1.0, 4), (units, periods)
    x = (1 - common) ** 0.5 * rng.normal(size=shape) + common**0.5 * rng.normal(size=periods)
    own = (
        0.7 * rng.normal(size=shape) + 0.7 * rng.normal(size=periods) + rng.normal(size=(units, 1))
    )
    return _panel(x, lagged(x, curve) + own, curve)


def national_exposure(seed: int, **options: Any) -> Study:
    return shared_shocks(seed, common=1.0, **options)


def varying_strength(seed: int, units: int = 30, periods: int = 60, spread: float = 1.0) -> Study:
    """Each unit has its own multiple of the curve. The truth is the population's mean curve."""
    rng, curve = np.random.default_rng(seed), decay(1.0, 4)
    x, strength = rng.normal(size=(units, periods)), rng.normal(1, spread, (units, 1))
    study = _panel(x, strength * lagged(x, curve) + rng.normal(size=x.shape), curve)
    study.more["totals"] = strength.ravel()
    return study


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


AWKWARD = [
    walks,
    trends,
    faint_drift,
    drifting_counts,
    seasons,
    serial_strata,
    rare_outcome,
    shared_shocks,
    national_exposure,
    varying_strength,
    districts,
]


def modified(seed: int, size: int = 3000, change: float = 0.6, delay: float = 3.0) -> Study:
    """The curve grows and comes later as the modifier m goes from -1 to 1. With `change=0` and
    `delay=0` it does not vary. `more["curve_at"](m)` is the truth."""
    rng, lags = np.random.default_rng(seed), np.arange(21)

    def curve_at(m: Any) -> Array:
        m = np.asarray(m)[..., None]
        return 0.08 * (1 + change * m) * np.exp(-0.5 * ((lags - 5 - delay * m) / 2.5) ** 2)

    x, m = persistent(rng, size + 20, 0.6), rng.uniform(-1, 1, size + 20)
    windows = np.lib.stride_tricks.sliding_window_view(x, 21)[:, ::-1]
    signal = np.r_[np.zeros(20), (windows * curve_at(m[20:])).sum(axis=1)]
    study = _series(x, signal + 0.5 * rng.standard_normal(size + 20), "D", curve_at(0.0))
    study.table["m"], study.more["curve_at"] = m, curve_at
    return study


# Temperature and deaths.


def cities(seed: int, count: int = 20, mean: float = 60, power: float = 2.0) -> Study:
    """Each city has London's weather from other years, and its own U-shaped response.
    `more["truth"]` has, for each, the exposure of least risk, the log relative risks against it at
    the 1st and 99th percentiles, and the backward attributable fraction."""
    rng = np.random.default_rng(seed)
    london = pd.read_csv(DATA / "london.csv", parse_dates=["date"])
    slow, quick = np.exp(-np.arange(22) / 7) * (np.arange(22) > 0), np.exp(-np.arange(22) / 1.2)
    tables, truth = [], {}
    for name in (f"city {number}" for number in range(count)):
        x = np.roll(london["tmean"], round(365.25 * rng.integers(14)))
        x = x + rng.normal(0, 0.5, len(x)) + rng.normal(0, 3)
        low, least, high = np.percentile(x, [1, np.clip(rng.normal(78, 10), 50, 95), 99])
        cold, heat = rng.normal(0.3, 0.06), 0.2 * rng.lognormal(0, 0.3)
        log_risk = lagged(
            cold * (np.maximum(least - x, 0) / (least - low)) ** power, slow / slow.sum()
        )
        log_risk += lagged(
            heat * (np.maximum(x - least, 0) / (high - least)) ** 2, quick / quick.sum()
        )
        y = rng.poisson(mean * np.exp(log_risk + 0.08 * np.cos(2 * np.pi * london["yday"] / 365)))
        fraction = np.average(1 - np.exp(-log_risk[21:]), weights=y[21:])
        truth[name] = least, low, high, cold, heat, fraction
        tables.append(pd.DataFrame({"city": name, "date": london["date"], "x": x, "y": y}))
    formula = 'y ~ dl(x, 21, shape="spline") + ns(date, per_year=8)'
    options = {"by": "city", "time": "date", "family": "poisson"}  # for lw.fit_many
    known = pd.DataFrame(truth, index=["least", "low", "high", "cold", "heat", "fraction"]).T
    return Study(pd.concat(tables), formula, options, np.array([]), {"truth": known})


# People, followed until an event.


def follow_up(seed: int, people: int = 2000, steps: int = 120, risk: float = 0.003) -> Study:
    """A row for each person and step, until an event or censoring. Exposure starts at entry."""
    rng, lags = np.random.default_rng(seed), np.arange(31)
    curve = 0.08 * np.exp(-0.5 * ((lags - 6) / 3) ** 2)
    x = (persistent(rng, (people, steps), 0.85) > 0.4) * rng.integers(1, 3, (people, 1))
    age = rng.normal(0, 1, (people, 1))
    hazard = risk * (0.5 + np.arange(steps) / steps) * np.exp(lagged(1.0 * x, curve) + 0.4 * age)
    event = rng.random(x.shape) < -np.expm1(-hazard)
    is_followed = np.arange(steps) < rng.integers(steps // 3, 2 * steps, (people, 1))
    person, step = np.nonzero(is_followed & (event.cumsum(axis=1) - event == 0))
    columns = {"person": person, "step": step, "age": age[person, 0], "x": x[person, step]}
    table = pd.DataFrame(columns).assign(event=event[person, step].astype(int))
    options = {"family": "cox", "time": "step", "group": "person"}
    return Study(table, "event ~ dl(x, 30, before=0) + age", options, curve)
