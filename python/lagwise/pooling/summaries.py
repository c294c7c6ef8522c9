"""The little that pooling needs of a site, so that its fit can stay on disk."""

from contextlib import suppress
from dataclasses import dataclass, replace

from lagwise.base.arrays import Floats
from lagwise.base.records import saved
from lagwise.checks.chains import convergence_problems
from lagwise.checks.influence import wild_value
from lagwise.engines.identification import is_identified
from lagwise.pooling.common_terms import on_knots
from lagwise.pooling.evidence import Evidence, evidence
from lagwise.results.amounts import interquartile_range
from lagwise.results.posterior import RegressionPosterior
from lagwise.results.surfaces import Surface
from lagwise.tables.rows import Rows
from lagwise.tables.steps import Step
from lagwise.terms.lags import LagTerm

_MOST_DRAWS = 1000


@saved(
    "site",
    "terms totals step rows events problems evidence fingerprint source unidentified "
    "has_feedback wild_value is_widened",
)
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
    source: str  # the formula, with awkward names hidden
    unidentified: tuple[str, ...] = ()  # the terms whose curves the site's data leave open
    has_feedback: bool = False
    wild_value: str = ""  # what that check found, if it failed
    is_widened: bool = False  # by the robust step

    @staticmethod
    def of(fit: RegressionPosterior, fingerprint: str) -> "SiteSummary":
        wild = wild_value(fit.as_sampled()) if fit.sampling.check else None
        names = [term.name for term in fit.lag_terms]
        totals = [Surface.of(fit, name, feedback=False).totals for name in names]
        found = None
        if fit.lag_terms and all(term.basis is None for term in fit.lag_terms):
            with suppress(ValueError, RuntimeError):  # the fit is kept, and pool() gives the cause
                found = evidence(fit, [on_knots(term) for term in fit.lag_terms])
        return SiteSummary(
            tuple(replace(term, iqr=interquartile_range(fit, term)) for term in fit.lag_terms),
            tuple(each[:: -(-len(each) // _MOST_DRAWS)].copy() for each in totals),
            fit.recipe.step,
            fit.rows,
            fit.family.events(fit.design.observed, fit.design.trials),
            convergence_problems(fit) if fit.sampling.check else (),
            found,
            fingerprint,
            fit.recipe.source,
            unidentified=tuple(name for name in names if not is_identified(name, fit.notes)),
            has_feedback=fit.plan.has_feedback,
            wild_value=wild.fault if wild and wild.failed else "",
            is_widened=fit.widening is not None,
        )
