"""The same model under other reasonable choices, refitted on the rows that all of them can use."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from lagwise.base import limits
from lagwise.base.arrays import Flags
from lagwise.formula.recipe import Recipe
from lagwise.mcmc.sampling import Sampling
from lagwise.model.design import Design
from lagwise.model.recent import reach_of
from lagwise.priors.adaptive import default_knots, sparse_knots
from lagwise.results.exposures import Exposures, exposures_of
from lagwise.results.fitting import fit_design
from lagwise.results.posterior import RegressionPosterior
from lagwise.terms.background_parts import Drift
from lagwise.terms.lags import LagTerm
from lagwise.terms.variation import Variation
from lagwise.terms.windows import Windows

AS_FITTED, LONGER, PLACEBO = "as fitted", "longer lag", "leads (placebo)"
_PRIORS = ("adaptive", "pspline", "logknots")
_FINENESS = {"stiffer background": 0.5, "looser background": 2.0}
_MOST_LEADS = 7
_LEAST_SHARE = 0.5  # of the rows, that a choice must leave

Changes = dict[str, tuple[LagTerm, Windows]]  # by the name of the fitted term that each answers for


@dataclass(frozen=True)
class Alternative:
    fit: RegressionPosterior
    terms: dict[str, str]  # of this fit, by the fitted terms that it applies to


@dataclass
class Alternatives:
    refits: dict[str, Alternative] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)  # why


def alternatives(
    fit: RegressionPosterior, terms: Sequence[LagTerm], table: Any, sampling: Sampling
) -> Alternatives:
    """Each choice is made for all of `terms` that it applies to, in one refit."""
    design, found = fit.design, Alternatives()
    unchanged: Changes = {term.name: (term, design.windows_of(term)) for term in terms}
    series = exposures_of(fit, [t for t in terms if _can_move(fit, t)], table)
    moved = dict(_moved(unchanged, series))
    shared = np.ones(design.rows.used, bool)
    for label, changes in [*moved.items()]:
        kept = np.all([shared, *(windows.starts >= 0 for _, windows in changes.values())], axis=0)
        if (kept := _informative(design, kept)).mean() >= _LEAST_SHARE:
            shared = kept
        else:
            hint = "; table= may supply more" * (table is None)
            found.left_out[label] = f"under half of the rows have the exposures for it{hint}"
            del moved[label]
    has_drift = fit.background and any(isinstance(each, Drift) for each in fit.background.parts)
    choices = {
        AS_FITTED: unchanged,
        LONGER: moved.get(LONGER),
        **dict(_other_priors(unchanged)),
        **dict.fromkeys(_FINENESS if has_drift else (), unchanged),
        PLACEBO: moved.get(PLACEBO),
    }
    for label, changes in ((label, each) for label, each in choices.items() if each):
        changed = _with(design, changes).select(
            np.flatnonzero(shared), "that some choice cannot use"
        )
        try:
            refit = fit_design(changed, _pinned(fit), sampling, _FINENESS.get(label, 1))
        except ValueError as error:
            if label == AS_FITTED:
                raise
            found.left_out[label] = str(error)
            continue
        found.refits[label] = Alternative(
            refit, {key: new.name for key, (new, _) in changes.items()}
        )
    return found


def with_longer_lag(
    fit: RegressionPosterior, term: LagTerm, last: int, sampling: Sampling
) -> RegressionPosterior | None:
    """A refit on the rows that have the lags up to `last`, or None if they are too few."""
    if not _can_move(fit, term):
        return None
    design, new = fit.design, _with_more_lags(term, last)
    series = exposures_of(fit, [term], None)[term.name]
    windows = series.windows(new, design.windows_of(term).active)
    if (kept := _informative(design, windows.starts >= 0)).mean() < _LEAST_SHARE:
        return None
    changed = _with(design, {term.name: (new, windows)}).select(np.flatnonzero(kept), LONGER)
    return fit_design(changed, _pinned(fit), sampling)


def _pinned(fit: RegressionPosterior) -> Recipe:
    """With what the defaults chose, since they may differ from those of a file's release."""
    plan = fit.plan
    robust = fit.model.robust if isinstance(fit.model.robust, str) else plan.is_robust
    model = replace(fit.model, ar=plan.order, background=plan.has_background, robust=robust)
    return replace(fit.recipe, specification=model)


def by_change(table: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """The parts of a table of `sensitivity`, each with the change in exposure that it is about."""
    choices = table.set_axis(table.index.get_level_values("choice"))
    parts = np.cumsum(choices.index.str.startswith(AS_FITTED))
    for number, words in enumerate(table.attrs["changes"], 1):
        yield words, choices[parts == number]


def _can_move(fit: RegressionPosterior, term: LagTerm) -> bool:
    """A history has no further lags, and the outcome's own leads are no placebo."""
    reach = reach_of(fit.recipe, fit.terms)
    is_outcome = fit.feedback is not None and reach.outcome.keys() <= reach.of([term.text]).keys()
    return not (term.is_history or is_outcome)


def _moved(fitted: Changes, series: dict[str, Exposures]) -> Iterator[tuple[str, Changes]]:
    longer: Changes = {}
    leads: Changes = {}
    for name, exposures in series.items():
        term, windows = fitted[name]
        count = int(term.counted.sum())
        if 0 <= term.max_lag < (last := min(term.max_lag + max(count // 2, 2), limits.LAG)):
            new = _with_more_lags(term, last)
            longer[name] = new, exposures.windows(new, windows.active)
        if term.min_lag >= 0:
            # As a term of their own, no prior can smooth an effect at lag 0 into them.
            first = -int(np.clip(count // 4, 2, _MOST_LEADS))
            new = replace(term, name=f"leads of {name}", min_lag=first, max_lag=-1)
            new = _with_prior(new, "adaptive")
            leads[name] = new, exposures.windows(new, windows.active)
        elif term.max_lag >= 0:
            leads[name] = term, windows
    yield from ((label, each) for label, each in ((LONGER, longer), (PLACEBO, leads)) if each)


def _with_more_lags(term: LagTerm, last: int) -> LagTerm:
    new, knots = replace(term, max_lag=last), term.options.get("lag_knots")
    if term.prior != "adaptive" or knots is None:
        return new
    further = (sparse_knots if term.basis else default_knots)(new.lags)
    return new.with_knots(np.union1d(knots, further[further >= term.max_lag]).astype(int).tolist())


def _with_prior(term: LagTerm, prior: str) -> LagTerm:
    new = replace(term, prior=prior, options={})
    return (
        new.with_knots(sparse_knots(new.lags).tolist())
        if prior == "adaptive" and new.basis and not new.is_default_surface
        else new
    )


def _other_priors(fitted: Changes) -> Iterator[tuple[str, Changes]]:
    for prior in _PRIORS:
        yield (
            f"{prior} prior",
            {
                name: (_with_prior(term, prior), windows)
                for name, (term, windows) in fitted.items()
                if term.prior != prior and len(term.lags) > 1
            },
        )


def _with(design: Design, changes: Changes) -> Design:
    """Each in the place of the term of its name, or else first."""
    pairs = {term.name: (term, design.windows_of(term)) for term in design.terms}
    new: dict[str, Any] = {term.name: (term, windows) for term, windows in changes.values()}
    added = {name: pair for name, pair in new.items() if name not in pairs}
    for each in (term for term in design.terms if isinstance(term, Variation)):
        if (found := new.get(each.curve.name)) is not None:
            curve, seen = found
            own = {name: getattr(seen, name) for name in ("series", "starts", "width", "positions")}
            new[each.name] = each.updated(curve), replace(design.windows_of(each), **own)
    terms, windows = zip(*(added | pairs | new).values(), strict=True)
    return replace(design, terms=terms, windows=windows)


def _informative(design: Design, kept: Flags) -> Flags:
    """Without the strata that are left with one row or no event."""
    if (strata := design.strata) is None:
        return kept
    has_some = (np.bincount(strata, kept * design.observed) > 0) & (np.bincount(strata, kept) > 1)
    return np.asarray(kept & has_some[strata])
