import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.signal import lfilter

import lagwise as lw
from designs import CURVE, QUICK, daily


@pytest.fixture(scope="module")
def fit():
    return lw.fit("y ~ dl(x, 3) + z + g", daily(300), time="date", background=False, **QUICK)


@pytest.fixture
def new():
    return daily(30, seed=1, start="2021-01-01").drop(columns="y")


def test_a_prediction_is_the_posterior_of_the_linear_predictor(fit, new):
    draws = fit.posterior.stack(sample=["chain", "draw"])
    histories = np.column_stack([new.x.shift(lag) for lag in range(4)])
    levels = np.column_stack([new.g == "b", new.g == "c"])
    expected = histories @ draws.x.values + np.outer(new.z, draws.z) + levels @ draws.g.values
    expected += draws.Intercept.values
    found = fit.predict(new, level=0.8)
    assert list(found.columns) == ["mean", "lower", "upper"]
    np.testing.assert_allclose(found["mean"], expected.mean(axis=1))
    np.testing.assert_allclose(found[["lower", "upper"]].T, np.quantile(expected, [0.1, 0.9], 1))


def test_rows_that_cannot_be_predicted_are_marked(fit, new):
    new.loc[20, "z"] = new.loc[25, "x"] = np.nan
    found = fit.predict(new.drop(index=10))
    assert found.index[found["mean"].isna()].tolist() == [0, 1, 2, 11, 12, 13, 20, 25, 26, 27, 28]
    assert found.attrs["rows"].lost == {
        "without enough history": 3,
        "with a missing date among their lags": 3,
        "missing x at some lag": 4,
        "missing z": 1,
    }


def test_the_callers_index_and_order(fit, new):
    order = np.random.default_rng(0).permutation(30)
    shuffled = new.iloc[order].set_axis(["a", "b", "a"] * 10)
    found = fit.predict(shuffled)
    assert found.index.equals(shuffled.index)
    np.testing.assert_array_equal(found, fit.predict(new).iloc[order])
    np.testing.assert_array_equal(fit.predict(pl.from_pandas(shuffled)), found)


def test_intervals_for_new_observations_cover_them_despite_autocorrelation():
    table = daily(6000, noise=0)
    table["y"] += lfilter([1], [1, -0.7], np.random.default_rng(5).normal(size=6000))
    fit = lw.fit("y ~ dl(x, 3) + z + g", table[:3000], time="date", **QUICK)
    new = table[2997:]
    found = fit.predict(new, 0.9, interval="observation")
    # The standard error is about 0.012. With the innovations' spread, coverage would be 0.76.
    assert new.y.between(found.lower, found.upper)[3:].mean() == pytest.approx(0.9, abs=0.04)
    np.testing.assert_allclose(found["mean"], fit.predict(new)["mean"])
    assert found.equals(fit.predict(new, 0.9, interval="observation"))
    assert not found.equals(fit.predict(new, 0.9, interval="observation", seed=2))


def centred(values):
    return values - 1


@pytest.mark.parametrize(
    "terms",
    [
        "dl(x) + ns(date, df=4) + ns(z, df=3) + offset(z)",
        "dl(x / x.std(), 3) + I(z - z.mean()) + I(z > np.quantile(z, 0.3)) + I(date - date.min())",
        "dl(x, 3, by=g) + poly(z, 2) + scale(lag(z, 1)) + bs(rolling(x, 4, 6), df=4)",
        "dl(x, 3) + cr(z, df=3, constraints='center') + cc(lag(z, 1), df=3) + poly(date, 2)",
        "dl(x, longest) + C(g, contr.sum) * centred(z) + C(date.dt.day_of_week)",
        "dl([x, z]) + g:ns(z, df=2) + 0",
    ],
)
def test_a_row_is_predicted_the_same_in_any_table(terms):
    longest, table = 3, daily(150).rename(columns={"y": "the outcome"})  # noqa: F841
    fit = lw.fit(f"the outcome ~ {terms}", table, time="date", **QUICK)
    whole = fit.predict(table)
    part = table[60:100].drop(columns="the outcome")
    pd.testing.assert_frame_equal(fit.predict(part)[-5:], whole[95:100])
    assert whole[95:100].notna().all(axis=None)
    assert fit.predict(table[:1].assign(x=np.nan, z=np.nan)).isna().all(axis=None)


def test_groups_keep_their_intercepts():
    sites = [daily(60, site).assign(site=site) for site in range(3)]
    table = pd.concat([rows.assign(y=rows.y + 100 * rows.site) for rows in sites])
    fit = lw.fit("y ~ dl(x, 3) + z + g", table, time="date", group="site", **QUICK)
    last = table[table.site == 2]
    assert (fit.predict(last.astype({"site": str}))["mean"] - last.y).abs().max() < 1.5
    with pytest.raises(lw.DataError, match=r"'site' is 7 .* did not see"):
        fit.predict(last.assign(site=7))


def test_a_column_must_keep_its_kind(fit, new):
    with pytest.raises(lw.DataError, match=r"'z' is 'low' .* not a number"):
        fit.predict(new.assign(z="low"))
    with pytest.raises(lw.DataError, match=r"'g' is 1 .* did not see"):
        fit.predict(new.assign(g=1))


def test_an_array_from_the_scope_must_be_a_column_of_the_new_table():
    table = daily()
    extra = table.z.to_numpy()
    fit = lw.fit("y ~ dl(x, 3) + extra", table, **QUICK)
    with pytest.raises(lw.DataError, match="no column 'extra'"):
        fit.predict(table)
    assert fit.predict(table.assign(extra=extra)).attrs["rows"].used == 97


def test_a_contrast_of_one_spike_traces_the_curve(fit, new):
    spiked = new.assign(x=new.x + 10 * (new.index == 12))
    found = fit.contrast(spiked, new)
    np.testing.assert_allclose(found[12:16], fit.curve(per=10)[found.columns])
    np.testing.assert_allclose(found[12:16]["mean"], 10 * CURVE, atol=1)
    assert (found[3:].drop(index=range(12, 16)).abs() < 1e-12).all(axis=None)
    whole = fit.contrast(spiked, new, total=True)
    np.testing.assert_allclose(whole, fit.total(per=10)[whole.columns])


def test_a_contrast_uses_the_rows_that_both_scenarios_have(fit, new):
    new = new.assign(z=new.z + 50)[::-1]
    raised = new.assign(x=new.x + 1)
    baseline = new.assign(z=new.z.mask(new.index == 9))
    found = fit.contrast(raised, baseline)
    assert found.index[found["mean"].isna()].tolist() == [9, 2, 1, 0]
    np.testing.assert_allclose(found["mean"].dropna(), fit.total()["mean"].item())
    ratios = (fit.predict(raised) / fit.predict(baseline))["mean"]
    np.testing.assert_allclose(fit.contrast(raised, baseline, ratio=True)["mean"], ratios, 1e-3)
    with pytest.raises(lw.DataError, match="same rows"):
        fit.contrast(new, new[::-1])


def test_memory_does_not_grow_with_rows_times_draws(fit):
    table = daily(40_000, start="1950-01-01")
    tracemalloc.start()
    fit.predict(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40_000 * 400 * 8 / 2


@pytest.mark.parametrize("options", [{"level": 95}, {"interval": "prediction"}])
def test_bad_options(fit, new, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        fit.predict(new, **options)


def counts(days=400):
    rng = np.random.default_rng(0)
    table = daily(days).assign(size=rng.integers(5, 50, days), month=lambda t: t.date.dt.month)
    rate = np.exp(np.convolve(table.x, 0.2 * CURVE)[:days])
    return table.assign(
        y=rng.poisson(table["size"] * rate),
        zeros=rng.poisson(5 * rate) * (rng.random(days) > 0.2 + 0.4 * (table.g == "a")),
        hits=rng.binomial(table["size"], rate / (1 + rate)),
        noisy=np.log(rate) + rng.normal(size=days) / np.sqrt(table["size"]),
    )


@pytest.mark.parametrize(
    ("formula", "model"),
    [
        ("y ~ dl(x, 3) + offset(log(size))", {"family": "negbin", "ar": 1}),
        ("zeros ~ dl(x, 3)", {"family": "zip", "zero": "~ g"}),
        ("hits ~ dl(x, 3)", {"family": "binomial", "trials": "size"}),
        ("noisy ~ dl(x, 3)", {"weights": "size"}),
        ("noisy ~ dl(x, 3)", {"family": "student", "scale": "~ log(size)"}),
    ],
)
def test_each_family_predicts_on_the_outcomes_scale_after_loading(formula, model, tmp_path):
    table, name = counts(), formula.split()[0]
    lw.fit(formula, table, time="date", **model, **QUICK).save(tmp_path / "fit.nc")
    fit, new, observed = lw.load(tmp_path / "fit.nc"), table.drop(columns=name), table[name][3:]
    found = fit.predict(new, 0.9, interval="observation")[3:]
    errors = observed - found["mean"]
    assert abs(errors.mean()) < 3 * errors.sem()
    assert 0.85 < observed.between(found.lower, found.upper).mean() < 0.995
    assert name == "noisy" or (found[["lower", "upper"]] % 1 == 0).all(axis=None)
    assert fit.predict(new[:2], interval="observation").isna().all(axis=None)


def test_strata_give_ratios_only():
    table = counts()
    formula = "y ~ dl(x, 3) + offset(log(size))"
    fit = lw.fit(formula, table, family="poisson", time="date", strata="month", **QUICK)
    found = fit.contrast(table.assign(x=table.x + 1), table, ratio=True)
    np.testing.assert_allclose(found.iloc[-1], fit.total(ratio=True).iloc[0][found.columns])
    with pytest.raises(ValueError, match="conditions the baseline out"):
        fit.predict(table)
