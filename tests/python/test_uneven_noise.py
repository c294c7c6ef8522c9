"""`scale=`, `weights=` and `family="student"` through the public calls."""

import numpy as np
import pytest

import lagwise as lw
from workloads import CURVES, autoregression, simulate

QUICK = {"seed": 1, "chains": 2, "draws": 800, "threads": 1, "check": False}


def assert_near(summary, truth):
    for name, value in truth.items():
        assert abs(summary.loc[name, "mean"] - value) < 4 * summary.loc[name, "sd"], name


@pytest.mark.parametrize("ar", [0, 2])
def test_equal_weights_agree_with_the_gaussian_engine(ar):
    series = simulate(CURVES["decay"], 0, size=300, max_lag=10, error_ar=0.6)
    table = {"x": series.x, "y": 500 + 40 * series.y, "w": np.ones(300)}
    plain, weighted = (
        lw.fit("y ~ dl(x, 10)", table, ar=ar, weights=w, **{**QUICK, "draws": 2000}).summary()
        for w in (None, "w")
    )
    error = np.hypot(*(table["sd"] / np.sqrt(table["ess_bulk"]) for table in (plain, weighted)))
    assert list(plain.index) == list(weighted.index)
    assert (abs(plain["mean"] - weighted["mean"]) < 5 * error).all()
    assert weighted["sd"].to_numpy() == pytest.approx(plain["sd"].to_numpy(), rel=0.15)


def test_weights_give_weighted_least_squares():
    rng = np.random.default_rng(0)
    z, weights = rng.normal(size=400), 1e12 * np.exp(2 * rng.normal(size=400))
    y = 2 + 3 * z + 5e6 * rng.normal(size=400) / np.sqrt(weights)
    table = {"y": np.r_[y, 1e9], "z": np.r_[z, 0], "w": np.r_[weights, 0]}
    fit = lw.fit("y ~ z", table, weights="w", **QUICK)
    (slope, _), covariance = np.polyfit(z, y, 1, w=np.sqrt(weights), cov=True)
    summary, sd = fit.summary(), np.sqrt(covariance[0, 0])
    assert fit.rows.lost == {"with zero weight": 1}
    assert summary.loc["z", "mean"] == pytest.approx(slope, abs=0.15 * sd)
    assert summary.loc["z", "sd"] == pytest.approx(sd, rel=0.12)
    assert_near(summary, {"sigma": 5e6})


def test_scale_formula_with_autocorrelation():
    rng = np.random.default_rng(0)
    x = 20 + 4 * autoregression(rng, 800, 0.5)
    errors = np.exp(1 + 0.15 * x) * 0.8 * autoregression(rng, 800, 0.6)
    fit = lw.fit("y ~ dl(x, 5)", {"x": x, "y": 3 * x + errors}, scale="~ x", **QUICK)
    assert_near(fit.summary(), {"x[0]": 3, "scale:Intercept": 1, "scale:x": 0.15, "ar": 0.6})


def test_student_resists_outliers():
    rng = np.random.default_rng(0)
    z = rng.normal(size=1000)
    table = {"z": z, "y": 1 + z + 2 * rng.standard_t(3, 1000)}
    assert_near(
        lw.fit("y ~ z", table, family="student", extremes="keep", **QUICK).summary(),
        {"z": 1, "sigma": 2, "nu": 3},
    )
    table["y"][0] = 1e9
    summary = lw.fit("y ~ z", table, family="student", extremes="keep", **QUICK).summary()
    assert_near(summary, {"z": 1, "Intercept": 1})
    assert summary.loc["z", "sd"] < 0.1


def test_a_negative_weight_is_named():
    table = {"y": np.arange(20.0) ** 2, "w": np.r_[np.ones(13), -1, np.ones(6)]}
    with pytest.raises(lw.DataError, match=r"(?s)13.*negative"):
        lw.fit("y ~ 1", table, weights="w")
