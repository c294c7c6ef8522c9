"""What a Gaussian fit finds, and what must not change it."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import lagwise as lw
from designs import PLAIN
from workloads import CURVES, simulate

QUICK = {"seed": 1, "chains": 2, "draws": 500, "threads": 1, "check": False}


@pytest.fixture(scope="module")
def series():
    # Seeds 0 and 1 give series so near the robust step's threshold that the draws decide it.
    return simulate(CURVES["decay"], 2, max_lag=15)


@pytest.fixture(scope="module")
def fit(series):
    return lw.fit_series(series.x, series.y, 15, seed=1)


def errors_in_sds(table, truth):
    return np.abs((table["mean"] - truth) / table["sd"]).max()


def assert_same_posterior(first, second, scale=1.0):
    """`second` is `first` times `scale`, within Monte Carlo error."""
    error = first["sd"] * np.sqrt(1 / first["ess_bulk"] + 1 / second["ess_bulk"])
    assert np.abs((second["mean"] / scale - first["mean"]) / error).max() < 5
    np.testing.assert_allclose(second["sd"] / abs(scale), first["sd"], rtol=0.25)


def lag_rows(fit):
    return fit.summary().filter(like="x[", axis=0)


def test_a_default_fit_finds_the_curve_and_converges(series, fit):
    assert fit.diagnostics().ok
    assert errors_in_sds(fit.curve(), series.curve) < 4
    assert errors_in_sds(fit.cumulative(), series.curve.cumsum()) < 4
    assert fit.curve()["sd"].max() < 0.01
    errors = fit.summary().loc[["sigma", "ar"]]
    assert errors_in_sds(errors, [0.1 / np.sqrt(1 - 0.2**2), 0.2]) < 4
    assert 2 < fit.effective_dimension() < 14


def test_the_results_have_their_documented_form(fit):
    assert dict(fit.posterior["x"].sizes) == {"chain": 4, "draw": 1000, "lag": 16}
    assert list(fit.curve().columns) == ["mean", "sd", "lower", "upper"]
    assert list(fit.curve().index) == list(range(16))
    assert list(fit.summary().columns[4:7]) == ["ess_bulk", "ess_tail", "rhat"]
    assert (fit.rows.used, sum(fit.rows.lost.values())) == (485, 15)
    assert "485 of 500 rows" in str(fit)
    assert fit.plot().axes


def test_intervals_are_quantiles_of_the_quantity_itself(fit):
    totals = 10 * fit.posterior["x"].sum("lag").values
    total = fit.cumulative(per=10, level=0.8).iloc[-1]
    np.testing.assert_allclose(total[["lower", "upper"]], np.quantile(totals, [0.1, 0.9]))
    np.testing.assert_allclose(total["mean"], totals.mean())
    negated = fit.curve(per=-1)
    np.testing.assert_allclose(negated["lower"], -fit.curve()["upper"])


@pytest.mark.parametrize(
    ("x_scale", "x_shift", "y_scale", "y_shift"),
    [(1e6, 0, 1, 0), (1, 1e6, 1, 0), (1, 0, 1e6, 0), (1, 0, 1, 1e6), (-1e-60, 0, 1e60, 0)],
)
def test_units_change_only_the_units(series, fit, x_scale, x_shift, y_scale, y_shift):
    other = lw.fit_series(x_scale * series.x + x_shift, y_scale * series.y + y_shift, 15, seed=2)
    assert_same_posterior(lag_rows(fit), lag_rows(other), y_scale / x_scale)
    assert_same_posterior(fit.summary().loc[["sigma"]], other.summary().loc[["sigma"]], y_scale)
    assert other.effective_dimension() == pytest.approx(fit.effective_dimension(), abs=0.3)
    # The intercept must undo the centring: the mean residual is zero in every draw.
    x = x_scale * series.x + x_shift
    window_means = [x[15 - lag : 500 - lag].mean() for lag in range(16)]
    level = other.posterior["Intercept"].values + other.posterior["x"].values @ window_means
    assert np.abs((level - y_shift) / y_scale - series.y[15:].mean()).max() < 0.04


def test_strong_data_give_least_squares():
    rng = np.random.default_rng(0)
    x, z = rng.normal(3, 2, 20_000), rng.normal(50, 10, 20_000)
    y = 4 + lfilter([1, -2, 1.5], 1, x) + 0.3 * z + rng.normal(0, 0.5, len(x))
    result = lw.fit("y ~ dl(x, 2) + z", {"x": x, "y": y, "z": z}, ar=0, seed=1).summary()
    columns = np.column_stack([np.ones(len(x)), z, x, np.roll(x, 1), np.roll(x, 2)])[2:]
    estimate, squares = np.linalg.lstsq(columns, y[2:])[:2]
    errors = np.sqrt(squares / (len(x) - 7) * np.diag(np.linalg.inv(columns.T @ columns)))
    result = result.loc[["Intercept", "z", "x[0]", "x[1]", "x[2]"]]
    assert errors_in_sds(result, estimate) < 0.15
    np.testing.assert_allclose(result["sd"], errors, rtol=0.07)


def test_autoregressive_errors_are_found_and_widen_the_total():
    rng = np.random.default_rng(0)
    x = lfilter([1], [1, -0.9], rng.normal(size=2000))
    y = lfilter([0.3, 0.2, 0.1], 1, x) + lfilter([1], [1, -0.5, -0.3], rng.normal(size=2000))
    with_ar, without = (lw.fit_series(x, y, 6, ar=order, **QUICK) for order in (2, 0))
    assert errors_in_sds(with_ar.summary().loc[["ar[1]", "ar[2]"]], [0.5, 0.3]) < 4
    assert "ar" not in without.posterior
    assert with_ar.cumulative()["sd"].iloc[-1] > 1.5 * without.cumulative()["sd"].iloc[-1]


def test_several_correlated_terms_each_get_their_own_curve():
    rng = np.random.default_rng(0)
    a = rng.normal(size=1500)
    b = 100 * (0.7 * a + rng.normal(size=1500))
    curves = {"a": 0.6 ** np.arange(9), "b": np.array([0, -0.004, -0.008, -0.004, 0])}
    y = lfilter(curves["a"], 1, a) + lfilter(curves["b"], 1, b) + rng.normal(size=1500)
    fit = lw.fit("y ~ dl(a, 8) + dl(b, 4)", {"a": a, "b": b, "y": y}, **QUICK)
    for name, curve in curves.items():
        assert errors_in_sds(fit.curve(name), curve) < 4
        assert fit.curve(name)["sd"].max() < 0.1 * np.abs(curve).max()
    with pytest.raises(ValueError, match="'a', 'b'"):
        fit.curve()


@pytest.mark.parametrize("min_lag", [-3, 2])
def test_min_lag_moves_the_window(min_lag):
    rng = np.random.default_rng(0)
    x = rng.normal(size=600)
    y = np.roll(x, 4) + rng.normal(0, 0.1, 600)
    fit = lw.fit_series(x, y, 7, min_lag=min_lag, **QUICK)
    assert list(fit.curve().index) == list(range(min_lag, 8))
    assert fit.rows.used == 600 - 7 + min(min_lag, 0)
    np.testing.assert_allclose(fit.curve()["mean"], fit.curve().index == 4, atol=0.03)


def test_hundreds_of_lags():
    series = simulate(lambda lag: 0.05 * np.exp(-lag / 40), 0, size=4000, max_lag=365)
    fit = lw.fit_series(series.x, series.y, 365, seed=1)
    assert fit.diagnostics().ok
    assert np.abs(fit.curve()["mean"] - series.curve).max() < 0.005
    assert errors_in_sds(fit.cumulative().tail(1), series.curve.sum()) < 4


def test_more_lags_than_rows(series):
    fit = lw.fit_series(series.x[:70], series.y[:70], 50, **QUICK)
    assert np.isfinite(fit.curve().to_numpy()).all()
    assert any("identify only" in remark for remark in fit.diagnostics().remarks)


def test_an_outcome_without_noise_gives_its_curve(series):
    curve = np.array([1, 0.5, 0.25, 0, 0, 0])
    fit = lw.fit_series(series.x, lfilter(curve, 1, series.x), 5, **QUICK)
    np.testing.assert_allclose(fit.curve()["mean"], curve, atol=1e-4)


def test_rows_outside_the_subset_supply_lags_but_no_outcome(series):
    table = pd.DataFrame({"x": series.x, "y": series.y, "t": np.arange(500)})
    chosen = table["t"] % 10 < 4
    fit = lw.fit("y ~ dl(x, 15)", table, subset=chosen, **QUICK)
    assert fit.rows.used == chosen[15:].sum()
    assert fit.rows.used + sum(fit.rows.lost.values()) == 500
    spoiled = table.assign(y=table["y"].where(chosen, 1e3))
    other = lw.fit("y ~ dl(x, 15)", spoiled, subset="t % 10 < 4", **QUICK)
    assert other.posterior.equals(fit.posterior)
    assert errors_in_sds(fit.curve(), series.curve) < 4


def test_a_collinear_covariate_is_named_and_changes_nothing(series):
    z = np.random.default_rng(0).normal(size=500)
    table = {"x": series.x, "y": series.y + z, "z": z, "twin": 3 * z + 1}
    plain = lw.fit("y ~ dl(x, 15) + z", table, seed=1)
    redundant = lw.fit("y ~ dl(x, 15) + z + twin", table, seed=2)
    assert any("twin" in remark for remark in redundant.diagnostics().remarks)
    assert_same_posterior(plain.summary(), redundant.summary())


def test_a_time_spline_removes_a_seasonal_confounder():
    rng = np.random.default_rng(0)
    season = np.sin(2 * np.pi * np.arange(1461) / 365.25)
    table = {
        "date": pd.date_range("2001-01-01", periods=1461),
        "x": 2 * season + rng.normal(size=1461),
        "y": 2 * season + rng.normal(size=1461),
    }
    totals = [
        lw.fit(formula, table, time="date", **PLAIN, **QUICK).cumulative().tail(1)
        for formula in ("y ~ dl(x, 5)", "y ~ dl(x, 5) + ns(date, per_year=7)")
    ]
    assert errors_in_sds(totals[0], 0) > 10
    assert errors_in_sds(totals[1], 0) < 4
