"""Writes the report: one HTML file that needs no other."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from lagwise.api.pooled import Pooled
from lagwise.base.atomic import replacing
from lagwise.families import FAMILIES
from lagwise.mcmc.variables import parameter_names
from lagwise.plots.curves import plot_curves
from lagwise.report.answers import answers
from lagwise.report.changes import Change, changes
from lagwise.report.conclusions import finding
from lagwise.report.logarithms import outcome_name
from lagwise.report.methods import methods
from lagwise.report.parts import Cells, Picture
from lagwise.report.scale import Scale
from lagwise.report.sites import site_sections
from lagwise.terms.lags import LagTerm

if TYPE_CHECKING:
    from lagwise.api.fit import Fit

_PERCENTILES = (1, 10, 25, 50, 75, 90, 99)
_LONGEST_BLOCK = 25  # a spline's or a large factor's coefficients mean little one by one


@dataclass(frozen=True)
class _Curve:
    change: str
    answers: list[tuple[str, str]]
    by_lag: Cells


@dataclass(frozen=True)
class _TermSection:
    name: str
    picture: Picture
    response: Cells | None
    curves: list[_Curve]


def write_report(
    fit: "Fit",
    path: str | os.PathLike[str],
    per: float,
    level: float,
    ratio: bool | None,
    at: Any = None,
    reference: float | str | None = None,
) -> None:
    scale = Scale.of(fit, per, level, ratio, at, reference)
    with replacing(path) as scratch:
        scratch.write_text(_render(fit, scale), encoding="utf-8")


def _render(fit: "Fit", scale: Scale) -> str:
    environment = Environment(
        loader=PackageLoader("lagwise.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    parameters, omitted = _parameters(fit, scale)
    return environment.get_template("page.html").render(
        title=_title(fit),
        formula=fit.recipe.specification.formula if fit.recipe else None,
        finding=finding(fit, scale),
        diagnostics=fit.diagnostics(),
        sections=[_term_section(fit, term, scale) for term in fit.terms],
        sites=list(site_sections(fit, scale)) if isinstance(fit, Pooled) else [],
        parameters=parameters,
        omitted=omitted,
        link=FAMILIES[fit.family].link if fit.recipe else "identity",
        estimates=_estimate_pictures(fit, scale),
        rows=fit.rows,
        largest_rhat=fit.convergence["rhat"].max(),
        smallest_size=fit.convergence[["ess_bulk", "ess_tail"]].min(axis=None),
        checks=_check_pictures(fit, scale),
        methods=methods(fit, scale),
    )


def _title(fit: "Fit") -> str:
    outcome = outcome_name(fit)
    if exposures := dict.fromkeys(term.exposure for term in fit.terms):
        return f"Distributed lag model of {outcome} on {' and '.join(exposures)}"
    return f"{FAMILIES[fit.family].title} model of {outcome}"


def _term_section(fit: "Fit", term: LagTerm, scale: Scale) -> _TermSection:
    found, response = changes(fit, term, scale), None
    place: dict[str, Any]
    if term.basis is None:
        place = {"amount": f"{scale.per:g}{'%' * found[0].is_percent}"}
        caption = f"{scale.measure} for {found[0].words}: at each lag, and accumulated up to it."
        if term.min_lag < 0 <= term.max_lag:
            caption += " The running sum starts at the leads, which the finding's total leaves out."
    else:
        reference = found[0].place["reference"]
        place = {"at": [change.place["at"] for change in found], "reference": reference}
        caption = (
            f"{scale.measure} against {term.exposure} at {reference:.4g}: over all lags, by lag at "
            "chosen exposures, and by both."
        )
        shares = [f"{share}%" for share in _PERCENTILES]
        table = fit.response(term.name, shares, reference, scale.ratio, scale.level)
        labels = [f"{x:.4g} ({share})" for x, share in zip(table.index, shares, strict=True)]
        heading = f"{scale.measure} over all lags"
        response = Cells.of(
            f"{term.exposure} (percentile)", scale, {heading: table.set_axis(labels)}
        )
    picture = Picture.of(
        lambda: plot_curves(fit, term.name, found[0].per, scale.level, scale.ratio, **place),
        f"{caption} Bands join the {scale.interval}s of single points.",
    )
    return _TermSection(term.name, picture, response, [_curve(fit, each, scale) for each in found])


def _curve(fit: "Fit", change: Change, scale: Scale) -> _Curve:
    settings = change.term.name, change.per, scale.level, scale.ratio
    by_lag = {
        scale.measure: fit.curve(*settings, **change.place),
        "Cumulative": fit.cumulative(*settings, **change.place),
    }
    return _Curve(change.words, list(answers(fit, change, scale)), Cells.of("Lag", scale, by_lag))


def _parameters(fit: "Fit", scale: Scale) -> tuple[Cells, list[str]]:
    """The table of all but the lag terms, and the variables that are too long for it."""
    shown, omitted = [], []
    for name, variable in fit.posterior.items():
        labels, is_term = parameter_names(variable), "term" in variable.attrs
        is_long = len(labels) > _LONGEST_BLOCK
        shown += [not (is_term or is_long)] * len(labels)
        if is_long and not is_term:
            omitted.append(f"the {len(labels):,} coefficients of {name}")
    table = fit.summary(scale.level)[shown]
    return Cells.of("Parameter", scale, {"Estimate": table}, are_effects=False), omitted


def _estimate_pictures(fit: "Fit", scale: Scale) -> list[Picture]:
    if fit.terms:
        return []
    caption = f"Posterior draws, with their means and {scale.interval}s."
    return [Picture.of(lambda: fit.plot_posterior(level=scale.level), caption)]


def _check_pictures(fit: "Fit", scale: Scale) -> list[Picture]:
    caption = "The chains' draws. They should overlap, with no drift."
    pictures = [Picture.of(fit.plot_trace, caption)]
    if FAMILIES[fit.family].counts and not isinstance(fit, Pooled):
        caption = "How often each count was seen, and how often the model expects it."
        pictures.append(Picture.of(lambda: fit.plot_counts(level=scale.level), caption))
    return pictures
