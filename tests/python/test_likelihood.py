"""Each row's distribution, against SciPy's."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from scipy.linalg import toeplitz

import lagwise as lw
from designs import PLAIN
from lagwise.results.likelihood import Likelihood

ROWS = 90
ALL = slice(0, ROWS)


@cache
def table():
    rng = np.random.default_rng(0)
    z = rng.normal(size=ROWS)
    return pd.DataFrame(
        {
            "t": np.arange(ROWS) + 5 * (np.arange(ROWS) >= 40),
            "z": z,
            "count": rng.negative_binomial(2, 0.3, ROWS) * (rng.random(ROWS) < 0.8),
            "level": 50 + 3 * z + 7 * rng.standard_t(4, ROWS),
            "n": rng.integers(30, 60, ROWS),
            "w": rng.uniform(10, 40, ROWS),
            "stratum": rng.integers(0, 12, ROWS),
        }
    )


@cache
def model(family, **options):
    outcome = "level" if family in ("gaussian", "student") else "count"
    options = {"ar": 0, "chains": 1, "draws": 5, "warmup": 60, "check": False, **options}
    fit = lw.fit(f"{outcome} ~ z", table(), family=family, time="t", seed=1, **PLAIN, **options)
    draws = {name: values.values[0] for name, values in fit.posterior.items()}
    predictor = draws.get("Intercept", 0) + np.outer(table()["z"], draws["z"])
    return Likelihood(fit.data), draws, predictor


def column(name):
    return table()[[name]].to_numpy()


def side(draws, prefix):
    return draws[f"{prefix}:Intercept"] + column("z") * draws[f"{prefix}:z"]


def count_distribution(family, draws, predictor):
    if family == "binomial":
        return stats.binom(column("n"), special.expit(predictor))
    if "shape" in draws:
        return stats.nbinom(draws["shape"], 1 / (1 + np.exp(predictor) / draws["shape"]))
    return stats.poisson(np.exp(predictor))


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("poisson", {}),
        ("negbin", {}),
        ("binomial", {"trials": "n"}),
        ("zip", {}),
        ("zinb", {}),
        ("zinb", {"zero": "~ z"}),
    ],
)
def test_counts(family, options):
    likelihood, draws, predictor = model(family, **options)
    base, y = count_distribution(family, draws, predictor), column("count")
    theta = special.expit(side(draws, "zero")) if "zero" in options else draws.get("theta", 0)
    probability = theta * (y == 0) + (1 - theta) * base.pmf(y)
    assert likelihood.log_likelihood(ALL) == pytest.approx(np.log(probability), abs=1e-8)
    assert likelihood.expected(ALL) == pytest.approx((1 - theta) * base.mean())
    assert likelihood.zero_probability(ALL) == pytest.approx(theta + (1 - theta) * base.pmf(0))


def test_student_with_scale_and_weights():
    likelihood, draws, predictor = model("student", scale="~ z", weights="w")
    scale = np.exp(side(draws, "scale")) / np.sqrt(column("w"))
    expected = stats.t(draws["nu"], predictor, scale).logpdf(column("level"))
    assert likelihood.log_likelihood(ALL) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("options", [{}, {"weights": "w"}])
def test_autoregressive_errors_are_multivariate_normal(options):
    likelihood, draws, predictor = model("gaussian", ar=2, **options)
    first, second = draws["ar"][0]
    correlations = [1, first / (1 - second)]
    while len(correlations) < ROWS:
        correlations.append(first * correlations[-1] + second * correlations[-2])
    run = np.arange(ROWS) >= 40
    scales = draws["sigma"][0] / np.sqrt(table()["w"].to_numpy() if options else np.ones(ROWS))
    covariance = toeplitz(correlations) * (run == run[:, None]) * np.outer(scales, scales)
    expected = stats.multivariate_normal(predictor[:, 0], covariance).logpdf(table()["level"])
    assert likelihood.log_likelihood(ALL)[:, 0].sum() == pytest.approx(expected)


@pytest.mark.parametrize("family", ["poisson", "negbin", "zinb", "binomial"])
def test_rate_filter_is_as_documented(family):
    likelihood, draws, predictor = model(family, ar=1, trials="n" if family == "binomial" else None)
    y, trials, rates = column("count"), column("n"), np.exp(predictor)
    shape, phi, theta = draws["shape"], draws["ar"], draws.get("theta", 0)
    share = draws.get("ar_share", 1)
    counts, exposures = y, rates.copy()
    if family == "binomial":
        counts, exposures = y / (1 + rates), (trials - y) * rates / (1 + rates)
    exposures *= np.where(y > 0, 1, 1 - theta / (theta + (1 - theta) * np.exp(-rates)))
    levels = np.ones_like(rates)
    for t in np.flatnonzero(np.diff(table()["t"]) == 1):
        step = share * (counts[t] - levels[t] * exposures[t]) / (shape + exposures[t])
        levels[t + 1] = 1 - phi + phi * (levels[t] + step)
    if family == "binomial":
        odds = rates * levels
        base = stats.betabinom(trials, shape * (1 + odds), shape * (1 + 1 / odds))
    else:
        base = count_distribution(family, draws, np.log(rates * levels))
    probability = theta * (y == 0) + (1 - theta) * base.pmf(y)
    assert likelihood.log_likelihood(ALL) == pytest.approx(np.log(probability), abs=1e-8)
    assert likelihood.expected(ALL, given_past=True) == pytest.approx((1 - theta) * base.mean())


@pytest.mark.parametrize(("family", "ar"), [("student", 3), ("negbin", 1)])
def test_slices_in_any_order_see_the_whole_past(family, ar):
    likelihood = model(family, ar=ar)[0]
    whole = likelihood.log_likelihood(ALL)
    for first, end in [(0, 2), (2, 3), (3, 40), (40, 55), (40, 55), (70, 90), (20, 60)]:
        assert likelihood.log_likelihood(slice(first, end)) == pytest.approx(whole[first:end])


@pytest.mark.parametrize("family", ["poisson", "negbin"])
def test_strata(family):
    likelihood, draws, predictor = model(family, strata="stratum")
    (rows,) = likelihood.blocks()
    strata, y = likelihood.design.strata, table()["count"].to_numpy()
    assert len(rows) == ROWS
    zeros = likelihood.zero_probability(rows)[np.argsort(rows), 0]
    simulated = likelihood.simulate(rows, np.random.default_rng(0))[np.argsort(rows)]
    for stratum, value in enumerate(likelihood.log_likelihood(rows)[:, 0]):
        inside = strata == stratum
        shares, total = special.softmax(predictor[inside, 0]), y[inside].sum()
        if family == "poisson":
            joint, margin = stats.multinomial(total, shares), stats.binom(total, shares)
        else:
            weights = draws["shape"][0] * inside.sum() * shares
            joint = stats.dirichlet_multinomial(weights, total)
            margin = stats.betabinom(total, weights, weights.sum() - weights)
        assert value == pytest.approx(joint.logpmf(y[inside]))
        assert zeros[inside] == pytest.approx(margin.pmf(0))
        assert (simulated[inside].sum(axis=0) == total).all()


@pytest.mark.parametrize(("family", "ar"), [("zinb", 0), ("poisson", 1), ("gaussian", 2)])
def test_simulated_outcomes_have_the_expected_mean(family, ar):
    likelihood, rng = model(family, ar=ar)[0], np.random.default_rng(0)
    means = [likelihood.simulate(ALL, rng).mean() for _ in range(200)]
    assert abs(np.mean(means) - likelihood.expected(ALL).mean()) < 5 * stats.sem(means)
