"""`s(x)`. The joint-distribution tests of its prior are in tests/cpp."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lagwise as lw
from designs import QUICK, daily

REFERENCES = Path(__file__).parent / "references"
TABLE = pd.read_csv(REFERENCES / "smooths.csv")
BOTH = "s(x) + s(month, cyclic=12)"


@pytest.fixture(scope="module")
def fit():
    return lw.fit(f"gaussian ~ {BOTH}", TABLE, **QUICK)


@pytest.mark.parametrize("family", ["gaussian", "poisson", "negbin", "binomial", "gamma"])
def test_it_agrees_with_mgcv(family):
    fit = lw.fit(f"{family} ~ {BOTH}", TABLE, family=family, seed=1)
    assert not fit.convergence_problems
    for term, peer in (
        pd.read_csv(REFERENCES / "smooths_mgcv.csv").query("family == @family").groupby("term")
    ):
        found = fit.effect(term, at=peer["at"]).set_axis(peer.index)
        assert (abs(found["mean"] - peer["mean"]) < 0.3 * peer["sd"]).all()
        np.testing.assert_allclose(found["sd"], peer["sd"], rtol=0.1)
        assert fit.effective_dimension(term) == pytest.approx(peer["edf"].iloc[0], abs=0.6)


@pytest.mark.parametrize("family", ["student", "zip", "zinb"])
def test_the_other_families_find_the_curve(family):
    outcome = "gaussian" if family == "student" else "poisson"
    found = lw.fit(f"{outcome} ~ {BOTH}", TABLE, family=family, **QUICK)
    rise = found.effect("x", at=np.pi / 4, reference=3 * np.pi / 4).iloc[0]
    assert abs(rise["mean"] - 1.2) < 3 * rise["sd"] < 0.5


def test_a_line_stays_a_line():
    fit = lw.fit("y ~ dl(x, 3) + s(z) + g", daily(400), **QUICK)
    assert fit.effective_dimension("z") < 4  # of 19
    slope = fit.effect(at=1, reference=-1).iloc[0]
    assert abs(slope["mean"] - 1) < 3 * slope["sd"] < 0.2


def test_it_averages_zero_and_a_cycle_closes(fit):
    assert fit.effect("x", at=TABLE["x"])["mean"].mean() == pytest.approx(0, abs=1e-12)
    assert fit.effect("month").index.tolist() == [*range(1, 13)]
    np.testing.assert_allclose(fit.effect("month", [0.5, 1]), fit.effect("month", [12.5, -11]))
    assert fit.effect("s(x)", "50%", "50%", ratio=True).iloc[0].tolist() == [1, 0, 1, 1]


def test_units_do_not_matter(fit):
    scaled = TABLE.assign(x=1e9 + 1e6 * TABLE["x"], gaussian=1e-6 * TABLE["gaussian"])
    found = lw.fit(f"gaussian ~ {BOTH}", scaled, **QUICK).effect("x").to_numpy() * 1e6
    expected = fit.effect("x")
    errors = np.abs(found[:, 0] - expected["mean"]) / expected["sd"]
    assert errors.max() < 5 * np.sqrt(2 / 400)


def test_predictions_are_the_sum_of_the_effects_also_from_a_file(fit, tmp_path):
    new = pd.DataFrame({"x": [1, 2.5, 9, np.nan], "month": [1, 6.5, 14, 2]})
    parts = [fit.effect(name, new[name][:3])["mean"].to_numpy() for name in new]
    found = fit.predict(new)
    np.testing.assert_allclose(found["mean"][:3], sum(parts) + fit.summary()["mean"]["Intercept"])
    assert found["outside"].tolist() == [False, False, True, False]
    assert np.isnan(found["mean"][3])
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(lw.load(tmp_path / "fit.nc").predict(new), found)


def test_a_smooth_of_dates_is_not_carried_far_past_them():
    table = daily(200).assign(y=lambda t: t["y"] + np.sin(np.arange(200) / 20))
    fit = lw.fit("y ~ dl(x, 3) + s(date)", table, time="date", **QUICK)
    rise = fit.effect(at="2020-02-01", reference=pd.Timestamp("2020-04-04"))
    assert rise.index[0] == pd.Timestamp("2020-02-01")
    assert rise["lower"].iloc[0] < 2 < rise["upper"].iloc[0] < 2.8
    later = fit.predict(table.assign(date=table["date"] + pd.Timedelta(days=100)))
    assert later["mean"].notna().to_numpy().nonzero()[0][[0, -1]].tolist() == [3, 109]
    with pytest.raises(ValueError, match="holds dates"):
        fit.effect(at=3)


def test_it_is_printed_drawn_and_reported(fit, tmp_path):
    assert "s(month), against its average" in str(fit)
    assert [axes.get_xlabel() for axes in fit.plot().axes] == ["x", "month"]
    (axes,) = fit.plot("month").axes
    np.testing.assert_allclose(axes.lines[0].get_ydata(), fit.effect("month")["mean"])
    fit.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<h2>s(x)</h2>" in page
    assert "cubic spline of period 12 with 12 knots" in page


def test_pooling_integrates_it_out():
    table = daily(900).assign(site=np.arange(900) // 300, z=lambda t: t["z"] + t["x"])
    table["y"] += np.sin(2 * table["z"]) - 0.5 * table["x"]
    sites = lw.fit_many("y ~ dl(x, 3) + s(z) + g", table, by="site", **QUICK)
    for site, alone in sites.pool(**QUICK).totals(alone=True).iterrows():
        own = sites[site].total().iloc[0]
        assert abs(alone["mean"] - own["mean"]) < 0.5 * own["sd"]


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("s(x > 1)", "at least 3 distinct values"),
        ("s(0 * x)", "is constant"),
        ("s(x / 0)", "must be finite"),
        ("s(x, month)", "one column"),
        ("s(C(month))", "one column"),
        ("s(x, k=2)", "k must be between 3 and"),
        ("s(month, cyclic=True)", "takes the period"),
        ("s(x):month", "cannot be part of an interaction"),
        ("exp(s(x))", "must be a term by itself"),
    ],
)
def test_mistakes_are_named(term, message):
    with pytest.raises(ValueError, match=message):
        lw.fit(f"gaussian ~ {term}", TABLE)


def test_questions_name_the_terms(fit):
    for term in (None, "z"):
        with pytest.raises(ValueError, match=r"one of 's\(x\)', 's\(month\)'"):
            fit.effect(term)
    with pytest.raises(ValueError, match="use curve"):
        lw.fit("y ~ dl(x, 3)", daily(), **QUICK).effect("x")
