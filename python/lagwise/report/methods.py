"""The methods paragraph: enough to describe the analysis in a paper, and to repeat it."""

from collections.abc import Iterator

from lagwise.formula.specification import Specification
from lagwise.mcmc.extension import RAN_ON
from lagwise.pooling.posterior import PooledPosterior, is_published
from lagwise.report.priors import priors
from lagwise.report.scale import Scale
from lagwise.results.background import quiet_background
from lagwise.results.effects import feedback_statement
from lagwise.results.posterior import PlainPosterior, Posterior, RegressionPosterior
from lagwise.results.sandwich import WIDENED
from lagwise.tables.rows import OUTSIDE_SUBSET

_PLAIN_SAMPLERS = {
    "gibbs": "Gibbs sampling",
    "metropolis": "random-walk Metropolis",
    "exact": "independent sampling from the exact posterior",
}


def methods(fit: Posterior, scale: Scale) -> str:
    ratios = ", for ratios on the log scale" * (scale.ratio and bool(fit.lag_terms))
    return " ".join(
        [
            *_model(fit),
            *feedback_statement(fit),
            *priors(fit),
            *_sampling(fit),
            f"Estimates are posterior means{ratios}, and each {scale.interval} is a central "
            f"credible interval. The software was lagwise {fit.version}.",
        ]
    )


def _model(fit: Posterior) -> Iterator[str]:
    family = fit.family
    if isinstance(fit, PlainPosterior):
        yield f"A zero-inflated Poisson model was fitted to {fit.rows.used:,} counts."
        return
    if isinstance(fit, PooledPosterior) and is_published(fit):
        yield (
            f"A Bayesian random-effects model pooled {fit.rows.used:,} published estimates, whose "
            "errors were taken as normal with the variances given."
        )
        yield from _structure(fit)
        return
    model = fit.model
    yield (
        f"The Bayesian model {model.formula} (family: {family.title}; {family.link} link) was "
        f"fitted to {fit.rows.used:,} of {fit.rows.total:,} rows."
    )
    yield from _rows(fit)
    yield from events_in_words(fit)
    yield from _likelihood(model, _has_group_intercepts(fit))
    yield from _dependence(fit)
    yield from quiet_background(fit)
    if fit.plan.is_robust:
        yield (
            "The posterior variance of the main effects was compared with cluster-robust sandwich "
            "estimates, and the draws were widened where one was clearly larger."
        )
        yield from [*map(str, WIDENED.among(fit.notes))] or ["None was."]
    if isinstance(fit, PooledPosterior):
        yield from _pooling(fit)


def _rows(fit: Posterior) -> Iterator[str]:
    model, recipe = fit.model, fit.recipe
    histories = dict.fromkeys(term.variable for term in fit.lag_terms if term.is_history)
    has_lags = any(term.variable not in histories for term in fit.lag_terms)
    if left_out := fit.rows.lost.get(OUTSIDE_SUBSET):
        supplied = ", though they still supplied lags" * has_lags
        yield f"A chosen subset left out the outcomes of {left_out:,} rows{supplied}."
    if model.time is not None:
        yield f"{'Lags' if has_lags else 'Rows'} followed {model.time} (step: {recipe.step})."
    elif fit.plan.order or has_lags:
        yield "Rows were taken as consecutive steps."
    if isinstance(fit, RegressionPosterior) and (series := fit.design.series):
        keys = " and ".join(filter(None, [model.time, series.group]))
        yield f"Rows were matched by {keys} to a separate series of {', '.join(series.columns)}."
    for name in histories:
        yield f"Each row held its own history of {name}, with a value for each lag."
    if model.group and has_lags:
        yield f"Lags stayed within each {model.group}."
    if model.extremes == "keep":
        yield "Extreme values that look like codes for missing ones were taken as real."
    for name, count in fit.rows.filled.items():
        yield f"In short gaps, {count:,} missing values of {name} took their conditional means."


def events_in_words(fit: Posterior) -> Iterator[str]:
    """Events, and not rows, are the size of a study of risk sets."""
    if not (isinstance(fit, RegressionPosterior) and fit.family.has_risk_sets):
        return
    design = fit.design
    assert design.strata is not None
    used, lost = design.observed.sum(), design.unused.outcome.sum() if design.unused else 0
    people = f" among {len(design.group_names):,} people" * bool(design.group_names)
    yield (
        f"{used:,.0f} events{people} fell in {design.strata.max() + 1:,} risk sets"
        + f", and {lost:,.0f} more in rows that could not be used" * bool(lost)
        + "."
    )


def _has_group_intercepts(fit: Posterior) -> bool:
    """Groups of one row each serve only to match their exposures."""
    if isinstance(fit, RegressionPosterior) and fit.design.series is not None:
        return 0 < len(fit.design.group_names) < fit.rows.used
    return fit.model.group is not None


def _likelihood(model: Specification, has_group_intercepts: bool) -> Iterator[str]:
    if model.distribution.has_risk_sets:
        strata = ", ".join(model.strata)
        sets = f"those followed at each {model.time}" if model.time else f"given by {strata}"
        yield (
            f"The likelihood was {model.distribution.given_totals}, and the risk sets were {sets}"
            + f", with a baseline hazard for each stratum of {strata}" * bool(model.time and strata)
            + ". Ratios are hazard ratios."
        )
    elif model.strata:
        within = f" within each {model.group}" if model.group else ""
        yield (
            f"The model was conditioned on the totals in strata of {', '.join(model.strata)}"
            f"{within}, so the likelihood was {model.distribution.given_totals}, with no intercept."
        )
    elif has_group_intercepts:
        yield f"Each {model.group} had its own intercept."
    if model.distribution.side == "zero" and not model.zero:
        yield "Every row had the same probability, theta, of being a structural zero."
    clauses = [
        (model.zero, "The log odds of a structural zero followed {}."),
        (model.scale, "The log of the errors' standard deviation followed {}."),
        (model.trials, "The number of trials was {}."),
        (model.weights, "Each row's precision was proportional to {}."),
    ]
    yield from (text.format(value) for value, text in clauses if value)


def _dependence(fit: Posterior) -> Iterator[str]:
    model, family, order = fit.model, fit.family, fit.plan.order
    if family.has_risk_sets:
        return
    if model.strata:
        yield "No serial correlation was modelled."
    elif model.ar is None and isinstance(fit, PooledPosterior):
        yield "Serial correlation was treated at each site as this version does by default."
    elif not order:
        yield "Given the model's terms, the rows were taken as independent."
    elif family.is_additive:
        scaled = ", each divided by its scale," * bool(model.scale or model.weights)
        innovations = f", with {family.title} innovations" * (not family.has_exact_sampler)
        yield f"The errors{scaled} followed an autoregression of order {order}{innovations}."
    else:
        value, mean = ("count", "rate") if family.is_discrete else ("outcome", "mean")
        multiplied = "odds were" if family.link == "logit" else f"{mean} was"
        yield (
            f"To allow for serial correlation, the {multiplied} multiplied by a level with mean 1 "
            f"that followed the past {value}s, so that given the past each {value} was "
            f"{family.given_past or family.title.lower()}."
        )


def _pooling(fit: PooledPosterior) -> Iterator[str]:
    if fit.model.wants_background:
        yield "Each site that was a time series had a background in time."
    if fit.model.robust or (fit.model.robust is None and fit.model.ar != 0):
        yield "Each site that was a time series had the robust step."
    yield (
        f"Each of {len(fit.hierarchy.sites):,} sites was fitted alone in that way, and its "
        "likelihood for the lag curves was summarised as normal. A hierarchical model pooled those "
        "summaries: each site's curves were the pooled ones plus normal random effects of learned "
        "variance."
    )
    yield from _structure(fit)


def _structure(fit: PooledPosterior) -> Iterator[str]:
    if nesting := fit.hierarchy.nesting:
        count = len(nesting.names)
        yield f"There was also a random effect for each of {count:,} levels of {nesting.column}."
    if names := [predictor.name for predictor in fit.hierarchy.predictors]:
        yield f"The curves also varied linearly with the sites' {', '.join(names)}."
    for name in fit.hierarchy.ranked:
        yield f"The sites were matched by percentile of {name}."


def _sampler(fit: Posterior) -> str:
    name = fit.sampling.sampler
    if isinstance(fit, PlainPosterior):
        return _PLAIN_SAMPLERS[name]
    if isinstance(fit, PooledPosterior):
        return "Hamiltonian Monte Carlo, with the curves integrated out and then drawn exactly"
    if name == "gibbs":
        return "Gibbs sampling with Metropolis-Hastings steps for the smoothness"
    if name == "joint_nuts":
        return "the No-U-Turn sampler over all parameters"
    if not fit.model.has_exact_sampler:
        return "Hamiltonian Monte Carlo on the exact likelihood"
    is_smoothed = any("hyperparameter" in each.attrs for each in fit.smoothness.values())
    smoothness = ", Hamiltonian Monte Carlo for the smoothness" * is_smoothed
    return f"slice sampling for the errors{smoothness} and exact draws of the coefficients"


def _sampling(fit: Posterior) -> Iterator[str]:
    sampling, sizes = fit.sampling, fit.posterior.sizes
    warmup = f" after {sampling.warmup:,} of warm-up" if sampling.warmup else ""
    thinned = f", of which {sizes['draw']:,} were kept" if sizes["draw"] != sampling.draws else ""
    yield (
        f"The posterior was explored by {_sampler(fit)}, in {sizes['chain']} "
        f"chain{'s' * (sizes['chain'] > 1)} of {sampling.draws:,} draws{warmup}{thinned}, with "
        f"seed {sampling.seed}."
    )
    yield from map(str, RAN_ON.among(fit.notes))
