"""The user's own call, rewritten with a change, so that it can be pasted."""

import re
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from lagwise.checks.formula_text import restated, with_options
from lagwise.formula.specification import Specification
from lagwise.results.posterior import PlainPosterior, Posterior, RegressionPosterior

_FROM_FIT_SERIES = re.compile(r"y ~ dl\(x, (max_lag=-?\d+, )?min_lag=-?\d+, prior='[^~]*\)")
_SERIES_ARGUMENTS = {"formula", "family", "ar", "extremes", "background", "robust"}


def call(fit: Posterior, subset: str | None = None, **changes: Any) -> str:
    """The fit does not know what the user calls the data, so they get their documented names.
    `subset` is Python source, and the other changes are values."""
    names = ("formula", "zero", "scale", "trials", "weights")
    texts: Any = {name: restated(fit.recipe, getattr(fit.model, name)) for name in names}
    strata = tuple(restated(fit.recipe, each) for each in fit.model.strata)
    if isinstance(fit.model.robust, str):
        texts["robust"] = restated(fit.recipe, fit.model.robust)
    model = replace(fit.model, **texts | changes, strata=strata)
    published = [term for term in fit.lag_terms if "sigma_squared" in term.options]
    if published and not model.has_exact_sampler:  # only that sampler takes the option
        model = replace(model, formula=with_options(fit.recipe, published, sigma_squared=None))
    settings = _given(model)
    arguments = [repr(settings.pop("formula")), _table_name(fit)]
    arguments += [f"{key}={value!r}" for key, value in settings.items()]
    if isinstance(fit, RegressionPosterior) and fit.design.series is not None:
        arguments.append("exposures=exposures")
    if subset or fit.rows.has_subset:
        arguments.append(f"subset={subset or 'subset'}")
    return f"lw.fit({', '.join(arguments)})"


def _given(model: Specification) -> dict[str, Any]:
    """The arguments that differ from their defaults, as values whose repr needs no import."""
    defaults = asdict(Specification(""))
    return {
        key: value.item() if isinstance(value, np.generic) else value
        for key, value in asdict(model).items()
        if value != defaults[key]
    }


def _table_name(fit: Posterior) -> str:
    if isinstance(fit, PlainPosterior):
        return "{'y': counts}"
    is_series = _FROM_FIT_SERIES.fullmatch(fit.model.formula)
    fits_series = is_series and {*_given(fit.model)} <= _SERIES_ARGUMENTS
    return "{'x': x, 'y': y}" if fits_series else "table"
