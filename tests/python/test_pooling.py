"""Pooling: the sites' summaries, the hierarchical model and what it answers."""

import json
import re
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import lagwise as lw
from designs import PLAIN
from lagwise.pooling.common_terms import on_knots
from lagwise.pooling.evidence import evidence
from lagwise.report.scale import Scale
from lagwise.report.sites import site_comparisons
from many_sites import simulate_sites
from workloads import autoregression, bump

SITE = {"chains": 1, "warmup": 100, "draws": 150, "check": False, "threads": 1, "progress": False}
POOL = {"chains": 2, "warmup": 150, "draws": 300, "check": False, "threads": 1}
LAGS = np.arange(11.0)


def fit_many(formula, table, **options):
    return lw.fit_many(formula, table, by="site", time="day", seed=1, **SITE | options)


def z_scores(table, truth):
    return np.abs((table["mean"] - truth) / table["sd"]).to_numpy()


# The summary also integrates out the autoregression, which moves it by about one part in the rows.
@pytest.mark.parametrize(("ar", "tolerance"), [(0, 1e-6), (1, 0.03)])
def test_the_gaussian_summary_is_generalised_least_squares(ar, tolerance):
    table = simulate_sites([[1, 0.5, 0.2]], 202, 1)
    table = table.assign(x=1e4 * table["x"], y=1e-3 * table["y"], z=np.sin(table["day"]))
    model = {"time": "day", "ar": ar, **PLAIN}
    fit = lw.fit("y ~ dl(x, 2) + z + offset(z / 2)", table, seed=1, **model, **SITE)
    rho = fit.posterior["ar"].median().item() if ar else 0.0
    sigma = np.exp(np.log(fit.posterior["sigma"]).mean())
    rows = table.assign(one=1.0, x1=table["x"].shift(1), x2=table["x"].shift(2))[2:]
    correlation = rho ** np.abs(np.subtract.outer(range(200), range(200)))
    whiten = np.linalg.inv(np.linalg.cholesky(correlation)) / sigma.item()
    columns = whiten @ np.c_[rows[["x", "x1", "x2"]], rows["y"] - rows["z"] / 2]
    covariates = whiten @ rows[["one", "z"]].to_numpy()
    columns -= covariates @ np.linalg.lstsq(covariates, columns)[0]
    expected = (columns.T @ columns)[:3]
    found = evidence(fit.data, [on_knots(fit.terms[0])]).products
    assert found[:, :3] == pytest.approx(expected[:, :3], abs=tolerance * expected[0, 0])
    estimates = [np.linalg.solve(each[:, :3], each[:, 3]) for each in (found, expected)]
    errors = np.sqrt(np.diag(np.linalg.inv(expected[:, :3])))
    assert np.abs(np.subtract(*estimates) / errors).max() < 3 * tolerance


@pytest.mark.parametrize(
    "model",
    [
        {"family": "gaussian", "ar": 2},
        {"family": "student", "scale": "~ z"},
        {"family": "poisson", "ar": 0, "strata": "week"},
        {"family": "negbin", "ar": 1},
        {"family": "zip", "ar": 0},
        {"family": "zinb", "ar": 0, "zero": "~ z"},
        {"family": "binomial", "ar": 0, "trials": 40},
    ],
    ids=lambda model: model["family"],
)
def test_a_summary_is_the_posterior_under_a_wide_prior_whatever_prior_the_fit_had(model):
    rng, rows = np.random.default_rng(1), 600
    x, z, level = 3 * autoregression(rng, rows, 0.5), rng.normal(size=rows), np.zeros(rows)
    if model.get("ar"):
        level = 0.25 * autoregression(rng, rows, 0.7)
    mean = np.convolve(x, [0.03, 0.02, 0, 0])[:rows] + 0.1 * z + level
    kept, gamma = rng.random(rows) > 0.3, rng.gamma(4, 1 / 4, rows)
    y = {
        "gaussian": 20 * (mean + 0.2 * rng.normal(size=rows)),
        "student": 20 * (mean + 0.3 * np.exp(0.5 * z) * rng.standard_t(4, rows)),
        "poisson": rng.poisson(8 * np.exp(mean)),
        "negbin": rng.poisson(8 * np.exp(mean) * gamma),
        "zip": rng.poisson(8 * np.exp(mean)) * kept,
        "zinb": rng.poisson(8 * np.exp(mean) * gamma) * kept,
        "binomial": rng.binomial(40, 1 / (1 + np.exp(1 - mean))),
    }[model["family"]]
    table = {"x": x + 50, "z": z, "y": y, "week": np.arange(rows) // 7}
    model = model | {"robust": False}
    shrunk = lw.fit("y ~ dl(x, 3) + z", table, seed=1, **model, **SITE)
    free = lw.fit(
        "y ~ dl(x, 3, prior='free') + z", table, seed=1, **model, **SITE | {"draws": 2000}
    )
    products = evidence(shrunk.data, [on_knots(shrunk.terms[0])]).products
    covariance = np.linalg.inv(products[:, :-1])
    assert z_scores(free.curve(), covariance @ products[:, -1]).max() < 0.25
    assert np.sqrt(np.diag(covariance)) == pytest.approx(free.curve()["sd"], rel=0.12)
    assert np.sqrt(covariance.sum()) == pytest.approx(free.total()["sd"].item(), rel=0.12)


def test_sites_with_one_total_and_their_own_shapes():
    curves = np.array([bump(LAGS, peak, 1.0) for peak in range(8)])
    curves *= 0.02 / curves.sum(axis=1, keepdims=True)
    pooled = fit_many("y ~ dl(x, 10)", simulate_sites(curves, 600, 1, noise=0.01)).pool(**POOL)
    total, spread = pooled.total(), pooled.spread()
    assert z_scores(total, 0.02) < 4
    assert total["sd"].item() < 0.001
    assert total["mean"].item() == pytest.approx(pooled.curve()["mean"].sum())
    sums = pooled.posterior["x"].sum("lag")
    assert total[["lower", "upper"]].to_numpy()[0] == pytest.approx(sums.quantile([0.025, 0.975]))
    assert spread.loc["total", "mean"] < 0.002 < spread.loc[3, "mean"]
    own = pd.concat(pooled.site(site).curve() for site in pooled.sites)
    assert np.mean(z_scores(own, curves.ravel()) < 2) > 0.85
    assert np.abs(own["mean"] - curves.ravel()).max() < 0.002


def test_sharp_differences_between_sites_get_finer_deviations():
    curves = np.eye(26)[[17, 19, 22, 23]]
    pooled = fit_many("y ~ dl(x, 25)", simulate_sites(curves, 400, 1, noise=0.3)).pool(**POOL)
    for site, curve in zip(pooled.sites, curves, strict=True):
        assert np.abs(pooled.site(site).curve()["mean"] - curve).max() < 0.1


@pytest.fixture(scope="module")
def weak():
    """Thirty sites, each too small to show its effect, which grows with the site's income."""
    income = np.random.default_rng(1).normal(size=30)
    curves = 0.04 * np.exp(-LAGS / 3) * (1 + 0.7 * income[:, None])
    sites = fit_many("y ~ dl(x, 10)", simulate_sites(curves, 300, 2))
    return sites, curves, income, sites.pool(threads=1)


def test_pooling_weak_effects_beats_separate_fits(weak):
    sites, curves, _, pooled = weak
    assert pooled.diagnostics().ok
    assert pooled.rows.used == 30 * 290
    improved = pd.concat(pooled.site(site).curve() for site in sites)
    alone = pd.concat(fit.curve() for fit in sites.values())
    errors = [np.std(table["mean"] - curves.ravel()) for table in (improved, alone)]
    assert errors[0] < 0.85 * errors[1]
    assert np.mean(z_scores(improved, curves.ravel()) < 2) > 0.88
    assert z_scores(pooled.total(), curves.sum(axis=1).mean()) < 3.5
    variance = pooled.total()["sd"].item() ** 2 + np.mean(pooled.posterior["x_spread"] ** 2).item()
    assert pooled.new_site().total()["sd"].item() == pytest.approx(np.sqrt(variance), rel=0.08)
    for table, fit in (
        (pooled.totals(per=10), pooled.site("s003")),
        (pooled.totals(per=10, alone=True), sites["s003"]),
    ):
        assert table.loc["s003"].to_numpy() == pytest.approx(fit.total(per=10).to_numpy()[0])


def test_predictors_explain_the_spread_in_any_units_and_order(weak):
    sites, curves, income, _ = weak
    table = pd.DataFrame(
        {"site": list(sites), "income": 5e4 + 1e3 * income, "coast": ["n", "y"] * 15}
    )
    pooled = sites.pool(table[::-1], **POOL)
    unit_total = 0.04 * np.exp(-LAGS / 3).sum()
    slope = pooled.modifier("income").total(per=1e3)
    assert z_scores(slope, 0.7 * unit_total) < 3.5
    assert slope["lower"].item() > 0
    assert z_scores(pooled.modifier("coast[y]").total(), 0) < 3.5
    rich = pooled.new_site({"income": 5.2e4, "coast": "y"}).total()
    assert z_scores(rich, 2.4 * unit_total) < 3.5
    assert rich["mean"].item() > 1.5 * pooled.total()["mean"].item()
    assert np.corrcoef(pooled.totals()["mean"], curves.sum(axis=1))[0, 1] > 0.8
    with pytest.raises(ValueError, match="coast must be one of"):
        pooled.new_site({"coast": "maybe"})
    for bad, message in [
        (table[1:], "no row for 's000'"),
        (pd.concat([table, table[:1]]), "more than one row for the site 's000'"),
        (table.assign(income=table["income"].mask(table.index == 4)), "'income'.*'s004'"),
        (table.assign(income=1), "same at every site"),
    ]:
        with pytest.raises(lw.DataError, match=message):
            sites.pool(bad)


def test_a_pooled_fit_is_saved_thinned_and_plotted(weak, tmp_path):
    pooled = weak[-1]
    pooled.save(tmp_path / "pooled.nc")
    loaded = lw.load(tmp_path / "pooled.nc")
    assert loaded.site("s007").posterior.equals(pooled.site("s007").posterior)
    thin = loaded.thin(10)
    assert thin.site("s007").posterior.sizes["draw"] == 100
    labels = [label.get_text() for label in thin.plot_forest().axes[0].get_yticklabels()]
    assert labels == [*thin.totals().sort_values("mean").index, "Pooled", "A new site"]
    pyplot.close("all")


def test_the_report_of_a_pooled_fit_has_its_finding_and_every_site(weak, tmp_path):
    pooled = weak[-1]
    pooled.report(path := tmp_path / "pooled.html", per=10)
    page, total = path.read_text(), pooled.total(per=10)["mean"].item()
    assert "Distributed lag model of y on x" in page
    stated = re.search(r"a rise of 10 in x is associated with a change in y of (\S+)", page)
    assert float(stated[1]) == pytest.approx(total, abs=0.05)  # it is rounded
    for site, mean in pooled.totals(per=10)["mean"].items():
        assert float(re.search(rf">{site}</th><td>(.*?)<", page)[1]) == pytest.approx(
            mean, abs=0.06
        )
    with pytest.raises(ValueError, match="the pooled fit, or a site's own"):
        pooled.new_site().report(path)


def test_a_pooled_report_gives_each_predictors_total(weak, tmp_path):
    sites, _, income, _ = weak
    pooled = sites.pool(pd.DataFrame({"site": list(sites), "income": income}), **POOL)
    pooled.report(path := tmp_path / "pooled.html")
    stated = re.search(r">income</th><td>(.*?)<", path.read_text())[1]
    assert float(stated) == pytest.approx(
        pooled.modifier("income").total()["mean"].item(), abs=0.006
    )


def test_a_total_that_no_site_identifies_is_not_claimed(tmp_path):
    table = simulate_sites(np.full((4, 4), 0.2), 200, 1)
    pooled = fit_many("y ~ dl(x, 3) + rolling(x, 0, 3)", table).pool(threads=1)
    pooled.report(path := tmp_path / "pooled.html")
    assert "identify only 3 of the 4 dimensions" in path.read_text()
    assert "is associated with" not in path.read_text()


def test_units_change_no_conclusion():
    table = simulate_sites([[0.3, 0.2, 0.1], [0.5, 0.2, 0], [0.2, 0.1, 0.1]], 200, 1)
    plain = fit_many("y ~ dl(x, 2)", table).pool(**POOL).curve()
    table = table.assign(x=1e6 * table["x"], y=1e-3 * table["y"])
    scaled = fit_many("y ~ dl(x, 2)", table).pool(**POOL).curve(per=1e9)
    assert z_scores(scaled, plain["mean"]).max() < 0.4
    assert scaled["sd"].to_numpy() == pytest.approx(plain["sd"], rel=0.4)


def test_a_site_may_lack_a_subgroup():
    table = simulate_sites([[1, 0.5]] * 3, 200, 1, noise=0.3)
    table["season"] = np.where((table["day"] < 100) & (table["site"] != "s000"), "cold", "warm")
    pooled = fit_many("y ~ dl(x, 1, by=season)", table).pool(**POOL)
    warm, cold = (term.name for term in pooled.terms)
    assert [len(pooled.totals(name)) for name in (warm, cold)] == [3, 2]
    assert z_scores(pooled.totals(cold), 1.5).max() < 4


def test_sparse_counts_are_pooled_and_the_sparsest_named():
    """With a skewed exposure and ten events a site, summaries at the sites' own fits are biased by
    about two standard deviations."""
    rng, model = np.random.default_rng(1), {"family": "poisson", "ar": 0}
    x = rng.exponential(size=(80, 200)) ** 1.3
    y = rng.poisson(0.025 * np.exp([np.convolve(row, [0.25, 0.15, 0.05])[:200] for row in x]))
    site, day = np.indices(x.shape).reshape(2, -1)
    table = {"site": site, "day": day, "x": x.ravel(), "y": y.ravel()}
    pooled = fit_many("y ~ dl(x, 2)", table, warmup=40, draws=40, **model).pool(**POOL)
    together = lw.fit("y ~ dl(x, 2)", table, time="day", group="site", seed=1, **model, **POOL)
    assert z_scores(together.total(), pooled.total()["mean"]) < 0.75
    assert "too sparse" in pooled.remarks[-1]


def test_sites_of_other_lengths_get_one_lag_and_other_steps_are_refused():
    table = simulate_sites([[1, 0.5]] * 2, 60, 1)
    assert [fit.term().max_lag for fit in fit_many("y ~ dl(x)", table[:-10]).values()] == [12, 12]
    days = pd.to_timedelta(table["day"] * np.where(table["site"] == "s000", 1, 7), "D")
    with pytest.raises(lw.DataError, match="step is day at 's000' but week"):
        fit_many("y ~ dl(x, 1)", table.assign(day=pd.Timestamp("2020-01-01") + days)).pool()
    with pytest.raises(lw.DataError, match="at least 2"):
        fit_many("y ~ dl(x, 1)", table[:60]).pool()


def climates(response):
    """Four sites whose exposures are uniform on 0 to 10, 2 to 17, 4 to 24 and 6 to 31."""
    rng, parts = np.random.default_rng(1), []
    for site in range(4):
        x = 2 * site + (10 + 5 * site) * (share := rng.permutation(np.linspace(0, 1, 500)))
        y = np.convolve(response(x, share), [0.7, 0.3])[:500] + 0.05 * rng.normal(size=500)
        parts.append(pd.DataFrame({"site": site, "day": range(500), "x": x, "y": y}))
    return pd.concat(parts)


def test_responses_are_pooled_on_percentiles():
    table = climates(lambda _, share: 4 * (share - 0.7) ** 2)
    pooled = fit_many("y ~ dl(x, 2, shape='spline')", table).pool(**POOL)
    response = pooled.response(at=["10%", "95%"], reference="70%")
    assert response["mean"].to_numpy() == pytest.approx([1.44, 0.25], abs=0.05)
    least = [pooled.site(site).minimum()["mean"].item() for site in pooled.sites]
    assert least == pytest.approx([7, 12.5, 18, 23.5], rel=0.03)
    for alone in (False, True):
        totals = pooled.totals(at="10%", reference="70%", alone=alone)
        assert totals["mean"].to_numpy() == pytest.approx([1.44] * 4, abs=0.06)
    assert pooled.spread(at="10%").loc["total", "mean"] < 0.1


def test_a_threshold_given_as_a_number_is_pooled_on_the_exposure_itself():
    table = climates(lambda x, _: 0.1 * np.maximum(x - 8, 0))
    pooled = fit_many("y ~ dl(x, 2, shape='above', x_knots=8)", table).pool(**POOL)
    assert pooled.response(at=[5, 18])["mean"].to_numpy() == pytest.approx([0, 1], abs=0.05)
    assert pooled.site(0).response(at=10)["mean"].item() == pytest.approx(0.2, abs=0.02)
    (varying,) = site_comparisons(pooled.data, Scale.of(pooled.data, at=[-5, 18]))
    assert varying.question.at == 18


def test_the_regions_of_england_and_wales(shared, capsys):
    example = runpy.run_path(Path(__file__).parents[2] / "examples" / "england_wales.py")
    regions, pooled = example["main"](
        shared / "data" / "england_wales.csv", **SITE | {"draws": 1000}
    )
    reference = json.loads((shared / "reference" / "dlnm_england_wales.json").read_text())
    assert set(regions) == reference["regions"].keys()
    # The reference gives North West's part of a year a whole year's knots, and that matters.
    days = pd.read_csv(shared / "data" / "england_wales.csv").query("region == 'North West'")
    formula = example["FORMULA"].replace("per_year=8", "df=72")
    refit = lw.fit(
        formula, days, family="negbin", time="date", ar=0, seed=1, **SITE | {"draws": 500}
    )
    for name, expected in reference["regions"].items():
        fit, overall = (
            refit if name == "North West" else regions[name],
            pd.DataFrame(expected["overall"]),
        )
        found = fit.response(at=overall["temperature"], reference=expected["mmt"])
        assert regions[name].rows.used == expected["n_used"]
        size = fit.summary()["ess_bulk"].filter(like="tmean[").min()
        limits = 2.5 * overall["se"] + 3 * found["sd"].to_numpy() / np.sqrt(size)
        assert (abs(found["mean"].to_numpy() - overall["log_rr"]) < limits).all()
        low, high = expected["attributable_fraction_backward"]["total"]["interval95"]
        assert low < fit.attributable(reference=expected["mmt"]).loc["total", "mean"] < high
    for at in ("1%", "99%"):
        risks = pooled.totals(at=at)["mean"]
        assert risks.min() - 0.05 < pooled.response(at=at)["mean"].item() < risks.max() + 0.05
    # Three sites are enough for a U-shaped pooled response, and pooling overrules none of them.
    assert 15 < pooled.response().attrs["reference"] < 20
    alone, improved = (
        pooled.totals(at="99%", alone=each).loc["North West"] for each in (True, False)
    )
    assert alone["lower"] < improved["mean"] < alone["upper"]
    assert "Per cent of deaths" in capsys.readouterr().out
    with pytest.raises(ValueError, match="separate fit of 'London'"):
        pooled.site_attributable("London", regions["North East"])
