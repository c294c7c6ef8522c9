"""The public fitting calls."""

import sys
from collections import ChainMap
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Unpack

import numpy as np

from lagwise.api.fit import Fit, warn_unless_converged
from lagwise.api.lag_choice import lengthened
from lagwise.base import limits
from lagwise.base.errors import whole_number
from lagwise.engines import choice
from lagwise.formula.recipe import Recipe
from lagwise.formula.specification import Specification
from lagwise.mcmc.sampling import Sampling, SamplingOptions
from lagwise.model.build import build_design
from lagwise.results.fitting import fit_design
from lagwise.results.posterior import RegressionPosterior


def fit(
    formula: str,
    table: Any,
    *,
    family: str = "gaussian",
    time: str | Sequence[str] | None = None,
    group: str | Sequence[str] | None = None,
    exposures: Any = None,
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
    background: bool | None = None,
    robust: bool | str | None = None,
    **options: Unpack[SamplingOptions],
) -> Fit:
    """Fit a distributed lag model to a table.

    Args:
        formula: Such as ``"death ~ dl(pm10, 40) + ns(date, per_year=7) + C(dow)"``.
        table: A pandas or Polars data frame, or a dict of columns.
        family: The outcome's distribution, such as gaussian, poisson, negbin, binomial or cox.
        time: The column of dates or step numbers. Without it, rows are taken as consecutive.
            It and `group` may be several columns, such as ``["year", "month", "day"]``.
        group: The column that tells stacked series apart. Each gets its own intercept. Under cox it
            names people, and adds none.
        exposures: A second table, from which lagged columns come. It is matched by `time`, and by
            `group` if it has that column. The rows of `table` may then repeat a time.
        subset: The outcome rows to use, as booleans or an expression. The rest still supply lags.
        step: The time between rows, such as ``"week"``. By default it is found from `time`.
        ar: The order of the errors' autoregression. It is 1 for a continuous time series, 6 for
            a Gaussian fit with filled exposures, and otherwise 0. An explicit 0 states that the
            rows are independent, which also turns `background` and `robust` off.
        zero: A formula for the log odds of a structural zero, such as ``"~ C(season)"``.
        scale: A formula for the log of sigma.
        strata: Columns whose combinations are conditioned out, as in a case-crossover design.
            Under cox they identify the risk sets, or with `time` have their own baseline hazards.
        trials: The column, or the number, of binomial trials.
        weights: A column proportional to each row's precision.
        missing: ``"drop"`` the rows that need a missing exposure, or ``"fill"`` short gaps.
        extremes: ``"keep"`` says that values which look like missing codes, such as -999, are real.
        feedback: With a lagged outcome, whether effects are impulse responses. False gives the
            direct coefficients. Methods such as `curve` can override it.
        background: Whether to adjust for time, with a trend, a random walk, seasonal harmonics and
            random time effects that the groups share. It is on for a time series or panel.
        robust: Whether to widen the intervals where a sandwich estimate shows clearly more
            correlation or heteroscedasticity than the model allows (the "robust step"); or a column
            of clusters, such as ``"state"``. It is on for a time series or panel.
        **options: `chains` (4), `draws` kept from each (1000), `warmup`, `seed`, `threads`,
            `progress`, `sampler`, `keep_warmup`, and `check=False` to skip the diagnostics.
    """
    strata = (strata,) if isinstance(strata, str) else tuple(strata or ())
    keys: Any = time, group
    model = formula, family, keys[0], keys[1], step, ar, zero, scale, strata, trials, weights
    specification = Specification(*model, missing, extremes, feedback, background, robust)
    caller = sys._getframe(1)
    scope = ChainMap(caller.f_locals, caller.f_globals)
    rows = {"subset": subset, "exposures": exposures}
    return Fit(fit_specification(specification, table, options, scope=scope, **rows))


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
    background: bool | None = None,
    robust: bool | None = None,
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
    specification = Specification(
        formula, family, ar=ar, extremes=extremes, background=background, robust=robust
    )
    return Fit(fit_specification(specification, {"x": x, "y": y}, sampling, scope={}))


def fit_specification(
    model: Specification,
    table: Any,
    options: SamplingOptions,
    *,
    scope: Mapping[str, Any],
    subset: Any = None,
    exposures: Any = None,
    max_lag: int | None = None,
) -> RegressionPosterior:
    """`fit`, with the model's arguments gathered and the formula's scope given. `max_lag` settles
    that of the terms which name none."""
    model.check()
    sampling = Sampling.of(options, choice.warmups(model))
    build = partial(build_design, table=table, scope=scope, subset=subset, exposures=exposures)
    recipe = Recipe(model, default_max_lag=max_lag)
    data = fit_design(build(recipe), recipe, sampling)
    if max_lag is None:
        data = lengthened(data, build, sampling)
    warn_unless_converged(data)
    return data
