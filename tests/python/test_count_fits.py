"""Count models through the public calls."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import lagwise as lw
from calibration.families import CASES
from workloads import CURVES, simulate

QUICK = {"seed": 1, "chains": 2, "draws": 400, "threads": 1, "check": False}
BRIEF = {**QUICK, "chains": 1, "draws": 20, "warmup": 60}


def remarks(fit):
    return " ".join(fit.remarks)


def assert_same_means(first, second):
    """Two fits' summaries, within Monte Carlo error."""
    error = np.hypot(*(table["sd"] / np.sqrt(table["ess_bulk"]) for table in (first, second)))
    assert ((first["mean"] - second["mean"]).abs() < 5 * error).all()
    assert first["sd"].to_numpy() == pytest.approx(second["sd"].to_numpy(), rel=0.25)


@cache
def daily():
    series = simulate(CURVES["decay"], 0, size=730, max_lag=10, family="poisson")
    dates = pd.date_range("2020-01-01", periods=730)
    calendar = {"year": dates.year, "month": dates.month, "dow": dates.day_of_week}
    return pd.DataFrame({"date": dates, "x": series.x, "y": series.y, **calendar})


@pytest.mark.parametrize(
    ("family", "truth"),
    [("poisson", {}), ("negbin", {"shape": 2}), ("zip", {"theta": 0.3}), ("zinb", {"theta": 0.3})],
)
def test_recovers_the_truth(family, truth):
    data = "zip" if family == "zinb" else family
    series = simulate(CURVES["delayed"], 3, size=1500, max_lag=20, family=data)
    fit = lw.fit_series(series.x, series.y, 20, family=family, robust=False, seed=1, threads=1)
    curve, summary = fit.curve(), fit.summary()
    assert fit.diagnostics().converged
    assert fit.data.plan.order == 0
    assert (abs(curve["mean"] - series.curve) < 4 * curve["sd"]).all()
    for name, value in {"Intercept": np.log(3), **truth}.items():
        assert abs(summary.loc[name, "mean"] - value) < 4 * summary.loc[name, "sd"]
    assert len(fit.remarks) == (family == "zinb")


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_a_skewed_posterior_is_exact(family):
    """One event, where a normal approximation is far off."""
    y = np.r_[1.0, np.zeros(29)]
    fit = lw.fit("y ~ 1", {"y": y}, family=family, **{**QUICK, "draws": 20_000})
    grid = np.linspace(-25, 5, 30_001)
    if family == "poisson":
        log_density = grid - 30 * np.exp(grid) + stats.norm(np.log(1 / 30), 5).logpdf(grid)
    else:
        log_density = grid - 30 * np.logaddexp(0, grid) + stats.norm(-np.log(29), 5).logpdf(grid)
    shares = np.array([0.025, 0.5, 0.975])
    quantiles = grid[np.searchsorted(special.softmax(log_density).cumsum(), shares)]
    below = (fit.posterior["Intercept"].values.reshape(-1, 1) < quantiles).mean(axis=0)
    ess = fit.convergence[["ess_bulk", "ess_tail"]].min(axis=None)
    assert (abs(below - shares) < 5 * np.sqrt(shares * (1 - shares) / ess)).all()


@pytest.mark.parametrize(
    ("family", "key", "errors"), [("zip", "poisson", 0.5), ("zinb", "negbin", 1)]
)
def test_biochemists(shared, family, key, errors):
    table = pd.read_csv(shared / "data/biochemists.csv")
    reference = json.loads((shared / "reference/zip_biochemists.json").read_text())[key]
    table = table.assign(fem=table["fem"] == "Women", mar=table["mar"] == "Married")
    terms = "fem + mar + kid5 + phd + ment"
    names = ["Intercept", *terms.split(" + ")]
    options = {**QUICK, "draws": 950}
    summary = lw.fit(f"art ~ {terms}", table, family=family, zero=f"~ {terms}", **options).summary()
    count = reference["count"]
    assert (abs(summary["mean"][names] - count["estimate"]) < errors * np.array(count["se"])).all()
    if family == "zip":
        zero = summary.loc[[f"zero:{name}" for name in names]]
        assert (zero["lower"] < reference["zero"]["estimate"]).all()
        assert (zero["upper"] > reference["zero"]["estimate"]).all()


def test_strata_agree_with_indicators():
    table = daily().assign(cell=lambda t: 12 * t["year"] + t["month"])
    options = {"family": "poisson", "time": "date", "ar": 0, **QUICK, "draws": 900}
    lags = [f"x[{lag}]" for lag in range(11)]
    conditional = lw.fit("y ~ dl(x, 10)", table, strata=["year", "month"], **options)
    explicit = lw.fit("y ~ dl(x, 10) + C(cell)", table, **options)
    assert_same_means(conditional.summary().loc[lags], explicit.summary().loc[lags])


def test_strata_absorb_the_weekday():
    options = {"family": "poisson", "time": "date", "strata": ["year", "month", "dow"], **BRIEF}
    fit = lw.fit("y ~ dl(x, 10) + C(dow)", daily(), **options)
    assert "Absorbed by the strata, so left out: C(dow)" in remarks(fit)
    pd.testing.assert_frame_equal(fit.curve(), lw.fit("y ~ dl(x, 10)", daily(), **options).curve())


def test_matched_pairs_give_the_ratio_of_discordant_pairs():
    exposed = np.r_[np.tile([1, 0], 300), np.tile([0, 1], 100), np.ones(200), 1, 0]
    cases = np.r_[np.tile([1, 0], 500), 0, 0]
    table = {"case": cases, "exposed": exposed, "pair": np.arange(1002) // 2}
    fit = lw.fit("case ~ exposed", table, family="binomial", strata="pair", **QUICK)
    estimate = fit.summary().loc["exposed"]
    assert fit.rows.lost == {"in a stratum with only zeros": 2}
    assert estimate["mean"] == pytest.approx(np.log(3), abs=0.03)
    assert estimate["sd"] == pytest.approx(np.sqrt(1 / 300 + 1 / 100), rel=0.15)


def test_trials_equal_repeated_rows():
    rng = np.random.default_rng(0)
    z, n = np.tile([0.0, 1.0], 20), rng.integers(1, 9, 40)
    y = rng.binomial(n, special.expit(z - 1))
    single = np.concatenate([np.arange(trials) < hits for trials, hits in zip(n, y, strict=True)])
    grouped = lw.fit("y ~ z", {"y": y, "z": z, "n": n}, family="binomial", trials="n", **QUICK)
    repeated = lw.fit("y ~ z", {"y": single, "z": z.repeat(n)}, family="binomial", **QUICK)
    assert_same_means(grouped.summary(), repeated.summary())


def test_units_change_nothing():
    table = daily().assign(people=np.linspace(1, 2, 730), z=np.sin(np.arange(730)))
    other = table.assign(people=1e6 * table["people"], x=1e4 * table["x"] + 7, z=table["z"] / 1e5)
    formula = "y ~ dl(x, 10) + z + offset(log(people))"
    first, second = (lw.fit(formula, t, family="negbin", ar=0, **QUICK) for t in (table, other))
    factors = pd.Series({"z": 1e-5} | {f"x[{lag}]": 1e4 for lag in range(11)})
    rescaled = second.summary().loc[factors.index]
    rescaled[["mean", "sd"]] = rescaled[["mean", "sd"]].mul(factors, axis=0)
    assert_same_means(first.summary().loc[factors.index], rescaled)


def test_the_fallback_has_the_same_posterior():
    series = simulate(CURVES["decay"], 1, size=70, max_lag=10, family="poisson", mean_count=0.2)
    usual, joint = (
        lw.fit_series(series.x, series.y, 10, family="poisson", **{**QUICK, "draws": 4000}, **extra)
        for extra in ({"ar": 0}, {"ar": 0, "sampler": "joint_nuts"})
    )
    assert (joint.sample_stats["moves"] == 2).all()
    assert_same_means(usual.summary(), joint.summary())


def test_threads_change_no_draw():
    first, second = (
        lw.fit(
            "y ~ dl(x, 10)", daily(), family="zinb", ar=1, **{**BRIEF, "chains": 3, "threads": n}
        )
        for n in (1, 3)
    )
    assert first.posterior.equals(second.posterior)
    assert len(np.unique(first.posterior["theta"][:, -1])) == 3


@pytest.mark.parametrize("family", ["poisson", "negbin", "zip"])
def test_autocorrelated_counts_get_wider_intervals(family):
    series = simulate(CURVES["decay"], 0, size=1500, max_lag=15, family=family, rate_ar=0.8)
    default, filtered, independent = (
        lw.fit_series(series.x, series.y, 15, family=family, ar=ar, **QUICK) for ar in (None, 1, 0)
    )
    assert "short-term variation" in remarks(default)
    assert "ar" not in independent.posterior
    assert 0.6 < filtered.posterior["ar"].mean() < 0.95
    for fit in (default, filtered):
        assert fit.cumulative()["sd"][15] > 1.2 * independent.cumulative()["sd"][15]


def test_counts_in_the_billions():
    series = simulate(CURVES["sharp"], 0, size=200, max_lag=8, family="poisson", mean_count=1e9)
    curve = lw.fit_series(series.x, series.y, 8, family="poisson", **QUICK).curve()
    assert (abs(curve["mean"] - series.curve) < 5 * curve["sd"]).all()
    assert curve["sd"].max() < 1e-5


@cache
def with_empty_group():
    rng = np.random.default_rng(0)
    z = rng.normal(size=400)
    y = np.r_[rng.poisson(3, 300), np.zeros(100)]
    return pd.DataFrame({"y": y, "g": ["a"] * 300 + ["b"] * 100, "z": z, "sign": z > 0})


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ 1", {"family": "zip", "zero": "~ g"}, "100 rows .* boundary of 1.* zero:g"),
        ("y ~ g", {"family": "poisson"}, "100 rows the rate is at the boundary of 0"),
        ("sign ~ z", {"family": "binomial"}, "separation.* limits z"),
        ("y ~ z", {"family": "negbin", "subset": "g == 'a'"}, "no clear overdispersion"),
        ("y ~ z", {"family": "zip", "subset": "g == 'a'"}, "no clear excess of zeros"),
    ],
)
def test_boundaries_converge_with_a_remark(formula, options, words):
    fit = lw.fit(formula, with_empty_group(), seed=1, threads=1, **options)
    assert fit.diagnostics().converged
    assert np.isfinite(fit.summary()).all(axis=None)
    assert pd.Series(fit.remarks).str.contains(words).any()


def with_row(column, value):
    table = daily().head(200).assign(people=1000.0, n=50.0)
    table.loc[57, column] = value
    return table


@pytest.mark.parametrize(
    ("column", "value", "options"),
    [
        ("y", 2.5, {}),
        ("y", -1, {}),
        ("people", 0, {}),
        ("people", -5, {}),
        ("y", 51, {"family": "binomial", "trials": "n"}),
        ("n", 50.5, {"family": "binomial", "trials": "n"}),
    ],
)
def test_a_bad_row_is_named(column, value, options):
    options = {"family": "poisson", **options}
    with pytest.raises(lw.DataError, match=f"(?s)(?=.*{column}).*57"):
        lw.fit("y ~ x + offset(log(people))", with_row(column, value), **options)


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("y ~ x + offset(150 + x)", {"family": "poisson"}, "looks unlogged"),
        ("I(0 * y) ~ x", {"family": "negbin"}, "zero in all the rows"),
        ("y ~ x", {"family": "binomial"}, "0 or 1"),
        ("y ~ x", {"family": "binomial", "strata": "month", "trials": 50}, "trials= cannot"),
        ("y ~ x", {"family": "zip", "strata": "month"}, "strata= does not apply"),
        ("y ~ x", {"family": "poisson", "strata": "month", "ar": 1}, "ar= cannot"),
        ("y ~ x", {"family": "poisson", "zero": "~ x"}, "only to zip, zinb"),
        ("y ~ x", {"family": "poisson", "weights": "x"}, "weights= does not apply"),
        ("y ~ x", {"family": "poisson", "ar": 2}, "0 or 1"),
        ("y ~ x", {"family": "poisson", "sampler": "gibbs"}, "sampler must be"),
        ("y ~ 0", {"family": "poisson"}, "nothing to estimate"),
        ("y ~ 1", {"family": "poisson", "strata": "month"}, "nothing to estimate"),
    ],
)
def test_refusals(formula, options, words):
    with pytest.raises(ValueError, match=words):
        lw.fit(formula, daily(), **options)


@pytest.mark.parametrize("replicate", [311, 355])
def test_warm_up_survives_three_events_among_structural_zeros(replicate):
    """The normal approximation of these series leads to where the true density vanishes."""
    name = "General: zip, sparse"
    assert 0 < CASES[name].ranks([replicate, *name.encode()])["side[0]"] < 99
