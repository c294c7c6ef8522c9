"""What `print(fit)` shows."""

from typing import TYPE_CHECKING

import pandas as pd

from lagwise.families import FAMILIES
from lagwise.mcmc.variables import flatten
from lagwise.results.effects import LagEffects, feedback_statement
from lagwise.results.intervals import summarise
from lagwise.terms.lags import LagTerm

if TYPE_CHECKING:
    from lagwise.api.fit import Fit

_MOST_LAGS = 11
_MOST_COLUMNS = 12
_PERCENTILES = ["1%", "10%", "50%", "90%", "99%"]


def describe(fit: "Fit") -> str:
    sizes = fit.posterior.sizes
    lines = [
        _title(fit),
        str(fit.rows),
        f"{sizes['chain']} chains of {sizes['draw']:,} draws, seed {fit.sampling.seed}",
    ]
    for term in fit.terms:
        lines += ["", *_describe_term(fit, term)]
    short = [
        name
        for name, variable in fit.posterior.items()
        if "term" not in variable.attrs and variable[0, 0].size <= _MOST_COLUMNS
    ]
    if short:
        names, draws = flatten(fit.posterior[short])
        lines += ["", _table(summarise(draws.reshape(len(names), -1).T, pd.Index(names), 0.95))]
    lines += ["", *feedback_statement(fit), *fit.remarks]
    if not fit.sampling.check:
        lines.append("Convergence was not checked; diagnostics() does that.")
    elif fit.convergence_problems:
        lines += ["THE FIT DID NOT CONVERGE.", *fit.convergence_problems]
    else:
        lines += ["The chains converged.", *fit.diagnostics().problems]
    return "\n".join(lines)


def counts_given_past(family: str) -> str:
    """The distribution of a count under ar=1, whose uncertain level is overdispersion."""
    if family == "binomial":
        return "beta-binomial"
    return "zero-inflated " * (FAMILIES[family].side == "zero") + "negative binomial"


def serial_dependence(family: str, order: int) -> str:
    return f"AR({order}) {'level' if FAMILIES[family].counts else 'errors'}"


def _title(fit: "Fit") -> str:
    parts = [f"{FAMILIES[fit.family].title} model"]
    if fit.recipe is None:
        return parts[0]
    model = fit.recipe.specification
    if model.ar:
        parts.append(serial_dependence(fit.family, model.ar))
        if FAMILIES[fit.family].counts and not FAMILIES[fit.family].shape:
            parts[-1] += f" ({counts_given_past(fit.family)} given the past)"
    clauses = [
        (" by ".join(model.strata), "conditioned on strata of {}"),
        (model.group, "grouped by {}"),
        (model.trials, "trials: {}"),
        (model.zero, "structural zeros {}"),
        (model.scale, "log sigma {}"),
        (model.weights, "weighted by {}"),
        (model.time and fit.recipe.step, "time step: {}"),
    ]
    parts += [text.format(value) for value, text in clauses if value]
    return f"{model.formula}\n{', '.join(parts)}"


def _describe_term(fit: "Fit", term: LagTerm) -> list[str]:
    if term.basis is not None:
        return _describe_surface(fit, term)
    curve = fit.curve(term.name)
    shown = curve.loc[curve["mean"].abs().nlargest(_MOST_LAGS).index.sort_values()]
    which = "by lag" if len(shown) == len(curve) else "at the lags where it is largest"
    total = fit.total(term.name).rename(index="total {}".format)
    return [
        f"Effect of one unit of {term.name} {which}, with 95% intervals:",
        _table(pd.concat([shown, total])),
    ]


def _describe_surface(fit: "Fit", term: LagTerm) -> list[str]:
    response, least = fit.response(term.name, _PERCENTILES), fit.minimum(term.name)
    labels = [f"{x:.4g} ({share})" for x, share in zip(response.index, _PERCENTILES, strict=True)]
    least_risk = "Exposure of least risk: {mean:.4g}, with 95% interval {lower:.4g} to {upper:.4g}."
    is_long_run = LagEffects.of(fit, term.name, None).is_long_run
    span = "in the long run" if is_long_run else f"over lags {term.min_lag} to {term.max_lag}"
    return [
        f"Effect of {term.name} {span}, with 95% intervals:",
        _table(response.set_axis(labels)),
        least.attrs.get("remark") or least_risk.format_map(least.iloc[0]),
    ]


def _table(table: pd.DataFrame) -> str:
    return table.to_string(float_format="{:.4g}".format)
