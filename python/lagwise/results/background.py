"""What a fit's background found."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from lagwise.base.notes import Note, Wording
from lagwise.mcmc.variables import pooled
from lagwise.results.posterior import Posterior, RegressionPosterior
from lagwise.results.predictor import Predictor, as_draws, regression_on, term_variable

_CLEAR = 0.15  # of a part's median size, which its 2.5% quantile must reach
_MOST = 0.6
_DRAWS = 400


def _found(parts: list[str], outcome: str, size: float) -> str:
    *others, last = parts
    return (
        f"The background found {', '.join(others)}{' and ' * bool(others)}{last}, and it moves "
        f"{outcome} with a standard deviation of {size:.2g}."
    )


_FOUND = Wording("background", _found)
_TAKEN = Wording(
    "taken",
    "The background takes {share:.0%} of the variation in {term}, so the total effect rests on "
    "the quicker changes that are left.",
)


def quiet_background(fit: Posterior) -> list[str]:
    """What to say where there is nothing to remark on."""
    if not fit.plan.has_background or _FOUND.among(fit.notes):
        return []
    if fit.background is None:
        return ["The model's own terms cover all that a background would add."]
    return ["The background found no clear movement with time."]


def background_notes(fit: RegressionPosterior) -> Iterator[Note]:
    if (term := fit.background) is None:
        return
    draws = pooled(term_variable(fit.posterior, term.name))
    table, picks = term.tabulated(term.times)
    uses = np.bincount(picks.ravel(), minlength=table.shape[0]) / len(picks)
    products = table.T @ sparse.diags_array(uses) @ table  # within each part
    some = draws[:: len(draws) // _DRAWS + 1]
    parts = []
    for part, span in term.spans():
        squares = np.sum((some[:, span] @ products[span, span]) * some[:, span], axis=1)
        lowest, middle = np.sqrt(np.quantile(squares, [0.025, 0.5]))
        parts += [part.title] * bool(lowest > _CLEAR * middle)
    if parts:
        outcome = fit.family.effect_on.format(fit.outcome_name)
        size = float(np.std((table @ draws.mean(axis=0))[picks].sum(axis=1)))
        yield _FOUND(parts=[*dict.fromkeys(parts)], outcome=outcome, size=size)
    if fit.draw_count >= _DRAWS:
        shares = _shares_taken(fit, term.name)
        yield from (_TAKEN(term=name, share=share) for name, share in shares if share > _MOST)


def _shares_taken(fit: RegressionPosterior, background: str) -> Iterator[tuple[str, float]]:
    """As a total changes, the rows' predictors change with it, and the background makes up for a
    share of that."""
    totals = []
    for term in fit.lag_terms:
        draws = pooled(term_variable(fit.posterior, term.name)).reshape(fit.draw_count, -1)
        total = draws @ next(term.directions())[1]
        totals.append((total - total.mean()) / (np.ptp(total) or 1))
    if not totals:
        return
    slopes = regression_on(fit.posterior, np.column_stack(totals))
    predictor = Predictor.of(as_draws(slopes), replace(fit.design, offset=None))
    taken, whole = np.zeros((2, len(totals)))
    for rows in predictor.blocks():
        own = predictor.effects[background](rows)
        rest = predictor.mean(rows) - own
        taken -= np.sum(rest * own, axis=0)
        whole += np.sum(rest**2, axis=0)
    shares = (taken / np.where(whole > 0, whole, 1)).clip(0, 0.99).tolist()
    yield from zip((term.name for term in fit.lag_terms), shares, strict=True)
