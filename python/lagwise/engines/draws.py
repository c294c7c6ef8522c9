"""Labels the core's draws and puts them back in the user's units."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import xarray as xr

from lagwise.base.arrays import Floats
from lagwise.engines.problem import Problem
from lagwise.mcmc.sampling import Sampling
from lagwise.priors.lag_prior import LagPrior
from lagwise.terms.scaled_covariates import ScaledCovariates

Fields = Mapping[str, Floats]  # from the core, each (chain, iteration, size)

_STATISTICS = {
    "acceptance_rate": float,
    "step_size": float,
    "n_steps": int,
    "diverging": bool,
    "proposal_acceptance": float,
    "data_passes": int,
    "moves": int,
}


class Variables:
    """Collects arrays of (chain, iteration) or (chain, iteration, labels) into a dataset."""

    def __init__(self, reserved: Sequence[str] = ()) -> None:
        self._arrays: dict[str, Any] = {}
        self._coords: dict[str, Any] = {}
        self._reserved = {"chain", "draw", *reserved}

    def add(self, name: str, values: Any, labels: Mapping[str, Any] = {}, **attrs: Any) -> None:
        while name in self._arrays or name in self._coords or name in ("chain", "draw"):
            name += "_"
        dimensions = [self._dimension(name, *pair) for pair in labels.items()]
        self._arrays[name] = (("chain", "draw", *dimensions), np.ascontiguousarray(values), attrs)

    def add_named_by_user(
        self, name: str, values: Any, labels: Mapping[str, Any], **attrs: Any
    ) -> None:
        self.add(name + "_" * (name in self._reserved), values, labels, **attrs)

    def _dimension(self, variable: str, name: str, labels: Any) -> str:
        """Variables share a dimension only where its labels are the same."""
        if name in self._arrays or not np.array_equal(self._coords.get(name, labels), labels):
            name = f"{variable}_{name}"
        self._coords[name] = np.asarray(labels)
        return name

    def dataset(self, chains: int, iterations: int) -> xr.Dataset:
        coords = {"chain": np.arange(chains), "draw": np.arange(iterations), **self._coords}
        return xr.Dataset(self._arrays, coords)


@dataclass
class Draws:
    """A sampler's output. It starts with the warm-up only where the user asked to keep that."""

    posterior: Variables = field(
        default_factory=lambda: Variables(
            ["lag", "sigma", "ar", "ar_share", "theta", "shape", "nu"]
        )
    )
    smoothness: Variables = field(default_factory=Variables)
    sample_stats: Variables = field(default_factory=Variables)
    remarks: list[str] = field(default_factory=list)

    def add_statistics(self, fields: Fields) -> None:
        for name, kind in _STATISTICS.items():
            if name in fields:
                self.sample_stats.add(name, fields[name][..., 0].astype(kind))

    def add_predictor(
        self, problem: Problem, fields: Fields, covariates: Floats, unit: float
    ) -> None:
        """`covariates` are the coefficients of the scaled columns, in the outcome's units. The lag
        coefficients in `fields` are in multiples of `unit`."""
        covariates = problem.covariates.to_original(covariates)
        for scaled, coefficients, hyperparameters in problem.spans():
            name, prior = scaled.term.name, scaled.prior
            curve = unit * scaled.curve(fields["coefficients"][..., coefficients])
            scaled.uncentre(curve, covariates)
            labels: dict[str, Any] = (
                {"function": np.arange(len(scaled.series))} if scaled.term.basis else {}
            )
            labels["lag"] = scaled.term.lags
            self.posterior.add_named_by_user(name, curve, labels, term=name)
            self.add_smoothness(name, prior, fields, coefficients, hyperparameters)
        self.add_covariates(problem.covariates, covariates, "")

    def add_smoothness(
        self,
        name: str,
        prior: LagPrior,
        fields: Fields,
        coefficients: slice,
        hyperparameters: slice,
    ) -> None:
        logs = fields["hyperparameters"][..., hyperparameters]
        for label, place in prior.reported.items():
            self.smoothness.add(f"{name}_{label}", np.exp(logs[..., place]), hyperparameter=1)
        self.smoothness.add(f"{name}_dimension", fields["leverages"][..., coefficients].sum(-1))
        if prior.places is not None:
            bends = np.flatnonzero(np.isfinite(prior.places))
            spreads = np.sqrt(fields["variances"][..., coefficients.start + bends])
            labels = {f"{name}_place": prior.places[bends]}
            self.smoothness.add(f"{name}_bend_sd", spreads, labels)

    def add_covariates(self, scaled: ScaledCovariates, coefficients: Floats, prefix: str) -> None:
        """One variable for each term. Its attributes say which original columns it holds."""
        estimated = scaled.baseline.astype(bool) & (scaled.strata is None)
        estimated[scaled.sources] = True
        for block, span in scaled.original.spans():
            columns = np.flatnonzero(estimated[span])
            values, name = coefficients[..., span.start + columns], prefix + block.name
            place = {"predictor": "side" if prefix else "mean", "columns": span.start + columns}
            if block.labels == (block.name,) and columns.size:
                self.posterior.add_named_by_user(name, values[..., 0], {}, **place)
            elif columns.size:
                labels = [prefix + block.labels[column] for column in columns]
                self.posterior.add_named_by_user(name, values, {f"{name}_column": labels}, **place)

    def add_autoregression(self, coefficients: Floats) -> None:
        if (order := coefficients.shape[-1]) == 1:
            self.posterior.add("ar", coefficients[..., 0])
        elif order:
            self.posterior.add("ar", coefficients, {"ar_lag": np.arange(1, order + 1)})


def kept_iterations(fields: Fields, sampling: Sampling) -> Fields:
    first = 0 if sampling.keep_warmup else sampling.warmup
    return {name: values[:, first:] for name, values in fields.items()}
