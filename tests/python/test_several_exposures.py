"""Totals of several terms, and `per=` as a mapping or an interquartile range."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from typer.testing import CliRunner

import lagwise as lw
from climates import MODEL, QUICK
from lagwise.cli import build_app

FORMULA = "y ~ dl(pm10, 2) + dl(o3, 1)"


def town(seed=0, spread=1):
    random = np.random.default_rng(seed)
    pm10, noise, t = random.normal(size=(3, 500))
    o3 = 0.9 * pm10 + 0.4 * noise
    y = random.poisson(200 * np.exp(0.03 * pm10 + 0.02 * o3 + 0.03 * t**2))
    columns = {"pm10": 90 + 10 * spread * pm10, "o3": 30 + 4 * o3, "t": t, "y": y}
    return pd.DataFrame({"date": pd.date_range("2020", periods=500), **columns, "g": t > 0})


def iqr(values):
    return np.subtract(*np.percentile(values, [75, 25]))


TABLE = town()


@pytest.fixture(scope="module")
def fit():
    return lw.fit(FORMULA, TABLE, **MODEL)


@pytest.fixture(scope="module")
def mixed():
    return lw.fit('y ~ dl(pm10, 2) + dl(t, 3, shape="spline")', TABLE, **MODEL)


def test_with_no_name_there_is_a_row_for_each_term(fit):
    found = fit.total(per={"pm10": 10, "o3": "iqr"}, ratio=True, lags=(0, 1))
    assert found["per"].to_dict() == {"pm10": 10, "o3": pytest.approx(iqr(TABLE.o3[1:]))}
    for name, row in found.iterrows():
        alone = fit.total(name, row["per"], ratio=True, lags=(0, 1))
        np.testing.assert_allclose(row[alone.columns], alone.iloc[0])
    assert fit.total().columns.tolist() == ["mean", "sd", "lower", "upper"]


def test_a_joint_effect_adds_the_draws_and_so_keeps_their_correlation(fit):
    draws = 10 * fit.curve_draws("pm10").sum(axis=1) + 4 * fit.curve_draws("o3").sum(axis=1)
    found = fit.total(["pm10", "o3"], per={"pm10": 10, "o3": 4}).loc["pm10 + o3"]
    expected = [draws.mean(), draws.std(ddof=1), *np.quantile(draws, [0.025, 0.975])]
    np.testing.assert_allclose(found, expected)
    assert found["sd"] < 0.7 * np.hypot(*fit.total(per={"pm10": 10, "o3": 4})["sd"])


def test_among_terms_of_both_kinds_each_takes_its_own_arguments(mixed):
    rows = mixed.total(per="iqr")
    assert rows.index.tolist() == ["pm10", "t", "t"]
    assert rows["mean"].iloc[2] == pytest.approx(mixed.total("t", at="99%")["mean"].item())
    joint = mixed.total(["pm10", "t"], 10, at=2, reference=0)["mean"].item()
    assert joint == pytest.approx(mixed.total(per=10, at={"t": 2}, reference=0)["mean"].sum())
    assert mixed.total(at=99)["outside"].tolist() == [False, True]
    with pytest.raises(ValueError, match="give at="):
        mixed.total(["pm10", "t"])
    with pytest.raises(ValueError, match="at='75%' and reference='25%'"):
        mixed.total("t", "iqr")


def test_a_response_sums_the_lags_asked_for(mixed):
    found = mixed.response("t", at=[-2, 2], lags=(1, 2))
    for at in (-2, 2):
        draws = mixed.curve_draws("t", at=at)[:, 1:3].sum(axis=1)
        assert found.loc[at, ["mean", "sd"]].tolist() == pytest.approx(
            [draws.mean(), draws.std(ddof=1)]
        )
    assert "lags 1 to 2" in found.columns.name
    with pytest.raises(ValueError, match="the last lag"):
        mixed.response("t", lags=(0, 4))


@pytest.mark.parametrize("per", ["iqr", {"pm10": "iqr"}, pd.Series({"pm10": iqr(TABLE.pm10)})])
def test_every_question_takes_it(fit, per):
    size = iqr(TABLE.pm10)
    for question in (fit.curve, fit.cumulative, fit.total, fit.curve_draws):
        np.testing.assert_allclose(question("pm10", per), question("pm10", size))
    np.testing.assert_allclose(*(fit.displacement("pm10", each).table for each in (per, size)))
    axes = fit.plot(per=per).axes[0]
    assert f"per {size:.4g}" in axes.get_ylabel()
    np.testing.assert_allclose(axes.lines[0].get_ydata(), fit.curve("pm10", size)["mean"])
    pyplot.close("all")


def test_subgroups_share_one_range():
    table = TABLE.assign(pm10=TABLE.pm10 * (1 + TABLE.g))
    fit = lw.fit("y ~ dl(pm10, 0, by=g)", table, **MODEL)
    assert fit.total(per="iqr")["per"].tolist() == pytest.approx([iqr(table.pm10)] * 2)
    assert fit.total(per={"pm10": 3, "pm10[True]": 5})["per"].tolist() == [3, 5]


def test_pooled_curves_take_the_sites_mean_range(tmp_path):
    towns = {name: town(name, spread=1 + name) for name in range(3)}
    table = pd.concat(towns, names=["town"]).reset_index("town")
    sites = lw.fit_many(FORMULA, table, by="town", threads=1, progress=False, **MODEL)
    sites.pool(**QUICK).save(tmp_path / "pooled.nc")
    pooled, size = lw.load(tmp_path / "pooled.nc"), np.mean([iqr(t.pm10) for t in towns.values()])
    for question in (pooled.total, pooled.totals, pooled.spread, pooled.site(2).total):
        np.testing.assert_allclose(question("pm10", "iqr"), question("pm10", size))
    assert f"{size:+g}" in pooled.plot_forest("pm10", {"pm10": "iqr"}).axes[0].get_xlabel()
    pyplot.close("all")


def test_the_report_gives_each_term_its_own_change(tmp_path):
    fit = lw.fit("y ~ dl(pm10, 2) + dl(log(o3), 0)", TABLE, **MODEL)
    fit.report(tmp_path / "page.html", per={"pm10": 10, "log(o3)": "iqr"})
    page, (lower, upper) = (
        (tmp_path / "page.html").read_text(),
        np.percentile(TABLE.o3[2:], [25, 75]),
    )
    assert "For a rise of 10 in pm10" in page
    assert f"For a rise of {100 * (upper / lower - 1):.4g}% in o3 (its interquartile range)" in page


def test_the_command_line_takes_them_too(fit, mixed, tmp_path):
    def run(fit, *options):
        fit.save(path := tmp_path / "fit.nc")
        return CliRunner().invoke(build_app(), ["report", str(path), *options])

    text = run(fit, "--per", "pm10=10", "--per", "o3=iqr", "--joint", "pm10,o3").stdout
    joint = fit.total(["pm10", "o3"], {"pm10": 10, "o3": "iqr"}, ratio=True)["mean"].item()
    assert f"range), together:\n  Relative risk over all lags: {joint:.3f}" in text
    run(mixed, "--window", "0", "1", "--out", str(tmp_path / "out"))
    written = pd.read_csv(tmp_path / "out/window.csv")["mean"]
    np.testing.assert_allclose(written, mixed.response("t", lags=(0, 1))["mean"])
    assert "'no2'" in run(fit, "--per", "no2=1").stderr
    assert "NAME=VALUE" in run(fit, "--per", "1", "--per", "2").stderr


@pytest.mark.parametrize(
    ("term", "per", "cause"),
    [
        (None, {"PM10": 10}, "names 'PM10', and the terms are 'pm10', 'o3'"),
        ("o3", "sd", "a finite number, 'iqr'"),
        ("o3", [1, 2], "a finite number, 'iqr'"),
        (["pm10", "o3"], {"pm10": 10}, "the change in 'o3' too"),
        (["o3", "o3"], 1, "each term once"),
        (["o3", "no2"], 1, "not 'no2'"),
    ],
)
def test_an_unclear_change_is_refused(fit, term, per, cause):
    with pytest.raises(ValueError, match=cause):
        fit.total(term, per)


def test_a_range_of_zero_is_refused():
    fit = lw.fit("y ~ dl(rare, 1)", TABLE.assign(rare=1.0 * (TABLE.t > 1.5)), **MODEL)
    with pytest.raises(ValueError, match="range of rare is zero"):
        fit.total(per="iqr")
