"""The part of a pooled fit's report that sets the sites side by side."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from lagwise.plots.forest import plot_forest
from lagwise.pooling.posterior import PooledPosterior
from lagwise.pooling.spread import heterogeneity
from lagwise.pooling.totals import Comparison, Question, compare_sites, exposure_change
from lagwise.report.changes import linear_change
from lagwise.report.parts import Cells, Picture
from lagwise.report.scale import Scale
from lagwise.results.posterior import Posterior
from lagwise.results.surfaces import EXTREMES
from lagwise.results.totals import total


@dataclass(frozen=True)
class SiteSection:
    picture: Picture
    totals: Cells
    heterogeneity: str
    units: Cells | None
    modifiers: Cells | None


def site_comparisons(pooled: PooledPosterior, scale: Scale) -> list[Comparison]:
    """Percentiles stay as they were given, since each site has its own."""
    questions = []
    for term in pooled.lag_terms:
        ask = partial(Question, term.name, level=scale.level, ratio=scale.ratio)
        if term.basis is None:
            change = linear_change(pooled, term, scale)
            questions.append(ask(change.per, words=change.in_subgroup))
        else:
            questions += [ask(1, at=at, reference=scale.reference) for at in scale.at or EXTREMES]
    comparisons = compare_sites(pooled, questions)
    # Below a threshold, say, the shape itself makes the effect zero.
    return [each for each in comparisons if each.improved["sd"].any()] or comparisons


def site_sections(pooled: PooledPosterior, scale: Scale) -> Iterator[SiteSection]:
    for comparison in site_comparisons(pooled, scale):
        asked, improved = comparison.question, comparison.improved
        labels = list(map(str, improved.index))
        if asked.at is not None:
            pairs = zip(labels, improved["at"], improved["reference"], strict=True)
            labels = [f"{site} ({at:.4g} against {reference:.4g})" for site, at, reference in pairs]
        change = f"for {asked.words}" if asked.words else f"of {asked.term} at {asked.at}"
        caption = (
            f"{scale.measure} {change}, over all lags: at each site alone and "
            "as a BLUP, which borrows strength from the others; pooled; and at a new site."
        )
        tables = {"BLUP": improved.set_axis(labels), "Alone": comparison.alone}
        yield SiteSection(
            Picture.of(plot_forest(pooled, comparison), caption),
            Cells.of(pooled.hierarchy.by, scale, tables),
            heterogeneity_in_words(pooled, asked, scale),
            _units(pooled, asked, scale),
            _modifiers(pooled, asked, scale),
        )


def heterogeneity_table(pooled: PooledPosterior, asked: Question) -> pd.DataFrame | None:
    place: Any = {"at": asked.at, "reference": asked.reference}
    if not exposure_change(pooled, pooled.term(asked.term), 1, **place)[0].any():
        return None
    return heterogeneity(pooled, asked.term, asked.level, **place)


def heterogeneity_in_words(pooled: PooledPosterior, asked: Question, scale: Scale) -> str:
    if (table := heterogeneity_table(pooled, asked)) is None:
        return ""
    shares = 100 * table
    mean, lower, upper = (f"{shares[end]['total']:.0f}" for end in ("mean", "lower", "upper"))
    whole = scale.with_interval((mean, lower, upper), "%")
    parts = [f"{share:.0f}% {name}" for name, share in shares["mean"].drop("total").items()]
    left = ", beyond what the predictors explain" * bool(pooled.hierarchy.predictors)
    divided = f" It is made of {' and '.join(parts)}." * bool(parts)
    return (
        f"I² is {whole}: that share of the variation in the sites' own estimates is more than "
        f"sampling error{left}.{divided}"
    )


def _units(pooled: PooledPosterior, asked: Question, scale: Scale) -> Cells | None:
    if (nesting := pooled.hierarchy.nesting) is None:
        return None
    totals = _totals(pooled, asked, {name: pooled.unit(name) for name in nesting.names})
    return Cells.of(nesting.column, scale, {"The mean of its sites": totals})


def _totals(
    pooled: PooledPosterior, asked: Question, fits: Mapping[str, Posterior]
) -> pd.DataFrame:
    """Of other curves, at the pooled ones' exposures."""
    term = pooled.term(asked.term)
    place: Any = exposure_change(pooled, term, asked.per, asked.at, asked.reference)[1]
    settings = asked.term, asked.per, asked.level, asked.ratio
    return pd.concat([total(fit, *settings, **place) for fit in fits.values()]).set_axis([*fits])


def _modifiers(pooled: PooledPosterior, asked: Question, scale: Scale) -> Cells | None:
    if not (names := [predictor.name for predictor in pooled.hierarchy.predictors]):
        return None
    totals = _totals(pooled, asked, {name: pooled.modifier(name) for name in names})
    heading = f"{'Factor on' if asked.ratio else 'Change in'} this, for one more unit"
    return Cells.of("Predictor", scale, {heading: totals})
