"""The public fitting calls."""

import sys
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from lagwise.api.fit import Fit
from lagwise.base import limits
from lagwise.base.errors import whole_number
from lagwise.engines import choice as engines
from lagwise.families import FAMILIES
from lagwise.formula.recipe import Recipe
from lagwise.formula.specification import Specification
from lagwise.mcmc.sampling import Sampling, SamplingOptions
from lagwise.model.build import build_design
from lagwise.model.feedback import find_feedback, short_panel_remarks
from lagwise.tables.missing_codes import check_extremes


def fit(
    formula: str,
    table: Any,
    *,
    family: str = "gaussian",
    time: str | None = None,
    group: str | None = None,
    subset: Any = None,
    step: str | float | None = None,
    ar: int | None = None,
    zero: str | None = None,
    scale: str | None = None,
    strata: str | Sequence[str] | None = None,
    trials: str | int | None = None,
    weights: str | None = None,
    missing: str = "drop",
    extremes: str = "refuse",
    feedback: bool = True,
    **options: Unpack[SamplingOptions],
) -> Fit:
    """Fit a distributed lag model to a table.

    Args:
        formula: Such as ``"death ~ dl(pm10, 40) + ns(date, per_year=7) + C(dow)"``.
        table: A pandas or Polars data frame, or a dict of columns.
        family: gaussian, student, poisson, negbin, zip, zinb or binomial.
        time: The column of dates or step numbers. Without it, rows are taken as consecutive.
        group: The column that tells stacked series apart. Each gets its own intercept.
        subset: The outcome rows to use, as booleans or an expression. The rest still supply lags.
        step: The time between rows, such as ``"week"``. By default it is found from `time`.
        ar: The order of the errors' autoregression. It is 1 for a continuous time series, and for
            counts whose residuals are autocorrelated; 6 for a Gaussian fit with filled exposures.
        zero: A formula for the log odds of a structural zero, such as ``"~ C(season)"``.
        scale: A formula for the log of sigma.
        strata: Columns whose combinations are conditioned out, as in a case-crossover design.
        trials: The column, or the number, of binomial trials.
        weights: A column proportional to each row's precision.
        missing: ``"drop"`` the rows that need a missing exposure, or ``"fill"`` short gaps.
        extremes: ``"keep"`` says that values which look like missing codes, such as -999, are real.
        feedback: With a lagged outcome, whether effects include what it passes on. False gives the
            direct coefficients. Each question can override it.
        **options: `chains` (4), `draws` kept from each (1000), `warmup`, `seed`, `threads`,
            `progress`, `sampler`, `keep_warmup`, and `check=False` to skip the diagnostics.
    """
    strata = (strata,) if isinstance(strata, str) else tuple(strata or ())
    model = formula, family, time, group, step, ar, zero, scale, strata, trials, weights
    specification = Specification(*model, missing, extremes, feedback)
    caller = sys._getframe(1)
    scope = ChainMap(caller.f_locals, caller.f_globals)
    return fit_specification(specification, table, options, scope=scope, subset=subset)


def fit_series(
    x: Any,
    y: Any,
    max_lag: int | None = None,
    *,
    min_lag: int = 0,
    family: str = "gaussian",
    prior: str = "adaptive",
    ar: int | None = None,
    extremes: str = "refuse",
    **options: Any,
) -> Fit:
    """Fit the outcome `y` to the lags of the exposure `x`, both at consecutive steps.

    The term is named "x". `options` are those of `fit` for sampling, and those of `dl()`.
    """
    sampling: Any = {k: options.pop(k) for k in SamplingOptions.__optional_keys__ & options.keys()}
    if max_lag is not None:
        max_lag = whole_number(max_lag, "max_lag", -limits.LAG, limits.LAG)
    min_lag = whole_number(min_lag, "min_lag", -limits.LAG, limits.LAG)
    term = {"max_lag": max_lag, "min_lag": min_lag, "prior": prior, **options}
    settings = [f"{k}={np.asarray(v).tolist()!r}" for k, v in term.items() if v is not None]
    formula = f"y ~ dl(x, {', '.join(settings)})"
    specification = Specification(formula, family, ar=ar, extremes=extremes)
    return fit_specification(specification, {"x": x, "y": y}, sampling, scope={})


def fit_specification(
    specification: Specification,
    table: Any,
    options: SamplingOptions,
    *,
    scope: Mapping[str, Any],
    subset: Any = None,
) -> Fit:
    """`fit`, with the model's arguments gathered and the formula's scope given."""
    check_specification(specification)
    sampling = Sampling.of(options, engines.warmups(specification))
    recipe = Recipe(specification, default_ar=specification.ar is None)
    design = build_design(recipe, table, scope=scope, subset=subset)
    recipe.has_feedback = find_feedback(recipe, design) is not None
    draws, design, order = engines.sample(design, specification, sampling, recipe.has_feedback)
    if recipe.has_feedback:
        draws.remarks += short_panel_remarks(design, specification)
    recipe = replace(recipe, specification=replace(specification, ar=order))
    result = Fit.from_draws(
        draws, sampling, specification.family, design.rows, design.terms, recipe, design
    )
    return result.checked()


def check_specification(specification: Specification) -> None:
    name = specification.family
    if not isinstance(name, str) or name not in FAMILIES:
        raise ValueError(f"family must be one of {', '.join(FAMILIES)}, not {name!r}")
    check_extremes(specification.extremes)
    if specification.feedback not in (True, False):
        raise ValueError(f"feedback must be True or False, not {specification.feedback!r}")
    for argument in ("time", "group", "zero", "scale", "weights"):
        if not isinstance(value := getattr(specification, argument), str | None):
            raise ValueError(f"{argument}= must be text, not {type(value).__name__}")
    if not isinstance(specification.trials, str | None):
        whole_number(specification.trials, "trials", 1, 2**53)
    for argument in ("zero", "scale", "strata", "trials", "weights"):
        if getattr(specification, argument) and argument not in FAMILIES[name].arguments:
            takers = ", ".join(key for key, f in FAMILIES.items() if argument in f.arguments)
            raise ValueError(f"{argument}= does not apply to family={name!r}, only to {takers}")
    if specification.strata and specification.trials:
        raise ValueError("trials= cannot be used with strata=, which takes a 0/1 outcome")
    if specification.ar is not None and whole_number(specification.ar, "ar", 0, limits.AR_ORDER):
        if specification.strata:
            raise ValueError("ar= cannot be used with strata=")
        if FAMILIES[name].counts and specification.ar > 1:
            raise ValueError(f"ar must be 0 or 1 for family={name!r}, not {specification.ar}")
