"""The usual questions about a curve, each with its answer as text."""

from collections.abc import Iterator
from typing import Any

from lagwise.engines.identification import is_identified
from lagwise.report.changes import Change, changes
from lagwise.report.scale import Scale
from lagwise.results.curves import Curve
from lagwise.results.posterior import Posterior
from lagwise.results.questions import displacement, duration, peak_lag, windows
from lagwise.results.totals import total

_MOSTLY = 0.9
_ESTIMATE = ["mean", "lower", "upper"]


def answers(
    fit: Posterior, change: Change, scale: Scale, window: tuple[int, int] | None = None
) -> Iterator[tuple[str, str]]:
    """A curve that may be zero throughout has no peak, end or reversal to speak of."""
    term, place = change.term, change.place
    if not is_identified(term.name, fit.notes):
        yield "Total", "not determined by the data"
        return
    settings = term.name, change.per, scale.level, scale.ratio
    curve, totals = Curve.of(fit, term.name, **place), {}
    for lags in dict.fromkeys([None, window]):
        table = total(fit, *settings, lags=lags, **place)
        span = "in the" if curve.is_long_run and lags is None else f"over {term.unit}s"
        totals[f"{scale.measure} {span} {table.index[0]}"] = scale.effect(*table[_ESTIMATE].iloc[0])
    yield from totals.items()
    if sum(curve.term.lags >= 0) < 2 or (runs := windows(fit, *settings, **place)).empty:
        return
    for run, row in runs[_ESTIMATE].iterrows() if term.is_history else ():
        yield f"{scale.measure} in the window of {term.unit}s {run}", scale.effect(*row)
    unit, is_falling = term.unit.capitalize(), term.shown_lags[0] > term.shown_lags[-1]
    timing = {f"{unit} of the peak": peak_lag(fit, term.name, level=scale.level, **place)}
    if not is_falling:  # or "after" would mean before
        end = duration(fit, term.name, _MOSTLY, scale.level, **place)
        timing[f"{unit} by which it is nine-tenths over"] = end
    for question, table in timing.items():
        mean, lower, upper = table[_ESTIMATE].iloc[0]
        middle = f"{mean:.1f}" * bool(lower <= round(mean, 1) <= upper)  # stray draws can pull it
        yield question, scale.with_interval((middle, f"{lower:.0f}", f"{upper:.0f}"))
    if is_falling:
        return
    reversal = displacement(fit, *settings, **place)
    later = reversal.table[_ESTIMATE].iloc[1]
    yield f"{scale.measure} after {term.unit} {reversal.split}", scale.effect(*later)
    yield (
        f"Probability that this opposes the earlier {term.unit}s",
        _probability(reversal.probability),
    )


def joint_answer(fit: Posterior, names: list[str], scale: Scale) -> tuple[str, str]:
    """The changes in words, and the effect of them all. A non-linear term takes its last `at`."""
    found = [changes(fit, fit.term(name), scale)[-1] for name in names]
    places: Any = {
        key: {each.term.name: each.place[key] for each in found if each.place}
        for key in ("at", "reference")
    }
    per = {each.term.name: each.per for each in found}
    table = total(fit, names, per, scale.level, scale.ratio, **places)
    return " and ".join(each.in_subgroup for each in found), scale.effect(*table[_ESTIMATE].iloc[0])


def _probability(value: float) -> str:
    return "under 0.01" if value < 0.01 else "over 0.99" if value > 0.99 else f"{value:.2f}"
