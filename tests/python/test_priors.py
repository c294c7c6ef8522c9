import json

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from numpy.lib.stride_tricks import sliding_window_view

import lagwise as lw
from designs import PLAIN
from lagwise.priors import PRIORS, build_prior
from lagwise.priors.penalised import bsplines
from workloads import CURVES, WEAK_CURVES, simulate

PENALISED = ["pspline", "muggeo", "rushworth", "obermeier"]
QUICK = {"seed": 1, "check": False, "threads": 1, "chains": 2, "draws": 200}
SERIES = simulate(CURVES["displacement"], 0, size=250, max_lag=20)


def fit(prior, max_lag=20, series=SERIES, **options):
    return lw.fit_series(series.x, series.y, max_lag, prior=prior, **(QUICK | options))


def reference(shared, name):
    return json.loads((shared / "reference" / f"{name}.json").read_text())


def mean_and_error(draws):
    """`draws` is (..., chain, draw)."""
    return draws.mean(axis=(-2, -1)), array_stats.mcse(draws, method="mean")


def assert_matches(result, mean, sd, per=1):
    """The curve's mean within Monte Carlo error of `mean`, and its spread that of `sd`."""
    draws = per * np.moveaxis(result.posterior[result.term().name].values, -1, 0)
    estimate, error = mean_and_error(draws)
    assert np.abs((estimate - mean) / error).max() < 5
    assert np.abs(draws.std(axis=(1, 2)) / sd - 1).max() < 5 / np.sqrt(2 * draws[0].size) + 0.01


def test_the_splines_are_those_of_r(shared):
    splines, _ = bsplines(np.arange(51), None)
    np.testing.assert_allclose(splines, reference(shared, "bspline")["basis"], atol=1e-13)


def test_the_splines_reach_the_last_lag_whatever_the_rounding():
    for count in range(2, 140):
        splines, _ = bsplines(np.arange(count) - 3, None)
        np.testing.assert_allclose(splines.sum(axis=1), 1)


@pytest.mark.parametrize("sampler", ["nuts", "gibbs"])
@pytest.mark.parametrize("prior", PENALISED)
def test_with_pinned_hyperparameters_the_posterior_is_that_of_the_published_q(prior, sampler):
    size, lam, rho, variance = 9, 300.0, 40.0, 0.4
    options = {"log_lambda": (np.log(lam), 1e-3), "sigma_squared": (1e7, 1e7 * variance)}
    if prior != "muggeo":
        options["log_rho"] = (np.log(rho), 1e-3)
    if prior == "rushworth":
        options["zeta_squared"] = (100, 1e-4)
    result = fit(prior, df=size, ar=0, sampler=sampler, draws=1500, **options)

    differences, last = np.diff(np.eye(size), axis=0), np.eye(size)[-1]
    precision = {
        "muggeo": lam * np.diag(np.arange(1, size + 1)),
        "obermeier": lam * differences.T @ differences + rho * np.eye(size),
    }.get(prior, lam * differences.T @ differences + rho * np.outer(last, last))
    splines, y = bsplines(np.arange(21), size)[0], SERIES.y[20:]
    columns = sliding_window_view(SERIES.x / SERIES.x.std(), 21)[:, ::-1] @ splines
    columns -= columns.mean(axis=0)
    information = columns.T @ columns / variance
    covariance = np.linalg.inv(information + precision)
    to_curve = splines * y.std() / SERIES.x.std()
    mean = to_curve @ covariance @ columns.T @ y / (y.std() * variance)
    assert_matches(result, mean, np.sqrt(np.diag(to_curve @ covariance @ to_curve.T)))
    dimension = np.trace(covariance @ information)
    assert result.effective_dimension() == pytest.approx(dimension, rel=2e-3)


@pytest.mark.parametrize(("curve", "ar"), [(CURVES["sharp"], 0), (WEAK_CURVES["faint"], 1)])
@pytest.mark.parametrize("prior", PENALISED)
def test_gibbs_and_nuts_agree(prior, curve, ar):
    series = simulate(curve, 2, size=250, max_lag=20)

    def moments(sampler):
        result = fit(prior, series=series, sampler=sampler, ar=ar, chains=4, draws=2000, **PLAIN)
        positive = result.smoothness.drop_vars("x_dimension").values()
        parts = [*result.posterior.values(), result.smoothness.x_dimension, *map(np.log, positive)]
        draws = np.concatenate([part.values.reshape(4, 2000, -1) for part in parts], axis=-1)
        draws = np.moveaxis(draws, -1, 0)
        return mean_and_error(np.concatenate([draws, draws**2]))

    (gibbs, gibbs_error), (nuts, nuts_error) = moments("gibbs"), moments("nuts")
    assert np.abs((gibbs - nuts) / np.hypot(gibbs_error, nuts_error)).max() < 5


@pytest.mark.parametrize("sampler", ["nuts", "gibbs"])
@pytest.mark.parametrize("prior", PENALISED)
def test_defaults_converge_where_the_data_leave_the_penalty_to_its_prior(prior, sampler):
    series = simulate(CURVES["flat"], 0, size=250, max_lag=20)
    result = lw.fit_series(series.x, series.y, 20, prior=prior, sampler=sampler, seed=1, threads=1)
    assert not result.convergence_problems
    assert result.effective_dimension() < 2


@pytest.mark.parametrize("sampler", ["nuts", "gibbs"])
def test_the_prior_on_sigma_does_not_pass_for_autocorrelation(sampler):
    series = lw.simulate("decay", 500, 20, sigma=0.02, seed=0)
    result = fit("pspline", series=series, sampler=sampler, ar=1)
    assert float(result.posterior["ar"].mean()) == pytest.approx(0.2, abs=0.2)


def test_gibbs_reports_tuned_acceptance_rates_for_each_term():
    table = {"y": SERIES.y, "a": SERIES.x, "b": SERIES.x[::-1]}
    formula = "y ~ dl(a, 20, prior='rushworth') + dl(b, 8, prior='muggeo')"
    result = lw.fit(formula, table, sampler="gibbs", ar=1, **QUICK)
    steps = ["a_tau", "a_rho", "a_stretch", "b_lambda", "b_stretch", "ar"]
    assert list(result.sample_stats) == [f"{step}_acceptance" for step in steps]
    for step, rates in zip(steps, result.sample_stats.values(), strict=True):
        assert 0.25 < rates.mean() < 0.65
        assert f"{step} {float(rates.mean()):.2f}" in str(result)


@pytest.mark.parametrize("prior", PRIORS)
def test_units_change_no_conclusion(prior):
    plain = fit(prior, draws=1000)
    scaled = lw.fit_series(
        1e3 * SERIES.x + 5e4, 1e-4 * SERIES.y - 7, 20, prior=prior, **(QUICK | {"draws": 1000})
    )
    change = 1e7 * scaled.curve()["mean"] - plain.curve()["mean"]
    assert (change.abs() < 0.3 * plain.curve()["sd"]).all()


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize(("min_lag", "max_lag"), [(0, 1), (-2, 0), (3, 9)])
def test_short_and_shifted_ranges_of_lags(prior, min_lag, max_lag):
    curve = fit(prior, max_lag, min_lag=min_lag).curve()
    assert curve.index.tolist() == list(range(min_lag, max_lag + 1))
    assert (curve["sd"] > 0).all()


def test_free_lags_match_least_squares_on_frozen_juice(shared):
    table, expected = (
        pd.read_csv(shared / "data/frozen_juice.csv"),
        reference(shared, "frozen_juice"),
    )
    table["change"] = 100 * np.log(table["price"] / table["ppi"]).diff()
    result = lw.fit("change ~ dl(fdd, 18, prior='free')", table, ar=0, **(QUICK | {"draws": 5000}))
    assert result.rows.used == expected["n_used"]
    assert_matches(result, expected["dynamic"]["estimate"], expected["dynamic"]["se_ols"])
    np.testing.assert_allclose(result.cumulative()["sd"], expected["cumulative"]["se_ols"], 0.04)


def test_log_knots_match_dlnm_on_chicago(shared):
    table = pd.read_csv(shared / "data/chicago.csv")
    expected = reference(shared, "logknots_chicago")

    def chicago(option):
        formula = f"log(death) ~ dl(pm10, 30, prior='logknots'{option}) + ns(time, df=98) + C(dow)"
        return lw.fit(formula, table, ar=0, **(QUICK | {"draws": 2000}))

    for option in (", lag_knots=3", f", lag_knots={expected['lag_knots']}"):
        result = chicago(option)
        assert result.rows.used == expected["n_used"]
        assert_matches(result, expected["lag_curve"], expected["lag_curve_se"], per=10)

    chosen, best = chicago(""), min(expected["by_nk"], key=lambda each: each["aic"])
    assert chosen.term().options["lag_knots"] == best["nk"] == 2
    assert "AIC chose lag_knots=2 for pm10 (knots at lags 1.6, 6.92)" in str(chosen)
    total = chosen.cumulative(per=10).iloc[-1]
    assert total["mean"] == pytest.approx(best["cumulative"], abs=5 * total["sd"] / np.sqrt(4000))
    assert total["sd"] == pytest.approx(best["cumulative_se"], rel=0.06)


def test_each_term_gets_its_own_knots():
    rng = np.random.default_rng(3)
    series, other = simulate(CURVES["sharp"], 1, size=2000, max_lag=20), rng.normal(size=2000)
    y = series.y + np.convolve(other, np.linspace(0.05, 0, 11))[:2000]
    formula = "y ~ dl(a, 10, prior='logknots') + dl(b, 20, prior='logknots')"
    result = lw.fit(formula, {"y": y, "a": other, "b": series.x}, **QUICK)
    line, peak = (term.options["lag_knots"] for term in result.terms)
    assert line <= 2 < 5 <= peak


def test_aic_allows_for_the_errors_autocorrelation():
    """Taken as independent, slow noise looks like a signal that needs knots."""
    noises = [simulate(CURVES["flat"], seed, error_ar=0.9, exposure_ar=0.7) for seed in range(8)]

    def knots(ar):
        fits = (fit("logknots", 50, noise, ar=ar, draws=1, warmup=0) for noise in noises)
        return sum(each.term().options["lag_knots"] for each in fits)

    assert knots(1) < knots(0) / 2


@pytest.mark.parametrize("family", ["poisson", "negbin", "zip", "zinb", "binomial", "student"])
def test_every_prior_finds_the_curve_in_every_family(family):
    series = lw.simulate(np.linspace(0.4, 0, 7), 400, family=family, seed=1)
    for prior in PRIORS:
        curve = fit(prior, 6, series, family=family, ar=0).curve()
        assert ((curve["mean"] - series.curve).abs() < 4.5 * curve["sd"]).all(), prior
        assert curve["sd"].max() < 0.25, prior


@pytest.mark.parametrize("curve", ["decay", "delayed", "sharp"])
def test_counts_get_the_knots_of_a_poisson_regressions_aic(curve):
    series = lw.simulate(curve, 800, 20, family="poisson", mean=30, seed=1)
    lagged, y = sliding_window_view(series.x, 21)[:, ::-1], series.y[20:]

    def aic(count):
        basis = build_prior("logknots", np.arange(21), {"lag_knots": count}).basis
        columns = np.column_stack([np.ones(len(y)), lagged @ basis])
        rate = y + 0.5
        for _ in range(10):
            working, root = np.log(rate) + y / rate - 1, np.sqrt(rate)
            rate = np.exp(columns @ np.linalg.lstsq(root[:, None] * columns, root * working)[0])
        return 2 * columns.shape[1] - 2 * np.sum(y * np.log(rate) - rate)

    chosen = fit("logknots", 20, series, family="poisson", ar=0).term().options["lag_knots"]
    assert chosen == min(range(13), key=aic)


def test_almon_is_least_squares_on_a_polynomial():
    powers = np.vander(np.arange(21.0), 3)
    columns = sliding_window_view(SERIES.x, 21)[:, ::-1] @ powers
    columns -= columns.mean(axis=0)
    coefficients, squares = np.linalg.lstsq(columns, SERIES.y[20:] - SERIES.y[20:].mean())[:2]
    covariance = squares[0] / (len(columns) - 4) * np.linalg.inv(columns.T @ columns)
    sd = np.sqrt(np.diag(powers @ covariance @ powers.T))
    assert_matches(fit("almon", degree=2, ar=0, draws=2000), powers @ coefficients, sd)


def test_knots_that_crowd_between_lags_add_no_coefficient():
    assert build_prior("logknots", np.arange(4), {"lag_knots": 12}).basis.shape == (4, 4)


@pytest.mark.parametrize(
    ("prior", "options", "message"),
    [
        ("spline", {}, "prior must be one of adaptive, pspline"),
        ("pspline", {"df": 3}, "df must be between 4"),
        ("pspline", {"max_lag": 0}, "at least two lags"),
        ("pspline", {"log_lambda": (0, 0)}, r"log_lambda must be the \(mean, sd\)"),
        ("pspline", {"log_rho": 5}, "log_rho must be"),
        ("muggeo", {"log_rho": (0, 1)}, "no option 'log_rho'"),
        ("rushworth", {"zeta_squared": (1, -1)}, "zeta_squared must be the positive"),
        ("obermeier", {"sigma_squared": "wide"}, "sigma_squared must be"),
        ("almon", {"degree": 21}, "degree must be between 0 and 20"),
        ("logknots", {"lag_knots": 2.5}, "lag_knots must be a whole number"),
        ("logknots", {"lag_knots": [2, 20]}, "strictly between lags 0 and 20"),
        ("logknots", {"lag_knots": "few"}, "a number of knots or a list of lags"),
        ("pspline", {"family": "student", "sampler": "gibbs"}, "sampler must be one of nuts"),
        ("adaptive", {"sampler": "gibbs"}, "prior='adaptive'. is not one"),
    ],
)
def test_bad_options_are_named(prior, options, message):
    with pytest.raises(ValueError, match=message):
        fit(prior, **options)


def test_terms_cannot_disagree_on_sigma():
    formula = "y ~ dl(a, 5, prior='pspline') + dl(b, 5, prior='muggeo', sigma_squared=(2, 1))"
    with pytest.raises(ValueError, match="same sigma_squared"):
        lw.fit(formula, {"y": SERIES.y, "a": SERIES.x, "b": SERIES.x[::-1]}, **QUICK)


@pytest.mark.parametrize("prior", ["adaptive", "rushworth"])
def test_the_smoothness_plot_shows_where_the_curve_bends(prior):
    from matplotlib import pyplot

    figure = fit(prior, 40, simulate(CURVES["sharp"], 0)).plot_smoothness()
    places, medians = figure.axes[1].lines[0].get_data()
    assert 0 <= places[medians.argmax()] <= 6
    assert places.max() <= 40
    assert medians[places > 20].max() < medians.max() / 10
    pyplot.close(figure)
    with pytest.raises(ValueError, match="no local smoothness"):
        fit("free").plot_smoothness()
