"""What a fit found, in plain words. Nothing is claimed that the intervals do not support."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from lagwise.base.arrays import Flags, Floats
from lagwise.checks.chains import convergence_problems
from lagwise.checks.verdict import Diagnostics
from lagwise.engines.identification import is_identified
from lagwise.mcmc.variables import pooled
from lagwise.report.changes import Change, changes, linear_change
from lagwise.report.numbers import plain_texts
from lagwise.report.scale import Scale
from lagwise.report.variations import as_given, describe_variations, which_curve
from lagwise.results.attribution import attributable
from lagwise.results.bands import clear_signs
from lagwise.results.curves import Curve
from lagwise.results.effects import feedback_statement
from lagwise.results.posterior import PlainPosterior, Posterior, RegressionPosterior
from lagwise.results.surfaces import Surface
from lagwise.terms.lags import LagTerm

_MOST_COMPARED = 4  # subgroups


def conclusions(fit: Posterior, scale: Scale) -> list[str]:
    """Paragraphs. A fit that did not converge has no finding."""
    if convergence_problems(fit):
        return ["The chains did not converge, so there is no finding to report."]
    if isinstance(fit, PlainPosterior):
        return [_plain_counts(fit, scale)]
    if not fit.lag_terms:
        return ["The model has no lag term; its estimates are those of the parameters."]
    paragraphs, described = [], as_given(fit, scale)
    for term in fit.lag_terms:
        if which := which_curve(fit, term, scale.given):
            paragraphs.append(f"The effect of {term.name} may vary, and is first given {which}.")
        paragraphs += _describe_term(described, term, scale)
        if is_identified(term.name, fit.notes):
            paragraphs += describe_variations(fit, term, scale)
    paragraphs += [*_compare_subgroups(described, scale), *feedback_statement(fit)]
    if not Diagnostics(fit).ok:
        paragraphs.insert(0, "The checks found fault with the model, so all this is provisional.")
    return paragraphs


def _excludes_zero(draws: Floats, scale: Scale) -> bool:
    _, lower, upper = scale.summary(draws)
    return lower > 0 or upper < 0


def _describe_term(fit: Posterior, term: LagTerm, scale: Scale) -> Iterator[str]:
    if not is_identified(term.name, fit.notes):
        yield f"The data alone do not determine the curve of {term.name}, so no size is claimed."
        return
    for change in changes(fit, term, scale):
        yield " ".join(_describe_curve(fit, change, scale))
    if term.basis is not None and (sentences := list(_describe_response(fit, term, scale))):
        yield " ".join(sentences)


def _describe_response(fit: Posterior, term: LagTerm, scale: Scale) -> Iterator[str]:
    """Noise alone has a lowest point, and risk above it, so both need a clear response."""
    surface = Surface.of(fit, term.name)
    base = surface.reference(None)
    ends = surface.totals @ surface.against(surface.grid[[0, -1]], base).T
    signs = clear_signs(ends, scale.level)
    within = "" if term.subgroup is None else f" in subgroup {term.subgroup}"
    if surface.refers_to_minimum and (signs > 0).all():
        least = scale.estimate(surface.plausible_minima)
        yield f"The outcome{within} is lowest where {term.variable} is {least}."
    elif surface.basis.threshold is None:
        yield f"The data show no clear lowest point{within} inside the range of {term.variable}."
    if signs.any() and fit.family.is_discrete and isinstance(fit, RegressionPosterior):
        # Against one fixed reference, as in the sentences before.
        reference = surface.reference(scale.reference)
        table = 100 * attributable(fit, term.name, reference, scale.level)
        total, below, above = (
            scale.with_interval(plain_texts(*row), "%")
            for row in table[["mean", "lower", "upper"]].to_numpy()
        )
        yield (
            f"If the association is causal, {total} of the events are attributable to "
            f"{term.variable} differing from {reference:.4g}: {below} to lower values, and "
            f"{above} to higher."
        )


def _describe_curve(fit: Posterior, change: Change, scale: Scale) -> Iterator[str]:
    curve, cause = Curve.of(fit, change.term.name, change.per, **change.place), change.words
    term, draws, total = curve.term, curve.draws, curve.totals
    is_lag = term.counted
    steps = _in_steps(fit) if term.column_labels is None else ""
    span = f"{'Summed over' if is_lag.sum() > 1 else 'At'} {_listed(term, is_lag)}{steps}"
    span = "In the long run" if curve.is_long_run else span
    if term.subgroup is not None:
        span = f"In subgroup {term.subgroup}, {span[0].lower()}{span[1:]}"
    if _excludes_zero(total, scale):
        yield (
            f"{span}, {cause} is associated with a change in {scale.outcome} of "
            f"{scale.change(total)}."
        )
    else:
        yield (
            f"{span}, the data show no clear association between {cause} and {scale.outcome}. "
            f"The estimated change is {scale.change(total)}, so neither direction is ruled out."
        )
    if change.is_percent and scale.outcome_unit:
        yield _elasticity(total / np.log1p(change.size / 100), scale)
    if is_lag.sum() > 1:
        yield from _describe_timing(term, draws, scale)
    if not is_lag.all():
        leads = draws[:, ~is_lag]
        if clear_signs(leads, scale.level).any() or _excludes_zero(leads.sum(axis=1), scale):
            yield (
                f"The outcome is also associated with later values of {term.variable}, which "
                "cannot have caused it: suspect confounding, anticipation or reverse causation."
            )
        else:
            yield "The leads, which serve as a placebo test, show no clear association."


def _elasticity(draws: Floats, scale: Scale) -> str:
    texts = plain_texts(*scale.summary(draws))
    meaning = f": for small changes, {texts[0]}% for each 1%" * bool(texts[0])
    return f"The elasticity is {scale.with_interval(texts)}{meaning}."


def _describe_timing(term: LagTerm, draws: Floats, scale: Scale) -> Iterator[str]:
    signs, unit = np.zeros(len(term.lags)), term.unit
    signs[term.counted] = clear_signs(draws[:, term.counted], scale.level)
    if not signs.any():
        yield f"No single {unit} stands out clearly."
        return
    peak = int(np.argmax(np.abs(signs * draws.mean(axis=0))))
    words, first = {1: "positive", -1: "negative"}, int(signs[peak])
    found = [sign for sign in (first, -first) if sign in signs]
    parts = [f"{words[sign]} at {_listed(term, signs == sign)}" for sign in found]
    rest = f"; the other {unit}s, taken singly, are less certain" * (0 in signs[term.counted])
    yield f"The change is clearly {', and '.join(parts)}{rest}."
    largest = ", the largest of these," if np.count_nonzero(signs) > 1 else ""
    yield f"At {unit} {term.shown_lags[peak]}{largest} it is {scale.change(draws[:, peak])}."


def _compare_subgroups(fit: Posterior, scale: Scale) -> Iterator[str]:
    """That one subgroup's interval excludes zero and another's does not is no difference."""
    for exposure in dict.fromkeys(term.variable for term in fit.lag_terms):
        terms = [t for t in fit.lag_terms if t.variable == exposure and t.subgroup is not None]
        terms = [term for term in terms if is_identified(term.name, fit.notes)]
        if len(terms) > _MOST_COMPARED or any(term.basis for term in terms):
            yield "These subgroups have not been compared; their differences may be chance."
            continue
        for first, second in combinations(terms, 2):
            per = linear_change(fit, first, scale).per
            one, other = (Curve.of(fit, term.name, per).totals for term in (first, second))
            is_clear = _excludes_zero(other - one, scale)
            verdict = "differs" if is_clear else "does not clearly differ"
            yield (
                f"The total for {exposure} in subgroup {second.subgroup} {verdict} from that in "
                f"{first.subgroup}: the difference is {scale.change(other - one)}."
            )


def _plain_counts(fit: Posterior, scale: Scale) -> str:
    theta, rate = (pooled(fit.posterior[name]) for name in ("theta", "lambda"))
    return (
        "If the counts are zero-inflated Poisson, the share of them that can only be zero (theta) "
        f"is {scale.estimate(100 * theta, '%')}, and the rest have a mean (lambda) of "
        f"{scale.estimate(rate)}."
    )


def _listed(term: LagTerm, chosen: Flags) -> str:
    places = np.flatnonzero(chosen)
    runs = np.split(term.shown_lags[places], np.flatnonzero(np.diff(places) > 1) + 1)
    *others, last = [f"{min(r)} to {max(r)}" if len(r) > 1 else f"{r[0]}" for r in runs]
    plural = "s" * (len(places) > 1)
    return f"{term.unit}{plural} {', '.join(others)}{' and ' * bool(others)}{last}"


def _in_steps(fit: Posterior) -> str:
    step = fit.recipe.step
    if step is None or step.unit in ("row", "number"):
        return ""
    return f" (in {step.plural})"
