"""Curves that do not fade, the lag that `dl(x)` chooses, and histories with no near end."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import lagwise as lw
from lagwise.priors.adaptive import default_knots

SHORT = {"chains": 1, "warmup": 150, "draws": 300, "check": False, "progress": False, "seed": 1}


def series(curve, seed, size=500, memory=0.5):
    rng = np.random.default_rng(seed)
    x = lfilter([1], [1, -memory], rng.standard_normal(size + len(curve) - 1))
    y = np.convolve(x, curve, "valid") + 0.1 * rng.standard_normal(size)
    return pd.DataFrame({"x": x[-size:], "y": y})


def decay(span):
    return 0.03 * np.exp(-np.arange(6 * span) / span)


def curves(truth, **data):
    tables = (series(truth, seed, **data) for seed in range(12))
    fits = (lw.fit(f"y ~ dl(x, {len(truth) - 1})", table, ar=0, **SHORT) for table in tables)
    return pd.concat(fit.curve().assign(truth=truth) for fit in fits).eval(
        "covered = (lower <= truth) & (truth <= upper)"
    )


@pytest.mark.parametrize("truth", [np.full(21, 0.005), np.linspace(0, 0.02, 21)])
def test_the_last_lag_is_not_pulled_to_zero(truth):
    last = curves(truth, size=150, memory=0.9).loc[20]
    assert last["mean"].mean() == pytest.approx(truth[-1], rel=0.2)
    assert last["covered"].mean() > 0.8


def test_a_weekly_pattern_keeps_its_late_spikes():
    lags = np.arange(51)
    late = curves(0.08 * (lags % 7 == 0) * 0.7 ** (lags // 7)).loc[[28, 35, 42]]
    assert late["covered"].mean() > 0.75
    assert (late["mean"] / late["truth"]).mean() > 0.55


def test_the_check_notices_a_decay_that_is_cut_short():
    def failures(max_lag):
        tables = (series(decay(15) / 2, seed, memory=0.9) for seed in range(8))
        fits = (lw.fit(f"y ~ dl(x, {max_lag})", table, **SHORT) for table in tables)
        return sum(bool(f.diagnostics().checks.loc["max_lag of x", "problem"]) for f in fits)

    assert failures(15) >= 7
    assert failures(75) == 0


def test_dl_lengthens_its_own_lag_and_says_so(tmp_path):
    table = series(decay(50), 0, size=1200)
    lw.fit("y ~ dl(x)", table, **SHORT).save(tmp_path / "fit.nc")
    fit = lw.load(tmp_path / "fit.nc")
    assert fit.curve().index[-1] in (120, 240)
    assert any("had not died out by lag 60" in remark for remark in fit.remarks)
    assert fit.predict(table)["mean"].notna().sum() == fit.rows.used


def test_a_lag_stays_if_it_is_given_or_long_enough_or_would_cost_most_rows():
    def last_lags(formula, table, **options):
        return [term.max_lag for term in lw.fit(formula, table, **SHORT, **options).data.lag_terms]

    table = series(decay(50), 0, size=1200).assign(z=np.random.default_rng(1).normal(size=1200))
    assert last_lags("y ~ dl(x, 60) + dl(z)", table) == [60, 60]
    assert last_lags("y ~ dl(x)", series(decay(5), 0)) == [60]
    assert last_lags("y ~ dl(x)", series(np.full(60, 0.1), 0, size=100), ar=0) == [40]


def test_sites_share_one_lag(tmp_path):
    tables = [series(decay(50), seed, size) for seed, size in enumerate([900, 900, 280])]
    table = pd.concat(each.assign(site=place) for place, each in enumerate(tables))
    sites = lw.fit_many("y ~ dl(x)", table, by="site", threads=1, out=tmp_path, **SHORT)
    assert {fit.curve().index[-1] for fit in sites.values()} == {120}
    written = {path: path.stat().st_mtime_ns for path in (tmp_path / "sites").glob("*.nc")}
    lw.fit_many("y ~ dl(x)", table, by="site", threads=1, out=tmp_path, **SHORT)
    assert written == {path: path.stat().st_mtime_ns for path in written}


def histories(truth, size=600):
    rng = np.random.default_rng(2)
    weeks = lfilter([1], [1, -0.8], rng.standard_normal((size, len(truth) + 20)))[:, 20:]
    return weeks, weeks @ truth + 2 * rng.standard_normal(size)


@pytest.mark.parametrize("count", [20, 70])
def test_reversing_a_history_reverses_its_curve(count):
    weeks, y = histories(0.06 * (np.arange(count) < count // 4))
    run = SHORT | {"chains": 2, "draws": 1500}
    forwards, backwards = (
        lw.fit("y ~ dl(x)", {"x": x, "y": y}, **run).curve() for x in (weeks, weeks[:, ::-1])
    )
    for column in ("mean", "sd"):
        gaps = forwards[column].to_numpy() - backwards[column].to_numpy()[::-1]
        assert np.max(np.abs(gaps) / forwards["sd"]) < 0.25


def test_a_long_history_has_the_same_knots_from_either_end():
    for count in (64, 65, 280):
        knots = default_knots(np.arange(count), is_history=True)
        assert list(knots) == list(count - 1 - knots[::-1])
        assert np.ptp(np.diff(knots)) <= 2


def test_a_window_is_a_plateau_with_nothing_around_it():
    truth = 0.15 * (np.abs(np.arange(37) - 20) < 4)
    weeks, y = histories(truth)
    mean = lw.fit("y ~ dl(x)", {"x": weeks, "y": y}, **SHORT).curve()["mean"].to_numpy()
    assert mean[18:23] == pytest.approx(0.15, abs=0.03)
    assert np.abs(np.r_[mean[:14], mean[27:]]).max() < 0.01


def test_a_surface_need_not_fade_either():
    table = series(np.full(15, 0.02), 0)
    fit = lw.fit("y ~ dl(x, 14, shape='spline')", table, ar=0, **SHORT)
    last = fit.curve(at=1, reference=0).loc[14]
    assert 0.01 < last["lower"] < 0.02 < last["upper"]
