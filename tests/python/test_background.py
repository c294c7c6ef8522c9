"""The background: its posterior, its parts, what it says, and prediction with it."""

import itertools
import re

import dateutil.tz
import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import lagwise as lw
from designs import PLAIN
from lagwise.pooling.common_terms import on_knots
from lagwise.pooling.evidence import evidence

QUICK = {"chains": 2, "draws": 300, "warmup": 150, "seed": 1, "threads": 1, "check": False}
BRIEF = {**QUICK, "chains": 1, "draws": 10, "warmup": 60}
DAYS = np.arange(4 * 365)
SEASON = np.cos(2 * np.pi * DAYS / 365.25)


def seasonal():
    """The exposure has no effect, though it follows the seasons as the outcome does."""
    rng = np.random.default_rng(0)
    level = 3 + 0.3 * SEASON + 0.4 * DAYS / len(DAYS) + 0.1 * (DAYS % 7 == 0)
    columns = {"x": rng.normal(SEASON, 0.7), "y": rng.poisson(np.exp(level)), "level": level}
    table = pd.DataFrame(columns).assign(date=pd.date_range("2000", periods=len(DAYS)), day=DAYS)
    return table.assign(dow=table["date"].dt.day_of_week, month=table["date"].dt.to_period("M"))


def panel(units=12, periods=40):
    """One exposure for all units, and shocks that they share."""
    rng = np.random.default_rng(0)
    unit, period = np.indices((units, periods)).reshape(2, -1)
    x, shocks = rng.normal(size=(2, periods))
    y = 0.5 * x[period] + shocks[period] + rng.normal(unit, 0.3)
    return pd.DataFrame({"unit": unit, "period": period, "x": x[period], "y": y})


def parts(fit):
    found = fit.data.background.parts if fit.data.background else ()
    return [*dict.fromkeys(part.title for part in found)]


def z_score(fit, truth):
    total = fit.total().iloc[0]
    return abs(total["mean"] - truth) / total["sd"]


@pytest.fixture(scope="module")
def fit():
    return lw.fit("y ~ dl(x, 7)", seasonal(), family="poisson", time="date", **QUICK)


def test_the_posterior_is_that_of_the_documented_model():
    """Against quadrature over sigma and the two learned scales, with the rest in closed form."""
    rng, rows = np.random.default_rng(3), 96
    time = np.arange(rows)
    x = lfilter([1], [1, -0.4], rng.normal(size=rows))
    y = 0.3 * x + np.cos(time / 7.5) + rng.normal(0, 0.7, rows)
    options = {"ar": 0, "background": True, "prior": "free", "seed": 1, "draws": 3000}
    fit = lw.fit_series(x, y, 0, **options)
    assert parts(fit) == ["a slow drift", "short-term variation"]

    knots, unit = np.linspace(0, rows - 1, 9).round(), y.std()
    hats = np.column_stack([np.interp(time, knots, each) for each in np.eye(9)])
    walk = (hats - hats.mean(axis=0)) @ np.minimum.outer(knots, knots) @ (hats - hats.mean(0)).T
    means = hats.mean(axis=0)
    passing = hats @ (np.eye(9) - np.outer(means, means) / (means @ means)) @ hats.T
    fixed, outcome, found = np.c_[x, np.ones(rows)], y / unit, []
    for size, odds in itertools.product(np.linspace(-3, 2.6, 50), np.linspace(-4, 4, 25)):
        drift, swings = np.log(0.01) + 2.5 * size - np.logaddexp(0, [2.5 * odds, -2.5 * odds]) / 2
        shared = np.exp(2 * drift) * 6 / (rows - 1) * walk + np.exp(2 * swings) * 3 / 8 * passing
        sizes, axes = np.linalg.eigh(shared)
        columns = axes.T @ np.c_[fixed, outcome]
        for sigma in np.linspace(0.3, 1.1, 20):
            products = columns.T @ (columns / (sizes + sigma**2)[:, None])
            covariance = np.linalg.inv(products[:2, :2])
            slopes = covariance @ products[:2, 2]
            deviance = products[2, 2] - slopes @ products[:2, 2] + np.log(sizes + sigma**2).sum()
            deviance += size**2 + odds**2
            weight = np.exp(-deviance / 2 - sigma) * np.sqrt(np.linalg.det(covariance))
            square = slopes[0] ** 2 + covariance[0, 0]
            found.append((weight, unit * slopes[0], unit**2 * square, unit * sigma, drift, swings))
    weights, *values = np.transpose(found)

    slope, scales = fit.posterior["x"].values[..., 0], np.log(fit.smoothness["background_scale"])
    drawn = slope, slope**2, fit.posterior["sigma"].values, *np.moveaxis(scales.values, -1, 0)
    for draws, expected in zip(drawn, np.average(values, 1, weights), strict=True):
        batches = draws.reshape(40, -1).mean(axis=1)
        assert abs(batches.mean() - expected) < 4 * batches.std() / np.sqrt(40)


@pytest.mark.parametrize("power", [1, 3])
def test_a_shared_trend_is_no_effect(power):
    x, y = np.random.default_rng(0).normal(12 * np.linspace(0, 1, 300) ** power, 1, (2, 300))
    fit, plain = (lw.fit_series(x, y, 4, **model, **QUICK) for model in ({}, PLAIN))
    assert z_score(fit, 0) < 3
    assert z_score(plain, 0) > 10
    assert ("curvature in the trend" in fit.remarks[0]) == (power > 1)


def test_a_season_is_no_effect(fit):
    assert z_score(fit, 0) < 3
    assert z_score(lw.fit("y ~ dl(x, 7)", seasonal(), family="poisson", ar=0, **QUICK), 0) > 20
    found, taken = fit.remarks[:2]
    assert found.startswith("The background found a trend, a yearly cycle and a weekly cycle,")
    assert re.match(r"The background takes [89]\d% of the variation in x,", taken)


@pytest.mark.parametrize("time", ["day", None])
def test_a_season_needs_no_calendar(time):
    fit = lw.fit("y ~ dl(x, 7)", seasonal(), family="poisson", time=time, **QUICK)
    assert [title for title in parts(fit) if "cycle" in title] == ["a cycle of 365.2 steps"]
    assert z_score(fit, 0) < 3


def test_the_effect_is_the_background_by_date(fit):
    table, found = seasonal()[7:], fit.effect("background")
    assert (found.index == table["date"]).all()
    errors = found["mean"].to_numpy() - (table["level"] - table["level"].mean())
    assert errors.std() < 0.03
    some = fit.effect("background", at=["2001-01-01", "2001-07-01"], reference="2001-07-01")
    assert some["mean"].tolist() == pytest.approx([0.55, 0], abs=0.12)
    for at in (table["date"].to_numpy("M8[ns]")[:2], table["date"].dt.to_period("D")[:2]):
        assert fit.effect("background", at=at).equals(found[:2])
    with pytest.raises(ValueError, match="runs from 2000-01-08"):
        fit.effect("background", at="2010-01-01")
    with pytest.raises(ValueError, match="times are dates"):
        fit.effect("background", at=3)
    assert fit.plot("background").axes[0].get_title("left") == "background"
    assert not fit.summary().index.str.contains("background").any()


def test_prediction_uses_it_at_fitted_times_and_integrates_over_it_elsewhere(fit):
    table = seasonal()
    found = fit.predict(table)[7:]
    assert np.log(found["mean"]).to_numpy() == pytest.approx(table["level"][7:], abs=0.1)
    widths = [np.log(found["upper"] / found["lower"]).mean()]
    for years in (4, 48):
        later = table.assign(date=table["date"] + pd.Timedelta(days=round(365.25 * years)))
        found = fit.predict(later)[7:]
        assert found["mean"].between(10, 80).all()
        assert np.corrcoef(np.log(found["mean"]), SEASON[7:])[0, 1] > 0.8
        widths.append(np.log(found["upper"] / found["lower"]).mean())
    assert widths == sorted(widths)
    ratios = fit.contrast(later.assign(x=later["x"] + 1), later, ratio=True)[7:]
    assert ratios["upper"].to_numpy() == pytest.approx(fit.total(ratio=True)["upper"].item(), 1e-3)


def test_without_time_a_prediction_spans_the_background():
    table = seasonal()
    fit = lw.fit("y ~ dl(x, 7)", table, family="poisson", **QUICK)
    changed = table.assign(x=(table["x"] + 1).mask(DAYS == 50))
    ratio = fit.contrast(changed, table, ratio=True)["upper"][100]
    assert ratio == pytest.approx(fit.total(ratio=True)["upper"].item(), 1e-3)
    found = fit.predict(table)[7:]
    assert np.exp(table["level"][7:]).between(found["lower"], found["upper"]).mean() > 0.9
    assert np.log(found["mean"]).std() < 0.06


def test_a_walk_grows_uncertain_with_distance_from_the_data():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"t": DAYS, "y": rng.normal(0, 0.1, 1460).cumsum() + rng.normal(size=1460)}
    )
    fit = lw.fit("y ~ 1", table[~table["t"].between(600, 800)], time="t", **QUICK)
    found = fit.predict({"t": [300, 700, 1559]})
    spreads = (found["upper"] - found["lower"]) / 3.92
    assert spreads[0] < 0.35
    assert spreads[1] == pytest.approx(0.1 * 50**0.5, rel=0.3)
    assert spreads[2] == pytest.approx(0.1 * 100**0.5, rel=0.3)


@pytest.mark.parametrize("time", ["period", None])
def test_shared_shocks_count_once(time):
    table = panel()
    fit = lw.fit("y ~ dl(x, 0, prior='free')", table, time=time, group="unit", **QUICK)
    assert "shocks that the groups share" in fit.remarks[0]
    means = table.groupby("period")[["x", "y"]].mean()
    variance = np.polyfit(means["x"], means["y"], 1, cov=True)[1][0, 0]
    assert fit.total()["sd"].item() == pytest.approx(variance**0.5, rel=0.2)
    products = evidence(fit.data, [on_knots(fit.terms[0])]).products
    assert products[0, 0] ** -0.5 == pytest.approx(fit.total()["sd"].item(), rel=0.15)


def test_shocks_in_the_formula_take_the_place_of_the_shared_ones():
    table = panel().eval("state = unit // 4")
    fit = lw.fit("y ~ dl(x, 0) + (1 | state:period)", table, time="period", group="unit", **BRIEF)
    assert parts(fit)[-1] == "a slow drift"


def test_two_periods_have_a_shock_between_them():
    rng, period = np.random.default_rng(0), np.arange(400) % 2
    x, y = rng.normal(period, 0.5, (2, 400))
    table = {"x": x, "y": y, "t": period, "unit": np.arange(400) // 2}
    fit = lw.fit(
        "y ~ dl(x, 0)", table, time="t", group="unit", ar=0, background=True, robust=True, **QUICK
    )
    assert z_score(fit, 0) < 3
    assert fit.data.widening is None


def test_a_long_series_follows_its_drift_in_steps():
    rng, time = np.random.default_rng(0), np.arange(30_000)
    level = np.sin(time / 3000)
    fit = lw.fit("y ~ 1", {"t": time, "y": rng.normal(level, 0.1)}, time="t", **BRIEF)
    found = fit.predict({"t": time})["mean"]
    assert found.nunique() == 8192
    assert found.to_numpy() == pytest.approx(level, abs=0.04)


def test_a_new_time_gets_a_new_shock():
    fit = lw.fit("y ~ dl(x, 0)", panel(), time="period", group="unit", **QUICK)
    found = fit.predict({"unit": [0, 0], "period": [39, 40], "x": [panel()["x"][39], 0]})
    known, new = (found["upper"] - found["lower"]) / 3.92
    assert known < 0.3 < 0.8 < new < 1.5
    first, second = ({"unit": [0], "period": [period], "x": [0]} for period in (40, 41))
    change = fit.contrast(first, second).iloc[0]
    assert (change["upper"] - change["lower"]) / 3.92 == pytest.approx(2**0.5 * new, rel=0.25)


CYCLES = ["a yearly cycle", "a weekly cycle"]
SLOW = ["a trend", "a slow drift", "short-term variation"]


@pytest.mark.parametrize(
    ("terms", "options", "expected"),
    [
        ("", {}, [*SLOW, "a yearly cycle", "a weekly cycle"]),
        ("+ C(dow) + day", {"ar": 1}, ["a slow drift", "a yearly cycle"]),
        ("+ ns(date, per_year=2) + (1 | dow)", {}, [*SLOW[1:], "a yearly cycle"]),
        ("+ s(date.dt.day_of_year, cyclic=366)", {}, [*SLOW, "a weekly cycle"]),
        ("+ ns(date, per_year=20) + C(dow)", {}, []),
        ("", {"strata": ["month", "dow"]}, []),
        ("", {"strata": "dow"}, [*SLOW, "a yearly cycle"]),
        (
            "",
            {"subset": "day < 600"},
            ["a trend", "curvature in the trend", *SLOW[1:], *CYCLES],
        ),
        ("", {"ar": 0}, []),
        ("", {"background": False}, []),
        ("", {"sampler": "joint_nuts"}, []),
    ],
)
def test_it_has_the_parts_that_the_model_lacks(terms, options, expected):
    model = {"family": "poisson", "time": "date", **options, **BRIEF}
    fit = lw.fit(f"y ~ dl(x, 2) {terms}", seasonal(), **model)
    assert parts(fit) == expected
    if not expected:
        with pytest.raises(ValueError, match="has no background"):
            fit.effect("background")
    assert ("fits no background" in str(fit)) == ("sampler" in options)


def test_hours_have_a_daily_cycle_in_their_zone():
    times = pd.date_range("2020-03-01", periods=24 * 20, freq="h", tz="Asia/Tokyo")
    noise = np.random.default_rng(0).normal(0, 0.3, len(times))
    fit = lw.fit(
        "y ~ 1", {"t": times, "y": np.cos(times.hour * np.pi / 12) + noise}, time="t", **QUICK
    )
    found = fit.effect("background", at=["2020-03-05 00:00", "2020-03-05 12:00"])
    assert found["mean"].tolist() == pytest.approx([1, -1], abs=0.15)
    assert fit.effect("background").index.equals(times)


@pytest.mark.parametrize("zone", ["Europe/London", dateutil.tz.gettz("Europe/London")])
@pytest.mark.parametrize("follows_sun", [False, True])
def test_a_change_of_the_clocks_is_no_effect(zone, follows_sun):
    times = pd.date_range("2021-03-14", periods=24 * 28, freq="h", tz=zone)
    wave = np.sin((times.tz_convert("UTC") if follows_sun else times).hour * np.pi / 12)
    x, y = np.random.default_rng(0).normal([wave, 3 * wave], 0.25)
    table = pd.DataFrame({"t": times, "x": x, "y": y})
    fit = lw.fit("y ~ dl(x, 3)", table, time="t", **QUICK)
    assert z_score(fit, 0) < 3
    assert fit.effect("background", at=times[50:52]).index.hour.tolist() == [2, 3]
    with pytest.raises(lw.DataError, match="must have a time zone"):
        fit.predict(table.assign(t=times.tz_localize(None))[:99])


@pytest.mark.parametrize(("days", "lags"), [(365, 7), (690, 7), (731, 40)])
def test_one_or_two_seasons_are_no_effect(days, lags):
    x, y = np.random.default_rng(days).normal(SEASON[:days], [[0.3], [0.5]])
    table = seasonal()[:days].assign(x=x, y=y)
    assert z_score(lw.fit(f"y ~ dl(x, {lags})", table, time="date", **QUICK), 0) < 3


def test_an_exposure_may_be_called_background():
    table = seasonal().rename(columns={"x": "background"})
    fit = lw.fit("y ~ dl(background, 2)", table, family="poisson", time="date", **BRIEF)
    assert len(fit.curve("background")) == 3
    assert len(fit.effect("background_")) == fit.rows.used


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ dl(x, 2)", {"background": "yes"}, "background must be True or False"),
        ("y ~ dl([x, level])", {"background": True}, "histories has no background"),
        ("y ~ dl(x, 9, prior='pspline')", {"background": True, "sampler": "gibbs"}, "cannot fit"),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(ValueError, match=message):
        lw.fit(formula, seasonal(), **options)


@pytest.mark.parametrize("is_monthly", [False, True])
def test_errors_are_linked_across_the_outcome_s_own_spacing(is_monthly):
    rng, dates = (
        np.random.default_rng(0),
        pd.date_range("1990", periods=9000 if is_monthly else 900),
    )
    is_seen = dates.is_month_end if is_monthly else np.arange(900) % 3 == 2
    y = np.full(len(dates), np.nan)
    y[is_seen] = lfilter([1], [1, -0.7], rng.normal(size=is_seen.sum()))
    table = {"date": dates, "x": rng.normal(size=len(dates)), "y": y}
    found = lw.fit("y ~ dl(x, 5)", table, time="date", **PLAIN, **QUICK).summary().loc["ar"]
    assert found["sd"] < 0.06
    assert found["mean"] == pytest.approx(0.7, abs=0.12)
