import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib import pyplot
from scipy.signal import lfilter

import lagwise as lw
from designs import altered
from lagwise.checks.frequencies import frequency_table
from lagwise.mcmc.classical import spectral_density
from lagwise.mcmc.convergence import convergence_table
from lagwise.results.posterior import Posterior
from workloads import CURVES, simulate

COUNTS = np.repeat([0, 1, 2, 3, 4], [16, 6, 10, 8, 2])


def dataset(variables, **attrs):
    """From arrays of (chain, draw) or (chain, draw, entry)."""
    return xr.Dataset(
        {k: (("chain", "draw", f"{k}_entry")[: v.ndim], v, attrs) for k, v in variables.items()}
    )


def with_draws(**variables):
    """A fit whose posterior is these draws."""
    chains, draws = next(iter(variables.values())).shape[:2]
    fit = lw.fit_zip(COUNTS, chains=chains, draws=draws, seed=1, check=False)
    return lw.Fit(Posterior(**fit.data.shared(posterior=dataset(variables))))


def autoregression(seed, coefficient, *shape):
    noise = np.random.default_rng(seed).standard_normal((shape[0], shape[1] + 200, *shape[2:]))
    return lfilter([np.sqrt(1 - coefficient**2)], [1, -coefficient], noise, axis=1)[:, 200:]


@pytest.fixture(scope="module")
def lag_fit():
    series = simulate(CURVES["decay"], 1, size=300, max_lag=25)
    return lw.fit_series(series.x, series.y, 25, seed=1, keep_warmup=True)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


@pytest.mark.parametrize("name", ["iid", "ar1", "shifted", "drift"])
def test_measures_match_coda_and_posterior(shared, name):
    expected = json.loads((shared / "reference/diagnostics.json").read_text())["variables"][name]
    draws = pd.read_csv(shared / "reference/diagnostics_draws.csv")[name].to_numpy().reshape(4, -1)
    fit = with_draws(a=draws)
    diagnostics = fit.diagnostics()
    pooled, by_chain = diagnostics.table.loc["a"], diagnostics.by_chain.loc["a"]
    second_half = fit.thin(drop=500).diagnostics().table.loc["a"]
    same = ["mean", "sd", "rhat", "ess_bulk", "ess_tail", "ess_mean", "mcse_mean"]
    gelman = ["gelman_rubin", "gelman_rubin_upper"]
    for found, wanted in [
        (pooled[same], [expected[key] for key in same]),
        (pooled["ess_spectral"], expected["effective_size"]),
        (pooled["geweke_z"], max(expected["geweke_z"], key=abs)),
        (pooled[gelman], [*expected["gelman_all_draws"].values()]),
        (second_half[gelman], [*expected["gelman_second_half"].values()]),
        (by_chain["geweke_z"], expected["geweke_z"]),
        (by_chain["ess_spectral"], expected["effective_size_by_chain"]),
        (spectral_density(draws[None])[1][0], expected["ar_order_by_chain"]),
        (diagnostics.autocorrelation(5).loc["a", 1:], expected["acf"]),
    ]:
        np.testing.assert_allclose(found, wanted, rtol=1e-8)
    assert diagnostics.ok == (name == "iid")  # ar1 is stationary, but has too few effective draws


@pytest.mark.parametrize("length", [100, 333])
@pytest.mark.parametrize("decimals", [1, 12])
def test_measures_match_arviz_with_ties_and_odd_lengths(length, decimals):
    from arviz_stats.base import array_stats

    kinds = [autoregression(3, coefficient, 3, length) for coefficient in (-0.7, 0, 0.8)]
    draws = np.stack(kinds).round(decimals)
    table = convergence_table(list("abc"), draws)
    np.testing.assert_allclose(table["ess_bulk"], array_stats.ess(draws))
    np.testing.assert_allclose(table["ess_tail"], array_stats.ess(draws, method="tail", prob=0.05))
    # With an odd length ArviZ folds about the median of the halves, and R's posterior of the whole.
    np.testing.assert_allclose(
        table["rhat"], array_stats.rhat(draws), rtol=2e-3 * (length % 2) + 1e-9
    )
    split = with_draws(a=draws[2]).diagnostics().table.loc["a", "rhat_split"]
    assert split == pytest.approx(float(array_stats.rhat(draws[2], method="split")))


@pytest.mark.parametrize(("chains", "parameters", "fits"), [(4, 1, 40), (4, 1500, 1), (1, 20, 20)])
def test_good_chains_pass_however_many_parameters(chains, parameters, fits):
    passed = [
        with_draws(a=autoregression(seed, 0.5, chains, 1000, parameters)).diagnostics().ok
        for seed in range(fits)
    ]
    assert np.mean(passed) >= 0.95


FAULTS = {
    "each stuck": lambda a: 0 * a + np.arange(len(a))[:, None],
    "one stuck": lambda a: np.vstack([a[:3], 0 * a[3:]]),
    "one shifted": lambda a: np.vstack([a[:3], a[3:] + 0.6]),
    "one wider": lambda a: np.vstack([a[:3], a[3:] * 2]),
    "all drifting": lambda a: a + np.linspace(0, 1, a.shape[1]),
    "a lone chain drifting": lambda a: a[:1] + np.linspace(0, 1.5, a.shape[1]),
    "a random walk": lambda a: a.cumsum(axis=1),
    "not finite": lambda a: np.where(a > 3, np.inf, a),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_one_bad_parameter_among_good_ones_fails(fault):
    bad = FAULTS[fault](autoregression(1, 0, 4, 1000))
    diagnostics = with_draws(good=autoregression(2, 0, len(bad), 1000, 30), bad=bad).diagnostics()
    assert not diagnostics.ok
    assert not diagnostics.converged
    assert " bad " in diagnostics.problems[0]
    assert diagnostics.problems[0] in str(diagnostics)


def test_constant_parameters_are_set_aside():
    diagnostics = with_draws(a=autoregression(1, 0, 4, 500), b=np.full((4, 500), 0.1)).diagnostics()
    assert diagnostics.ok
    assert diagnostics.constant == ("b",)
    assert diagnostics.by_chain.loc["b", "geweke_z"].isna().all()
    assert diagnostics.autocorrelation().loc["b"].isna().all(axis=None)


def test_hyperparameters_are_watched_more_leniently():
    fit, slow = with_draws(a=autoregression(1, 0, 4, 1000)), autoregression(2, 0.935, 4, 1000)
    assert not with_draws(a=slow).diagnostics().ok
    assert altered(fit, smoothness=dataset({"h": slow}, hyperparameter=1)).diagnostics().ok
    stuck = altered(fit, smoothness=dataset({"h": slow.cumsum(axis=1)}, hyperparameter=1))
    assert " h " in stuck.convergence_problems[0]
    assert list(stuck.diagnostics().table.index) == ["a", "h"]


@pytest.mark.parametrize(("count", "ok"), [(2, True), (40, False)])
def test_divergences_are_reported_and_many_fail(count, ok):
    statistics = dataset({"diverging": (np.arange(4000) < count).reshape(4, -1)})
    fit = altered(with_draws(a=autoregression(1, 0, 4, 1000)), sample_stats=statistics)
    assert fit.diagnostics().ok == ok
    assert "iverge" in str(fit.diagnostics())


@pytest.mark.parametrize("draws", [1, 2, 7, 8, 9, 21])
@pytest.mark.parametrize("chains", [1, 2])
def test_very_few_draws_fail_with_advice_and_still_give_tables(chains, draws):
    with pytest.warns(lw.ConvergenceWarning, match="draws="):
        fit = lw.fit_zip(COUNTS, sampler="metropolis", chains=chains, draws=draws, seed=1)
    assert len(fit.diagnostics().by_chain) == 2 * chains
    assert "theta" in str(fit.diagnostics())
    assert fit.diagnostics().autocorrelation().shape == (2 * chains, draws)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_measures_are_free_of_units(unit):
    draws = autoregression(1, 0.5, 2, 300)
    table = with_draws(a=draws, b=unit * draws).diagnostics().table.loc[:, "ess_bulk":]
    np.testing.assert_allclose(table.loc["a"], table.loc["b"], rtol=1e-5)


def test_dropping_burn_in_after_the_fit_cures_a_slow_start():
    options = {"sampler": "metropolis", "proposal_variance": 0.3, "initial": {"lambda": 200}}
    fit = lw.fit_zip(COUNTS, warmup=0, draws=4000, seed=1, check=False, **options)
    assert not fit.diagnostics().converged
    assert fit.thin(2, drop=1500).diagnostics().converged


def test_lag_fits_have_full_tables(lag_fit):
    diagnostics = lag_fit.diagnostics()
    assert diagnostics.converged
    assert {"x[0]", "sigma"} < set(lag_fit.summary().index) < set(diagnostics.table.index)
    assert diagnostics.table.notna().all(axis=None)
    assert diagnostics.by_chain["acceptance_rate"].between(0.4, 0.999).all()


def test_traces_show_every_chain_and_the_burn_in(lag_fit):
    figure = lag_fit.plot_trace()
    assert {"x[0]", "sigma"} <= {axes.get_title("left") for axes in figure.axes}
    lines = lag_fit.plot_trace("sigma").axes[0].lines
    assert lines[3].get_xdata()[0] == -lag_fit.sampling.warmup
    kept = lag_fit.plot_trace("sigma", warmup=False).axes[0].lines[3].get_ydata()
    np.testing.assert_array_equal(kept, lag_fit.posterior["sigma"][3])
    with pytest.raises(ValueError, match="no parameter 'y'"):
        lag_fit.plot_trace("y")


def test_a_long_trace_keeps_its_extremes():
    draws = autoregression(1, 0, 1, 100_001)
    shown = with_draws(a=draws).plot_trace().axes[0].lines[0].get_ydata()
    assert len(shown) < 5000
    assert (shown.min(), shown.max()) == (draws.min(), draws.max())


def test_histograms_mark_the_equal_tailed_interval():
    fit = lw.fit_zip(COUNTS, seed=1)
    marks = [line.get_xdata()[0] for line in fit.plot(level=0.9).axes[1].lines]
    np.testing.assert_allclose(marks, fit.summary(0.9).loc["lambda", ["mean", "lower", "upper"]])


@pytest.mark.parametrize("plot", ["trace", "autocorrelation", "ranks", "posterior"])
def test_plots_render_odd_names_and_constants(plot):
    fit = with_draws(**{r"$\a$": autoregression(1, 0, 2, 50), "b": np.ones((2, 50))})
    figure = getattr(fit, f"plot_{plot}")()
    figure.canvas.draw()
    assert len(figure.axes) == 2


@pytest.mark.parametrize("rate", [0, 4, 300, 3e9])
def test_predicted_frequencies_follow_counts_from_the_model(rate):
    random = np.random.default_rng(1)
    counts = random.poisson(rate, 2000) * (random.random(2000) > 0.3)
    fit = lw.fit_zip(counts, lambda_prior=(0.01, 1e-12), seed=1)
    table = frequency_table(fit.data, 0.95)
    assert table["observed"].sum() == pytest.approx(table["mean"].sum()) == 2000
    assert table.loc["0", "observed"] == (counts == 0).sum()
    assert table["observed"].between(table["lower"], table["upper"]).mean() > 0.8
    assert [bar.get_height() for bar in fit.plot_counts().axes[0].patches] == [*table["observed"]]


def test_arviz_accepts_the_export(lag_fit):
    import arviz_stats

    tree = lag_fit.to_arviz()
    assert {"posterior", "sample_stats", "warmup_posterior"} <= set(tree.children)
    summary = arviz_stats.summary(tree, round_to="none")
    ours = lag_fit.summary().loc[summary.index]
    np.testing.assert_allclose(summary[["ess_bulk", "r_hat"]], ours[["ess_bulk", "rhat"]], 1e-6)


def test_the_export_takes_any_name_and_can_be_saved(tmp_path):
    tree = with_draws(**{"I(a / b)": autoregression(1, 0, 2, 50, 3)}).to_arviz()
    tree.to_netcdf(tmp_path / "fit.nc", engine="h5netcdf")
    with xr.open_datatree(tmp_path / "fit.nc") as saved:
        assert saved.posterior.equals(tree.posterior)
