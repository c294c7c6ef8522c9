"""The methods paragraph: enough to describe the analysis in a paper, and to repeat it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from lagwise.design.lag_terms import LagTerm
from lagwise.design.recipe import Recipe
from lagwise.families import FAMILIES
from lagwise.models.extension import EXTENDED
from lagwise.report.scale import Scale
from lagwise.sites.pooled import Pooled

if TYPE_CHECKING:
    from lagwise.results.fit import Fit

_PRIORS = {
    "adaptive": "an adaptive smoothing prior, which learns how smooth the curve is, and where",
    "logknots": "a natural spline with knots evenly spaced in the log of the lag, and a wide prior",
    "almon": "a polynomial in the lag, with a wide prior",
    "free": "one free coefficient for each lag, with a wide prior",
}
_SAMPLERS = {
    "nuts": "Hamiltonian Monte Carlo with No-U-Turn trajectories",
    "joint_nuts": "the No-U-Turn sampler over all parameters",
    "gibbs": "Gibbs sampling",
    "metropolis": "random-walk Metropolis",
    "exact": "independent sampling from the exact posterior",
}


def methods(fit: "Fit", scale: Scale) -> str:
    sentences = [*_model(fit), *_priors(fit), *_sampling(fit)]
    return " ".join(
        [
            *sentences,
            f"Estimates are posterior means, and each {scale.interval} is a central credible "
            f"interval. The software was lagwise {fit.version}.",
        ]
    )


def _model(fit: "Fit") -> Iterator[str]:
    family = FAMILIES[fit.family]
    if fit.recipe is None:
        yield f"A zero-inflated Poisson model was fitted to {fit.rows.used:,} counts."
        return
    model = fit.recipe.specification
    yield (
        f"The Bayesian model {model.formula} (family: {family.title}; {family.link} link) was "
        f"fitted to {fit.rows.used:,} of {fit.rows.total:,} rows."
    )
    if isinstance(fit, Pooled):
        yield (
            f"Each of {len(fit.sites):,} sites was fitted alone, and its likelihood for the lag "
            "curves was summarised as normal. A hierarchical model pooled those summaries."
        )
        if model.ar is None:
            yield "Serial correlation was treated at each site as this version does by default."
    if model.time is not None or (fit.design is not None and fit.design.is_time_series):
        yield _timing(fit.recipe)
    clauses = [
        (model.group, "Lags stayed within each {}, which had its own intercept."),
        (model.ar, "The errors followed an autoregression of order {}."),
        (", ".join(model.strata), "The model was conditioned on strata of {}."),
        (model.zero, "The log odds of a structural zero followed {}."),
        (model.scale, "The log of the errors' spread followed {}."),
        (model.trials, "The number of trials was {}."),
        (model.weights, "Each row's precision was proportional to {}."),
        (model.missing == "fill", "Short gaps in an exposure took their conditional means."),
    ]
    yield from (text.format(value) for value, text in clauses if value)


def _timing(recipe: Recipe) -> str:
    if recipe.specification.time is None:
        return "Rows were taken as consecutive steps."
    return f"Lags followed {recipe.specification.time} (step: {recipe.step})."


def _priors(fit: "Fit") -> Iterator[str]:
    yield from dict.fromkeys(map(_lag_prior, fit.terms))
    for name, variable in fit.posterior.items():
        if "prior" in variable.attrs:
            yield f"The prior of {name} was {variable.attrs['prior']}."
    if fit.recipe is None:
        return
    if fit.family == "gaussian" and not fit.recipe.specification.scale:
        yield "The covariates' coefficients had flat priors."
    else:
        yield "The covariates' coefficients had wide priors."
    yield (
        "Priors apply after standardising, and those not stated here were the defaults of this "
        "version."
    )


def _lag_prior(term: LagTerm) -> str:
    prior = _PRIORS.get(term.prior, f"the smoothing prior '{term.prior}'")
    settings = ", ".join(f"{name}={value}" for name, value in term.options.items())
    shape = "" if term.basis is None else f"non-linear ({term.shape}) "
    return (
        f"The {shape}effect of {term.exposure} over lags {term.min_lag} to {term.max_lag} had "
        + (f"{prior} ({settings})." if settings else f"{prior}.")
    )


def _sampling(fit: "Fit") -> Iterator[str]:
    sampling, sizes = fit.sampling, fit.posterior.sizes
    sampler = _SAMPLERS.get(sampling.sampler, f"the sampler '{sampling.sampler}'")
    warmup = f" after {sampling.warmup:,} of warm-up" if sampling.warmup else ""
    thinned = f", of which {sizes['draw']:,} were kept" if sizes["draw"] != sampling.draws else ""
    yield (
        f"The posterior was explored by {sampler}, in {sizes['chain']} "
        f"chain{'s' * (sizes['chain'] > 1)} of {sampling.draws:,} draws{warmup}{thinned}, with "
        f"seed {sampling.seed}."
    )
    yield from (remark for remark in fit.remarks if remark.startswith(EXTENDED))
