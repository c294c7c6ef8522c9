"""Forecasts against closed forms. With every draw the same, only the new noise is left."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

import lagwise as lw
from saved import kinds

QUICK = {"chains": 1, "draws": 40, "warmup": 60, "seed": 1, "threads": 1, "check": False}
Z = stats.norm.ppf(0.975)
CUT = 150


def series(errors=(), feedback=(), seed=0, size=CUT + 8):
    rng = np.random.default_rng(seed)
    x, z, e = rng.normal(size=(3, size))
    direct = np.convolve(x, [1, 0.5, 0.25])[:size] + signal.lfilter(
        [0.5], [1, *-np.array(errors)], e
    )
    y = signal.lfilter([1], [1, *-np.array(feedback)], 2 + direct)
    table = pd.DataFrame(
        {"date": pd.date_range("2020-01-01", periods=size), "x": x, "z": z, "y": y}
    )
    return table.assign(n=rng.poisson(np.exp(y / 2))).set_axis(np.arange(size) + 1000)


def frozen(formula, table, draws=3000, pinned=None, **options):
    """A fit with no background whose draws all equal their mean, and that mean."""
    data = lw.fit(formula, table, **{"background": False, "robust": False, **QUICK, **options}).data
    means = data.posterior.mean(("chain", "draw"), keepdims=True, keep_attrs=True)
    for name, value in (pinned or {}).items():
        means[name].values[:] = value
    fit = lw.Fit(replace(data, posterior=means.isel(draw=[0] * draws)))
    return fit, {name: each.values[0, 0] for name, each in means.items()}


def run_on(weights, past, inputs):
    """An autoregression's expected values, and the spread of each under unit innovations."""
    weights, path = np.atleast_1d(weights), [*past]
    for each in inputs:
        path.append(each + weights @ path[: -len(weights) - 1 : -1])
    impulse = signal.lfilter([1], [1, *-weights], np.eye(len(inputs))[0])
    return np.array(path[len(past) :]), np.sqrt(np.cumsum(impulse**2))


def innovation_sd(at):
    impulse = signal.lfilter([1], [1, *-np.atleast_1d(at["ar"])], np.eye(500)[0])
    return at["sigma"] / np.linalg.norm(impulse)


def assert_normal(found, means, sds):
    np.testing.assert_allclose((found["mean"] - means) / sds, 0, atol=0.07)
    np.testing.assert_allclose((found["lower"] - means) / sds, -Z, atol=0.17)
    np.testing.assert_allclose((found["upper"] - means) / sds, Z, atol=0.17)


@pytest.mark.parametrize(("errors", "time"), [((0.9,), "date"), ((0.5, -0.3, 0.6), None)])
def test_errors_are_carried_on(errors, time):
    table = series(errors)
    formula = "y ~ dl(x, 2) + lag(z, 4) + rolling(z, 1, 6)"
    fit, at = frozen(formula, table[:CUT], ar=len(errors), time=time)
    level = fit.predict(table)["mean"].to_numpy()
    carried, spreads = run_on(at["ar"], (table.y - level)[:CUT], np.zeros(8))
    found = fit.forecast(table[CUT:].drop(columns="y"))
    assert found.index.equals(table.index[CUT:])
    assert_normal(found, level[CUT:] + carried, spreads * innovation_sd(at))
    pd.testing.assert_frame_equal(fit.forecast(table[CUT:].assign(y=99.0)), found)

    steps = fit.forecast(table[CUT:], one_step=True)
    expected = level + signal.lfilter([0, *np.atleast_1d(at["ar"])], [1], table.y - level)
    np.testing.assert_allclose(steps["mean"], expected[CUT:])
    assert_normal(steps, expected[CUT:], innovation_sd(at))


def test_errors_cross_a_gap_and_a_missing_outcome():
    table = series((0.8,))
    fit, at = frozen("y ~ z", table[:CUT], time="date")
    level = fit.predict(table)["mean"].to_numpy()
    errors, sd = (table.y - level).to_numpy(), innovation_sd(at)
    carried, spreads = run_on(at["ar"], errors[:CUT], np.zeros(8))
    kept = [2, 3, 7]
    assert_normal(
        fit.forecast(table[CUT:].iloc[kept]), (level[CUT:] + carried)[kept], sd * spreads[kept]
    )
    holed = table[CUT : CUT + 3].assign(y=lambda rows: rows.y.mask(rows.index == 1001 + CUT))
    last = fit.forecast(holed, one_step=True)[-1:]
    assert_normal(last, level[CUT + 2] + at["ar"] ** 2 * errors[CUT], sd * spreads[1])


def test_errors_move_at_the_spacing_of_the_outcome():
    table = series(size=3 * CUT + 6)
    table["y"] = table.x + pd.Series(series((0.9,)).y.to_numpy()[:152] - 2, table.index[2::3])
    fit, at = frozen("y ~ dl(x, 1)", table[: 3 * CUT], time="date", pinned={"ar": 0.6})
    level = fit.predict(table)["mean"].to_numpy()
    carried, spreads = run_on(0.6, [(table.y - level).iloc[3 * CUT - 1]], np.zeros(2))
    found = fit.forecast(table[3 * CUT :])[2::3]
    assert_normal(found, level[3 * CUT + 2 :: 3] + carried, spreads * innovation_sd(at))


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ dl(x, 2) + lag(y, 1) + lag(y, 2)",
        "log(w) ~ dl(x, 2) + log(lag(w, 1)) + lag(log(w), 2)",
        "I(v / 2 - z) ~ dl(x, 2) + dl(I(v / 2 - z), 2, min_lag=1, prior='free')",
        "I(one * y) ~ dl(x, 2) + lag(y, 1) + lag(y, 2)",
        "y ~ dl(x, 2) + first + second",
    ],
)
def test_a_lagged_outcome_is_fed_back(formula):
    table = series(feedback=(0.5, 0.3), size=CUT + 4)
    y = table.y
    table = table.assign(
        one=1, w=np.exp(y), v=2 * (y + table.z), first=y.shift(1), second=y.shift(2)
    )
    fit, at = frozen(formula, table[:CUT], time="date")
    own = [each for name, each in at.items() if name not in ("x", "Intercept", "sigma")]
    direct = at["Intercept"] + np.convolve(table.x, at["x"])[CUT : CUT + 4]
    means, spreads = run_on(np.hstack(own), y[:CUT], direct)
    assert_normal(
        fit.forecast(table[CUT:].drop(columns=["y", "w", "v"])), means, spreads * at["sigma"]
    )
    steps = fit.forecast(table[CUT:], one_step=True)
    np.testing.assert_allclose(steps["mean"], fit.predict(table)["mean"][CUT:])


def test_lagged_counts_are_fed_back_through_their_whole_distribution():
    table = series()
    pinned = {"Intercept": -0.5, "log1p(lag(n, 1))": 0.6}
    fit, _ = frozen("n ~ log1p(lag(n, 1))", table[:CUT], family="poisson", pinned=pinned)
    counts = np.arange(60)
    rates = np.exp(-0.5) * (1 + counts) ** 0.6
    chances, expected = np.eye(60)[table.n.iloc[CUT - 1]], []
    for _ in range(4):
        chances = chances @ stats.poisson.pmf(counts, rates[:, None])
        expected.append(chances @ counts)
    np.testing.assert_allclose(fit.forecast(table[CUT : CUT + 4])["mean"], expected, rtol=0.03)


def test_the_level_of_counts_fades_to_one():
    table = series((0.9,))
    table.loc[999 + CUT, "n"] = 40
    fit, at = frozen("n ~ dl(x, 2)", table[:CUT], family="poisson", ar=1, time="date")
    rates, level = fit.predict(table)["mean"].to_numpy(), 1.0
    for count, rate in zip(table.n[2:CUT], rates[2:], strict=False):
        level = 1 - at["ar"] + at["ar"] * (level + (count - level * rate) / (at["shape"] + rate))
    found = fit.forecast(table[CUT:])
    expected = rates[CUT:] * (1 + (level - 1) * at["ar"] ** np.arange(8))
    assert level > 1.5
    np.testing.assert_allclose(found["mean"], expected, rtol=0.04)
    ends = stats.nbinom.ppf([0.025, 0.975], at["shape"], at["shape"] / (at["shape"] + expected[0]))
    np.testing.assert_allclose(found.iloc[0, 1:], ends, atol=1, rtol=0.05)


@pytest.mark.parametrize("time", ["date", None])
def test_each_group_goes_on_from_its_own_end(time):
    parts = [series((0.9,), seed=seed).assign(site=site) for seed, site in enumerate("bca")]
    ends = CUT, CUT - 20, CUT + 2
    past = pd.concat([part[:end] for part, end in zip(parts, ends, strict=True)])
    fit, at = frozen("y ~ dl(x, 2)", past, group="site", time=time)
    future = pd.concat([parts[1][CUT - 20 : CUT - 17], parts[0][CUT : CUT + 3]]).iloc[
        [0, 3, 1, 4, 2, 5]
    ]
    found = fit.forecast(future[::-1])[::-1] if time else fit.forecast(future)
    for part, end in zip(parts[:2], ends, strict=False):
        level = fit.predict(part)["mean"].to_numpy()
        carried, spreads = run_on(at["ar"], (part.y - level)[:end], np.zeros(3))
        own = found[(future.site == part.site.iloc[0]).to_numpy()]
        assert_normal(own, level[end : end + 3] + carried, spreads * innovation_sd(at))
    with pytest.raises(lw.DataError, match="'site' is 'd'"):
        fit.forecast(future.assign(site="d"))


@pytest.mark.parametrize("time", ["date", None])
def test_the_background_goes_on_and_learns_from_new_outcomes(time):
    table = series(size=CUT + 40)
    drift = 0.05 * np.arange(CUT + 40) + np.random.default_rng(3).normal(0, 0.3, CUT + 40).cumsum()
    table["y"] += drift
    options = {**QUICK, "draws": 1000, "ar": 0, "background": True}
    fit = lw.fit("y ~ dl(x, 2)", table[:CUT], time=time, **options)
    found = fit.forecast(table[CUT:])
    own = np.convolve(table.x, fit.curve()["mean"])[: len(table)]
    last = fit.fitted()["mean"].iloc[-1] - own[CUT - 1]
    assert found["mean"].iloc[0] - own[CUT] == pytest.approx(last, abs=0.3)
    widths = found["upper"] - found["lower"]
    assert widths.iloc[-1] > 1.5 * widths.iloc[0]
    if time:
        same = fit.predict(table, interval="observation")[CUT:]
        np.testing.assert_allclose(widths.mean(), (same["upper"] - same["lower"]).mean(), rtol=0.1)
    moved = table[CUT:].assign(y=found["mean"] + 3)
    steps = fit.forecast(moved, one_step=True)
    assert abs(moved.y - steps["mean"])[-10:].max() < 1


@pytest.mark.parametrize("kind", sorted(kinds.MODELS.keys() - {"strata", "joined"}))
def test_every_kept_fit_forecasts_from_its_table(kind):
    rows = kinds.rows_of(kind)
    future = rows.groupby("site").tail(4).assign(date=lambda each: each.date + pd.Timedelta(days=4))
    for path in kinds.FOLDER.glob(f"format_[12]/{kind}.nc"):
        fit = lw.load(path)
        found = fit.forecast(future.assign(gappy=0.1), table=rows)
        assert found["mean"].notna().sum() == len(future) - 2 * (kind == "leads")
        assert not (found["lower"] > found["upper"]).any()
        if fit.data.design.recent is None:
            with pytest.raises(ValueError, match="table="):
                fit.forecast(future)


def test_a_loaded_fit_has_its_history_and_no_other_column(tmp_path):
    table = series((0.8,)).assign(sky=lambda rows: np.where(rows.z > 0, "clear", "grey"))
    table["date"] = table.date.dt.tz_localize("Europe/Paris")
    table.loc[999 + CUT, "y"] = np.nan
    outside = table.z.to_numpy()[:CUT] ** 2
    formula = "y ~ dl('x', 2) + C(lag(sky, 3)) + lag(outside) + lag(z > 1) + n"
    fit = lw.fit(formula, table[:CUT], time="date", **QUICK)
    fit.save(tmp_path / "fit.nc")
    loaded, future = lw.load(tmp_path / "fit.nc"), table[CUT:].assign(outside=outside[:8])
    assert loaded.data.design.recent.columns.keys() == {"x", "sky", "outside", "z"}
    assert len(loaded.data.design.recent.times) == 4
    found = loaded.forecast(future.set_index("date"))
    np.testing.assert_array_equal(found, fit.forecast(future))
    assert found.notna().all(axis=None)


def test_exposures_that_the_fit_filled_are_history():
    table = series()
    holed = table.assign(x=table.x.mask(table.index == 998 + CUT))[:CUT]
    fit, _ = frozen("y ~ dl(x, 2)", holed, 2, ar=0, missing="fill")
    table.loc[998 + CUT, "x"] = fit.data.design.windows[0].series[CUT - 2]
    np.testing.assert_allclose(fit.forecast(table[CUT:])["mean"], fit.predict(table)["mean"][CUT:])


def test_later_rows_of_the_table_are_history():
    table = series((0.8,))
    fit, _ = frozen("y ~ dl(x, 2)", table, time="date", subset=np.arange(CUT + 8) < CUT)
    assert fit.data.design.recent.times.max() == table.date.iloc[CUT - 1]
    expected = fit.forecast(table[CUT:], one_step=True)["mean"].iloc[5]
    found = fit.forecast(table[CUT + 5 :], table=table[::-1])
    assert found["mean"].iloc[0] == pytest.approx(expected)
    other = table.assign(y=table.y.mask(table.index >= 1005 + CUT, 99))
    pd.testing.assert_frame_equal(fit.forecast(other[CUT + 5 :], table=other), found)


def test_rows_that_cannot_be_forecast_are_named():
    table = series(feedback=(0.5,))
    fit, future = lw.fit("y ~ dl(x, 2) + z", table[:CUT], time="date", **QUICK), table[CUT:]
    found = fit.forecast(future[1:])
    assert found["mean"].isna().tolist() == [True] * 2 + [False] * 5
    assert found.attrs["rows"].lost == {"with a missing date among their lags": 2}
    for rows, message in [
        (table[CUT - 1 :], "row 1149.*must follow the fitted rows"),
        (future[4:6], "no row can be forecast"),
        (future.drop(columns="x"), "no column 'x'"),
        (future.drop(columns="z"), "no column 'z'"),
        (future.assign(date=range(8)), "held dates"),
        (future.assign(z=np.inf), "'z' is inf in row 1150"),
        (pd.concat([future, future]), "same time"),
    ]:
        with pytest.raises(lw.DataError, match=message):
            fit.forecast(rows)
    with pytest.raises(lw.DataError, match="no column 'y'"):
        fit.forecast(future.drop(columns="y"), one_step=True)
    with pytest.raises(lw.DataError, match="must hold the fitted rows"):
        fit.forecast(future, table=table[:50])
    lagged = lw.fit("y ~ z + lag(y, 1)", table[:CUT], time="date", **QUICK)
    found = lagged.forecast(future.assign(z=future.z.mask(future.index == 1002 + CUT)))
    assert found.attrs["rows"].lost == {"missing z": 1, "after a row that has no forecast": 5}


def test_feedback_that_explodes_warns():
    table, pinned = series(), {"lag(n, 1)": 1.0}
    fit, _ = frozen("n ~ lag(n, 1)", table[:CUT], 20, pinned, family="poisson")
    with pytest.warns(UserWarning, match="grows without limit"):
        assert np.isfinite(fit.forecast(table[CUT:])).all(axis=None)


@pytest.mark.parametrize("question", ["forecast", "fitted", "residuals", "sensitivity"])
@pytest.mark.parametrize(("kind", "cause"), [("pooled", "pooled curves"), ("fit_zip", "fit_zip")])
def test_fits_without_rows_refuse_by_name(question, kind, cause):
    ask = getattr(lw.load(kinds.FOLDER / f"format_2/{kind}.nc"), question)
    with pytest.raises(ValueError, match=rf"{question}\(\).*{cause}"):
        ask(*[series()] * (question == "forecast"))


def test_strata_have_no_forecast():
    with pytest.raises(ValueError, match="strata="):
        lw.load(kinds.FOLDER / "format_2/strata.nc").forecast(kinds.table())
