"""The little that pooling needs of a site, so that its fit can stay on disk."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from lagwise.api.fit import Fit
from lagwise.base.arrays import Floats
from lagwise.checks.influence import wild_value
from lagwise.engines.identification import is_identified
from lagwise.families import FAMILIES
from lagwise.pooling.common_terms import on_knots
from lagwise.pooling.evidence import Evidence, evidence
from lagwise.results.surfaces import Surface
from lagwise.tables.rows import Rows
from lagwise.tables.steps import Step
from lagwise.terms.lags import LagTerm

_MOST_DRAWS = 1000


@dataclass(frozen=True)
class SiteSummary:
    terms: tuple[LagTerm, ...]
    totals: tuple[Floats, ...]  # each term's, in the site's own fit: (draws, functions)
    step: Step | None
    rows: Rows
    events: int | None  # rows with a count above zero, or the rarer binomial outcome
    problems: tuple[str, ...]
    evidence: Evidence | None  # None with a non-linear term, whose basis depends on all the sites
    fingerprint: str
    file_size: int = 0  # unused, but saved files have it
    unidentified: tuple[str, ...] = ()  # the terms whose curves the site's data leave open
    has_feedback: bool = False
    wild_value: str = ""  # what that check found, if it failed

    @staticmethod
    def of(fit: Fit, fingerprint: str) -> "SiteSummary":
        assert fit.recipe is not None
        assert fit.design is not None
        wild = wild_value(fit, fit.design) if fit.sampling.check else None
        totals = [Surface.of(fit, term.name, feedback=False).totals for term in fit.terms]
        found = None
        if fit.terms and all(term.basis is None for term in fit.terms):
            with suppress(ValueError, RuntimeError):  # the fit is kept, and pool() gives the cause
                found = evidence(fit, [on_knots(term) for term in fit.terms])
        return SiteSummary(
            fit.terms,
            tuple(each[:: -(-len(each) // _MOST_DRAWS)].copy() for each in totals),
            fit.recipe.step,
            fit.rows,
            _events(fit),
            fit.convergence_problems if fit.sampling.check else (),
            found,
            fingerprint,
            unidentified=tuple(t.name for t in fit.terms if not is_identified(t.name, fit.remarks)),
            has_feedback=fit.recipe.has_feedback,
            wild_value=wild.fault if wild and wild.failed else "",
        )


def _events(fit: Fit) -> int | None:
    if fit.design is None or not FAMILIES[fit.family].counts:
        return None
    counts, trials = fit.design.observed, fit.design.trials
    events = np.count_nonzero(counts)
    if FAMILIES[fit.family].link == "logit":
        events = min(events, np.count_nonzero(counts < (1 if trials is None else trials)))
    return int(events)
