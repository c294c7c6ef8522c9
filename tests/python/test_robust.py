"""The robust step, against sandwich estimates of least squares and of Poisson regression."""

import numpy as np
import pandas as pd
import pytest
from scipy import fft, stats
from scipy.signal import lfilter
from typer.testing import CliRunner

import lagwise as lw
from lagwise.cli import build_app
from lagwise.pooling.common_terms import on_knots
from lagwise.pooling.evidence import evidence
from lagwise.results.sandwich import WIDENED

RUN = {"chains": 2, "draws": 1500, "warmup": 150, "seed": 1, "threads": 1, "check": False}
FREE = "y ~ dl(x, 1, prior='free')"


def panel(units=24, periods=50):
    """Each state's units have their own multiple of the curve."""
    rng = np.random.default_rng(0)
    unit, period = np.indices((units, periods)).reshape(2, -1)
    x, z = rng.normal(size=(2, len(unit)))
    strength = rng.normal(1, 1, units // 2)[unit // 2]
    y = strength * lfilter([0.6, 0.4], [1], x) + 5 + rng.normal(size=len(x))
    return pd.DataFrame({"unit": unit, "state": unit // 2, "t": period, "x": x, "z": z, "y": y})


def serial_counts(rows=1400):
    rng = np.random.default_rng(0)
    x, noise = lfilter([0.6], [1, -0.8], rng.normal(size=(2, rows)))
    y = rng.poisson(50 * np.exp(0.02 * x + 0.15 * noise))
    return pd.DataFrame({"x": x, "y": y, "t": np.arange(rows), "weekday": np.arange(rows) % 7})


def pulls(rows, factor, means=None):
    """Each row's pull on the total, with an intercept for each level of the factor."""
    columns = np.c_[rows[["x", "before"]], pd.get_dummies(rows[factor]).astype(float)]
    weights = np.ones(len(rows)) if means is None else means
    inverse = np.linalg.inv(columns.T @ (columns * weights[:, None]))
    means = columns @ inverse @ columns.T @ rows["y"] if means is None else means
    return (columns @ inverse[:2].sum(axis=0)) * (rows["y"] - means)


def allowance(freedom):
    return stats.t.ppf(0.975, freedom) / stats.norm.ppf(0.975)


def total_sd(fit):
    return fit.total()["sd"].item()


@pytest.fixture(scope="module")
def fit():
    return lw.fit(FREE, panel(), time="t", group="unit", ar=0, robust="state", **RUN)


@pytest.fixture(scope="module")
def plain():
    return lw.fit(FREE, panel(), time="t", group="unit", ar=0, **RUN)


def test_named_clusters_give_the_cluster_robust_variance(fit, plain):
    rows = panel().assign(before=lambda t: t.groupby("unit")["x"].shift()).dropna()
    sums = pulls(rows, "unit").groupby(rows["state"]).sum()
    freedom = min(11, 3 * np.sum(sums**2) ** 2 / np.sum(sums**4))
    expected = np.sqrt(12 * sums.var()) * allowance(freedom)
    assert total_sd(fit) == pytest.approx(expected, rel=0.06)
    (remark,) = fit.remarks
    assert "related within each state" in remark
    assert f"total of x by a factor of {total_sd(fit) / total_sd(plain):.2f}" in remark
    assert not plain.remarks


@pytest.mark.parametrize("family", ["poisson", "negbin"])
def test_strata_that_span_all_times_get_the_long_run_variance(family):
    table = serial_counts()
    fit = lw.fit(FREE, table, family=family, time="t", strata="weekday", background=False, **RUN)
    rows = table.assign(before=table["x"].shift()).dropna()
    shares = np.exp(rows[["x", "before"]] @ fit.curve()["mean"].to_numpy())
    by_stratum = pd.DataFrame({"y": rows["y"], "shares": shares}).groupby(rows["weekday"])
    means = shares * by_stratum["y"].transform("sum") / by_stratum["shares"].transform("sum")
    waves = fft.dct(pulls(rows, "weekday", means.to_numpy()).to_numpy(), norm="ortho")[1:51]
    assert total_sd(fit) == pytest.approx(np.sqrt(len(rows) * np.mean(waves**2)), rel=0.1)
    assert "related over time" in fit.remarks[-1]


def test_random_effects_that_last_are_part_of_the_error():
    rng = np.random.default_rng(0)
    unit, period = np.indices((8, 400)).reshape(2, -1)
    x, shocks = lfilter([0.5], [1, -0.85], rng.normal(size=(2, 2, 400)))[:, unit // 4, period]
    table = {"unit": unit, "state": unit // 4, "t": period, "x": x, "y": rng.normal(shocks, 0.2)}
    model = {"time": "t", "group": "unit", "ar": 0, "robust": True}
    fit = lw.fit("y ~ dl(x, 0) + (1 | state:t)", table, **model, **RUN | {"draws": 500})
    # The variance of a slope between two such series is 6.2 times that of independent ones.
    assert total_sd(fit) == pytest.approx(np.sqrt(6.2 / 800), rel=0.3)


def test_uneven_noise_is_allowed_for_without_a_series():
    x, noise = np.random.default_rng(0).normal(size=(2, 2000))
    table = {"x": x, "y": x + x**2 * noise}
    plain, robust = (lw.fit("y ~ x", table, robust=each, **RUN).summary() for each in (None, True))
    assert robust["sd"]["x"] == pytest.approx(np.linalg.norm(x**3 * noise) / 2000, rel=0.1)
    assert robust["sd"]["x"] > 1.8 * plain["sd"]["x"]
    assert robust["mean"].to_numpy() == pytest.approx(plain["mean"])


@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ arm", "y ~ direction", "y ~ dl(x, 1) + factor"])
def test_any_coefficient_that_is_read_is_widened(formula):
    rng, cluster = np.random.default_rng(0), np.arange(600) // 30
    table = pd.DataFrame({"x": rng.normal(size=600), "direction": cluster % 2, "c": cluster})
    table = table.assign(arm=table["direction"].astype(str), factor=table["direction"])
    table["y"] = rng.normal(rng.normal(size=20)[cluster])
    plain, robust = (
        lw.fit(formula, table, ar=0, robust=each, **RUN).summary()["sd"].drop("sigma").iloc[-1]
        for each in (None, "c")
    )
    assert robust > 3 * plain


def test_too_few_draws_are_remarked_on():
    fit = lw.fit(FREE, panel(), time="t", group="unit", **RUN | {"draws": 5})
    assert "The robust step did not test the total of x" in fit.remarks[-1]


def test_sites_take_clusters_and_pooling_says_so():
    table, run = panel().assign(site=lambda t: t["t"] // 25), RUN | {"draws": 200}
    sites = lw.fit_many(FREE, table, by="site", time="t", group="unit", robust="state", **run)
    assert "widened the intervals at 0 and 1" in " ".join(sites.pool(**run).remarks).replace(
        ",", " and"
    )


def test_sound_models_are_seldom_widened():
    widened = 0
    for seed in range(30):
        x, noise = np.random.default_rng(seed).normal(size=(2, 300))
        fit = lw.fit_series(x, x + noise, 5, background=False, **RUN | {"draws": 300})
        widened += total_sd(fit) > 1.01 * total_sd(lw.Fit(fit.data.as_sampled()))
    assert widened <= 4


def test_a_curve_of_one_group_is_not_judged_by_the_groups():
    """The prior shrinks part of the last unit's curve, and that is no error."""
    rng = np.random.default_rng(113)
    unit, period = np.indices((6, 400)).reshape(2, -1)
    x = lfilter([0.7], [1, -0.7], rng.normal(size=len(unit)))
    y = lfilter(0.1 * 0.5 ** np.arange(5), [1], x) + 0.5 * rng.normal(size=len(x))
    table = {"unit": unit, "t": period, "x": x, "y": y}
    fit = lw.fit("y ~ dl(x, 20, by=unit)", table, time="t", group="unit", **RUN | {"draws": 500})
    assert "within each unit" not in " ".join(fit.remarks)


def test_it_reaches_every_answer_and_no_check(fit, plain, tmp_path):
    table = panel()
    assert fit.to_arviz()["posterior"].equals(plain.to_arviz()["posterior"])
    assert fit.diagnostics().checks["z"].equals(plain.diagnostics().checks["z"])
    assert lw.compare({"a": fit, "b": plain})["elpd_diff"].tolist() == [0, 0]
    assert fit.curve()["mean"].to_numpy() == pytest.approx(plain.curve()["mean"])
    assert fit.posterior["x"].sum("lag").std(ddof=1) == pytest.approx(total_sd(fit))
    assert fit.summary()["sd"]["x[0]"] == pytest.approx(fit.curve()["sd"][0])
    changed = fit.contrast(table.assign(x=table["x"] + 1), table)["upper"].iloc[-1]
    assert changed == pytest.approx(fit.total()["upper"].item())
    assert total_sd(fit.thin(3)) == pytest.approx(total_sd(fit), rel=0.1)
    fit.save(tmp_path / "fit.nc")
    assert lw.load(tmp_path / "fit.nc").total().equals(fit.total())
    covariance = np.linalg.inv(evidence(fit.data, [on_knots(fit.terms[0])]).products[:, :-1])
    assert np.sqrt(covariance.sum()) == pytest.approx(total_sd(fit), rel=0.05)


def test_the_intercept_moves_with_the_curve():
    table = panel().assign(x=lambda t: t["x"] + 100)
    fit = lw.fit(FREE, table, time="t", group="unit", **RUN)
    found = fit.predict(table.assign(x=100.0))
    assert total_sd(fit) > 0.1
    assert (found["upper"] - found["lower"]).max() < 1.5


def test_a_surface_is_widened_at_its_ends():
    table, model = serial_counts(), {"family": "poisson", "time": "t", "background": False}
    fit = lw.fit("y ~ dl(x, 3, shape='spline')", table, **model, **RUN | {"draws": 400})
    wide, narrow = (
        each.response(at=["1%", "99%"], reference="50%")["sd"]
        for each in (fit, lw.Fit(fit.data.as_sampled()))
    )
    assert (wide > 1.5 * narrow).all()


def test_the_remedy_for_heavy_tails_says_that_it_changes_the_question():
    rng = np.random.default_rng(0)
    x = rng.normal(size=1000)
    problems = lw.fit_series(x, x + rng.standard_t(2.5, 1000), 3, seed=1).diagnostics().problems
    (problem,) = problems
    assert "the intervals allow for that. Student errors would change the question" in problem


def test_the_command_line(tmp_path):
    panel().to_csv(path := tmp_path / "panel.csv")
    call = ["fit", str(path), FREE, "--time", "t", "--group", "unit", "--draws", "300"]

    def output(*more):
        return " ".join(CliRunner().invoke(build_app(), [*call, *more]).output.split())

    assert "related within each state" in output("--clusters", "state")
    assert "The background" in (usual := output("--no-robust"))
    assert "widened" not in usual
    assert "The background" not in output("--no-background")


@pytest.mark.parametrize(
    ("robust", "message"),
    [(2, "robust must be"), ("region", "region"), ("state > 5", "gives 2 clusters")],
)
def test_refusals(robust, message):
    with pytest.raises(ValueError, match=message):
        lw.fit(FREE, panel(), time="t", group="unit", robust=robust)


def test_a_widening_of_lesser_effects_is_called_a_factor():
    note = WIDENED(causes=["vary in size"], factors={}, largest=1.24)
    assert "some by a factor of up to 1.24" in str(note)
