"""A curve over the lags of an exposure, or a surface over lags and exposures."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
import xarray as xr

from lagwise.base.arrays import Flags, Floats, Integers
from lagwise.base.records import saved
from lagwise.priors import build_prior, prior_in_words
from lagwise.priors.adaptive import sparse_knots
from lagwise.priors.prior import Prior, repeated
from lagwise.priors.surface import surface
from lagwise.tables.magnitudes import require_variation
from lagwise.terms.block import Block
from lagwise.terms.exposure_basis import ExposureBasis
from lagwise.terms.scaled_covariates import ScaledCovariates, spread
from lagwise.terms.shapes import choose_basis
from lagwise.terms.term import Term
from lagwise.terms.windows import Windows


@saved(
    "lags",
    "name text variable min_lag max_lag prior shape options is_history subgroup basis iqr "
    "before column_labels unit",
)
@dataclass(frozen=True)
class LagTerm(Term):
    """The subgroups of one `by=` share their `variable`."""

    min_lag: int
    max_lag: int
    prior: str
    shape: str
    options: Mapping[str, Any]
    is_history: bool = False  # each row came with its own lags
    subgroup: str | None = None
    basis: ExposureBasis | None = None  # of a non-linear term
    iqr: float | None = field(
        default=None, compare=False
    )  # of the exposure, where no rows are kept
    before: float | None = None  # the exposure before each series starts
    column_labels: tuple[int, ...] | None = None  # of a history
    unit: str = "lag"  # what they count

    @property
    def lags(self) -> Integers:
        return np.arange(self.min_lag, self.max_lag + 1)

    @property
    def shown_lags(self) -> Integers:
        """What the user calls them. Where feedback runs on past the labels, so do these."""
        if self.column_labels is None:
            return self.lags
        labels = np.array(self.column_labels)
        step = labels[-1] - labels[-2] if len(labels) > 1 else 1
        return np.append(labels, labels[-1] + step * np.arange(1, len(self.lags) - len(labels) + 1))

    @property
    def span(self) -> str:
        """Such as "lags 0 to 20"."""
        return f"{self.unit}s {self.shown_lags.min()} to {self.shown_lags.max()}"

    @property
    def counted(self) -> Flags:
        """The lags of the total. Leads are a placebo test, unless there is nothing else."""
        return (self.lags >= 0) | (self.max_lag < 0)

    @property
    def labels(self) -> dict[str, Any]:
        functions = {"function": np.arange(self.basis.size)} if self.basis else {}
        return {**functions, "lag": self.shown_lags}

    def settled(self, windows: Windows) -> Self:
        return self if self.shape == "linear" or self.basis else self.with_basis(windows.seen())

    def with_basis(self, exposures: Floats) -> Self:
        """With a basis for these exposures, and only its prior's options left."""
        options = dict(self.options)
        basis = choose_basis(self.name, self.shape, options, exposures)
        is_wide = basis.size > 2 and not basis.is_adaptive
        if self.prior == "adaptive" and is_wide and "lag_knots" not in options:
            options["lag_knots"] = sparse_knots(self.lags).tolist()
        return replace(self, basis=basis, options=options)

    def lacks_knots(self, prior: str) -> bool:
        return self.prior == prior and self.options.get("lag_knots") is None

    def with_knots(self, knots: Any) -> Self:
        return replace(self, options={**self.options, "lag_knots": knots})

    def effects(
        self, windows: Windows, draws: Floats, posterior: xr.Dataset
    ) -> Callable[[slice], Floats]:
        if self.basis is not None:
            windows = replace(windows, series=self.basis(windows.series))
        return partial(windows.effect, curves=draws.T)

    def is_outside(self, windows: Windows) -> Flags:
        if self.basis is None:
            return np.zeros(len(windows.starts), bool)
        before = np.append(0, np.cumsum(self.basis.is_outside(windows.series)))
        sees = before[windows.starts + windows.width] > before[windows.starts]
        return np.asarray(sees if windows.active is None else sees & windows.active)

    def directions(self) -> Iterator[tuple[str, Floats]]:
        """The totals, then their early parts and the leads. A surface's are against the median."""
        changes = {f"the total of {self.name}": np.ones(1)}
        if self.basis is not None:
            middle, *others = self.basis(self.basis.percentiles[[50, 1, 99, 15, 85]])
            ends = (f"{self.name} at its {each} percentile" for each in ("1st", "99th"))
            changes = dict(zip(ends, others - middle, strict=False))
        for name, change in changes.items():
            yield name, np.outer(change, self.counted).ravel()
        if self.basis is not None:
            yield from (("", np.outer(each - middle, self.counted).ravel()) for each in others[2:])
        order, count = self.counted.cumsum(), int(self.counted.sum())
        early = [self.counted & (order <= n) for n in sorted({1, count // 4, count // 2})]
        for lags in (each for each in (~self.counted, *early) if each.any()):
            yield from (("", np.outer(change, lags).ravel()) for change in changes.values())

    @property
    def is_default_surface(self) -> bool:
        is_adaptive = self.basis is not None and self.basis.is_adaptive
        return is_adaptive and self.prior == "adaptive" and not self.options

    def block_prior(self, log_level: tuple[float, float] | None = None) -> Prior:
        """`log_level` takes the place of a default surface's own."""
        if self.basis is not None and self.is_default_surface:
            return surface(self.lags, self.basis.groups, log_level)
        prior = build_prior(self.prior, self.lags, self.options, self.is_history)
        return repeated(prior, self.basis.groups, self.basis.is_adaptive) if self.basis else prior

    def block(self, windows: Windows, covariates: ScaledCovariates) -> Block:
        prior, baseline, centre, scale = self.block_prior(), covariates.baseline, 0.0, 1.0
        if self.basis is not None:
            series = list(np.ascontiguousarray(self.basis(windows.series).T))
        else:
            require_variation(self.name, seen := windows.seen())
            centre, scale = float(seen.mean()) if covariates.can_centre else 0.0, spread(seen)
            series = [(windows.series - centre) / scale]
        starts = windows.starts
        if (active := windows.active) is not None:
            starts = np.where(active, starts, len(windows.series))
            series = [np.append(each, np.zeros(windows.width)) for each in series]
            baseline = covariates.to_original(covariates.least_squares(active.astype(float)))
        return Block(self.name, self.labels, prior, tuple(series), starts, scale, centre, baseline)

    def prior_in_words(self, kind: str = "") -> str:
        settings = ", ".join(f"{name}={value}" for name, value in self.options.items())
        kind += f"non-linear ({self.shape}) " * (self.basis is not None)
        each = ", estimated separately in each subgroup," * (self.subgroup is not None)
        return (
            f"The {kind}effect of {self.variable} over {self.span}{each} "
            f"had {prior_in_words(self.prior)}{f' ({settings})' * bool(settings)}."
        )
