"""The user's own call, rewritten with a change, so that it can be pasted."""

import re
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from lagwise.checks.formula_text import hidden_formula, lag_calls, restated, shown
from lagwise.families import FAMILIES
from lagwise.formula.specification import Specification

if TYPE_CHECKING:
    from lagwise.api.fit import Fit

_FROM_FIT_SERIES = re.compile(r"y ~ dl\(x, (max_lag=-?\d+, )?min_lag=-?\d+, prior='[^~]*\)")
_SERIES_ARGUMENTS = {"formula", "family", "ar", "extremes"}


def specification_of(fit: "Fit") -> Specification:
    return fit.recipe.specification if fit.recipe else Specification("y ~ 1", fit.family)


def call(fit: "Fit", subset: str | None = None, **changes: Any) -> str:
    """The fit does not know what the user calls the data, so they get their documented names.
    `subset` is Python source, and the other changes are values."""
    model = replace(_as_asked(fit), **changes)
    if model.family != "gaussian" or model.scale:
        model = replace(model, formula=_without_variance_prior(fit, model.formula))
    settings = _given(model)
    arguments = [repr(settings.pop("formula")), _table_name(fit)]
    arguments += [f"{key}={value!r}" for key, value in settings.items()]
    if subset or "outside the subset" in fit.rows.lost:
        arguments.append(f"subset={subset or 'subset'}")
    return f"lw.fit({', '.join(arguments)})"


def _as_asked(fit: "Fit") -> Specification:
    model, recipe = specification_of(fit), fit.recipe
    if recipe is None:
        return model
    is_default = recipe.default_ar
    if is_default is None:  # not recorded, so keep any order that the default would not repeat
        is_series = fit.design is not None and fit.design.is_time_series
        is_default = not model.ar and (FAMILIES[fit.family].counts or not is_series)
    texts: Any = {
        name: restated(recipe, getattr(model, name))
        for name in ("formula", "zero", "scale", "trials", "weights")
    }
    strata = tuple(restated(recipe, each) for each in model.strata)
    return replace(model, ar=None if is_default else model.ar, strata=strata, **texts)


def _given(model: Specification) -> dict[str, Any]:
    """The arguments that differ from their defaults, as values whose repr needs no import."""
    defaults = asdict(Specification(""))
    return {
        key: value.item() if isinstance(value, np.generic) else value
        for key, value in asdict(model).items()
        if value != defaults[key]
    }


def _table_name(fit: "Fit") -> str:
    if fit.recipe is None:
        return "{'y': counts}"
    model = fit.recipe.specification
    is_series = _FROM_FIT_SERIES.fullmatch(model.formula) and {*_given(model)} <= _SERIES_ARGUMENTS
    return "{'x': x, 'y': y}" if is_series else "table"


def _without_variance_prior(fit: "Fit", formula: str) -> str:
    """Only the plain Gaussian model takes `sigma_squared=`, and no change to that model's family
    or scale comes with a change to its formula."""
    if not any("sigma_squared" in term.options for term in fit.terms):
        return formula
    source = hidden_formula(fit)
    for place in range(len(list(lag_calls(source)))):
        source = list(lag_calls(source))[place].without("sigma_squared").formula
    return shown(source)
