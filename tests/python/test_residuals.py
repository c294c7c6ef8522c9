"""Fitted values and residuals, their plots and their commands."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import stats

import lagwise as lw
from saved import kinds
from test_cli import printed_table, refusal, run
from test_forecast import QUICK, frozen, innovation_sd, series


def test_they_are_on_the_rows_of_the_caller(tmp_path):
    table = series((0.7,)).sample(frac=1, random_state=0)
    table.loc[1050, "y"] = np.nan
    fit = lw.fit("y ~ dl(x, 2)", table, time="date", **QUICK)
    found, expected = fit.fitted(), fit.predict(table)
    expected.loc[1050] = np.nan
    pd.testing.assert_frame_equal(found, expected)
    whole = table.y.mask(table.index < 1002)
    pd.testing.assert_series_equal(found["mean"] + fit.residuals(), whole, check_names=False)
    fit.save(tmp_path / "fit.nc")
    loaded = lw.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.fitted(), found.reset_index(drop=True))
    pd.testing.assert_series_equal(loaded.residuals(table=table), fit.residuals())
    with pytest.raises(lw.DataError, match="158 rows, not 5"):
        loaded.fitted(table=table[:5])
    with pytest.raises(ValueError, match="kind must be"):
        fit.residuals("pearson")


def test_the_background_is_in_them_without_time():
    table = series().assign(y=lambda rows: rows.y + 0.1 * np.arange(len(rows)))
    assert lw.fit("y ~ dl(x, 2)", table, **QUICK).residuals().std() < 0.6


def test_scaled_residuals_are_the_innovations():
    table = series((0.8,))
    fit, at = frozen("y ~ dl(x, 2)", table)
    errors = fit.residuals()
    innovations = (errors - at["ar"] * errors.shift())[3:]
    np.testing.assert_allclose(fit.residuals(given_past=True)[3:], innovations)
    np.testing.assert_allclose((table.y - fit.fitted(given_past=True)["mean"])[3:], innovations)
    scores = innovations / innovation_sd(at)
    np.testing.assert_allclose(fit.residuals("standardised")[3:], scores, rtol=0.05)
    found = stats.norm.cdf(fit.residuals("quantile")[3:])
    np.testing.assert_allclose(found, stats.norm.cdf(scores), atol=0.035)


def test_quantile_residuals_of_counts_are_normal_only_in_the_right_family():
    rng = np.random.default_rng(0)
    table = {"n": rng.poisson(4, 1000) * (rng.random(1000) < 0.6)}
    right, wrong = (lw.fit("n ~ 1", table, family=f, **QUICK) for f in ("zip", "poisson"))
    assert right.fitted()["mean"][0] == pytest.approx(table["n"].mean(), rel=0.05)
    assert stats.kstest(right.residuals("quantile"), "norm").statistic < 0.05
    assert stats.kstest(wrong.residuals("quantile"), "norm").statistic > 0.15


def test_strata_share_out_their_totals():
    table = kinds.rows_of("strata")
    left = lw.load(kinds.FOLDER / "format_2/strata.nc").residuals()
    assert left.std() > 1
    np.testing.assert_allclose(left.groupby([table.date.dt.month, table.dow]).sum(), 0, atol=1e-9)


@pytest.mark.parametrize(
    "name", ["format_1/panel", "format_2/panel", "format_2/strata", "format_2/regression"]
)
def test_the_plots_show_every_row(name):
    fit = lw.load(kinds.FOLDER / f"{name}.nc")
    shown = np.concatenate([axes.lines[0].get_ydata() for axes in fit.plot_fitted().axes])
    np.testing.assert_array_equal(shown, fit.data.design.observed)
    scores = fit.plot_residuals().axes[1].lines[0].get_ydata()
    np.testing.assert_array_equal(scores, np.sort(fit.residuals("quantile").dropna()))
    pyplot.close("all")


def test_groups_are_chosen_by_name_and_names_stay_text():
    table = series().assign(site=np.repeat(["$\\a$", "b"], 79))
    fit = lw.fit("y ~ dl(x, 2)", table, group="site", **QUICK)
    figure = fit.plot_fitted(groups="$\\a$")
    figure.canvas.draw()
    assert len(figure.axes) == 1
    with pytest.raises(ValueError, match="among the fitted ones"):
        fit.plot_fitted(groups=["c"])
    pyplot.close("all")


def test_the_commands_print_what_python_gives(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = series((0.7,))
    table[:150].to_csv("past.csv", index=False)
    table[150:].to_csv("future.csv", index=False)
    fit = lw.fit("y ~ dl(x, 2)", table[:150], time="date", **QUICK)
    fit.save("fit.nc")
    printed = printed_table(run("fitted", "fit.nc"))
    assert [*printed] == ["date", "mean", "lower", "upper", "residual"]
    assert printed["date"][2] == "2020-01-03"
    np.testing.assert_allclose(
        (printed["mean"] + printed["residual"])[2:], table.y[2:150], atol=1e-4
    )
    printed = printed_table(run("fitted", "fit.nc", "past.csv", "--residuals", "quantile"))
    assert printed.index.name == "line"
    np.testing.assert_allclose(printed["residual"], fit.residuals("quantile"), atol=1e-4)
    printed = printed_table(run("forecast", "fit.nc", "future.csv", "--one-step"))
    np.testing.assert_allclose(
        printed.iloc[:, 1:], fit.forecast(table[150:], one_step=True), atol=1e-4
    )
    assert "must follow the fitted rows" in refusal("forecast", "fit.nc", "past.csv")
