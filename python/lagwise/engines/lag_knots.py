"""Chooses the number of knots of `prior="logknots"` by AIC."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce

from lagwise.base.notes import Note, Wording
from lagwise.engines.problem import Problem
from lagwise.model.design import Design
from lagwise.priors.unpenalised import log_knots
from lagwise.terms.lags import LagTerm

_MOST_KNOTS = 12


def _chosen(term: str, knots: list[float]) -> str:
    places = ", ".join(f"{knot:.3g}" for knot in knots)
    where = f"knots at lags {places}" if len(knots) > 1 else f"a knot at lag {places}"
    return (
        f"AIC chose lag_knots={len(knots)} for {term} ({where if knots else 'a straight line'}). "
        "The intervals take that choice as given."
    )


_CHOSEN = Wording("chosen_knots", _chosen)


def choose_lag_knots(
    design: Design, log_likelihood: Callable[[Problem], float]
) -> tuple[Design, list[Note]]:
    """Fills in each missing `lag_knots=`, and says what was chosen.

    `log_likelihood` gives a model's maximum, up to a constant. Several terms take turns until none
    changes, with every lag term unpenalised.
    """
    open_terms = {
        place: term
        for place, term in enumerate(design.terms)
        if isinstance(term, LagTerm) and term.lacks_knots("logknots")
    }
    if not (counts := dict.fromkeys(open_terms, 0)):
        return design, []

    def chosen() -> Design:
        terms = (open_terms[place].with_knots(count) for place, count in counts.items())
        return reduce(Design.with_term, terms, design)

    def criterion(problem: Problem) -> float:
        return 2 * (problem.size - log_likelihood(problem))

    best = Problem.of(chosen())
    lowest = criterion(best)
    # Half of the rows stay as residuals, since AIC would reward a curve through every point.
    room = (design.rows.used - len(best.covariates.sources)) // 2
    waiting = list(counts)
    while waiting:
        place = waiting.pop(0)
        term, blocks = open_terms[place], list(best.blocks)
        for count in range(min(_MOST_KNOTS, len(term.lags) - 2) + 1):
            if count == counts[place]:
                continue
            blocks[place] = term.with_knots(count).block(design.windows[place], best.covariates)
            candidate = replace(best, blocks=tuple(blocks))
            if candidate.size <= room and (value := criterion(candidate)) < lowest - 1e-6:
                best, lowest, counts[place] = candidate, value, count
                waiting = [other for other in counts if other != place]
    knots = {term.name: log_knots(term.lags, counts[place]) for place, term in open_terms.items()}
    return chosen(), [_CHOSEN(term=name, knots=each.tolist()) for name, each in knots.items()]
