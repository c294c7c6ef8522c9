"""Writes the report: one HTML file that needs no other."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from lagwise.base.atomic import replacing
from lagwise.checks.verdict import Diagnostics
from lagwise.mcmc.variables import parameter_names, shown
from lagwise.plots.chains import plot_posterior, plot_trace
from lagwise.plots.counts import plot_counts
from lagwise.plots.curves import plot_curves
from lagwise.plots.effects import plot_effects
from lagwise.plots.sensitivity import plot_sensitivity
from lagwise.plots.variations import draw_rows
from lagwise.pooling.posterior import PooledPosterior, is_published
from lagwise.report.answers import answers
from lagwise.report.burden import BurdenTable
from lagwise.report.changes import Change, changes
from lagwise.report.conclusions import conclusions
from lagwise.report.methods import methods
from lagwise.report.numbers import some_rows
from lagwise.report.parts import Cells, Picture
from lagwise.report.scale import Scale
from lagwise.report.sensitivity import on_scale, remarks
from lagwise.report.sites import site_sections
from lagwise.report.variations import as_given, totals_of, which_curve
from lagwise.results.alternatives import by_change
from lagwise.results.amounts import Per
from lagwise.results.curves import cumulative, curve
from lagwise.results.estimates import effect, summary
from lagwise.results.given import label
from lagwise.results.posterior import PlainPosterior, Posterior
from lagwise.results.surfaces import response
from lagwise.terms.lags import LagTerm
from lagwise.terms.term import Term
from lagwise.terms.variation import Variation

_PERCENTILES = (1, 10, 25, 50, 75, 90, 99)
_MOST_LEVELS = 200
_THINNED = f" The table has {_MOST_LEVELS} levels, evenly from the lowest to the highest."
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


@dataclass(frozen=True)
class _Choices:
    picture: Picture
    tables: list[tuple[str, Cells]]
    remarks: list[str]


def write_report(
    fit: Posterior,
    path: str | os.PathLike[str],
    per: Per,
    level: float,
    ratio: bool | None,
    at: Any = None,
    reference: float | str | None = None,
    sensitivity: bool = False,
    burdens: Sequence[BurdenTable] = (),
    given: Any = None,
) -> None:
    if type(fit) is Posterior:
        raise ValueError("report() describes the pooled fit, or a site's own")
    scale = Scale.of(fit, per, level, ratio, at, reference, given)
    with replacing(path) as scratch:
        choices = _choices(fit, scale) if sensitivity else None
        scratch.write_text(_render(fit, scale, choices, burdens), encoding="utf-8")


def _render(
    fit: Posterior, scale: Scale, choices: _Choices | None, burdens: Sequence[BurdenTable]
) -> str:
    environment = Environment(
        loader=PackageLoader("lagwise.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    is_plain = isinstance(fit, PlainPosterior)
    parameters, omitted = _parameters(fit, scale)
    return environment.get_template("page.html").render(
        title=_title(fit),
        formula=None if is_plain or is_published(fit) else fit.model.formula,
        finding=conclusions(fit, scale),
        diagnostics=Diagnostics(fit),
        sections=[_term_section(fit, term, scale) for term in fit.lag_terms],
        choices=choices,
        effects=[
            *(part for each in fit.variations() for part in _varying(fit, each, scale)),
            *(
                _effect_section(fit, each, scale)
                for each in (*fit.other_terms, fit.background)
                if each
            ),
        ],
        sites=list(site_sections(fit, scale)) if isinstance(fit, PooledPosterior) else [],
        is_published=is_published(fit),
        burdens=[(each, [*each.cells(scale)]) for each in burdens],
        parameters=parameters,
        omitted=omitted,
        link="identity" if is_plain else fit.family.link,
        estimates=_estimate_pictures(fit, scale),
        rows=fit.rows,
        largest_rhat=fit.convergence["rhat"].max(),
        smallest_size=fit.convergence[["ess_bulk", "ess_tail"]].min(axis=None),
        checks=_check_pictures(fit, scale),
        methods=methods(fit, scale),
    )


def _title(fit: Posterior) -> str:
    if is_published(fit):
        return f"Meta-analysis of {fit.rows.used:,} published estimates"
    outcome = fit.outcome_name
    if exposures := dict.fromkeys(term.variable for term in fit.lag_terms):
        return f"Distributed lag model of {outcome} on {' and '.join(exposures)}"
    return f"{fit.family.title} model of {outcome}"


def _term_section(fit: Posterior, term: LagTerm, scale: Scale) -> _TermSection:
    which, fit = which_curve(fit, term, scale.given), as_given(fit, scale)
    found, overall = changes(fit, term, scale), None
    place: dict[str, Any]
    if term.basis is None:
        place = {"label": f"{found[0].size:.4g}{'%' * found[0].is_percent}"}
        caption = f"{scale.measure} for {found[0].words}: at each lag, and accumulated up to it."
        if term.min_lag < 0 <= term.max_lag:
            caption += " The running sum starts at the leads, which the finding's total leaves out."
    else:
        reference = found[0].place["reference"]
        place = {"at": [change.place["at"] for change in found], "reference": reference}
        caption = (
            f"{scale.measure} against {term.variable} at {reference:.4g}: over all lags, by lag at "
            "chosen exposures, and by both."
        )
        shares = [f"{share}%" for share in _PERCENTILES]
        table = response(fit, term.name, shares, reference, scale.ratio, scale.level)
        labels = [f"{x:.4g} ({share})" for x, share in zip(table.index, shares, strict=True)]
        heading = f"{scale.measure} over all lags"
        overall = Cells.of(
            f"{term.variable} (percentile)", scale, {heading: table.set_axis(labels)}
        )
    picture = Picture.of(
        plot_curves(fit, term.name, found[0].per, scale.level, scale.ratio, **place),
        f"{caption} Bands join the {scale.interval}s of single points.",
    )
    curves = [_curve(fit, each, scale) for each in found]
    return _TermSection(f"{term.name} {which}".strip(), picture, overall, curves)


def _varying(fit: Posterior, variation: Variation, scale: Scale) -> Iterator[_TermSection]:
    shares = [f"{share}%" for share in _PERCENTILES] if variation.is_curve else None
    for change in changes(fit, variation.curve, scale):
        table = totals_of(fit, variation, change, scale, shares)
        caption = f"{scale.measure} for {change.words}, with {scale.interval}s of single points."
        if len(table) > _MOST_LEVELS:
            caption += _THINNED
            table = some_rows(table.sort_values("mean"), _MOST_LEVELS)
        words = f"per {change.size:.4g}{'%' * change.is_percent}"
        words = (
            "at {at:.4g} against {reference:.4g}".format_map(change.place)
            if change.place
            else words
        )
        row = variation, words, {"per": change.per, **change.place}, None
        yield _TermSection(
            f"{variation.curve.name} by {variation.variable}, {words}",
            Picture.of(draw_rows(fit, [row], scale.level, scale.ratio), caption),
            Cells.of(variation.variable, scale, {scale.measure: table.rename(index=label)}),
            [],
        )


def _effect_section(fit: Posterior, term: Term, scale: Scale) -> _TermSection:
    caption = f"{scale.measure} against the average, with {scale.interval}s of single points."
    table = effect(fit, term.name, None, None, scale.ratio, scale.level)
    if term.is_curve:
        table = some_rows(table, _MOST_LEVELS if "level" in term.labels else _LONGEST_BLOCK)
    elif len(table) > _MOST_LEVELS:
        caption += _THINNED
        table = table.sort_values("mean")
    table = some_rows(table, _MOST_LEVELS)
    picture = Picture.of(plot_effects(fit, [term], scale.level, scale.ratio), caption)
    return _TermSection(
        term.name, picture, Cells.of(term.variable, scale, {scale.measure: table}), []
    )


def _choices(fit: Posterior, scale: Scale) -> _Choices:
    table = on_scale(fit, scale)
    caption = (
        f"{scale.measure} over all lags under other choices; the band is the interval as fitted. "
        "The placebo is the sum over exposures that came after the outcome, and should show no "
        "effect."
    )
    picture = Picture.of(plot_sensitivity(fit, table, scale.level, scale.ratio), caption)
    parts = [(w, Cells.of("Choice", scale, {scale.measure: part})) for w, part in by_change(table)]
    return _Choices(picture, parts, remarks(table))


def _curve(fit: Posterior, change: Change, scale: Scale) -> _Curve:
    settings = change.term.name, change.per, scale.level, scale.ratio
    by_lag = {
        scale.measure: curve(fit, *settings, **change.place),
        "Cumulative": cumulative(fit, *settings, **change.place),
    }
    cells = Cells.of(change.term.unit.capitalize(), scale, by_lag)
    return _Curve(change.words, list(answers(fit, change, scale)), cells)


def _parameters(fit: Posterior, scale: Scale) -> tuple[Cells, list[str]]:
    """The table of all but the lag terms, and the variables that are too long for it."""
    listed, omitted = [], []
    for name, variable in shown(fit.posterior).items():
        labels, is_term = parameter_names(variable), "term" in variable.attrs
        is_long = len(labels) > _LONGEST_BLOCK
        listed += [not (is_term or is_long)] * len(labels)
        if is_long and not is_term:
            omitted.append(f"the {len(labels):,} coefficients of {name}")
    table = summary(fit, scale.level)[listed]
    return Cells.of("Parameter", scale, {"Estimate": table}, are_effects=False), omitted


def _estimate_pictures(fit: Posterior, scale: Scale) -> list[Picture]:
    if fit.lag_terms or fit.other_terms:
        return []
    caption = f"Posterior draws, with their means and {scale.interval}s."
    return [Picture.of(plot_posterior(fit, None, scale.level), caption)]


def _check_pictures(fit: Posterior, scale: Scale) -> list[Picture]:
    caption = "The chains' draws. They should overlap, with no drift."
    pictures = [Picture.of(plot_trace(fit, None, True), caption)]
    if fit.family.has_frequencies and not isinstance(fit, PooledPosterior):
        caption = "How often each count was seen, and how often the model expects it."
        pictures.append(Picture.of(plot_counts(fit, scale.level), caption))
    return pictures
