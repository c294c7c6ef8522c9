"""The functions of an exposure whose lag curves make up a surface."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from lagwise.base.arrays import Flags, Floats
from lagwise.base.records import saved


@saved("spline", "knots coefficients degree groups percentiles threshold roughness")
@dataclass(frozen=True, eq=False)
class ExposureBasis:
    """Splines, given as SciPy's `BSpline` takes them, that continue as lines beyond the data."""

    knots: Floats
    coefficients: Floats  # (B-splines, functions)
    degree: int
    groups: Mapping[str, int]  # in order, the numbers of functions that share hyperparameters
    percentiles: Floats  # of the exposure, 0 to 100
    threshold: float | None = None  # an exposure at which the shape has no effect
    roughness: float = 0.0  # of detail that it misses, in posterior standard deviations

    @property
    def size(self) -> int:
        return int(self.coefficients.shape[1])

    @property
    def is_adaptive(self) -> bool:
        """Whether these are a line and its bends, which the data choose among."""
        return "line" in self.groups

    def __call__(self, exposures: Floats) -> Floats:
        """The functions' values, along a new last axis."""
        from scipy.interpolate import BSpline

        spline, ends = BSpline(self.knots, self.coefficients, self.degree), self.knots[[0, -1]]
        inside = np.clip(exposures, *ends)
        values = spline(inside)
        beyond = exposures - inside
        if (far := beyond != 0).any():
            values[far] += beyond[far, None] * spline(inside[far], nu=1)
        return np.asarray(values, dtype=np.float64)

    def detail(self, responses: Floats) -> float:
        """The size of what it misses, given draws of the response on a grid that spans the data."""
        rises = responses[:, [0, -1]] - responses[:, [responses.mean(axis=0).argmin()]]
        return self.roughness * float(rises.std(axis=0).mean())

    def span(self, count: int, trim: int = 0) -> Floats:
        """Evenly spaced exposures over the data, less `trim` per cent at each end."""
        return np.linspace(float(self.percentiles[trim]), float(self.percentiles[-1 - trim]), count)

    def is_outside(self, exposures: Floats) -> Flags:
        return np.asarray((exposures < self.percentiles[0]) | (exposures > self.percentiles[-1]))

    def locate(self, given: object, name: str) -> Floats:
        return locate(given, self.percentiles, name)


def locate(given: object, exposures: Floats, name: str, kind: str = "exposures") -> Floats:
    """Exposures from one or several numbers, or percentiles of `exposures` such as "90%"."""

    def one(value: object) -> float:
        try:
            if isinstance(value, str) and value.endswith("%"):
                return float(np.percentile(exposures, float(value[:-1])))
            if np.isfinite(number := float(value)):  # type: ignore[arg-type]
                return number
        except (TypeError, ValueError):
            pass
        raise ValueError(f"{name} takes {kind}, or percentiles such as '90%', not {value!r}")

    values = np.ravel(np.array(given, dtype=object))
    if values.size == 0:
        raise ValueError(f"{name} is empty")
    return np.array([one(value) for value in values])
