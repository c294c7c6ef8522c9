"""Each site's effect over all lags, from its own fit and improved by the other sites."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from lagwise.api.fit import Fit
from lagwise.base.arrays import Floats
from lagwise.pooling.common_terms import counted
from lagwise.results.surfaces import Exposure, Surface
from lagwise.terms.lags import LagTerm

if TYPE_CHECKING:
    from lagwise.api.pooled import Pooled


@dataclass(frozen=True)
class Question:
    """The arguments of `Pooled.totals`."""

    term: str
    per: float
    level: float
    ratio: bool
    at: Exposure = None
    reference: Exposure = None


@dataclass(frozen=True)
class Comparison:
    """At each site, the two tables have the same reference."""

    question: Question
    improved: pd.DataFrame
    alone: pd.DataFrame


def compare_sites(pooled: "Pooled", questions: Sequence[Question]) -> list[Comparison]:
    """Drawing a site's curves is the slow part, so each is drawn once for all the questions."""
    tables: list[tuple[list[pd.DataFrame], ...]] = [([], []) for _ in questions]
    for site, summary in zip(pooled.sites, pooled.hierarchy.summaries, strict=True):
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
                table = pooled.effect_table(draws[:, None], index, asked.level, asked.ratio)
                rows.append(table.assign(**stated))
    return [
        Comparison(asked, *map(pd.concat, both))
        for asked, both in zip(questions, tables, strict=True)
    ]


def total_draws(
    fit: Fit, name: str, per: float, at: Exposure, reference: Exposure
) -> tuple[Floats, dict[str, float]]:
    """Of the effect over all lags, and for a non-linear term the exposures compared."""
    _, stated = exposure_change(fit, term := fit.term(name), per, at, reference)
    curves = fit.curve_draws(name, per, stated.get("at"), stated.get("reference"))
    return curves @ counted(term).astype(float), stated


def exposure_change(
    fit: Fit, term: LagTerm, per: float, at: Exposure, reference: Exposure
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
