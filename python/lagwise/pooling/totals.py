"""Each site's effect over all lags, from its own fit and improved by the other sites."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lagwise.base.arrays import Floats
from lagwise.pooling.posterior import PooledPosterior
from lagwise.pooling.summaries import SiteSummary
from lagwise.results.amounts import Per, amount
from lagwise.results.curves import Curve
from lagwise.results.effects import LagEffects, effect_table
from lagwise.results.posterior import Posterior, RegressionPosterior
from lagwise.results.surfaces import Exposure, Surface
from lagwise.tables.levels import Level
from lagwise.terms.lags import LagTerm


@dataclass(frozen=True)
class Question:
    """The arguments of `totals`."""

    term: str
    per: float
    level: float
    ratio: bool
    at: Exposure = None
    reference: Exposure = None
    words: str = ""  # for `per`, such as "a rise of 1% in price"


@dataclass(frozen=True)
class Comparison:
    """At each site, the two tables have the same reference."""

    question: Question
    improved: pd.DataFrame
    alone: pd.DataFrame


def totals(
    fit: PooledPosterior,
    term: str | None = None,
    per: Per = 1,
    level: float = 0.95,
    ratio: bool = False,
    *,
    at: Exposure = None,
    reference: Exposure = None,
    alone: bool = False,
) -> pd.DataFrame:
    """The BLUP of each site's overall cumulative effect, or with `alone` the estimate from its own
    fit. A non-linear term takes `at` and `reference`, whose percentiles are each site's own."""
    question = Question(
        (found := fit.term(term)).name, amount(fit, found, per), level, ratio, at, reference
    )
    (comparison,) = compare_sites(fit, [question])
    return comparison.alone if alone else comparison.improved


def improved_with_rows(pooled: PooledPosterior, name: Level, own: Posterior) -> Posterior:
    """The site's improved curves, with the rows of its `own` fit."""
    summary = pooled.hierarchy.summaries[pooled.hierarchy.place(name)]
    if not isinstance(own, RegressionPosterior) or not _is_summarised(own, summary):
        raise ValueError(f"fit must be the separate fit of {name!r}, as in sites[{name!r}]")
    if pooled.family.link == "logit" and own.design.strata is None:
        raise ValueError("binomial outcomes need a baseline risk, which pooling leaves out")
    return RegressionPosterior(**pooled.site(name).shared(recipe=own.recipe), design=own.design)


def _is_summarised(fit: Posterior, summary: SiteSummary) -> bool:
    if fit.rows != summary.rows or not fit.lag_terms:
        return False
    found, kept = LagEffects.of(fit, fit.lag_terms[0].name, False).totals[0], summary.totals[0][0]
    return found.shape == kept.shape and np.allclose(found, kept, 1e-9, 0)


def compare_sites(pooled: PooledPosterior, questions: Sequence[Question]) -> list[Comparison]:
    """Drawing a site's curves is the slow part, so each is drawn once for all the questions."""
    tables: list[tuple[list[pd.DataFrame], ...]] = [([], []) for _ in questions]
    for site, summary in zip(pooled.hierarchy.sites, pooled.hierarchy.summaries, strict=True):
        fit, index = pooled.site(site), pd.Index([site], name=pooled.hierarchy.by)
        places = {term.name: place for place, term in enumerate(summary.terms)}
        for asked, both in zip(questions, tables, strict=True):
            if (place := places.get(asked.term)) is None:
                continue
            improved, stated = total_draws(fit, asked.term, asked.per, asked.at, asked.reference)
            change = np.array([asked.per])
            if (basis := summary.terms[place].basis) is not None:
                change = np.subtract(*basis(np.array([*stated.values()])))
            for rows, draws in zip(both, (improved, summary.totals[place] @ change), strict=True):
                table = effect_table(pooled, draws[:, None], index, asked.level, asked.ratio)
                rows.append(table.assign(**stated))
    return [
        Comparison(asked, *map(pd.concat, both))
        for asked, both in zip(questions, tables, strict=True)
    ]


def total_draws(
    fit: Posterior, name: str, per: float, at: Exposure, reference: Exposure
) -> tuple[Floats, dict[str, float]]:
    """Of the effect over all lags, and for a non-linear term the exposures compared."""
    _, stated = exposure_change(fit, fit.term(name), per, at, reference)
    return Curve.of(fit, name, per, stated.get("at"), stated.get("reference")).totals, stated


def exposure_change(
    fit: Posterior, term: LagTerm, per: float, at: Exposure, reference: Exposure
) -> tuple[Floats, dict[str, float]]:
    """The weight of each function of the exposure in an effect, and the exposures compared."""
    if term.basis is None:
        if at is not None or reference is not None:
            raise ValueError(f"{term.name!r} is linear, so give per= and not at= or reference=")
        return np.array([per]), {}
    if at is None or per != 1:
        raise ValueError(f"{term.name!r} is non-linear, so give at=, such as '99%', and no per=")
    surface = Surface.of(fit, term.name)
    exposure, base = surface.one(at, "at"), surface.reference(reference)
    return surface.against(np.array([exposure]), base)[0], {"at": exposure, "reference": base}
