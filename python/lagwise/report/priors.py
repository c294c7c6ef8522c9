"""The priors of a fit, as the methods paragraph states them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from lagwise.api.pooled import Pooled
from lagwise.families import FAMILIES
from lagwise.formula.specification import Specification
from lagwise.terms.lags import LagTerm

if TYPE_CHECKING:
    from lagwise.api.fit import Fit

_PUBLISHED = {
    "pspline": "one smoothness for all lags (M1",
    "muggeo": "a ridge that grows with the lag (M2",
    "rushworth": "a smoothness that varies with the lag (M3",
    "obermeier": "one smoothness and a ridge (M4",
}
_LAG_PRIORS = {
    "adaptive": "an adaptive smoothing prior, which learns how smooth the curve is, and where",
    "logknots": "a natural spline in the lag, with a wide normal prior",
    "almon": "a polynomial in the lag, with a wide normal prior",
    "free": "one free coefficient for each lag, with a wide normal prior",
    **{
        name: f"a penalised cubic B-spline with {penalty} of Rushworth, 2018)"
        for name, penalty in _PUBLISHED.items()
    },
}
_PUBLISHED_VARIANCE = (1, 0.5)


def is_plain_gaussian(model: Specification) -> bool:
    return model.family == "gaussian" and not (model.scale or model.weights)


def priors(fit: "Fit") -> Iterator[str]:
    if fit.recipe is None:
        for name, variable in fit.posterior.items():
            yield f"The prior of {name} was {variable.attrs['prior']}."
        return
    model, is_pooled = fit.recipe.specification, isinstance(fit, Pooled)
    yield from dict.fromkeys(_lag_prior(term, is_pooled) for term in fit.terms)
    where = "In each site's own fit, the" if is_pooled else "The"
    if is_plain_gaussian(model):
        yield f"{where} covariates' coefficients had flat priors."
    elif FAMILIES[model.family].counts:
        yield f"{where} covariates' coefficients had normal priors with standard deviation 5."
    else:
        yield (
            f"{where} covariates' coefficients had normal priors around their least squares "
            "values, with a standard deviation 1,000 times that of the residuals."
        )
    if not is_pooled and (others := list(_other_priors(fit, model))):
        yield f"The other priors were: {'; '.join(others)}."
    yield (
        "Priors apply after standardising, and those not stated here were the defaults of this "
        "version."
    )


def _lag_prior(term: LagTerm, is_pooled: bool) -> str:
    """A pooled term has the adaptive prior, whichever the formula names for the sites."""
    options = {} if is_pooled else term.options
    settings = ", ".join(f"{name}={value}" for name, value in options.items())
    kind = "pooled " * is_pooled + f"non-linear ({term.shape}) " * (term.basis is not None)
    each = ", estimated separately in each subgroup," * (term.subgroup is not None)
    return (
        f"The {kind}effect of {term.exposure} over lags {term.min_lag} to {term.max_lag}{each} had "
        f"{_LAG_PRIORS[term.prior]}{f' ({settings})' * bool(settings)}."
    )


def _other_priors(fit: "Fit", model: Specification) -> Iterator[str]:
    is_count = FAMILIES[model.family].counts
    if is_plain_gaussian(model):
        yield _noise_prior(fit, model)
    elif model.side_formula:
        side = "the log odds of a structural zero" if is_count else "log sigma"
        yield f"normal with standard deviation 5 for the coefficients of {side}"
    elif not is_count:
        yield "normal with standard deviation 5 for log sigma"
    scalars = {
        "theta": "uniform for theta",
        "shape": "Exponential(1) for 1 / sqrt(shape)",
        "nu": "Gamma(shape 2, rate 0.1) for nu - 1",
        "ar": "Beta(3, 1) for ar / 0.98"
        if is_count
        else "uniform for the errors' partial autocorrelations",
        "ar_share": "uniform for ar_share",
    }
    yield from (text for name, text in scalars.items() if name in fit.posterior)


def _noise_prior(fit: "Fit", model: Specification) -> str:
    if not (published := [term for term in fit.terms if term.prior in _PUBLISHED]):
        return "Exponential(1) for sigma"
    shape, scale = published[0].options.get("sigma_squared", _PUBLISHED_VARIANCE)
    variance = "the innovations' variance" if model.ar else "the errors' variance"
    return f"inverse gamma (shape {shape:g}, scale {scale:g}) for {variance}"
