"""Series with known lag curves, for testing methods and for planning studies."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from lagwise.base import limits
from lagwise.base.arrays import Floats
from lagwise.base.errors import whole_number
from lagwise.families import family_named

_USUAL_SIZE = 500
_USUAL_MAX_LAG = 50
_RUN_IN = 200


def _bump(lag: Floats, centre: float, width: float) -> Floats:
    return np.exp(-0.5 * ((lag - centre) / width) ** 2)


CURVES: dict[str, Callable[[Floats], Floats]] = {
    "decay": lambda lag: 0.1 * np.exp(-lag / 5),
    "delayed": lambda lag: 0.1 * (lag / 6) ** 2 * np.exp(2 - lag / 3),
    "flat": lambda lag: 0.0 * lag,
    "displacement": lambda lag: 0.1 * np.exp(-lag / 2.5) - 0.03 * _bump(lag, 9, 4),
    "sharp": lambda lag: 0.1 * _bump(lag, 3, 1.2),
    "instant": lambda lag: 0.1 * (lag == 0),
    "one_week": lambda lag: 0.1 * (lag == 7),
    "window": lambda lag: np.where((lag >= 3) & (lag <= 12), 0.05, 0.0),
    "broad": lambda lag: 0.04 * _bump(lag, 18, 8),
    "two_peaks": lambda lag: 0.08 * _bump(lag, 2, 1.5) + 0.04 * _bump(lag, 20, 3),
    "faint": lambda lag: 0.01 * np.exp(-lag / 6),
    "long_tail": lambda lag: 0.02 * np.exp(-lag / 2) + 0.0006 * (lag <= 40),
    "faint_late": lambda lag: 0.004 * _bump(lag, 25, 6),
}


@dataclass(frozen=True)
class Simulation:
    """An exposure, an outcome at the same steps, and the true effect at each lag."""

    x: Floats
    y: Floats
    curve: "pd.Series[float]"

    @property
    def table(self) -> pd.DataFrame:
        """The columns `time`, `x` and `y`."""
        return pd.DataFrame({"time": np.arange(len(self.x)), "x": self.x, "y": self.y})


def simulate(
    curve: Any = "decay",
    size: int | None = None,
    max_lag: int | None = None,
    *,
    family: str = "gaussian",
    exposure: Any = None,
    exposure_ar: float = 0.5,
    seed: int | np.random.Generator | None = None,
    **settings: float,
) -> Simulation:
    """Draw a series whose lag curve is known.

    Args:
        curve: The effect of one unit of exposure, on the link scale: the name of a shape, such as
            ``"delayed"``; a function of an array of lags; or the effects, lag 0 first.
        size: The number of steps; 500 by default.
        max_lag: The last lag with an effect; 50 by default.
        family: Any that `fit` takes.
        exposure: A series of your own. Values that are missing, or before its start, act as its
            mean. By default the exposure is an AR(1) series with unit innovations.
        exposure_ar: The coefficient of that series.
        seed: Makes the series repeatable.
        **settings: `mean`, the outcome's mean (a probability for binomial) at the mean exposure;
            `sigma` and `error_ar`, the innovations' scale and the coefficient of AR(1) noise on the
            link scale; and by family `nu`, `shape`, `theta` and `trials`.
    """
    settings = _checked_settings(family, settings)
    effects, rng = _effects(curve, max_lag), np.random.default_rng(seed)
    earlier = len(effects) - 1
    if exposure is None:
        size = whole_number(_USUAL_SIZE if size is None else size, "size", 1, limits.ROWS)
        _require("exposure_ar", exposure_ar, lambda value: abs(value) < 1, "between -1 and 1")
        history = _autoregression(rng.standard_normal, size + earlier, exposure_ar)
        x = history[earlier:]
    else:
        x = _own_exposure(exposure, size)
        history = np.r_[np.zeros(earlier), np.nan_to_num(x - np.nanmean(x))]
    y = _outcome(np.convolve(history, effects, "valid"), family, settings, rng)
    return Simulation(x, y, pd.Series(effects, name="effect").rename_axis("lag"))


def _effects(curve: Any, max_lag: int | None) -> Floats:
    if isinstance(curve, str):
        if curve not in CURVES:
            raise ValueError(f"a named curve must be one of {', '.join(CURVES)}, not {curve!r}")
        curve = CURVES[curve]
    if callable(curve):
        max_lag = _USUAL_MAX_LAG if max_lag is None else max_lag
        curve = curve(np.arange(whole_number(max_lag, "max_lag", 0, limits.LAG) + 1.0))
    effects = np.array(curve, dtype=float)
    if effects.ndim != 1 or not np.isfinite(effects).all():
        raise ValueError("the curve must give one finite number for each lag")
    last = whole_number(len(effects) - 1, "the curve's last lag", 0, limits.LAG)
    if max_lag is not None and max_lag != last:
        raise ValueError(f"the curve has lags 0 to {last}, but max_lag is {max_lag}")
    return effects


def _own_exposure(exposure: Any, size: int | None) -> Floats:
    x = np.array(exposure, dtype=float)
    if x.ndim != 1 or np.isinf(x).any() or np.isnan(x).all():
        raise ValueError("exposure must be one series of finite numbers")
    if size is not None and size != len(x):
        raise ValueError(f"the exposure has {len(x):,} values, but size is {size}")
    return x


def _outcome(
    signal: Floats, family: str, settings: dict[str, float], rng: np.random.Generator
) -> Floats:
    def innovations(count: int) -> Floats:
        nu = settings.get("nu")
        return rng.standard_normal(count) if nu is None else rng.standard_t(nu, count)

    if settings["sigma"]:
        signal = signal + settings["sigma"] * _autoregression(
            innovations, len(signal), settings["error_ar"]
        )
    return family_named(family).simulate(signal, settings, rng)


def _autoregression(innovations: Callable[[int], Floats], size: int, coefficient: float) -> Floats:
    from scipy.signal import lfilter

    noise = innovations(size + _RUN_IN)
    noise[0] /= np.sqrt(1 - coefficient**2)  # stationary even where the run-in is too short
    return np.asarray(lfilter([1.0], [1.0, -coefficient], noise)[_RUN_IN:], dtype=float)


def _checked_settings(family: str, given: dict[str, float]) -> dict[str, float]:
    defaults = family_named(family).simulated
    if unknown := given.keys() - defaults.keys():
        raise ValueError(
            f"family={family!r} has no setting {min(unknown)!r}; it takes {', '.join(defaults)}"
        )
    positive = (lambda value: value > 0, "positive")
    rules: dict[str, tuple[Callable[[float], bool], str]] = {
        "mean": positive if defaults["mean"] else (lambda value: True, "a finite number"),
        "sigma": (lambda value: value >= 0, "zero or more"),
        "error_ar": (lambda value: abs(value) < 1, "between -1 and 1"),
        "theta": (lambda value: 0 <= value < 1, "at least 0 and below 1"),
        "trials": (lambda value: 1 <= value < 2**53 and value % 1 == 0, "a whole number from 1"),
    }
    for name, value in given.items():
        _require(name, value, *rules.get(name, positive))
    settings = {**defaults, **given}
    if given.get("error_ar") and not settings["sigma"]:
        raise ValueError("error_ar needs a positive sigma, the scale of the noise it correlates")
    return settings


def _require(name: str, value: Any, holds: Callable[[float], bool], wanted: str) -> None:
    if not (isinstance(value, Real) and np.isfinite(float(value)) and holds(float(value))):
        raise ValueError(f"{name} must be {wanted}, not {value!r}")
