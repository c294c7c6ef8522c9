"""`exposures=`: outcome rows matched to a second table."""

import io
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import lagwise as lw
from lagwise.checks.remedies import call
from lagwise.cli import build_app
from lagwise.formula.recipe import Recipe
from lagwise.formula.specification import Specification
from lagwise.model.build import build_design

QUICK = {"seed": 1, "chains": 2, "draws": 300, "check": False}
KEYS = {"time": "date", "group": "town"}
CURVE = np.array([0.3, 0.2, 0.1, 0.05])
NO_MATCH = "with no match in exposures="


def weather(days=200, towns=("b", "a", "c")):
    index = pd.MultiIndex.from_product([towns, pd.date_range("2020-01-01", periods=days)])
    table = index.to_frame(index=False, name=["town", "date"])
    return table.assign(
        **dict(zip("xw", np.random.default_rng(0).normal(size=(2, len(table))), strict=True))
    )


def looked_up(rows, series, lags, keys=("town", "date")):
    values = series.set_index([*keys])["x"]
    shifted = (rows.assign(date=rows["date"] - pd.Timedelta(days=k)) for k in lags)
    return np.column_stack([values.reindex(each.set_index([*keys]).index) for each in shifted])


def births(series, count=1500):
    random = np.random.default_rng(1)
    rows = series[["town", "date"]].sample(count, replace=True, random_state=2, ignore_index=True)
    signal = np.nan_to_num(looked_up(rows, series, range(4))) @ CURVE
    noise, sex = random.normal(0, 0.5, count), random.choice(["f", "m"], count)
    return rows.assign(y=signal + noise, n=random.poisson(3 * np.exp(signal)), sex=sex)


def design_of(formula, table, exposures, **model):
    recipe = Recipe(Specification(formula, **model))
    return build_design(recipe, table, scope={}, exposures=exposures)


@pytest.fixture(scope="module")
def counts(tmp_path_factory):
    series, path = weather(), tmp_path_factory.mktemp("joined") / "fit.nc"
    rows = births(series)
    lw.fit("n ~ dl(x, 5) + w", rows, exposures=series, family="poisson", **KEYS, **QUICK).save(path)
    return lw.load(path), rows, series


def test_nests_on_one_date_are_all_used():
    table = lw.read_table(Path(__file__).parent / "inputs/nests.csv")
    with pytest.raises(lw.DataError, match=r"same time.*exposures="):
        lw.fit("y ~ dl(x, 10)", table, time="date")
    series, nests = table[["date", "x"]].drop_duplicates(), table.dropna(subset="y")
    fit = lw.fit("y ~ dl(x, 10)", nests, time="date", exposures=series, seed=1)
    assert fit.rows.used == fit.rows.total == 120
    assert fit.diagnostics().ok


@pytest.mark.parametrize("is_shared", [False, True])
def test_rows_see_their_own_lags_and_the_unmatched_are_counted(is_shared):
    whole = weather()
    rows = births(whole)
    series = whole[(whole["town"] != "c") & whole["date"].between("2020-01-05", "2020-07-10")]
    series, keys = series.drop([50, 260]).sample(frac=1, random_state=0), ("town", "date")
    if is_shared:
        series, keys = series[series["town"] == "a"].drop(columns="town"), ("date",)
    design = design_of(
        "y ~ dl('x', 6, -2) + lag(x, 7) + rolling(x, 0, 1) + x", rows, series, **KEYS
    )
    lags = looked_up(rows, series, range(-2, 8), keys)
    assert sorted(design.positions) == [*np.flatnonzero(~np.isnan(lags).any(axis=1))]
    assert design.rows.lost[NO_MATCH] == np.isnan(lags[:, 2]).sum()
    assert design.rows.total == len(rows)
    lags = lags[design.positions]
    np.testing.assert_array_equal(design.windows[0].histories(), lags[:, :-1])
    expected = np.c_[lags[:, -1], lags[:, 2:4].mean(axis=1), lags[:, 2]]
    np.testing.assert_allclose(design.covariates.matrix.toarray()[:, -3:], expected)


@pytest.mark.parametrize(
    ("times", "step", "outcomes", "expected"),
    [
        ("D", None, ["2020-01-03 23:30", "2020-01-04 00:10"], [2, 3]),
        ("h", None, ["2020-01-01 02:59", "2020-01-01 03:00"], [2, 3]),
        ("7D", None, ["2020-01-14 00:00", "2020-01-15 00:00"], [1, 2]),
        ("ME", None, ["2020-02-01", "2020-03-31"], [1, 2]),
        ("QS", None, ["2020-03-31", "2020-04-01"], [0, 1]),
        ("B", None, ["2020-01-05", "2020-01-06"], [2, 3]),
        ("B", "trading day", ["2020-01-05", "2020-01-06"], [2, 3]),
        (np.arange(2000, 2040), "year", [2003, 2005.9], [3, 5]),
        (np.round(2000 + np.arange(40) / 12, 3), None, [2000 + 2 / 12, 2000.25], [2, 3]),
    ],
)
def test_a_time_counts_in_the_step_that_holds_it(times, step, outcomes, expected):
    times = pd.date_range("2020-01-01", periods=40, freq=times) if isinstance(times, str) else times
    series, rows = {"t": times, "x": np.arange(40.0)}, {"t": outcomes, "y": [1.0, 2.0]}
    design = design_of("y ~ dl(x, 0)", rows, series, time="t", step=step)
    assert [*design.windows[0].histories()[:, 0]] == expected


def test_days_are_those_of_the_zone_of_the_exposures():
    series = {"t": pd.date_range("2020-01-01", periods=9, tz="Asia/Tokyo"), "x": np.arange(9.0)}
    rows = {"t": pd.to_datetime(["2020-01-02 14:00Z", "2020-01-02 16:00Z"]), "y": [1.0, 2.0]}
    design = design_of("y ~ dl(x, 0)", rows, series, time="t")
    assert [*design.windows[0].histories()[:, 0]] == [1, 2]


def test_outcomes_before_the_first_dose_are_unexposed():
    doses = pd.DataFrame({"id": [1, 1, 1, 2, 2], "t": [5, 6, 7, 0, 1], "x": [1.0, 2, 3, 4, 5]})
    rows = pd.DataFrame({"id": [1, 1, 1, 2, 2, 3], "t": [-90, 4, 6, 1, 2, 1], "y": np.arange(6.0)})
    design = design_of("y ~ dl(x, 2, before=0)", rows, doses, time="t", group="id")
    assert design.windows[0].histories().tolist() == [[0, 0, 0], [0, 0, 0], [2, 1, 0], [5, 4, 0]]
    assert design.rows.lost == {NO_MATCH: 2}


@pytest.mark.parametrize(
    ("outcome", "term", "model"),
    [
        ("y", "prior='free'", {}),
        ("y", "prior='free', by=sex", {"family": "student"}),
        ("n", "prior='free'", {"family": "poisson", "strata": ["town", "sex"]}),
        ("n", "prior='free', shape='above', x_knots=0.0", {"family": "negbin"}),
    ],
)
def test_the_fit_is_that_of_a_matrix_made_by_hand(outcome, term, model):
    rows = births(series := weather(60), 600).query("date > '2020-01-04'")
    rows = rows.assign(h=[*looked_up(rows, series, range(4))])
    formula, options = f"{outcome} ~ dl({{}}, 3, name='x', {term})", {"ar": 0, **model, **QUICK}
    joined = lw.fit(formula.format("x"), rows, exposures=series, **KEYS, **options)
    by_hand = lw.fit(formula.format("h"), rows, group="town", **options)
    place = {"at": 1.0} if "shape" in term else {}
    for name in (each.name for each in joined.terms):
        mine, theirs = (fit.curve(name, **place) for fit in (joined, by_hand))
        assert (abs(mine["mean"] - theirs["mean"]) < 0.35 * theirs["sd"]).all()
        np.testing.assert_allclose(mine["sd"], theirs["sd"], rtol=0.25)


def test_a_saved_fit_predicts_from_its_own_series_or_another(counts):
    fit, rows, series = counts
    assert fit.total()["mean"].item() == pytest.approx(CURVE.sum(), abs=0.08)
    np.testing.assert_allclose(fit.predict(rows)["mean"], fit.fitted()["mean"])
    warmer, ratio = series.assign(x=series["x"] + 1), fit.total(ratio=True)["mean"].item()
    np.testing.assert_allclose(
        fit.contrast(rows, rows, ratio=True, exposures=warmer)["mean"].dropna(), ratio
    )
    assert fit.predict(rows, exposures=warmer)["mean"].mean() > 1.5 * rows["n"].mean()
    with pytest.raises(lw.DataError, match="exposures=: the table has no column 'w'"):
        fit.predict(rows.assign(w=0.0), exposures=series.drop(columns="w"))
    with pytest.raises(lw.DataError, match="exposures= has another value"):
        fit.predict(rows.assign(x=1.0))
    with pytest.raises(ValueError, match="use predict"):
        fit.forecast(rows)


def test_burdens_are_those_of_the_matched_exposures(counts):
    fit, rows, series = counts
    logs, rows = looked_up(rows, series, range(6)) @ fit.curve()["mean"].to_numpy(), rows.copy()
    shares = (rows["n"] * (1 - np.exp(-logs))).groupby(rows["sex"]).sum()
    expected = shares / rows["n"].where(~np.isnan(logs)).groupby(rows["sex"]).sum()
    found = fit.attributable(reference=0, by="sex", table=rows).xs("total", level=-1)
    np.testing.assert_allclose(found["mean"], expected, atol=0.003)

    asked = {"reference": 0, "number": True, "change": True}
    shifted = fit.attributable(shift=0.5, **asked)["mean"]["total"]
    given = fit.attributable(exposure=series.assign(x=series["x"] + 0.5), **asked)["mean"]["total"]
    assert given == pytest.approx(shifted, rel=0.1)
    with pytest.raises(lw.DataError, match="rows share a time"):
        fit.attributable(population={"a": 1, "b": 1, "c": 1})


def test_sensitivity_the_report_and_remedies(counts, tmp_path):
    fit, rows, series = counts
    table = fit.sensitivity(draws=100)["mean"]
    assert table["longer lag"] == pytest.approx(table["as fitted"], abs=0.08)
    assert table["leads (placebo)"] == pytest.approx(0, abs=0.06)
    fit.report(tmp_path / "page.html")
    assert "matched by date and town" in (tmp_path / "page.html").read_text()
    pasted = call(fit.data)
    again = eval(pasted[:-1] + ", **QUICK)", {**globals(), "table": rows, "exposures": series})
    np.testing.assert_allclose(again.curve(), fit.curve())


def test_a_shock_that_a_day_shares_is_not_taken_for_many_rows_of_evidence():
    rows = births(series := weather(150, ["a"]), 3000)
    shocks = np.random.default_rng(5).normal(size=150)[rows["date"].dt.day_of_year - 1]
    rows, options = rows.assign(y=rows["y"] + shocks), {"time": "date", "exposures": series}
    fit = lw.fit("y ~ dl(x, 3, prior='free')", rows, **options, **QUICK)
    assert fit.total()["sd"].item() == pytest.approx(2 / np.sqrt(150), rel=0.3)
    with pytest.raises(ValueError, match="ar= needs one outcome for each time"):
        lw.fit("y ~ dl(x, 3)", rows, ar=1, **options)


def test_a_default_lag_grows_with_the_history_that_the_series_has():
    rows = births(series := weather(400, ["a"]))
    lasting = np.nan_to_num(looked_up(rows, series, range(120))) @ np.exp(-np.arange(120) / 50)
    rows["y"] += 0.1 * lasting
    fit = lw.fit("y ~ dl(x)", rows, time="date", exposures=series, ar=0, **QUICK)
    assert fit.terms[0].max_lag >= 120


def test_people_with_one_row_each_share_an_intercept(tmp_path):
    series = weather(8, range(300))
    rows = series[series["date"] == "2020-01-08"].drop(columns=["x", "w"])
    rows["y"] = looked_up(rows, series, range(4)) @ CURVE + np.sin(np.arange(300) ** 2) / 4
    fit = lw.fit("y ~ dl(x, 5)", rows, exposures=series, **KEYS, **QUICK)
    assert fit.total()["mean"].item() == pytest.approx(CURVE.sum(), abs=0.06)
    assert fit.predict(rows)["mean"].notna().all()
    fit.report(tmp_path / "page.html")
    assert "its own intercept" not in (tmp_path / "page.html").read_text()


def test_memory_does_not_grow_with_rows_times_lags():
    rows = births(series := weather(1500, ["a"]), 40_000)
    tracemalloc.start()
    lw.fit(
        "y ~ dl(x, 399, lag_knots=[0, 9, 99, 399])",
        rows,
        time="date",
        exposures=series,
        ar=0,
        **QUICK | {"draws": 20},
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.3 * 8 * 400 * len(rows)


def test_each_site_gets_its_own_exposures():
    rows = births(series := weather())
    options = {"by": "town", "time": "date", "ar": 0, "threads": 1, **QUICK}
    with pytest.warns(UserWarning, match="Not fitted"):
        sites = lw.fit_many("y ~ dl(x, 3)", rows, exposures=series.query("town < 'c'"), **options)
    assert sites.failures == {"c": "exposures= has no row for this site"}
    for fit in (sites["a"], sites["b"]):
        assert fit.total()["mean"].item() == pytest.approx(CURVE.sum(), abs=0.15)
    assert sites.pool(**QUICK).total()["mean"].item() == pytest.approx(CURVE.sum(), abs=0.2)
    shared = series.query("town == 'a'").drop(columns="town")
    sites = lw.fit_many("y ~ dl(x, 3)", rows, exposures=shared, **options)
    assert abs(sites["b"].total()["mean"].item()) < 0.15 < sites["a"].total()["mean"].item()


def test_the_command_line_takes_a_second_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    births(series := weather()).to_csv("births.csv", index=False)
    series.to_csv("weather.csv", index=False)
    series.assign(x=series["x"] - 1).to_csv("cooler.csv", index=False)

    def run(*arguments):
        result = CliRunner().invoke(build_app(), arguments)
        assert result.exit_code == 0, result.output
        return pd.read_csv(io.StringIO(result.stdout))

    common = "fit", "births.csv", "y ~ dl(x, 3)", "--time=date", "--exposures=weather.csv", "--ar=0"
    curve = run(*common, "--group=town", "--seed=1", "--csv", "--out=out")["mean"]
    np.testing.assert_allclose(curve, CURVE, atol=0.04)
    changes = run("predict", "out/fit.nc", "births.csv", "--baseline-exposures=cooler.csv")
    np.testing.assert_allclose(changes["mean"].dropna(), curve.sum(), rtol=1e-4)
    pooled = run(*common, "--by=town", "--seed=1", "--threads=1", "--csv")["mean"]
    np.testing.assert_allclose(pooled, CURVE, atol=0.06)


@pytest.mark.parametrize(
    ("formula", "change", "model", "message"),
    [
        ("dl(x, 3)", lambda s: pd.concat([s, s[5:6]]), {}, "exposures=: 'date' .* same time for"),
        ("dl(x, 3)", lambda s: s, {"group": None}, "exposures=: .* name their column in group="),
        ("dl(x, 3)", lambda s: s, {"time": None}, "needs time="),
        ("dl(x, 3)", lambda s: s.drop(columns="date"), {}, "exposures=: .* no column 'date'"),
        ("dl(x, 3)", lambda s: s.assign(date=s.index), {}, "dates in the table, and numbers in"),
        ("dl(x, 3)", lambda s: s.assign(x=s.x.mask(s.index == 9, -999)), {}, "exposures=: .*code"),
        ("dl(x, 3)", lambda s: s.assign(town=s.town * 2), {}, "no row is usable: .* no match"),
        ("dl(x, 3)", lambda s: "weather.csv", {}, "exposures=: .*read_table"),
        ("dl([x, w])", lambda s: s, {}, "must be a series, not a history"),
        ("dl(n, 3)", lambda s: s, {}, "only columns of exposures= have lags"),
        ("dl(x, 3) + lag(y, 1)", lambda s: s, {}, "only columns of exposures= have lags"),
        ("n", lambda s: s, {}, "uses no column of exposures="),
    ],
)
def test_refusals(formula, change, model, message):
    with pytest.raises(ValueError, match=message):
        design_of(f"y ~ {formula}", births(weather()), change(weather()), **KEYS | model)


def test_a_hazard_is_the_same_from_a_second_table_as_from_each_persons_rows():
    series, random = weather(30, range(150)), np.random.default_rng(3)
    events = pd.Series(random.random(len(series)) < 0.02 * np.exp(series["x"] / 2))
    rows = series.assign(event=1 * events)[events.groupby(series["town"]).cumsum() - events == 0]
    formula, options = "event ~ dl(x, 3, before=0)", {"family": "cox", **KEYS, **QUICK}
    own = lw.fit(formula, rows, **options)
    joined = lw.fit(formula, rows.drop(columns="x"), exposures=series, **options)
    assert joined.rows == own.rows
    assert (abs(joined.curve()["mean"] - own.curve()["mean"]) < 0.3 * own.curve()["sd"]).all()
