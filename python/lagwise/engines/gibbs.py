"""The Gibbs sampler of Rushworth (2018), for Gaussian errors and the models M1 to M4."""

from dataclasses import replace

import numpy as np

from lagwise.base.arrays import Floats
from lagwise.base.native import core
from lagwise.engines.draws import Draws, Fields, kept_iterations
from lagwise.engines.gaussian import ScaledOutcome, label_draws
from lagwise.engines.problem import Problem
from lagwise.engines.profile_likelihood import columns_with_outcome
from lagwise.mcmc.sampling import Sampling
from lagwise.priors.penalised import SplinePrior, noise_prior
from lagwise.terms.block import ScaledTerm

_MODELS = {"pspline": 1, "muggeo": 2, "rushworth": 3, "obermeier": 4}
_PER_TERM = 3  # hyperparameters (log lambda, log rho, log zeta), and kinds of step


def sample_gibbs(problem: Problem, order: int, sampling: Sampling) -> Draws:
    if not problem.terms:
        raise ValueError("sampler='gibbs' needs a dl() term")
    problem = replace(problem, terms=tuple(map(_as_published, problem.terms)))
    outcome, penalties = ScaledOutcome.of(problem), problem.priors
    columns = columns_with_outcome(problem, outcome)
    with sampling.run(problem.stored_per_draw) as run:
        fields = core.sample_gibbs(
            columns, problem.design.continues, order, penalties, noise_prior(penalties), run
        )
    for scaled, _, span in problem.spans():
        if scaled.term.prior == "obermeier":  # both samplers report its sum and ratio
            logs = fields["hyperparameters"][..., span]
            log_lambda, log_rho = logs[..., 0], logs[..., 1]
            logs[..., 0], logs[..., 1] = np.logaddexp(log_lambda, log_rho), log_lambda - log_rho
    fields = kept_iterations(fields, sampling)
    draws = label_draws(problem, outcome, fields)
    _add_acceptance(draws, problem, fields, sampling.draws)
    return draws


def _as_published(scaled: ScaledTerm) -> ScaledTerm:
    """The term in its B-splines, not rotated."""
    term, prior = scaled.term, scaled.prior
    if not isinstance(prior, SplinePrior) or term.shape != "linear":
        raise ValueError(
            f"sampler='gibbs' needs linear terms whose prior is one of {', '.join(_MODELS)}, but "
            f"{term.name!r} has prior={term.prior!r} and shape={term.shape!r}"
        )
    penalty = {**prior.core, "model": _MODELS[term.prior], "size": prior.splines.shape[1]}
    return replace(
        scaled,
        prior=replace(prior, basis=prior.splines, core=penalty, dimension=_PER_TERM),
    )


def _add_acceptance(draws: Draws, problem: Problem, fields: Fields, kept: int) -> None:
    steps: list[tuple[str, Floats]] = []
    for scaled, _, span in problem.spans():
        kinds = ("tau" if scaled.term.prior == "rushworth" else "lambda", "rho", "stretch")
        rates = np.moveaxis(fields["penalty_acceptance"][..., span], -1, 0)
        steps += zip((f"{scaled.term.name}_{kind}" for kind in kinds), rates, strict=True)
    steps.append(("ar", fields["ar_acceptance"][..., 0]))
    taken = [(name, rates) for name, rates in steps if not np.isnan(rates).any()]
    for name, rates in taken:
        draws.sample_stats.add(f"{name}_acceptance", rates)
    means = ", ".join(f"{name} {rates[:, -kept:].mean():.2f}" for name, rates in taken)
    draws.remarks.append(f"Acceptance rates of the Metropolis-Hastings steps: {means}.")
