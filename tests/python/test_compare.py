import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import lagwise as lw
from designs import altered
from lagwise.mcmc.psis import leave_one_out
from workloads import autoregression

QUICK = {"seed": 1, "draws": 250, "check": False}


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(1)
    x = random.standard_normal(240)
    columns = {"day": np.arange(240), "x": x, "week": np.arange(240) // 6}
    columns["y"] = random.poisson(np.exp(1 + 0.4 * x))
    return pd.DataFrame(columns | {"z": x + random.standard_normal(240)})


def test_smoothing_matches_arviz():
    from arviz_stats.base import array_stats

    draws = np.random.default_rng(1).standard_normal((30, 1000))
    log_likelihood = -((draws * np.geomspace(0.01, 2, 30)[:, None] + 1) ** 2) / 2
    left_out, within, shape = leave_one_out(log_likelihood).T
    assert shape.min() < 0.2
    assert shape.max() > 1
    expected = array_stats.loo(log_likelihood[:, None])
    np.testing.assert_allclose([left_out, shape, within - left_out], expected, atol=1e-10)


def test_equal_and_dominant_weights():
    level, dominated = leave_one_out(np.array([np.full(100, -2.0), -1000.0 * np.arange(100)]))
    np.testing.assert_allclose(level, [-2, -2, -np.inf])
    assert np.isfinite(dominated[0])
    assert dominated[2] == np.inf


def test_it_matches_refitting_without_each_count():
    counts = np.repeat([0, 1, 2, 3, 4], [12, 6, 7, 4, 1])
    exact = 0
    for value, times in zip(*np.unique(counts, return_counts=True), strict=True):
        rest = lw.fit_zip(np.delete(counts, np.argmax(counts == value)), draws=20_000, seed=1)
        theta, rate = rest.posterior["theta"].values, rest.posterior["lambda"].values
        chances = theta * (value == 0) + (1 - theta) * stats.poisson.pmf(value, rate)
        exact += times * np.log(chances.mean())
    row = lw.compare({"zip": lw.fit_zip(counts, draws=20_000, seed=2)}).loc["zip"]
    assert row["elpd"] == pytest.approx(exact, abs=0.1)
    assert 1 < row["p_loo"] < 2.5


@pytest.mark.parametrize("truth", ["negbin", "zip"])
def test_it_prefers_the_generating_family_and_shows_the_zeros(truth):
    random = np.random.default_rng(1)
    counts = {
        "negbin": random.negative_binomial(0.5, 0.2, 1000),
        "zip": random.poisson(5, 1000) * (random.random(1000) > 0.4),
    }[truth]
    families = ("poisson", "negbin", "zip")
    fits = {name: lw.fit("y ~ 1", {"y": counts}, family=name, **QUICK) for name in families}
    result = lw.compare(fits)
    assert result.index[0] == truth
    assert (result["elpd_diff"] > 3 * result["se_diff"]).iloc[1:].all()
    assert (result["observed_zeros"] == (zeros := (counts == 0).sum())).all()
    assert result.loc[truth, "predicted_zeros"] == pytest.approx(zeros, rel=0.07)
    assert result.loc["poisson", "predicted_zeros"] < zeros / 2

    mixed = lw.compare({"plain": lw.fit_zip(counts, seed=1), "zip": fits["zip"]})
    assert mixed["elpd_diff"].max() < 2
    assert mixed["se_diff"].max() < 1


@pytest.mark.parametrize(
    ("outcome", "options"),
    [("z", {"time": "day"}), ("y", {"family": "poisson", "strata": "week"})],
)
def test_it_agrees_with_arviz_on_the_export(table, outcome, options):
    import arviz_stats

    fits = {form: lw.fit(f"{outcome} ~ {form}", table, **options, **QUICK) for form in ("x", "day")}
    ours = lw.compare(fits)
    for name, fit in fits.items():
        theirs = arviz_stats.loo(fit.to_arviz(), reff=1)
        assert theirs.n_data_points == (40 if "strata" in options else 240)
        expected = [theirs.elpd, theirs.se, theirs.p]
        np.testing.assert_allclose(ours[["elpd", "se", "p_loo"]].loc[name], expected)
    assert ours.index[0] == "x"


def test_the_export_has_the_likelihood_of_plain_counts_unless_told_not_to():
    fit = lw.fit_zip([3, 0, 2, 3], draws=100, seed=1, check=False)
    tree, (theta, rate) = fit.to_arviz(), fit.posterior.to_array().values[..., None]
    counts = tree.observed_data["counts"].values
    assert counts.tolist() == [0, 2, 3, 3]
    expected = np.log(theta * (counts == 0) + (1 - theta) * stats.poisson.pmf(counts, rate))
    np.testing.assert_allclose(tree.log_likelihood["counts"], expected)
    assert "log_likelihood" not in fit.to_arviz(log_likelihood=False).children


def test_rows_are_paired_in_whatever_order_they_come(table):
    shuffled, options = (
        table.sample(frac=1, random_state=1),
        {"family": "poisson", "ar": 0, **QUICK},
    )
    fits = {
        "shuffled, by day": lw.fit("y ~ x", shuffled, time="day", **options),
        "shuffled": lw.fit("y ~ x", shuffled, **options),
        "sorted": lw.fit("y ~ x", table, **options),
    }
    assert lw.compare(fits)["se_diff"].max() < 0.5


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ dl(x, 3)", {}, "different rows .240 and 237.*subset="),
        ("I(y + 1) ~ x", {}, "different outcomes"),
        ("y ~ x", {"family": "gaussian"}, "densities"),
        ("y ~ x", {"strata": "week"}, "different strata"),
    ],
)
def test_unlike_fits_are_refused(table, formula, options, message):
    first = lw.fit("y ~ x", table, family="poisson", **QUICK)
    other = lw.fit(formula, table, **{"family": "poisson", **options}, **QUICK)
    with pytest.raises(ValueError, match=message):
        lw.compare({"first": first, "other": other})


def test_as_many_rows_but_other_ones_are_refused(table):
    fits = {
        rows: lw.fit("y ~ x", table, family="poisson", subset=rows, **QUICK)
        for rows in ("day < 200", "day >= 40")
    }
    with pytest.raises(ValueError, match="different rows"):
        lw.compare(fits)


def test_bad_arguments_are_refused_and_bad_chains_are_named():
    fit = lw.fit_zip([0, 3, 4], draws=10, seed=1, check=False)
    for fits, message in [([fit], "by name"), ({"a": 1}, "a fit"), ({"a": fit.thin(5)}, "8 draws")]:
        with pytest.raises(ValueError, match=message):
            lw.compare(fits)
    with pytest.warns(lw.ConvergenceWarning, match="'a' did not converge"):
        lw.compare({"a": altered(fit, sampling=replace(fit.sampling, check=True))})


def test_memory_does_not_grow_as_draws_times_rows():
    counts = np.random.default_rng(1).poisson(3, 30_000)
    fit = lw.fit("y ~ 1", {"y": counts}, family="poisson", **QUICK)
    tracemalloc.start()
    lw.compare({"poisson": fit})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8 * 30_000 * 1000 / 4
    assert "log_likelihood" not in fit.to_arviz().children


@pytest.fixture(scope="module")
def serial():
    random = np.random.default_rng(1)
    x, y = random.standard_normal(400), autoregression(random, 400, 0.7)
    gappy = np.where(np.arange(400) % 23 == 11, np.nan, x)
    return pd.DataFrame({"x": x, "y": y, "gappy": gappy, "n": random.poisson(np.exp(1 + y))})


def on_shared_rows(formula, table, **options):
    return lw.fit(formula, table, subset=np.arange(400) >= 10, chains=2, **options, **QUICK)


def test_noise_does_not_win_through_an_autoregression_that_it_alone_got(serial):
    lagged, plain = (on_shared_rows(formula, serial) for formula in ("y ~ dl(x, 10)", "y ~ 1"))
    independent = on_shared_rows("y ~ 1", serial, ar=0)
    for pair in [(lagged, plain), (lagged, independent)]:
        with pytest.raises(ValueError, match="fit 'none' again with ar=1"):
            lw.compare(dict(zip(("x", "none"), pair, strict=True)))
    result = lw.compare({"x": lagged, "none": on_shared_rows("y ~ 1", serial, ar=1)})
    assert result.loc["none", "elpd_diff"] < 2
    assert (result["errors"] == "Gaussian, AR(1) errors, background").all()


def test_chosen_error_models_compare(serial):
    fits = {order: on_shared_rows("y ~ dl(x, 2)", serial, ar=order) for order in (None, 0, 2)}
    result = lw.compare(fits)
    assert result["errors"].iloc[-1] == "Gaussian, independent"
    assert len(lw.compare({"a": fits[2], "b": on_shared_rows("y ~ 1", serial, ar=0)})) == 2


def test_other_defaults_that_differ_are_refused(serial):
    counts = {f: on_shared_rows(f, serial, family="negbin") for f in ("n ~ dl(x, 2)", "n ~ 1")}
    with pytest.raises(ValueError, match="fit 'n ~ 1' again with ar=0, background=True, robust"):
        lw.compare(counts)
    counts["n ~ 1"] = on_shared_rows("n ~ 1", serial, family="negbin", ar=0, background=True)
    assert (lw.compare(counts)["errors"] == "Negative binomial, independent, background").all()
    filled = {x: on_shared_rows(f"y ~ dl({x}, 2)", serial, missing="fill") for x in ("x", "gappy")}
    with pytest.raises(ValueError, match="fit 'x' again with ar=6"):
        lw.compare(filled)
