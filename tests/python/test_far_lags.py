"""Long curves get knots where the data need them, and leads stay a fair placebo."""

import numpy as np
import pytest

import lagwise as lw
from workloads import CURVES, simulate

QUICK = {"chains": 2, "draws": 300, "seed": 1, "check": False}


@pytest.mark.parametrize(("family", "height"), [("gaussian", 0.1), ("poisson", 0.2)])
def test_an_effect_at_a_far_lag_keeps_its_height(family, height):
    series = simulate(lambda lag: height * (lag == 100), 0, size=3000, max_lag=365, family=family)
    fit = lw.fit_series(series.x, series.y, 365, family=family, **QUICK)
    curve = fit.curve()["mean"]
    assert curve.idxmax() == 100
    assert curve[100] > 0.8 * height
    assert "more detail near lag 100" in str(fit)


def test_a_smooth_curve_gets_no_more_knots():
    series = simulate(CURVES["delayed"], 0, size=3000, max_lag=365)
    fit = lw.fit_series(series.x, series.y, 365, **QUICK)
    assert "lag_knots" not in fit.term().options


def test_an_effect_at_lag_0_does_not_leak_into_the_leads():
    series = simulate(CURVES["decay"], 0)
    curve = lw.fit_series(series.x, series.y, 30, min_lag=-7, **QUICK).curve()
    assert np.abs(curve.loc[:-1, "mean"]).max() < 0.01
    assert curve.loc[0, "mean"] > 0.085
