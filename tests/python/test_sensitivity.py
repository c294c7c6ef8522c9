"""Each row of the table is the total of the fit that a user would write for that choice."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import lagwise as lw
from saved import kinds
from test_cli import refusal, run
from test_forecast import QUICK, series

PRIORS, BACKGROUNDS = (
    ["pspline prior", "logknots prior"],
    ["stiffer background", "looser background"],
)
PLACEBO = "leads (placebo)"


def kept(kind, folder="format_2"):
    return lw.load(kinds.FOLDER / folder / f"{kind}.nc")


@pytest.fixture(scope="module")
def usual():
    return lw.fit("y ~ dl(x, 3)", series((0.5,)), time="date", **QUICK)


def test_rows_are_the_fits_that_they_name(usual):
    table, found = series((0.5,)), usual.sensitivity(per=2)
    assert [*found.index] == ["as fitted", "longer lag", *PRIORS, *BACKGROUNDS, PLACEBO]
    assert [*found] == ["mean", "sd", "lower", "upper"]
    assert found.attrs["rows"].used == len(table) - 5 - 2
    shared = table.index.isin(table.index[5:-2])
    for label, terms in {
        "as fitted": "dl(x, 3)",
        "longer lag": "dl(x, 5)",
        "pspline prior": "dl(x, 3, prior='pspline')",
        PLACEBO: "dl(x, -1, min_lag=-2) + dl(x, 3)",
    }.items():
        own = lw.fit(f"y ~ {terms}", table, time="date", subset=shared, **QUICK)
        np.testing.assert_allclose(found.loc[label], own.total("x", per=2).iloc[0], rtol=1e-3)
    assert found.loc[["as fitted", *BACKGROUNDS], "mean"].is_unique


def test_it_shows_a_lag_cut_short_and_an_outcome_that_comes_first():
    table = series().assign(y=lambda rows: rows.y + rows.x.shift(-1) + rows.x.shift(3))
    found = lw.fit("y ~ dl(x, 2)", table, ar=0, **QUICK).sensitivity()
    assert not {*BACKGROUNDS} & {*found.index}
    assert found["lower"]["longer lag"] > found["mean"]["as fitted"]
    assert found["lower"][PLACEBO] > 0.5


def test_the_table_supplies_exposures_that_no_row_saw():
    table = series(size=300).assign(site=np.repeat(["b", "a"], 150))
    subset = (np.arange(300) % 10 == 6) & (np.arange(300) > 10)
    fit = lw.fit("y ~ dl(x, 2)", table, time="date", group="site", subset=subset, ar=0, **QUICK)
    assert fit.sensitivity().attrs["left_out"].keys() == {"longer lag", PLACEBO}
    found = fit.sensitivity(table=table[::-1])
    assert found.attrs["rows"].used == fit.rows.used
    own = lw.fit("y ~ dl(x, 4)", table, time="date", group="site", subset=subset, ar=0, **QUICK)
    np.testing.assert_allclose(found.loc["longer lag"], own.total().iloc[0], rtol=1e-3)
    with pytest.raises(lw.DataError, match="other values of x"):
        fit.sensitivity(table=table.assign(x=table.z))


def test_surfaces_and_linear_terms_each_get_their_own_question():
    formula = "n ~ dl(x, 2, shape='spline') + dl(z, 1)"
    fit = lw.fit(formula, series(), family="poisson", ar=0, **QUICK)
    found = fit.sensitivity(per=3, at=[-1, 1], reference=0, ratio=True)
    assert found.index.names == ["term", "at", "choice"]
    logs = fit.sensitivity(at=1, reference=0)["mean"]
    np.testing.assert_allclose(found["mean"]["x", 1], np.exp(logs["x"]))
    np.testing.assert_allclose(found["mean"]["z"], np.exp(3 * logs["z"]))
    assert logs["x", "as fitted"] == pytest.approx(1.75 / 2, abs=0.3)
    assert len(fit.plot_sensitivity(ratio=True).axes) == 3
    pyplot.close("all")
    with pytest.raises(ValueError, match="per= suits only"):
        fit.sensitivity("x", per=2)


@pytest.mark.parametrize("kind", ["history", "strata", "by", "leads", "gibbs", "lagged_outcome"])
def test_kept_fits_of_each_kind(kind):
    fit = kept(kind, "format_1" if kind in ("by", "strata") else "format_2")
    found, name = fit.sensitivity(), fit.terms[0].name
    found = found.loc[name] if kind == "by" else found
    assert not found.attrs["left_out"]
    assert ("longer lag" in found.index) == (PLACEBO in found.index) == (kind != "history")
    own = fit.total(name).iloc[0]
    assert found["mean"]["as fitted"] == pytest.approx(own["mean"], abs=1.5 * own["sd"])


def test_refits_that_do_not_converge_are_named(usual):
    with pytest.warns(lw.ConvergenceWarning, match="as fitted"):
        usual.sensitivity(check=True, draws=5, warmup=5)
    with pytest.raises(ValueError, match="has none"):
        kept("regression").sensitivity()


def test_the_report_and_the_command_have_it_on_request(usual, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    usual.save("fit.nc")
    assert "longer lag" in run("report", "fit.nc", "--sensitivity", "--out", "out").stdout
    written = pd.read_csv("out/sensitivity.csv", index_col=0)
    np.testing.assert_allclose(written, usual.sensitivity(), rtol=1e-4)
    assert "looser background" in (tmp_path / "out/report.html").read_text()
    usual.report("plain.html")
    assert "Sensitivity" not in (tmp_path / "plain.html").read_text()
    assert "--by" in refusal("fit", "a.csv", "y ~ dl(x, 2)", "--by", "site", "--sensitivity")
