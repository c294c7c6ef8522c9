"""The Gibbs sampler of Rushworth (2018), for Gaussian errors and the models M1 to M4."""

from dataclasses import replace

import numpy as np

from lagwise.base.native import core
from lagwise.base.notes import Wording
from lagwise.engines.draws import Draws, kept_iterations
from lagwise.engines.gaussian import ScaledOutcome, label_draws
from lagwise.engines.problem import Problem
from lagwise.engines.profile_likelihood import columns_with_outcome
from lagwise.formula.parsing import display
from lagwise.mcmc.sampling import Sampling
from lagwise.priors.penalised import SplinePrior, noise_prior
from lagwise.priors.prior import Prior
from lagwise.terms.block import Block
from lagwise.terms.lags import LagTerm
from lagwise.terms.term import Term

_MODELS = {"pspline": 1, "muggeo": 2, "rushworth": 3, "obermeier": 4}
_PER_TERM = 3  # hyperparameters (log lambda, log rho, log zeta), and kinds of step
_ACCEPTANCE = Wording(
    "acceptance",
    lambda rates: (
        "Acceptance rates of the Metropolis-Hastings steps: "
        f"{', '.join(f'{name} {rate:.2f}' for name, rate in rates.items())}."
    ),
)


class _PublishedPrior(Prior):
    """In the B-splines themselves, with the same three hyperparameters for every model."""

    dimension = _PER_TERM


def sample_gibbs(problem: Problem, order: int, sampling: Sampling) -> Draws:
    if not problem.blocks:
        raise ValueError("sampler='gibbs' needs a dl() term")
    priors = [_prior_of(term) for term in problem.design.terms]
    problem = replace(problem, blocks=tuple(map(_as_published, problem.blocks, priors)))
    outcome, penalties = ScaledOutcome.of(problem), problem.priors
    columns = columns_with_outcome(problem, outcome)
    with sampling.run(problem.stored_per_draw) as run:
        fields = core.sample_gibbs(
            columns, problem.design.continues, order, penalties, noise_prior(penalties), run
        )
    for place in (_PER_TERM * k for k, prior in enumerate(priors) if prior == "obermeier"):
        logs = fields["hyperparameters"][..., place:]  # both samplers report its sum and ratio
        log_lambda, log_rho = logs[..., 0], logs[..., 1]
        logs[..., 0], logs[..., 1] = np.logaddexp(log_lambda, log_rho), log_lambda - log_rho
    fields = kept_iterations(fields, sampling)
    draws = label_draws(problem, outcome, fields)

    steps = [
        f"{block.name}_{kind}"
        for block, prior in zip(problem.blocks, priors, strict=True)
        for kind in ("tau" if prior == "rushworth" else "lambda", "rho", "stretch")
    ]
    rates = [*np.moveaxis(fields["penalty_acceptance"], -1, 0), fields["ar_acceptance"][..., 0]]
    means = {}
    for name, each in zip([*steps, "ar"], rates, strict=True):
        if not np.isnan(each).any():
            draws.sample_stats.add(f"{name}_acceptance", each)
            means[name] = float(each[:, -sampling.draws :].mean())
    draws.notes.append(_ACCEPTANCE(rates=means))
    return draws


def _prior_of(term: Term) -> str:
    if isinstance(term, LagTerm) and term.prior in _MODELS and term.shape == "linear":
        return term.prior
    raise ValueError(
        f"sampler='gibbs' needs linear terms whose prior is one of {', '.join(_MODELS)}, and "
        f"{display(term.text)} is not one"
    )


def _as_published(block: Block, name: str) -> Block:
    prior = block.prior
    assert isinstance(prior, SplinePrior)
    penalty = {**prior.core, "model": _MODELS[name], "size": prior.splines.shape[1]}
    return replace(block, prior=_PublishedPrior(prior.splines, penalty, prior.places))
