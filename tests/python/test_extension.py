"""Chains that mix slowly are extended."""

import numpy as np
import pytest

import lagwise as lw
from designs import PLAIN
from lagwise.mcmc import extension
from lagwise.mcmc.extension import Extension
from workloads import CURVES, autoregression, simulate


def fields(autocorrelation):
    """Four chains of many parameters, of which one has this autocorrelation."""
    rng = np.random.default_rng(1)
    draws = rng.normal(size=(4, 1100, 60))
    draws[..., 41] = [autoregression(rng, 1100, autocorrelation) for _ in range(4)]
    draws[:, :100] += 50
    return {"watched": draws, "other": np.cumsum(draws, axis=1), "hyperparameters": draws[..., :3]}


def is_needed(given):
    return Extension(lambda kept: [kept["watched"]], 100).is_needed(given)


@pytest.mark.parametrize(("autocorrelation", "needed"), [(0, False), (0.75, False), (0.96, True)])
def test_only_a_run_that_would_fail_is_extended(autocorrelation, needed):
    assert is_needed(fields(autocorrelation)) == needed


def test_slow_tails_and_slow_hyperparameters_count_too():
    slow = fields(0.995)["watched"][..., 41:42]
    assert is_needed(fields(0) | {"hyperparameters": slow})
    bursting = fields(0)
    bursting["watched"][0, 300:700, 7] *= 30
    assert is_needed(bursting)


def test_a_hopeless_run_is_doubled_three_times(monkeypatch):
    series = simulate(CURVES["decay"], 0, max_lag=5)

    def fit(**options):
        return lw.fit_series(series.x, series.y, 5, seed=1, check=False, **PLAIN, **options)

    monkeypatch.setattr(extension, "_is_slow", lambda *_: False)
    short, long = fit(draws=500), fit(draws=4000)
    monkeypatch.setattr(extension, "_is_slow", lambda *_: True)
    extended = fit(draws=500)
    assert extended.posterior.equals(long.thin(8, drop=7).posterior)
    assert set(extended.remarks) - set(short.remarks) == {
        "The chains mixed slowly, so they were extended and thinned to one draw in 8."
    }
    assert fit(draws=499).remarks == short.remarks
