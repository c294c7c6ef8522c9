"""What `print(fit)` shows."""

from typing import Any

import pandas as pd

from lagwise.base.notes import worded
from lagwise.checks.chains import convergence_problems
from lagwise.checks.verdict import Diagnostics
from lagwise.formula.specification import Specification
from lagwise.mcmc.variables import flatten, shown
from lagwise.pooling.posterior import is_published
from lagwise.report.methods import events_in_words
from lagwise.report.numbers import some_rows
from lagwise.report.variations import which_curve
from lagwise.results.background import quiet_background
from lagwise.results.curves import curve
from lagwise.results.effects import LagEffects, feedback_statement
from lagwise.results.estimates import effect
from lagwise.results.given import label
from lagwise.results.intervals import summarise
from lagwise.results.posterior import PlainPosterior, Posterior
from lagwise.results.questions import windows
from lagwise.results.surfaces import minimum, response
from lagwise.results.totals import total
from lagwise.results.varying_totals import totals
from lagwise.terms.lags import LagTerm
from lagwise.terms.modified import USUAL

_MOST_LAGS = 11
_MOST_COLUMNS = 12
_MOST_VALUES = 6
_PERCENTILES = ["1%", "10%", "50%", "90%", "99%"]


Parts = list[str | pd.DataFrame]


def describe(fit: Posterior) -> str:
    return "\n".join(
        part if isinstance(part, str) else part.to_string(float_format="{:.4g}".format)
        for part in summary_parts(fit)
    )


def summary_parts(fit: Posterior) -> Parts:
    """The title, and then sentences and tables."""
    sizes = fit.posterior.sizes
    lines: Parts = [
        _title(fit),
        str(fit.rows),
        *events_in_words(fit),
        *filter(None, [fit.family.scale_note]),
        f"{sizes['chain']} chains of {sizes['draw']:,} draws, seed {fit.sampling.seed}",
    ]
    for term in fit.lag_terms:
        lines += ["", *_describe_term(fit, term), *_describe_variations(fit, term)]
    for other in fit.other_terms:
        if "level" in other.labels:
            count = len(other.labels["level"])
            lines += ["", f"{other.name} has {count:,} levels; effect({other.name!r}) gives them."]
            continue
        values = some_rows(effect(fit, other.name), _MOST_VALUES)
        lines += ["", f"{other.name}, against its average, with 95% intervals:", values]
    short = [
        name
        for name, variable in shown(fit.posterior).items()
        if "term" not in variable.attrs and variable[0, 0].size <= _MOST_COLUMNS
    ]
    if short:
        names, draws = flatten(fit.adjusted[short])
        lines += ["", summarise(draws.reshape(len(names), -1).T, pd.Index(names), 0.95)]
    lines += ["", *feedback_statement(fit), *quiet_background(fit), *worded(fit.notes)]
    if not fit.sampling.check:
        lines.append("Convergence was not checked; diagnostics() does that.")
    elif convergence_problems(fit):
        lines += ["THE FIT DID NOT CONVERGE.", *convergence_problems(fit)]
    else:
        lines += ["The chains converged.", *Diagnostics(fit).problems]
    return lines


def _title(fit: Posterior) -> str:
    family, model, parts = fit.family, fit.model, [f"{fit.family.title} model"]
    if isinstance(fit, PlainPosterior):
        return parts[0]
    if is_published(fit):
        return f"Random-effects meta-analysis of {fit.rows.used:,} published estimates"
    if order := fit.plan.order:
        given_past = f" ({family.given_past} given the past)" * bool(family.given_past)
        parts.append(family.serial_name(order) + given_past)
    clauses = [
        *_layout(model),
        (model.trials, "trials: {}"),
        (model.zero, "structural zeros {}"),
        (model.scale, "log sigma {}"),
        (model.weights, "weighted by {}"),
        (model.time and fit.recipe.step, "time step: {}"),
    ]
    parts += [text.format(value) for value, text in clauses if value]
    return f"{model.formula}\n{', '.join(parts)}"


def _layout(model: Specification) -> list[tuple[str | None, str]]:
    strata = " by ".join(model.strata)
    if not model.distribution.has_risk_sets:
        return [(strata, "conditioned on strata of {}"), (model.group, "grouped by {}")]
    return [
        (" by ".join(filter(None, [model.time, strata])), "in risk sets of {}"),
        (model.group, "following each {}"),
    ]


def _describe_term(fit: Posterior, term: LagTerm) -> Parts:
    if term.basis is not None:
        return _describe_surface(fit, term)
    by_lag = curve(fit, term.name)
    largest = by_lag.loc[by_lag["mean"].abs().nlargest(_MOST_LAGS).index.sort_values()]
    which = f"at the {term.unit}s where it is largest"
    which = f"by {term.unit}" if len(largest) == len(by_lag) else which
    summed = total(fit, term.name).rename(index="total {}".format)
    return [
        f"Effect of one unit of {term.name} {which}, with 95% intervals:",
        pd.concat([largest, summed]),
        *([_hazard_ratio(fit, term)] if fit.family.has_risk_sets else []),
        *([_windows(fit, term)] if term.is_history and len(by_lag) > 1 else []),
    ]


def _hazard_ratio(fit: Posterior, term: LagTerm) -> str:
    found = total(fit, term.name, ratio=True).iloc[0]
    return "That total is a hazard ratio of {mean:.4g} ({lower:.4g} to {upper:.4g}).".format_map(
        found
    )


def _windows(fit: Posterior, term: LagTerm) -> str:
    runs = windows(fit, term.name)["mean"].items()
    found = [f"{term.unit}s {run} ({'positive' if sum > 0 else 'negative'})" for run, sum in runs]
    return f"Windows, by a simultaneous 95% band: {', '.join(found) or 'none is clear'}."


def _describe_variations(fit: Posterior, term: LagTerm) -> Parts:
    if not (which := which_curve(fit, term)):
        return []
    lines: Parts = [f"That is {which}; totals() and given= have the others."]
    place: dict[str, Any] = {"at": "99%"}
    for each in (each for each in fit.variations(term) if each.is_curve):
        table = totals(
            fit, term.name, given={each.variable: USUAL}, **(place if term.basis else {})
        )
        labels = [f"{label(x)} ({share})" for x, share in zip(table.index, USUAL, strict=True)]
        where = " at its 99th percentile" * bool(term.basis)
        lines += [
            "",
            f"Total of {term.name}{where}, by {each.variable}:",
            table.set_axis(labels),
        ]
    return lines


def _describe_surface(fit: Posterior, term: LagTerm) -> Parts:
    table, least = response(fit, term.name, _PERCENTILES), minimum(fit, term.name)
    labels = [f"{x:.4g} ({share})" for x, share in zip(table.index, _PERCENTILES, strict=True)]
    least_risk = "Minimum-risk exposure: {mean:.4g}, with 95% interval {lower:.4g} to {upper:.4g}."
    is_long_run = LagEffects.of(fit, term.name, None).is_long_run
    span = "in the long run" if is_long_run else f"over {term.span}"
    return [
        f"Effect of {term.name} {span}, with 95% intervals:",
        table.set_axis(labels),
        least.attrs.get("remark") or least_risk.format_map(least.iloc[0]),
    ]
