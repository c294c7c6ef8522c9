"""Which of several models predicts best."""

import warnings
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd

from lagwise.api.fit import Fit
from lagwise.base.arrays import Floats, Integers
from lagwise.base.errors import ConvergenceWarning
from lagwise.checks.error_models import error_model, require_chosen_error_models
from lagwise.checks.replicates import few_draws
from lagwise.families import FAMILIES
from lagwise.mcmc import psis
from lagwise.model.design import Design
from lagwise.results.pointwise import log_likelihood_blocks, predicted_zeros

_DRAWS_FOR_ZEROS = 200


def compare(fits: Mapping[Any, Fit]) -> pd.DataFrame:
    """Rank fits to the same rows by leave-one-out cross-validation (PSIS-LOO), best first.

    Columns:
        elpd, se: The log predictive density of rows left out, summed, and its standard error.
        elpd_diff, se_diff: How far that is below the best fit's, and the standard error of the gap.
        p_loo: The effective number of parameters.
        unreliable: How many rows sway the fit too much for their estimate to be trusted.
        observed_zeros, predicted_zeros: For counts.
        errors: The family, and its serial dependence.
    """
    _check(fits)
    # A fit with a design has its rows in an order that the others can follow.
    first_name, first = max(fits.items(), key=lambda item: item[1].design is not None)
    orders = {name: _align(name, fit, first_name, first) for name, fit in fits.items()}
    require_chosen_error_models(fits)
    if unconverged := [name for name, fit in fits.items() if _failed_its_check(fit)]:
        names = ", ".join(map(repr, unconverged))
        message = f"The comparison cannot be trusted: {names} did not converge."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)

    scores = {name: _leave_one_out(fit)[orders[name]] for name, fit in fits.items()}
    units = len(scores[first_name])
    weights = np.ones(units) if first.frequencies is None else first.frequencies.values
    ranking = sorted(
        fits, key=lambda name: -np.nan_to_num(weights @ scores[name][:, 0], nan=-np.inf)
    )
    best, rows = scores[ranking[0]][:, 0], []
    for name in ranking:
        fit, (left_out, within, shapes) = fits[name], scores[name].T
        row = {
            "elpd": weights @ left_out,
            "se": _error_of_sum(left_out, weights),
            "elpd_diff": weights @ (best - left_out),
            "se_diff": _error_of_sum(best - left_out, weights),
            "p_loo": weights @ (within - left_out),
            "unreliable": int(weights @ ~(shapes <= psis.reliable_shape(_draw_count(fit)))),
        }
        if FAMILIES[fit.family].counts:
            values, times = _tally(fit)
            row["observed_zeros"] = int(times[values == 0].sum())
            row["predicted_zeros"] = predicted_zeros(
                fit, few_draws(fit.posterior, _DRAWS_FOR_ZEROS)
            )
        rows.append(row | {"errors": error_model(fit)})
    return pd.DataFrame(rows, pd.Index(ranking, name="model", tupleize_cols=False))


def _check(fits: Mapping[Any, Fit]) -> None:
    if not isinstance(fits, Mapping) or not fits:
        raise ValueError("compare takes fits by name, such as {'poisson': one, 'negbin': other}")
    for name, fit in fits.items():
        if not isinstance(fit, Fit):
            raise ValueError(f"{name!r} must be a fit, not {type(fit).__name__}")
        if fit.design is None and fit.frequencies is None:
            raise ValueError(f"{name!r} does not hold its data, so it cannot be compared")
        if _draw_count(fit) < psis.FEWEST_DRAWS:
            raise ValueError(
                f"{name!r} has {_draw_count(fit)} draws; a comparison needs {psis.FEWEST_DRAWS}"
            )


def _draw_count(fit: Fit) -> int:
    return fit.posterior.sizes["chain"] * fit.posterior.sizes["draw"]


def _failed_its_check(fit: Fit) -> bool:
    return fit.sampling.check and bool(fit.convergence_problems)


def _tally(fit: Fit) -> tuple[Floats, Integers]:
    if fit.frequencies is not None:
        return fit.frequencies["count"].values, fit.frequencies.values
    assert fit.design is not None
    return np.unique(fit.design.observed, return_counts=True)


def _align(name: Any, fit: Fit, first_name: Any, first: Fit) -> Integers:
    """For each of the first fit's rows or strata, its place among this fit's."""
    pair = f"{first_name!r} and {name!r}"
    if FAMILIES[fit.family].counts != FAMILIES[first.family].counts:
        raise ValueError(
            f"{pair} cannot be compared: one gives probabilities of counts, the other densities"
        )
    if fit.rows.used != first.rows.used:
        raise ValueError(
            f"{pair} were fitted to different rows ({first.rows.used:,} and {fit.rows.used:,}); "
            "a longer lag or another column loses more, so give both the same rows with subset="
        )
    different = ValueError(f"{pair} were fitted to different rows, or to different outcomes")
    if fit.design is None or first.design is None:
        values = _tally(fit)[0]
        if not all(map(np.array_equal, _tally(fit), _tally(first))):
            raise different
        order = np.searchsorted(values, values if first.design is None else first.design.observed)
    elif (matched := _match_rows(fit.design, first.design)) is None:
        raise different
    else:
        order = matched

    strata, first_strata = (f.design.strata if f.design else None for f in (fit, first))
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


def _leave_one_out(fit: Fit) -> Floats:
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
