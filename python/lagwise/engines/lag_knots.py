"""Chooses the number of knots of `prior="logknots"` by AIC."""

from collections.abc import Callable
from dataclasses import replace

from lagwise.engines.problem import Problem
from lagwise.model.design import Design
from lagwise.priors.unpenalised import log_knots
from lagwise.terms.block import scale_term
from lagwise.terms.lags import LagTerm

_MOST_KNOTS = 12


def choose_lag_knots(
    design: Design, log_likelihood: Callable[[Problem], float]
) -> tuple[Design, list[str]]:
    """Fills in each missing `lag_knots=`, and says what was chosen.

    `log_likelihood` gives a model's maximum, up to a constant. Several terms take turns until none
    changes, with every lag term unpenalised.
    """
    counts = {
        place: 0
        for place, term in enumerate(design.terms)
        if term.prior == "logknots" and term.options.get("lag_knots") is None
    }
    if not counts:
        return design, []

    def chosen() -> Design:
        terms = (
            _with_knots(t, counts[i]) if i in counts else t for i, t in enumerate(design.terms)
        )
        return replace(design, terms=tuple(terms))

    def criterion(problem: Problem) -> float:
        return 2 * (problem.lag_size - log_likelihood(problem))

    best = Problem.of(chosen())
    lowest = criterion(best)
    # Half of the rows stay as residuals, since AIC would reward a curve through every point.
    room = (design.rows.used - len(best.covariates.sources)) // 2
    waiting = list(counts)
    while waiting:
        place = waiting.pop(0)
        term, terms = design.terms[place], list(best.terms)
        for count in range(min(_MOST_KNOTS, len(term.lags) - 2) + 1):
            if count == counts[place]:
                continue
            windows = design.windows[place]
            terms[place] = scale_term(_with_knots(term, count), windows, best.covariates)
            candidate = replace(best, terms=tuple(terms))
            if candidate.lag_size <= room and (value := criterion(candidate)) < lowest - 1e-6:
                best, lowest, counts[place] = candidate, value, count
                waiting = [other for other in counts if other != place]
    return chosen(), [_remark(design.terms[place], count) for place, count in counts.items()]


def _with_knots(term: LagTerm, count: int) -> LagTerm:
    return replace(term, options={**term.options, "lag_knots": count})


def _remark(term: LagTerm, count: int) -> str:
    places = ", ".join(f"{knot:.3g}" for knot in log_knots(term.lags, count))
    where = f"knots at lags {places}" if count > 1 else f"a knot at lag {places}"
    return (
        f"AIC chose lag_knots={count} for {term.name} ({where if count else 'a straight line'}). "
        "The intervals take that choice as given."
    )
