"""Which of several models predicts best."""

from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd

from lagwise.base.arrays import Floats, Integers
from lagwise.checks.error_models import error_model, require_chosen_error_models
from lagwise.checks.replicates import few_draws
from lagwise.mcmc import psis
from lagwise.model.design import Design
from lagwise.results.likelihood import Likelihood
from lagwise.results.pointwise import as_regression, log_likelihood_blocks
from lagwise.results.posterior import PlainPosterior, Posterior, RegressionPosterior

_DRAWS_FOR_ZEROS = 200


def comparison_table(fits: Mapping[Any, Posterior]) -> pd.DataFrame:
    for name, fit in fits.items():
        if not isinstance(fit, RegressionPosterior | PlainPosterior):
            raise ValueError(f"{name!r} does not hold its data, so it cannot be compared")
        if fit.draw_count < psis.FEWEST_DRAWS:
            raise ValueError(
                f"{name!r} has {fit.draw_count} draws; a comparison needs {psis.FEWEST_DRAWS}"
            )
    # A regression has its rows in an order that the others can follow.
    first_name, first = min(fits.items(), key=lambda item: isinstance(item[1], PlainPosterior))
    orders = {name: _align(name, fit, first_name, first) for name, fit in fits.items()}
    require_chosen_error_models(fits)

    scores = {name: _leave_one_out(as_regression(fit))[orders[name]] for name, fit in fits.items()}
    weights = _repeats(first)[: len(scores[first_name])]
    totals = {name: np.nan_to_num(weights @ s[:, 0], nan=-np.inf) for name, s in scores.items()}
    ranking = sorted(fits, key=lambda name: -totals[name])
    best, rows = scores[ranking[0]][:, 0], []
    for name in ranking:
        fit, (left_out, within, shapes) = fits[name], scores[name].T
        row = {
            "elpd": weights @ left_out,
            "se": _error_of_sum(left_out, weights),
            "elpd_diff": weights @ (best - left_out),
            "se_diff": _error_of_sum(best - left_out, weights),
            "p_loo": weights @ (within - left_out),
            "unreliable": int(weights @ ~(shapes <= psis.reliable_shape(fit.draw_count))),
        }
        zeros = _zeros(fit) if fit.family.has_frequencies else {}
        rows.append(row | zeros | {"errors": error_model(fit)})
    return pd.DataFrame(rows, pd.Index(ranking, name="model", tupleize_cols=False))


def _repeats(fit: Posterior) -> Integers:
    """How many observations each row of its regression stands for."""
    return (
        fit.frequencies.values if isinstance(fit, PlainPosterior) else np.ones(fit.rows.used, int)
    )


def _zeros(fit: Posterior) -> dict[str, Any]:
    regression, repeats = as_regression(fit), _repeats(fit)
    model = Likelihood(regression, None, few_draws(regression.posterior, _DRAWS_FOR_ZEROS))
    expected = (repeats[rows] @ model.zero_probability(rows).mean(1) for rows in model.blocks())
    observed = int(repeats @ (regression.design.observed == 0))
    return {"observed_zeros": observed, "predicted_zeros": float(sum(expected))}


def _align(name: Any, fit: Posterior, first_name: Any, first: Posterior) -> Integers:
    """For each of the first fit's rows or strata, its place among this fit's."""
    pair = f"{first_name!r} and {name!r}"
    if fit.family.is_discrete != first.family.is_discrete:
        raise ValueError(
            f"{pair} cannot be compared: one gives probabilities of counts, the other densities"
        )
    if fit.rows.used != first.rows.used:
        raise ValueError(
            f"{pair} were fitted to different rows ({first.rows.used:,} and {fit.rows.used:,}); "
            "a longer lag or another column loses more, so give both the same rows with subset="
        )
    design, first_design = as_regression(fit).design, as_regression(first).design
    order: Integers | None
    if isinstance(fit, PlainPosterior):
        order = np.searchsorted(design.observed, first_design.observed)
        order = order.clip(0, design.rows.used - 1)
        is_same = np.array_equal(design.observed[order], first_design.observed)
        is_same &= np.array_equal(np.bincount(order, _repeats(first)), _repeats(fit))
        order = order if is_same else None
    else:
        order = _match_rows(design, first_design)
    if order is None:
        raise ValueError(f"{pair} were fitted to different rows, or to different outcomes")

    strata, first_strata = design.strata, first_design.strata
    if strata is None and first_strata is None:
        return order
    if strata is not None and first_strata is not None and strata.max() == first_strata.max():
        places = np.empty(strata.max() + 1, np.int64)
        places[first_strata] = strata[order]
        if np.array_equal(places[first_strata], strata[order]):
            return places
    raise ValueError(f"{pair} cannot be compared: they condition on different strata")


def _match_rows(design: Design, first: Design) -> Integers | None:
    """By their places in the table, or failing that in time, since a table may be shuffled."""
    rows = np.arange(design.rows.used)
    by_place = np.empty_like(rows)
    by_place[np.argsort(first.positions)] = np.argsort(design.positions)
    candidates = [by_place] * np.array_equal(design.positions[by_place], first.positions) + [rows]
    return next((o for o in candidates if np.array_equal(design.observed[o], first.observed)), None)


def _leave_one_out(fit: RegressionPosterior) -> Floats:
    """One block is smoothed while the next is computed, and no more than those are held."""
    results: list[Future[Floats]] = []
    with ThreadPoolExecutor(1) as worker:
        for block in log_likelihood_blocks(fit):
            if results:
                results[-1].result()
            results.append(worker.submit(psis.leave_one_out, block))
            if fit.sampling.threads == 1:
                results[-1].result()
    return np.concatenate([result.result() for result in results])


def _error_of_sum(values: Floats, weights: Any) -> float:
    return float(np.sqrt(weights @ (values - np.average(values, weights=weights)) ** 2))
