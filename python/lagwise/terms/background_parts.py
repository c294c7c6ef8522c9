"""The ways in which an outcome moves with time."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.polynomial import legendre
from scipy import linalg, sparse

from lagwise.base.arrays import Floats, Integers
from lagwise.base.records import saved
from lagwise.formula.covariates import indicators
from lagwise.priors.prior import learned_scale
from lagwise.tables.steps import DAY_SECONDS
from lagwise.terms.sparse_block import Part

# From a number of neighbouring parts that name the same function, the core's prior of them all.
Variances = Callable[[int], dict[str, Any]]

_PHASES = 336  # the half hours of a week. The core works out each distinct row only once
_SHARES_SD = 2.5  # of the log odds of any two


def wide(count: int) -> dict[str, Any]:
    return {"kind": "fixed", "size": count, "variance": 5.0**2}


def _own(count: int) -> dict[str, Any]:
    return {"kind": "joint", "parts": [learned_scale(1)] * count}


def _shared(count: int) -> dict[str, Any]:
    """One log-normal scale, as likely to be a ten-thousandth of the unit as one. Under a flatter
    prior the slow parts would never quite fade, and would widen every total. Each can mimic the
    others, so they share it out, or their posterior would have several modes."""
    shares = _SHARES_SD * linalg.helmert(count).T / np.sqrt(2)
    return {"kind": "spread", "loadings": shares, "log_scale": (np.log(0.01), 2.5)}


class BackgroundPart(ABC):
    """Its methods take times, as numbers."""

    title: str
    is_slow: ClassVar[bool] = True  # it hardly changes from one time to the next
    # It is left out if the formula's other terms leave less than this share of it.
    negligible: ClassVar[float] = 0.01

    @property
    def variances(self) -> Variances:
        return _shared

    @property
    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def functions(self, times: Floats) -> sparse.csr_array: ...

    def tabulated(self, times: Floats) -> tuple[sparse.csr_array, Integers]:
        """Rows of its functions, which may be far fewer than the times, and each time's row."""
        return self.functions(times), np.arange(len(times))

    def in_words(self) -> str:
        return self.title

    def prior(self, loadings: sparse.csc_array, means: Floats) -> Part:
        """`means` are those of its functions over the rows."""
        return Part.of(loadings)

    def unseen(self, times: Floats, fitted: Floats) -> Floats:
        """The standard deviation of what its coefficients leave open, in units of its scale."""
        return np.zeros(len(times))

    @property
    def memory(self) -> float:
        """The time over which that fades."""
        return np.inf


def _held(times: Floats, first: float, last: float) -> Floats:
    """Nothing is extrapolated further than the data are long, so that it stays finite."""
    return times.clip(2 * first - last, 2 * last - first)


def _distances(times: Floats, fitted: Floats) -> Floats:
    """From the fitted times: the variance of a Brownian bridge between the nearest two."""
    ends = np.r_[-np.inf, fitted, np.inf]
    after = np.searchsorted(ends, times)
    with np.errstate(divide="ignore"):
        return np.asarray(1 / (1 / (times - ends[after - 1]) + 1 / (ends[after] - times)))


@dataclass(frozen=True)
class _OverSpan(BackgroundPart):
    first: float
    last: float

    def _shares(self, times: Floats) -> Floats:
        """From 0 at the first time to 1 at the last."""
        return (_held(times, self.first, self.last) - self.first) / (self.last - self.first)


@dataclass(frozen=True)
class _OnKnots(BackgroundPart):
    """Values at the knots, joined by straight lines and held beyond the ends."""

    knots: Floats
    negligible = 0.55

    @property
    def size(self) -> int:
        return len(self.knots)

    def functions(self, times: Floats) -> sparse.csr_array:
        places = np.interp(times, self.knots, np.arange(self.size))
        before = np.minimum(places.astype(np.int64), self.size - 2)
        weights = np.column_stack([before + 1 - places, places - before]).ravel()
        columns, starts = (before[:, None] + [0, 1]).ravel(), 2 * np.arange(len(times) + 1)
        return sparse.csr_array((weights, columns, starts), (len(times), self.size))


@saved("trend", "first last")
@dataclass(frozen=True)
class Trend(_OverSpan):
    """Its prior is wide, since any pull to zero would pass to an exposure that trends."""

    title, size = "a trend", 1

    @property
    def variances(self) -> Variances:
        return wide

    def in_words(self) -> str:
        return "a trend, with a wide prior"

    def functions(self, times: Floats) -> sparse.csr_array:
        return sparse.csr_array(np.sqrt(12) * (self._shares(times)[:, None] - 0.5))


@saved("bends", "first last")
@dataclass(frozen=True)
class Bends(_OverSpan):
    """The trend's curvature, which a random walk would need far too many steps to follow."""

    title, size = "curvature in the trend", 3

    def in_words(self) -> str:
        return "polynomials of degree 2 to 4"

    def functions(self, times: Floats) -> sparse.csr_array:
        """Legendre's, continued as lines."""
        places = 2 * self._shares(times) - 1
        inside, series = places.clip(-1, 1), np.diag([0, 0, 2, 1, 0.5])[:, 2:]
        slopes = legendre.legval(inside, legendre.legder(series))
        return sparse.csr_array((legendre.legval(inside, series) + (places - inside) * slopes).T)


@saved("swings", "knots")
@dataclass(frozen=True)
class Swings(_OnKnots):
    """Independent values at the knots, joined by straight lines. Without them, a drift would grow
    to mimic errors that soon pass, and take with it what slow changes say of an effect."""

    title = "short-term variation"

    def in_words(self) -> str:
        return f"independent values at {self.size} knots"

    @property
    def memory(self) -> float:
        return float(np.median(np.diff(self.knots)))

    @property
    def _typical(self) -> float:
        """Its steps are as large as a drift's of the same scale. The data pin the steps down, so
        the scale that the two share then hardly depends on how they share it."""
        return float(np.sqrt(3 / (len(self.knots) - 1)))

    def functions(self, times: Floats) -> sparse.csr_array:
        """Past the knots it dies away over one more spacing."""
        beyond = np.abs(times - times.clip(self.knots[0], self.knots[-1]))
        left = (1 - beyond / self.memory).clip(0)
        return sparse.csr_array(sparse.diags_array(self._typical * left) @ super().functions(times))

    def prior(self, loadings: sparse.csc_array, means: Floats) -> Part:
        return Part.of(loadings, None, means[None])

    def unseen(self, times: Floats, fitted: Floats) -> Floats:
        shares = 2 * _distances(times, fitted) / self.memory
        return np.asarray(self._typical * np.sqrt(shares.clip(max=1)))


@saved("drift", "knots")
@dataclass(frozen=True)
class Drift(_OnKnots):
    """Brownian motion at the knots, joined by straight lines."""

    title = "a slow drift"

    def in_words(self) -> str:
        return f"a random walk on {self.size} knots"

    @property
    def _rate(self) -> float:
        """The variance for each unit of time that gives a mean square of 1 about the mean."""
        return 6 / float(np.ptp(self.knots))

    def prior(self, loadings: sparse.csc_array, means: Floats) -> Part:
        steps = (
            np.diff(np.eye(self.size), axis=0) / np.sqrt(self._rate * np.diff(self.knots))[:, None]
        )
        return Part.of(loadings, steps.T @ steps, means[None])

    def unseen(self, times: Floats, fitted: Floats) -> Floats:
        return np.sqrt(self._rate * _distances(_held(times, fitted[0], fitted[-1]), fitted))


@saved("cycle", "title period orders is_wide time_zone")
@dataclass(frozen=True)
class Cycle(BackgroundPart):
    """Harmonics of a period. The lowest have the most room."""

    title: str
    period: float
    orders: range
    is_wide: bool = False  # its prior, as a trend's is and for the same reason
    time_zone: str | None = None  # whose clock it follows
    negligible, is_slow = 0.4, False

    @property
    def size(self) -> int:
        return 2 * len(self.orders)

    @property
    def variances(self) -> Variances:
        return wide if self.is_wide else _own

    def in_words(self) -> str:
        first, last = self.orders[0], self.orders[-1]
        orders = f"harmonic {first}" if first == last else f"harmonics {first} to {last}"
        clock = f" by the clock of {self.time_zone}" * bool(self.time_zone)
        return f"{orders} of {self.title}{clock}{', with a wide prior' * self.is_wide}"

    def functions(self, times: Floats) -> sparse.csr_array:
        table, places = self.tabulated(times)
        return table[places]

    def tabulated(self, times: Floats) -> tuple[sparse.csr_array, Integers]:
        turns = (times + offsets(times, self.time_zone)) / self.period
        places, phases = np.round(turns * _PHASES).astype(np.int64), np.arange(_PHASES) / _PHASES
        waves = np.exp(2j * np.pi * np.outer(phases, self.orders)) / np.square(self.orders)
        return sparse.csr_array(np.c_[waves.real, waves.imag]), places % _PHASES


def offsets(days: Floats, time_zone: str | None) -> Floats:
    """How far the zone's clock is ahead of UTC, in days."""
    if time_zone is None:
        return np.zeros_like(days)
    dates = pd.to_datetime(np.round(days * DAY_SECONDS), unit="s", utc=True)
    ahead = dates.tz_convert(time_zone).tz_localize(None) - dates.tz_localize(None)
    return np.asarray(ahead / pd.Timedelta(days=1))


@saved("shocks", "times")
@dataclass(frozen=True)
class Shocks(BackgroundPart):
    """An independent value for each time, which all groups share."""

    times: Floats
    title, is_slow = "shocks that the groups share", False

    @property
    def size(self) -> int:
        return len(self.times)

    @property
    def variances(self) -> Variances:
        return _own

    def functions(self, times: Floats) -> sparse.csr_array:
        places = np.searchsorted(self.times, times).clip(max=self.size - 1)
        is_fitted = sparse.diags_array(1.0 * (self.times[places] == times))
        return sparse.csr_array(is_fitted @ indicators(places, self.size))

    def unseen(self, times: Floats, fitted: Floats) -> Floats:
        return np.where(np.isin(times, self.times), 0.0, 1.0)

    @property
    def memory(self) -> float:
        return float(np.diff(self.times).min() / 1000)
