"""Labels for a history's columns, the simultaneous band, and the windows that it gives."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import stats

import lagwise as lw
from lagwise.results.bands import simultaneous_band

QUICK = {"seed": 1, "draws": 1000}
WEEKS = np.arange(11, 31)
CURVE = 0.3 * ((WEEKS >= 14) & (WEEKS <= 17)) - 0.3 * ((WEEKS >= 24) & (WEEKS <= 26))


def pregnancies(curve=CURVE):
    random = np.random.default_rng(0)
    x = random.normal(size=(900, len(curve)))
    y = x @ curve + random.normal(size=len(x))
    return {"x": x, "y": y, "age": random.random(len(x)), "site": np.arange(len(x)) % 3}


@pytest.fixture(scope="module")
def fit(tmp_path_factory):
    path = tmp_path_factory.mktemp("weeks") / "fit.nc"
    lw.fit("y ~ dl(x, labels=range(11, 31), unit='week')", pregnancies(), **QUICK).save(path)
    return lw.load(path)


def test_the_band_is_sidaks_for_independent_lags_and_pointwise_for_equal_ones():
    draws = np.random.default_rng(0).normal(size=(40_000, 20))
    upper = simultaneous_band(draws * np.arange(20), 0.9)[1]
    np.testing.assert_allclose(
        upper, stats.norm.isf((1 - 0.9**0.05) / 2) * np.arange(20), rtol=0.04
    )
    np.testing.assert_allclose(simultaneous_band(draws[:, [0] * 20], 0.95)[1], 1.96, rtol=0.02)


def test_long_tails_at_other_lags_do_not_widen_a_lags_band():
    random = np.random.default_rng(0)
    normal = random.normal(size=(4000, 20))
    shrunk = np.c_[normal[:, 0], normal[:, 1:] ** 5]
    assert simultaneous_band(shrunk, 0.95)[1][0] == simultaneous_band(normal, 0.95)[1][0]


def test_few_draws_give_no_narrow_band():
    draws = np.random.default_rng(0).normal(size=(40, 20))
    assert simultaneous_band(draws, 0.95)[1].mean() > 2.8


def test_windows_are_the_runs_in_which_the_band_excludes_no_effect(fit):
    found, band = fit.windows(per=2, ratio=True), fit.curve(per=2, ratio=True, simultaneous=True)
    assert (found.index.name, *found.index) == ("weeks", "14 to 17", "24 to 26")
    assert found[["first", "last"]].to_numpy().tolist() == [[14, 17], [24, 26]]
    assert [*band.query("lower > 1 or upper < 1").index] == [*WEEKS[CURVE != 0]]
    total = fit.total(per=2, ratio=True, lags=(24, 26))
    pd.testing.assert_frame_equal(found[1:].drop(columns=["first", "last"]), total)
    draws = np.exp(fit.curve_draws(per=2))
    is_inside = (draws >= band["lower"].to_numpy()) & (draws <= band["upper"].to_numpy())
    assert is_inside.all(axis=1).mean() == pytest.approx(0.955, abs=0.015)


def test_no_effect_has_no_window():
    fit = lw.fit("y ~ dl(x)", pregnancies(0 * CURVE), **QUICK)
    assert fit.windows().empty
    assert "none is clear" in str(fit)


def test_labels_reach_the_tables_the_plots_and_the_report(fit, tmp_path):
    for table in fit.curve(), fit.cumulative():
        assert (table.index.name, *table.index) == ("week", *WEEKS)
    assert [*fit.total().index] == ["11 to 30"]
    assert "x[30]" in fit.convergence.index
    assert 14 <= fit.peak_lag().loc["peak week", "mean"] <= 26
    early = fit.displacement(split=20).table.loc["early", "mean"]
    assert early == pytest.approx(fit.total(lags=(11, 20))["mean"].item())
    with pytest.raises(ValueError, match="the first week must be between 11 and 30"):
        fit.total(lags=(0, 5))
    assert "weeks 14 to 17 (positive), weeks 24 to 26 (negative)" in str(fit)
    for axes in (*fit.plot().axes, fit.plot_smoothness().axes[1]):
        assert axes.get_xlabel() == "Week"
        assert 9 < axes.get_xlim()[0] < 11 < 30 < axes.get_xlim()[1] < 32
    pyplot.close("all")
    fit.report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    for words in "in the window of weeks 14 to 17", "negative at weeks 24 to 26", "weeks 11 to 30":
        assert words in page


def test_falling_labels_change_nothing_but_the_names():
    plain = lw.fit("y ~ dl(x)", pregnancies(), **QUICK)
    falling = lw.fit("y ~ dl(x, labels=range(20, 0, -1))", pregnancies(), **QUICK)
    np.testing.assert_array_equal(falling.curve(), plain.curve())
    np.testing.assert_allclose(falling.total(lags=(18, 20)), plain.total(lags=(0, 2)))
    assert [*falling.windows().index] == ["5 to 7", "14 to 17"]


def test_labels_reach_surfaces_varying_curves_and_pooling():
    table, options = pregnancies(CURVE[2:6]), {**QUICK, "draws": 50, "check": False}
    formula = "y ~ dl(x, labels=range(3, 7), unit='year'{})"
    surface = lw.fit(formula.format(", shape='spline'"), table, **options)
    assert surface.plot().axes[2].get_ylim() == (2.5, 6.5)
    varying = lw.fit(formula.format(", modifier=age, vary=site"), table, **options)
    assert varying.plot_totals().axes[1].get_xlabel() == "Year"
    pyplot.close("all")
    pooled = lw.fit_many(formula.format(""), table, by="site", threads=1, **options).pool(**options)
    assert [*pooled.spread().index] == [3, 4, 5, 6, "total"]
    for each in surface.curve(at=1), varying.curve(given={"age": 0.2}), pooled.site(0).curve():
        assert [*each.index] == [3, 4, 5, 6]


def test_a_fit_says_when_min_lag_drops_columns(fit):
    dropped = lw.fit("y ~ dl(x, min_lag=3)", pregnancies(), **QUICK)
    assert "min_lag=3 left out its first 3" in str(dropped)
    assert "left out" not in str(fit)
    options = {**QUICK, "draws": 20, "check": False}
    sites = lw.fit_many("y ~ dl(x, 5, 3)", pregnancies(), by="site", threads=1, **options)
    assert any("min_lag=3" in remark for remark in sites.pool(**options).remarks)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("x, labels=range(5)", "20 columns and 5 labels"),
        ("x, labels=[1, 3, 2]", "rise or fall"),
        ("x, labels=['a', 'b']", "whole number"),
        ("x, labels=3", "a number for each column"),
        ("x, unit='week'", "needs them"),
        ("x, min_lag=3, labels=range(3, 23)", "no min_lag"),
        ("age, 1, labels=[1, 2]", "is a series"),
    ],
)
def test_refusals(term, message):
    with pytest.raises(ValueError, match=message):
        lw.fit(f"y ~ dl({term})", pregnancies())
