"""Each check fires on its fault, and the call that it prints runs and cures it.
benchmarks/check_rates.py measures the rates."""

import runpy
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import lagwise as lw
from check_rates import GROWING, HEAVY, SERIAL, TWO_SIDED
from lagwise.checks.frequencies import frequency_table
from lagwise.checks.replicates import MOST_ROWS
from workloads import CURVES, autoregression, simulate

QUICK = {"seed": 1, "chains": 2, "draws": 200, "check": False}


def failures(fit):
    problems = fit.diagnostics().checks["problem"]
    return problems[problems != ""]


def paste(problem, **names):
    call = problem.partition(" Try ")[2].removesuffix(")") + ", **QUICK)"
    return eval(call, {"lw": lw, "QUICK": QUICK, **names})


def counts(family, **settings):
    return simulate(CURVES["sharp"], 1, family=family, size=1000, **settings)


@pytest.mark.parametrize("family", ["gaussian", "poisson", "negbin", "zip"])
def test_clean_series_pass(family):
    fired = []
    for seed in range(10):
        series = simulate(CURVES["sharp"], seed, family=family)
        fit = lw.fit_series(series.x, series.y, 12, family=family, **QUICK)
        assert len(fit.diagnostics().checks) >= 2
        assert fit.diagnostics().checks["z"].notna().all()
        fired += list(failures(fit).index)
    assert len(fired) <= 1


@pytest.mark.parametrize(
    ("series", "options", "check", "remedy"),
    [
        (GROWING(4), {}, "uneven noise", "scale='~ x"),
        (TWO_SIDED(4), {}, "uneven noise", "scale='~ abs(x"),
        (HEAVY(4), {}, "heavy tails", "family='student'"),
        (SERIAL(4), {"ar": 0}, "autocorrelation", "ar=1"),
        (counts("poisson", rate_ar=0.8), {"family": "negbin", "ar": 0}, "autocorrelation", "ar=1"),
        (counts("negbin"), {"family": "poisson"}, "overdispersion", "family='negbin'"),
        (counts("negbin"), {"family": "zip"}, "overdispersion", "family='zinb'"),
        (counts("zip"), {"family": "poisson"}, "zeros", "family='zip'"),
        (counts("zip", mean_count=8), {"family": "negbin"}, "zeros", "family='zinb'"),
        (simulate(CURVES["window"], 1), {"max_lag": 9}, "max_lag of x", "dl(x, 18"),
    ],
)
def test_a_fault_is_found_and_its_remedy_cures_it(series, options, check, remedy):
    fit = lw.fit_series(series.x, series.y, **{"max_lag": 12, **options}, **QUICK)
    problem = failures(fit)[check]
    assert remedy in problem
    assert problem in fit.diagnostics().problems
    assert problem not in fit.convergence_problems
    assert check not in failures(paste(problem, x=series.x, y=series.y))


def test_a_curve_cut_at_its_peak_is_found_though_ar_errors_absorb_the_rest():
    found = 0
    for seed in range(8):
        series = simulate(CURVES["broad"], seed)
        found += "max_lag of x" in failures(lw.fit_series(series.x, series.y, 20, **QUICK))
    assert found >= 5


def test_a_surface_that_lasts_only_at_high_exposures_is_found():
    x, noise = np.random.default_rng(1).standard_normal((2, 800))
    y = np.convolve(np.maximum(x, 0) ** 2, np.ones(6))[:800] + noise
    fit = lw.fit_series(x, y, 3, shape="spline", **QUICK)
    longer = paste(failures(fit)["max_lag of x"], x=x, y=y)
    assert "max_lag of x" not in failures(longer)
    assert any(axes.get_title("left").startswith("x[") for axes in longer.plot_trace().axes)
    pyplot.close("all")


def test_faults_of_the_model_are_printed_but_not_warned_of():
    values = np.random.default_rng(1).negative_binomial(2, 0.3, 500)
    with warnings.catch_warnings(action="error"):
        fit = lw.fit_zip(values, seed=1)
    assert fit.diagnostics().converged
    assert not fit.diagnostics().ok
    assert "overdispersed" in str(fit)
    assert paste(fit.diagnostics().problems[0], counts=values).family == "zinb"


def test_remedies_keep_the_rest_of_the_call_and_its_awkward_names():
    random = np.random.default_rng(1)
    table = pd.DataFrame(random.standard_normal((600, 3)), columns=["pm2.5", "wind speed", "o3"])
    table["site name"], table["day"] = np.repeat(["a", "b'"], 300), np.tile(np.arange(300), 2)
    spread = np.exp(0.5 * table["wind speed"] + (table["site name"] == "a"))
    table["y"] = table["pm2.5"].rolling(7).sum() + spread * random.standard_normal(600)
    subset = table["day"] >= 20
    formula = "y ~ dl(o3 - 1, 2) + `wind speed` + dl(pm2.5, 4, name='dust')"
    fit = lw.fit(formula, table, time="day", group="site name", subset=subset, ar=0, **QUICK)

    longer = paste(failures(fit)["max_lag of dust"], table=table, subset=subset)
    assert [term.max_lag for term in longer.terms] == [2, 9]
    assert longer.rows.used == fit.rows.used
    assert longer.data.plan.order == 0
    scaled = paste(failures(longer)["uneven noise"], table=table, subset=subset)
    assert {"`wind speed`", "C(`site name`)"} == {*scaled.data.model.scale[2:].split(" + ")}
    assert "uneven noise" not in failures(scaled)


def test_weights_gaps_and_histories_raise_no_false_alarm():
    random = np.random.default_rng(1)
    table = pd.DataFrame(random.standard_normal((1500, 2)), columns=["x0", "x1"])
    table["day"], table["w"] = np.arange(1500), np.exp(table["x0"])
    table["y"] = table["x1"] + autoregression(random, 1500, 0.95)
    table["v"] = table["x1"] + random.standard_normal(1500) / np.sqrt(table["w"])
    gappy = table[table["day"] % 6 > 0]
    assert failures(lw.fit("y ~ dl([x0, x1])", gappy, time="day", **QUICK)).empty
    assert failures(lw.fit("v ~ x0 + x1", table, weights="w", **QUICK)).empty


def test_overdispersed_successes_and_strata():
    random = np.random.default_rng(1)
    table = pd.DataFrame({"n": 40, "x": random.standard_normal(600), "set": np.arange(600) // 5})
    table["y"] = random.binomial(40, random.beta(2, 12, 600))
    for options in ({"family": "binomial", "trials": "n"}, {"family": "poisson", "strata": "set"}):
        problem = failures(lw.fit("y ~ x", table, **options, **QUICK))["overdispersion"]
        assert paste(problem, table=table).family == "negbin"


@pytest.mark.parametrize("options", [{"ar": 0}, {"ar": 1}, {"strata": "set"}])
def test_long_tables_are_checked_on_a_sample(options):
    rows = MOST_ROWS + 5000
    random = np.random.default_rng(1)
    table = {"x": random.standard_normal(rows), "day": np.arange(rows), "set": np.arange(rows) // 5}
    table["y"] = random.poisson(3 * np.exp(0.3 * table["x"]) * random.gamma(5, 0.2, rows))
    settings = QUICK | {"draws": 25, "warmup": 60}
    fit = lw.fit("y ~ x", table, family="negbin", time="day", **options, **settings)
    assert failures(fit).empty
    frequencies = frequency_table(fit.data, 0.99)
    assert frequencies["observed"].sum() == pytest.approx(MOST_ROWS, rel=0.01)
    np.testing.assert_allclose(frequencies["mean"][:8], frequencies["observed"][:8], rtol=0.12)


def test_the_plot_of_counts_shows_missing_zeros():
    series = counts("zip")
    fit = lw.fit_series(series.x, series.y, 8, family="poisson", ar=0, **QUICK)
    zeros = frequency_table(fit.data, 0.95).loc["0"]
    assert zeros["observed"] == (series.y[8:] == 0).sum() > 2 * zeros["upper"]
    assert fit.plot_counts().axes[0].patches[0].get_height() == zeros["observed"]
    pyplot.close("all")
    with pytest.raises(ValueError, match="model of counts"):
        lw.fit_series(series.x, series.y, 8, **QUICK).plot_counts()


def test_a_loaded_fit_has_the_same_checks_and_comparison(tmp_path):
    series = counts("negbin")
    for place, fit in enumerate(
        [lw.fit_zip(series.y, **QUICK), lw.fit_series(series.x, series.y, 3, family="zip", **QUICK)]
    ):
        fit.save(path := tmp_path / f"{place}.nc")
        loaded = lw.load(path)
        assert "overdispersion" in failures(loaded)
        assert loaded.diagnostics().problems == fit.diagnostics().problems
        assert lw.compare({"a": fit, "b": loaded})["elpd_diff"].max() < 1e-9


def run_example(name, path, folder, capsys):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / name))
    example["main"](path, folder, chains=1, draws=400, check=False)
    pyplot.close("all")
    assert len(list(folder.glob("*.png"))) >= 2
    return capsys.readouterr().out


def test_the_cholera_example(shared, tmp_path, capsys):
    text = run_example("cholera.py", shared / "data/uvira_cholera.csv", tmp_path, capsys)
    assert "the data support is negbin" in text
    assert "The checks of negbin ar=1" in text


def test_the_frozen_juice_example(shared, tmp_path, capsys):
    text = run_example("frozen_juice.py", shared / "data/frozen_juice.csv", tmp_path, capsys)
    assert text.count("The noise is uneven") == 1
    assert text.count("The noise has heavy tails") == 2
