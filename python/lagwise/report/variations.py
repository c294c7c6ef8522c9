"""What the printed summary and the report say of curves that vary."""

from collections.abc import Iterator

import pandas as pd

from lagwise.report.changes import Change, changes
from lagwise.report.scale import Scale
from lagwise.results.curves import Curve
from lagwise.results.given import chosen, conditioned, in_words, label
from lagwise.results.posterior import Posterior
from lagwise.results.varying_totals import departures, totals
from lagwise.terms.lags import LagTerm
from lagwise.terms.modified import HIGH, LOW
from lagwise.terms.variation import Variation


def as_given(fit: Posterior, scale: Scale) -> Posterior:
    """The fit whose curves are described."""
    return fit if scale.given is None else conditioned(fit, chosen(fit, scale.given))


def which_curve(fit: Posterior, term: LagTerm, given: object = None) -> str:
    """Such as "at the median of m", or nothing if the term has only one."""
    choices = [] if given is None else chosen(fit, given)
    own = {each.name: (each, value) for each, value in choices}
    parts = []
    for each in fit.variations(term):
        if each.name in own:
            is_beyond = bool(each.is_beyond(each.places(own[each.name][1])[1]).any())
            parts.append(f"for {in_words([own[each.name]])}{' (beyond the data)' * is_beyond}")
        else:
            parts.append(
                f"{'at the median of' if each.is_curve else 'on average over'} {each.variable}"
            )
    return " and ".join(parts)


def totals_of(
    fit: Posterior, variation: Variation, change: Change, scale: Scale, given: object = None
) -> pd.DataFrame:
    settings = change.term.name, change.per, scale.level, scale.ratio
    return totals(fit, *settings, given={variation.variable: given}, **change.place)


def describe_variations(fit: Posterior, term: LagTerm, scale: Scale) -> Iterator[str]:
    for variation in fit.variations(term):
        describe = _along_modifier if variation.is_curve else _between_levels
        yield " ".join(describe(fit, variation, each, scale) for each in changes(fit, term, scale))


def _along_modifier(fit: Posterior, variation: Variation, change: Change, scale: Scale) -> str:
    curve, (index, places) = _curve(fit, change), variation.places([LOW, HIGH])
    low, high = departures(fit, curve, variation, places).T
    _, lower, upper = scale.summary(high - low)
    verdict = "changes" if lower > 0 or upper < 0 else "does not clearly change"
    return (
        f"The total for {change.in_subgroup} {verdict} with {variation.variable}: from its 10th "
        f"percentile ({label(index[0])}) to its 90th ({label(index[1])}), the difference is "
        f"{scale.change(high - low)}, and the probability of a rise is {(high > low).mean():.2f}."
    )


def _between_levels(fit: Posterior, variation: Variation, change: Change, scale: Scale) -> str:
    index, places = variation.places(None)
    spread = departures(fit, _curve(fit, change), variation, places).std(axis=1)
    return (
        f"Between the {len(index):,} levels of {variation.variable}, the total for "
        f"{change.in_subgroup} has a standard deviation of {scale.estimate(spread)}"
        f"{' in its logarithm' * scale.ratio}."
    )


def _curve(fit: Posterior, change: Change) -> Curve:
    return Curve.of(fit, change.term.name, change.per, **change.place)
