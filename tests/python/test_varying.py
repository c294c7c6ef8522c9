"""Curves that vary with a modifier, or by level."""

import re
import runpy
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from typer.testing import CliRunner

import lagwise as lw
from designs import QUICK
from lagwise.cli import build_app
from references import varying

UNITS, DAYS = 8, 120
SHAPE = np.array([0.5, 0.3, 0.2, 0])
STRENGTHS = np.linspace(0, 1.4, UNITS)
PANEL = {"time": "date", "group": "unit"}
RING = [(f"u{unit}", f"u{(unit + 1) % UNITS}") for unit in range(UNITS)]


def _table():
    """The effect of x on `by_m` grows with m, and that on `by_unit` with the unit's number."""
    rng, (unit, day) = np.random.default_rng(0), np.divmod(np.arange(UNITS * DAYS), DAYS)
    x, m = 10 + rng.normal(size=len(day)), rng.uniform(20, 40, len(day))
    effect = np.convolve(x - 10, SHAPE)[: len(x)]
    by_m, by_unit = effect * (m - 20) / 10 + ((m - 30) / 10) ** 2, effect * STRENGTHS[unit]
    return pd.DataFrame({"x": x, "m": m, "z": rng.normal(size=len(x))}).assign(
        unit=[f"u{each}" for each in unit],
        date=pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D"),
        half=np.where(unit < UNITS / 2, "a", "b"),
        by_m=by_m + 0.3 * rng.normal(size=len(x)),
        by_unit=by_unit + 0.3 * rng.normal(size=len(x)),
        n_m=rng.poisson(30 * np.exp(0.2 * by_m)),
        n_unit=rng.poisson(30 * np.exp(0.2 * by_unit)),
    )


TABLE = _table()


@cache
def fitted(formula, **options):
    return lw.fit(formula, TABLE, **{**PANEL, "ar": 0, **QUICK, **options})


def modified():
    return fitted("by_m ~ dl(x, 3, modifier=m)")


def by_level():
    return fitted("by_unit ~ dl(x, 3, vary=unit)")


def assert_near(table, truth):
    assert (abs(table["mean"] - truth) < 4 * table["sd"]).all()


def test_a_modifier_and_a_map_agree_with_stan():
    peer = pd.read_csv(varying.FOLDER / "varying_stan.csv", index_col=0)
    fit = varying.fitted(seed=1, threads=1)
    found = varying.answers(fit).set_axis(peer.index)
    errors = np.hypot(peer["MCSE"], found["sd"] / np.sqrt(fit.convergence["ess_bulk"].min()))
    assert (abs(found["mean"] - peer["Mean"]) < 4 * errors).all()
    np.testing.assert_allclose(found["sd"], peer["StdDev"], rtol=0.1)


def test_the_curve_follows_its_modifier_and_defaults_to_the_median():
    fit = modified()
    for value in (22, 30, 39):
        assert_near(curve := fit.curve(given=value), SHAPE * (value - 20) / 10)
        assert curve["sd"].max() < 0.04
    np.testing.assert_allclose(fit.curve(), fit.curve(given="50%"), atol=1e-9)
    np.testing.assert_allclose(fit.summary().loc["x[0]", "mean"], fit.curve()["mean"][0])
    assert fit.total(given=22).columns.name == "given m = 22"
    np.testing.assert_allclose(
        fit.totals(given=[22, 39]), [fit.total(given=each).iloc[0] for each in (22, 39)]
    )
    assert len(fit.totals()) > 50
    assert "given m = 22" in repr(fit.displacement(given=22))
    assert fit.peak_lag(given=39)["mean"].item() == 0


def test_a_change_that_is_not_there_is_shrunk():
    shrunk, free = (
        fitted(f"by_m ~ dl(x, 3, modifier=m) + dl(z, 5, modifier=m, prior={prior!r})")
        .difference("90%", "10%", term="z")
        .abs()
        .mean()
        for prior in ("adaptive", "free")
    )
    assert shrunk["mean"] < 0.2 * free["mean"]
    assert shrunk["sd"] < 0.5 * free["sd"]


def test_one_degree_of_freedom_makes_the_change_linear():
    def bend(fit):
        return abs(np.diff(fit.totals(given=[21, 30, 39])["mean"], 2).item())

    assert bend(fitted("by_m ~ dl(x, 3, modifier=m, modifier_df=1)")) < 1e-9 < bend(modified())


def test_each_level_has_its_own_curve_around_the_populations():
    fit = by_level()
    assert_near(totals := fit.totals(), STRENGTHS)
    assert totals["sd"].max() < 0.08
    assert [*totals.index] == [f"u{unit}" for unit in range(UNITS)]
    assert_near(fit.curve(given="u7"), SHAPE * STRENGTHS[7])
    assert_near(fit.total(), STRENGTHS.mean())
    assert fit.total()["sd"].item() > 0.08  # eight units say little of their population
    assert_near(fit.summary().loc[["sd(x | unit)"]], STRENGTHS.std())


def test_the_populations_total_is_as_uncertain_as_the_levels_differ_and_is_not_shrunk():
    rng, x = np.random.default_rng(1), TABLE["x"].to_numpy() - 10
    strengths = 1 + rng.normal(size=24)
    y = np.convolve(x, [0.6, 0.25, 0.1, 0.05])[: len(x)] * strengths.repeat(40)
    rows = pd.DataFrame(
        {"x": x, "y": y + 0.3 * rng.normal(size=len(x)), "unit": np.arange(len(x)) // 40}
    )
    total = lw.fit("y ~ dl(x, 3, vary=unit)", rows, group="unit", ar=0, **QUICK).total().iloc[0]
    error = strengths.std(ddof=1) / np.sqrt(len(strengths))
    assert total["sd"] == pytest.approx(error, rel=0.15)
    assert total["mean"] == pytest.approx(strengths.mean(), abs=0.25 * error)


def test_differences_between_values_and_levels():
    table = modified().difference(39, 22, cumulative=True)
    assert_near(table, SHAPE.cumsum() * 1.7)
    assert table.attrs["probability"] == 1
    assert by_level().difference("u0", "u7").attrs["probability"] == 0
    draws = [by_level().curve_draws(given=each) for each in ("u3", "u4")]
    table = by_level().difference("u3", "u4")
    np.testing.assert_allclose(table["mean"], np.subtract(*draws).mean(axis=0))
    assert table.attrs["probability"] == np.mean(np.subtract(*draws).sum(axis=1) > 0)


def test_values_outside_the_data_are_marked():
    fit = modified()
    assert "outside" not in fit.total(given=30)
    assert fit.total(given=50)["outside"].all()
    assert fit.difference(50, 30)["outside"].all()
    assert [*fit.totals(given=[30, 50])["outside"]] == [False, True]
    assert fit.predict(TABLE[:9].assign(m=50.0))["outside"][3:].all()


@pytest.mark.parametrize(
    ("formula", "given"),
    [
        ("by_m ~ dl(x, 3, modifier=m)", {"m": 38.0}),
        ("by_m ~ dl(x, 3, modifier='m') + m - 1", {"m": 38.0}),
        ("by_m ~ dl(x, 3, modifier=m, shape='spline')", {"m": 23.0}),
        ("by_m ~ dl(x, 3, modifier=m, shape='ns', x_knots=10, prior='logknots')", {"m": 23.0}),
        ("by_unit ~ dl(x, 3, vary=unit, shape='spline')", {"unit": "u6"}),
        ("by_unit ~ dl(x, 3, min_lag=-1, vary=spatial(unit, RING))", {"unit": "u6"}),
        ("by_unit ~ dl(x, 3, vary=unit, modifier=m)", {"unit": "u1", "m": 25.0}),
    ],
)
def test_predictions_use_each_rows_own_curve_and_fit_the_data(formula, given):
    fit = fitted(formula, draws=100)
    rows = TABLE[TABLE["unit"] == "u2"][:12].assign(x=10.0, **given)
    raised = rows.assign(x=np.where(np.arange(12) == 5, 11.0, 10.0))
    expected = fit.curve(given=given, at=11, reference=10).loc[0:, "mean"]
    np.testing.assert_allclose(fit.contrast(raised, rows)["mean"][5:9], expected, atol=1e-9)
    residuals = (TABLE[formula.split()[0]] - fit.predict(TABLE)["mean"]).dropna()
    assert abs(residuals.mean()) < 0.01
    assert residuals.std() == pytest.approx(fit.summary()["mean"]["sigma"], rel=0.05)


def test_the_main_effect_is_added_unless_the_formula_has_it():
    def has_own(formula):
        return any(", df=3)[" in name for name in fitted(formula, draws=20).summary().index)

    assert has_own("by_m ~ dl(x, 3, modifier=m)")
    assert modified().summary()["mean"]["sigma"] < 0.32  # and it bends
    assert has_own(
        "by_m ~ dl(x, 3, modifier=rolling(z, 0, 2)) + dl(m, 1, modifier=rolling(z, 0, 2))"
    )
    assert not has_own("by_m ~ dl(x, 3, modifier=m) + s(m)")
    assert not has_own("by_m ~ dl(x, 3, modifier=rolling(z, 0, 2)) + dl(z, 2)")
    assert not has_own("by_m ~ dl(x, 3, modifier=m > 30)")


def test_levels_get_intercepts_unless_they_have_them():
    assert not any("C(unit)" in name for name in by_level().summary().index)
    assert (
        "C(unit)[T.u1]"
        in fitted("by_unit ~ dl([x, z], vary=unit)", time=None, group=None).summary().index
    )


@pytest.mark.parametrize(
    ("outcome", "options"),
    [
        ("by_{}", {"ar": None}),
        ("by_{}", {"family": "student", "ar": 1}),
        ("exp(by_{})", {"family": "gamma"}),
        ("n_{}", {"family": "negbin", "ar": None}),
        ("n_{}", {"family": "zip"}),
        ("n_{}", {"family": "poisson", "strata": "date.dt.month"}),
        ("I(n_{} > 30)", {"family": "binomial"}),
    ],
)
def test_every_family_finds_the_change(outcome, options):
    for term, name, pair in (("modifier=m", "m", (38, 22)), ("vary=unit", "unit", ("u7", "u0"))):
        fit = fitted(f"{outcome.format(name)} ~ dl(x, 3, {term})", **options)
        assert fit.difference(*pair).attrs["probability"] > 0.99


def test_the_robust_step_does_not_widen_for_variation_that_the_model_has():
    plain, varied = (fitted(f"by_unit ~ dl(x, 3{more})", ar=None) for more in ("", ", vary=unit"))
    assert plain.data.widening is not None
    assert varied.data.widening is None


def test_subgroups_each_have_their_own_change():
    fit = fitted("by_m ~ dl(x, 3, by=half, modifier=m)")
    assert_near(fit.curve("x[b]", given=38), 1.8 * SHAPE)
    assert_near(fit.difference("a", "b", given=38), 0)
    assert_near(fit.difference(38, 28, term="x[a]"), SHAPE)


def test_a_date_modifies_the_curve_and_forecasts_carry_the_change_on():
    rows = TABLE[TABLE["unit"] == "u0"]
    effect = np.convolve(rows["x"] - 10, SHAPE)[:DAYS] * np.arange(DAYS) / 50
    rows = rows.assign(y=effect + rows["by_unit"] / 3)
    fit = lw.fit("y ~ dl(x, 3, modifier=date)", rows[:110], time="date", **QUICK)
    assert_near(total := fit.total(given="2020-02-20"), 1)
    assert total.columns.name == "given date = 2020-02-20"
    assert isinstance(fit.totals().index, pd.DatetimeIndex)
    forecast = fit.forecast(rows[110:])
    assert forecast["outside"].all()
    assert np.std(forecast["mean"] - effect[110:]) < 0.15 * effect[110:].std()
    with pytest.raises(ValueError, match="holds dates, so give a date, not 2020"):
        fit.total(given=2020)


def test_a_new_level_is_drawn_from_the_population():
    fit, rows = fitted("by_unit ~ dl(x, 3, vary=unit) + (1 | unit)"), TABLE[:6].assign(x=13.0)
    known, new = (fit.predict(rows.assign(unit=each)).iloc[-1] for each in ("u4", "other"))
    assert new["outside"]
    assert new["lower"] < 3 * STRENGTHS[2] < 3 * STRENGTHS[5] < new["upper"]
    assert known["upper"] - known["lower"] < 0.8


def test_totals_with_a_lagged_outcome_are_long_run_effects():
    fit = fitted("by_m ~ dl(x, 3, modifier=m) + lag(by_m, 1)")
    np.testing.assert_allclose(fit.totals(given=[38]), total := fit.total(given=38))
    assert [*total.index] == ["long run"]


@pytest.mark.parametrize(("name", "term"), [("m", "modifier=m"), ("unit", "vary=unit")])
def test_attributable_fractions_use_each_rows_own_curve(name, term):
    fit = fitted(f"n_{name} ~ dl(x, 3, {term})", family="poisson", draws=20)
    used = TABLE.groupby("unit").cumcount() >= 3
    history = np.column_stack([TABLE["x"].shift(lag)[used] - 7 for lag in range(4)])
    curves = {each: fit.curve_draws(given=each) for each in TABLE[name][used].unique()}
    own, events = np.array([curves[each] for each in TABLE[name][used]]), TABLE[f"n_{name}"][used]
    shares = {
        "backward": -np.expm1(-np.einsum("rl,rdl->rd", history, own)),
        "forward": -np.expm1(-history[:, None] * own.sum(axis=2, keepdims=True)).mean(axis=2),
    }
    for direction, each in shares.items():
        found = fit.attributable(reference=7, direction=direction)["mean"]["total"]
        assert found == pytest.approx(np.average(each.mean(axis=1), weights=events))
    low, high = (
        fit.attributable(reference=7, given=each)["mean"]["total"]
        for each in TABLE[name].agg(["min", "max"])
    )
    assert low < found < high


def test_projections_keep_each_groups_curve_and_refuse_to_guess_a_modifier():
    fit = fitted("n_unit ~ dl(x, 3, vary=unit)", family="poisson", draws=20)
    warmer = TABLE.assign(x=TABLE["x"] + 1)
    shifted = fit.attributable(reference=7, shift=1, by="unit")["mean"].xs("total", level="part")
    given = fit.attributable(reference=7, exposure=warmer, by="unit")["mean"]
    np.testing.assert_allclose(given.xs("total", level="part"), shifted)
    assert shifted["u0"] < 0.15 < 0.5 < shifted["u7"]
    fit = fitted("n_m ~ dl(x, 3, modifier=m)", family="poisson", draws=20)
    with pytest.raises(lw.DataError, match=r"varies with m, .* say with given="):
        fit.attributable(exposure=warmer)
    assert fit.attributable(reference=7, exposure=warmer, given=38)["mean"]["total"] > 0.6


def test_sensitivity_refits_the_varying_curve():
    table = modified().sensitivity(given=38, draws=100)
    assert_near(table.drop("leads (placebo)"), 1.8)
    assert_near(table.loc[["leads (placebo)"]], 0)


@pytest.mark.parametrize(
    ("term", "options", "words"),
    [
        ("modifier=0 * m + 1", {}, "the modifier 0 \\* m \\+ 1 is constant"),
        ("modifier=m", {"subset": "m == m.max()"}, "the modifier m is constant"),
        ("modifier=m > 30, by=m > 30", {}, "is constant in the rows of x\\[False\\]"),
        ("modifier=unit", {}, "for a factor, use vary= or by="),
        ("modifier=3", {}, "one column of numbers or dates"),
        ("modifier=m / (m > 21)", {}, "must be finite"),
        ("modifier=by_m", {}, "uses the outcome itself"),
        ("vary=half", {"subset": "half == 'a'"}, "half has only one level"),
        ("modifier=m, modifier_df=0", {}, "modifier_df must be"),
        ("modifier_df=2", {}, "modifier_df= needs modifier="),
        ("vary=unit) - 1 + (1 | unit", {}, "vary= needs a model with an intercept"),
        ("vary=2", {}, "vary= takes a column or spatial"),
        ("vary=spatial(unit)", {}, "write spatial\\(area, edges\\)"),
        ("modifier=s(m)", {}, "must be a term by itself"),
        ("modifier=m, prior='pspline'", {"sampler": "gibbs"}, "sampler='gibbs' needs"),
    ],
)
def test_bad_terms_are_refused(term, options, words):
    with pytest.raises(ValueError, match=words):
        fitted(f"by_m ~ dl(x, 3, {term})", **options)


def test_bad_questions_are_refused():
    both = fitted("by_unit ~ dl(x, 3, vary=unit, modifier=m)", draws=100)
    for question, words in [
        (lambda: by_level().total(given="u9"), "unit has no level 'u9'"),
        (lambda: by_level().difference("u1", "u9"), "unit has no level 'u9'"),
        (lambda: modified().total(given="high"), "given takes values of m"),
        (lambda: modified().curve(given=[22, 30]), "totals\\(\\) takes several"),
        (lambda: modified().total(given={"z": 1}), "names 'z', but the curves vary with m"),
        (lambda: both.total(given=30), "vary with m and unit, so say which"),
        (lambda: fitted("by_unit ~ dl(x, 3)").total(given=1), "need modifier= or vary="),
        (lambda: modified().effect("x:m"), "use totals\\(\\)"),
    ]:
        with pytest.raises(ValueError, match=words):
            question()


def test_sites_can_have_varying_curves_but_cannot_be_pooled():
    sites = lw.fit_many("by_m ~ dl(x, 3, modifier=m)", TABLE, by="half", **PANEL, ar=0, **QUICK)
    assert_near(sites["a"].total(given=38), 1.8)
    with pytest.raises(ValueError, match="that of x varies with m"):
        sites.pool(**QUICK)


def test_plots_show_the_totals_and_the_chosen_curves():
    left, right = modified().plot_totals(per=2, given=[22, 38]).axes
    np.testing.assert_allclose(left.lines[0].get_ydata(), modified().totals(per=2)["mean"])
    np.testing.assert_allclose(
        right.lines[1].get_ydata(), modified().curve(per=2, given=38)["mean"]
    )
    assert [each.get_text() for each in right.get_legend().texts] == ["22", "38"]
    left, right = by_level().plot_totals().axes
    np.testing.assert_allclose(left.lines[0].get_ydata(), sorted(by_level().totals()["mean"]))
    assert [each.get_text() for each in right.get_legend().texts] == ["u0", "u7"]
    drawn = by_level().plot(given="u7").axes[0].lines[0].get_ydata()
    np.testing.assert_allclose(drawn, by_level().curve(given="u7")["mean"])
    pyplot.close("all")


def test_the_report_says_which_curve_it_describes_and_whether_it_changes(tmp_path):
    formula = "by_m ~ dl(x, 3, modifier=m) + dl(z, 2, shape='spline', modifier=date, vary=unit)"
    fit = fitted(formula, draws=1000, chains=4, warmup=300)
    assert "That is at the median of m" in repr(fit)
    fit.report(tmp_path / "page.html", given={"m": 45})
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "<h2>x for m = 45 (beyond the data), lag by lag</h2>" in page
    assert "<h2>z at the median of date and on average over unit, lag by lag</h2>" in page
    lower, upper = re.search(r"in x changes with m: .*?interval (\S+) to (\S+?)\)", page).groups()
    truth = np.ptp(TABLE["m"].quantile([0.1, 0.9])) / 10
    assert truth - 0.3 < float(lower) < truth < float(upper) < truth + 0.3
    assert page.count("does not clearly change with date") == 2
    assert page.count("Between the 8 levels of unit") == page.count("<h2>z by unit") == 2


def test_the_command_line_takes_a_map_and_a_level(tmp_path):
    TABLE.to_csv(rows := tmp_path / "rows.csv", index=False)
    pd.DataFrame(RING, columns=["a", "b"]).to_csv(edges := tmp_path / "edges.csv", index=False)
    formula, out = "by_unit ~ dl(x, 3, vary=spatial(unit, neighbours))", tmp_path / "out"
    words = f"fit {rows} --time date --group unit --ar 0 --seed 1 --neighbours {edges} --out {out}"
    result = CliRunner().invoke(build_app(), [*words.split(), formula, "--given", "u7"])
    assert "For a rise of 1 in x, for unit = u7:" in result.output
    assert_near(curve := pd.read_csv(out / "curve.csv"), STRENGTHS[7] * SHAPE)
    assert {*curve["curve"]} == {"for unit = u7"}
    assert_near(pd.read_csv(out / "totals.csv"), STRENGTHS)
    result = CliRunner().invoke(build_app(), ["report", str(out / "fit.nc"), "--given", "u9"])
    assert (result.exit_code, "unit has no level 'u9'" in result.output) == (2, True)


def test_the_example_runs_on_a_part_of_london(shared, tmp_path):
    areas = {*pd.read_csv(shared / "data/london_msoa_edges.csv")[:200].to_numpy().flat}
    for name in ("london_msoa.csv.gz", "london_msoa_areas.csv", "london_msoa_edges.csv"):
        rows = pd.read_csv(shared / "data" / name)
        keys = rows[["msoa"]] if "msoa" in rows else rows
        rows[keys.isin(areas).all(axis=1)].to_csv(tmp_path / name, index=False)
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/london_areas.py"))
    fits, heat = example["main"](tmp_path, ar=0, **QUICK), {"at": 24, "reference": 16}
    assert_near(fits["deprivation"].total(**heat), np.log(1.27))
    assert_near(totals := fits["areas"].totals(**heat), np.log(1.27))
    assert {*totals.index} == areas
