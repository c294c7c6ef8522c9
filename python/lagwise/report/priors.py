"""The priors of a fit, as the methods paragraph states them."""

from collections.abc import Iterator
from dataclasses import replace

from lagwise.pooling.posterior import PooledPosterior, is_published
from lagwise.priors.penalised import noise_prior
from lagwise.results.posterior import PlainPosterior, Posterior


def priors(fit: Posterior) -> Iterator[str]:
    if isinstance(fit, PlainPosterior):
        for name, variable in fit.posterior.items():
            yield f"The prior of {name} was {variable.attrs['prior']}."
        return
    if is_published(fit):
        yield "The priors of the mean and of the standard deviations were wide."
        return
    if is_pooled := isinstance(fit, PooledPosterior):  # its terms list all their knots
        own = (replace(term, options={}).prior_in_words("pooled ") for term in fit.lag_terms)
    else:
        own = (term.prior_in_words() for term in fit.terms)
    yield from dict.fromkeys(own)
    where = "In each site's own fit, the" if is_pooled else "The"
    if fit.model.has_exact_sampler:
        yield f"{where} covariates' coefficients had flat priors."
    elif not fit.family.is_additive:
        yield f"{where} covariates' coefficients had normal priors with standard deviation 5."
    else:
        yield (
            f"{where} covariates' coefficients had normal priors around their least squares "
            "values, with a standard deviation 1,000 times that of the residuals."
        )
    if not is_pooled and (others := list(_other_priors(fit))):
        yield f"The other priors were: {'; '.join(others)}."
    yield (
        "Priors apply after standardising, and those not stated here were the defaults of this "
        "version."
    )


def _other_priors(fit: Posterior) -> Iterator[str]:
    published = noise_prior(term.block_prior().core for term in fit.lag_terms)
    if fit.model.has_exact_sampler and published:
        variance = "the innovations' variance" if fit.plan.order else "the errors' variance"
        yield f"inverse gamma (shape {published[0]:g}, scale {published[1]:g}) for {variance}"
    elif fit.model.has_exact_sampler:
        yield "Exponential(1) for sigma"
    elif fit.model.side_formula:
        side = "log sigma" if fit.model.scale else "the log odds of a structural zero"
        yield f"normal with standard deviation 5 for the coefficients of {side}"
    elif fit.family.side == "scale":
        yield "normal with standard deviation 5 for log sigma"
    yield from (text for name, text in fit.family.priors.items() if name in fit.posterior)
