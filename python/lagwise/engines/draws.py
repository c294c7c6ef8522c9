"""Labels the core's draws and puts them back in the user's units."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lagwise.base.arrays import Floats, spans
from lagwise.base.notes import Note
from lagwise.engines.problem import Fields, Problem, with_spans
from lagwise.families import FAMILIES
from lagwise.families.parameters import parameters
from lagwise.mcmc.sampling import Sampling
from lagwise.mcmc.variables import Variables
from lagwise.priors.prior import Prior
from lagwise.terms.scaled_covariates import ScaledCovariates
from lagwise.terms.sparse_block import SparseBlock

_STATISTICS = {
    "acceptance_rate": float,
    "step_size": float,
    "n_steps": int,
    "diverging": bool,
    "proposal_acceptance": float,
    "data_passes": int,
    "moves": int,
}


def _reserved_names() -> Iterator[str]:
    yield "lag"
    for found in (parameters(name, 1, False) for name in FAMILIES):
        yield from (each.name for each in (found.side, *found.scalars) if each)


@dataclass
class Draws:
    """A sampler's output. It starts with the warm-up only where the user asked to keep that."""

    posterior: Variables = field(default_factory=lambda: Variables(_reserved_names()))
    smoothness: Variables = field(default_factory=Variables)
    sample_stats: Variables = field(default_factory=Variables)
    notes: list[Note] = field(default_factory=list)

    def parts(self, sampling: Sampling) -> dict[str, Any]:
        """As the fields of a `Posterior`."""
        warmup = sampling.warmup if sampling.keep_warmup else 0
        found: dict[str, Any] = {"sampling": sampling, "notes": tuple(self.notes)}
        for name in ("posterior", "smoothness", "sample_stats"):
            found[name] = getattr(self, name).dataset(sampling.chains, sampling.draws, warmup)
        if warmup:
            found["warmup_posterior"] = self.posterior.dataset(sampling.chains, warmup)
        return found

    def add_statistics(self, fields: Fields) -> None:
        for name, kind in _STATISTICS.items():
            if name in fields:
                self.sample_stats.add(name, fields[name][..., 0].astype(kind))

    def add_predictor(
        self, problem: Problem, fields: Fields, covariates: Floats, unit: float
    ) -> None:
        """`covariates` are the coefficients of the scaled columns, in the outcome's units. The
        blocks' coefficients in `fields` are in multiples of `unit`."""
        covariates, others = problem.covariates.to_original(covariates), problem.sparse_blocks
        for blocks, own in problem.split(fields):
            scaled, places = own["coefficients"], [*with_spans(blocks)]
            found = {each.name: unit * each.unscaled(scaled[..., at]) for each, at in places}
            for block in blocks:
                block.amend(found)
            for other, span in zip(others, spans(each.size for each in others), strict=True):
                other.amend(found, fields["effects"][..., span], unit)
            for block, span in places:
                block.uncentre(values := found[block.name], covariates)
                self.posterior.add_named_by_user(block.name, values, block.labels, term=block.name)
                if "lag" not in block.labels:
                    self._add_variances(block.name, own["variances"][..., span])
            self.add_smoothness([(each.name, each.prior, each.size) for each in blocks], own)
        self.add_covariates(problem.covariates, covariates, "")
        self._add_sparse(others, fields, unit)

    def _add_sparse(self, blocks: Sequence[SparseBlock], fields: Fields, unit: float) -> None:
        places = spans(each.size for each in blocks), spans(len(each.parts) for each in blocks)
        for block, span, parts in zip(blocks, *places, strict=True):
            name, variances = block.name, fields["effect_variances"][..., parts]
            values = block.unscaled(fields["effects"][..., span], unit)
            self._add_variances(name, variances)
            if block.is_latent:
                self.posterior.add(name, values, block.labels, term=name, latent=1)
                self._add_latent_scales(block, np.sqrt(variances), unit)
                continue
            self.posterior.add_named_by_user(name, values, block.labels, term=name)
            for label, draws in block.parameters(unit**2 * variances).items():
                self.posterior.add(label, draws, of=name)
            self.smoothness.add(f"{name}_scale", np.sqrt(variances[..., 0]), hyperparameter=1)

    def _add_latent_scales(self, block: SparseBlock, scales: Floats, unit: float) -> None:
        """Of the parts that learn theirs, labelled by their places."""
        if learned := list(block.learned):
            name, scales = block.name, scales[..., learned]
            labels = {f"{name}_learned_part": learned}
            self.posterior.add(f"{name}_sd", unit * scales, labels, of=name, latent=1)
            self.smoothness.add(f"{name}_scale", scales, labels, hyperparameter=1)

    def _add_variances(self, name: str, variances: Floats) -> None:
        """Pooling needs them to integrate out a term without lags."""
        labels = {f"{name}_part": np.arange(variances.shape[-1])}
        self.smoothness.add(f"{name}_variances", variances, labels)

    def add_smoothness(self, terms: list[tuple[str, Prior, int]], fields: Fields) -> None:
        """`terms` has each one's name, prior and number of coefficients."""
        places = spans(size for *_, size in terms), spans(prior.dimension for _, prior, _ in terms)
        for (name, prior, _), span, own in zip(terms, *places, strict=True):
            logs = fields["hyperparameters"][..., own]
            for label, place in prior.reported.items():
                self.smoothness.add(f"{name}_{label}", np.exp(logs[..., place]), hyperparameter=1)
            self.smoothness.add(f"{name}_dimension", fields["leverages"][..., span].sum(-1))
            if prior.places is not None:
                bends = np.flatnonzero(np.isfinite(prior.places))
                spreads = np.sqrt(fields["variances"][..., span.start + bends])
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

    def add_parameter(self, name: str, values: Floats) -> None:
        """One of the likelihood's. Several numbers are those of an autoregression."""
        if (size := values.shape[-1]) == 1:
            self.posterior.add(name, values[..., 0])
        elif size:
            self.posterior.add(name, values, {f"{name}_lag": np.arange(1, size + 1)})


def kept_iterations(fields: Fields, sampling: Sampling) -> Fields:
    first = 0 if sampling.keep_warmup else sampling.warmup
    return {name: values[:, first:] for name, values in fields.items()}
