"""Sites within larger units, I², and tables of published estimates."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import lagwise as lw
from lagwise.cli import build_app
from many_sites import simulate_sites

SITE = {"chains": 1, "warmup": 60, "draws": 60, "check": False, "threads": 1, "progress": False}
POOL = {"chains": 2, "warmup": 150, "draws": 400, "check": False, "threads": 1, "seed": 1}
OF_COUNTRIES = np.array([-0.6, -0.3, 0, 0.2, 0.3, 0.4])


def near(table, truth, deviations=3.5):
    return (np.abs(table["mean"] - truth) < deviations * table["sd"]).all()


@pytest.fixture(scope="module")
def estimates():
    rng, errors = np.random.default_rng(1), np.linspace(0.1, 0.4, 60)
    income = rng.normal(size=60)
    values = 1 + 0.2 * rng.normal(size=60) + errors * rng.normal(size=60)
    names = [f"study {number}" for number in range(60)]
    return pd.DataFrame({"study": names, "estimate": values, "se": errors, "income": income})


@pytest.fixture(scope="module")
def nested():
    """Six countries of four sites, which differ far less within a country than between."""
    totals = 1 + OF_COUNTRIES.repeat(4) + 0.02 * np.random.default_rng(1).normal(size=24)
    table = simulate_sites(np.outer(totals, [0.5, 0.3, 0.2]), 150, 1, noise=1.0)
    sites = lw.fit_many("y ~ dl(x, 2)", table, by="site", time="day", ar=0, seed=1, **SITE)
    described = pd.DataFrame({"site": [*sites], "country": np.repeat([*"abcdef"], 4)})
    return sites, described, totals, sites.pool(described[::-1], levels="country", **POOL)


def test_sites_borrow_from_their_own_country(nested):
    sites, _, totals, pooled = nested
    flat = sites.pool(**POOL)
    errors = [np.std(each.totals()["mean"] - totals) for each in (pooled, flat)]
    assert errors[0] < 0.8 * errors[1]
    assert pooled.total()["sd"].item() > 1.5 * flat.total()["sd"].item()  # six units, and not 24
    assert near(pd.concat(pooled.unit(name).total() for name in "abcdef"), 1 + OF_COUNTRIES)
    within, between = (pooled.spread(between=n).loc["total", "mean"] for n in ("site", "country"))
    assert within < 0.12 < 0.25 < between < pooled.spread().loc["total", "mean"]
    shares = pooled.heterogeneity()["mean"]
    assert shares["between country"] > 0.6
    assert shares.iloc[:2].sum() == pytest.approx(shares["total"])


def test_a_new_site_may_lie_in_a_known_country(nested, tmp_path):
    nested[-1].save(tmp_path / "nested.nc")
    pooled = lw.load(tmp_path / "nested.nc")
    assert pooled.site("s005").posterior.equals(nested[-1].site("s005").posterior)
    known, anywhere = pooled.new_site({"country": "a"}).total(), pooled.thin(2).new_site().total()
    assert near(known, 0.4)
    assert known["sd"].item() < 0.5 * anywhere["sd"].item()
    with pytest.raises(ValueError, match="country must be one of"):
        pooled.new_site({"country": "z"})
    with pytest.raises(ValueError, match="between must be one of 'country', 'site'"):
        pooled.spread(between="city")


def test_the_report_has_the_countries_and_the_heterogeneity(nested, tmp_path):
    pooled = nested[-1]
    pooled.report(path := tmp_path / "report.html")
    page = path.read_text()
    assert f"I² is {100 * pooled.heterogeneity().loc['total', 'mean']:.0f}%" in page
    assert "random effect for each of 6 levels of country" in page
    assert all(f">{name}</th>" in page for name in "abcdef")


def test_the_command_line_nests_the_sites(nested, tmp_path):
    _, described, totals, _ = nested
    simulate_sites(np.outer(totals, [0.5, 0.3, 0.2]), 150, 1).to_csv(rows := tmp_path / "rows.csv")
    described.to_csv(about := tmp_path / "about.csv", index=False)
    command = ["fit", str(rows), "y ~ dl(x, 2)", "--by=site", "--ar=0", "--levels=country"]
    command += ["--chains=1", "--draws=60", "--warmup=60", "--no-check", "--threads=1"]
    assert "a column of --predictors" in CliRunner().invoke(build_app(), command).output
    result = CliRunner().invoke(build_app(), [*command, f"--predictors={about}"])
    assert "nested in 6 levels of country" in result.stdout


def test_levels_that_cannot_be_used_are_refused(nested):
    sites, described, *_ = nested
    for table, message in [
        (None, "must be a column of the predictors"),
        (described.assign(country="a"), "is the same at every site"),
        (described.assign(country=described["site"]), "differs at every site"),
        (
            described.assign(country=described["country"].mask(described.index == 2)),
            "'s002' has no",
        ),
    ]:
        with pytest.raises(lw.DataError, match=message):
            sites.pool(table, levels="country")


def test_published_estimates_have_the_exact_posterior(estimates):
    """By quadrature over the spread, under flat priors, which the model's are close to."""
    pooled = lw.pool(estimates, **POOL | {"draws": 2000})
    values, variances = estimates["estimate"].to_numpy(), estimates["se"].to_numpy() ** 2
    spreads = np.linspace(0, 1, 1000)
    weights = 1 / (variances + spreads[:, None] ** 2)
    means = weights @ values / (sums := weights.sum(axis=1))
    misfits = np.sum(weights * (values - means[:, None]) ** 2 - np.log(weights), axis=1)
    chances = np.exp(-0.5 * (misfits - misfits.min())) / np.sqrt(sums)
    chances /= chances.sum()
    assert pooled.total()["mean"].item() == pytest.approx(chances @ means, abs=0.003)
    assert pooled.total()["sd"].item() == pytest.approx(np.sqrt(chances @ (1 / sums)), rel=0.06)
    assert pooled.spread().loc["total", "mean"] == pytest.approx(chances @ spreads, abs=0.006)
    own = 1 / variances
    typical = 59 * own.sum() / (own.sum() ** 2 - own @ own)
    share = chances @ (spreads**2 / (spreads**2 + typical))
    assert pooled.heterogeneity().loc["total", "mean"] == pytest.approx(share, abs=0.02)
    alone = pooled.totals(alone=True)
    assert alone.index.tolist() == estimates["study"].tolist()
    assert alone[["mean", "sd"]].to_numpy() == pytest.approx(np.c_[values, variances**0.5], 0.002)


def test_a_table_may_hold_its_predictors_and_name_its_columns(estimates, tmp_path):
    table = estimates.assign(b=estimates["estimate"] + estimates["income"], v=estimates["se"] ** 2)
    table = pd.concat([table, pd.DataFrame({"study": ["unfinished"], "b": [1.0]})])
    table.to_csv(path := tmp_path / "studies.csv", index=False)
    pooled = lw.pool(path, ["income"], estimate="b", variance="v", **POOL)
    assert near(pooled.modifier("income").total(), 1)
    assert pooled.spread().loc["total", "upper"] < 0.4
    pooled.report(tmp_path / "report.html")
    assert "60 published estimates" in (tmp_path / "report.html").read_text()
    assert "60 published estimates" in str(pooled)
    assert "for lack of an estimate or its variance: 'unfinished'" in str(pooled)


def test_bad_tables_are_refused(estimates):
    for table, options, message in [
        (estimates.drop(columns="se"), {}, "variance= must be one of the columns"),
        (estimates, {"estimate": "beta"}, "not 'beta'"),
        (
            estimates.assign(se=estimates["se"].mask(estimates.index == 3, np.inf)),
            {},
            "for 'study 3'",
        ),
        (estimates.assign(se=estimates["se"] - 0.1), {}, "error of 'study 0' is 0"),
        (pd.concat([estimates] * 2), {"by": "study"}, "more than one row for 'study 0'"),
        (estimates, {"levels": "state"}, "'state' is not among the columns"),
        (estimates[:1], {}, "at least 2"),
    ]:
        with pytest.raises(lw.DataError, match=message):
            lw.pool(table, **options)


def test_cities_within_states_give_mixmetas_result(shared):
    """mixmeta 1.2.1, by REML."""
    pooled = lw.pool(shared / "data" / "nmmaps_o3par.csv", levels="state", seed=1, threads=1)
    risk = pooled.total(ratio=True).iloc[0]
    assert [*risk[["mean", "lower", "upper"]]] == pytest.approx([1.0038, 1.0024, 1.0051], abs=2e-4)
    spreads = [pooled.spread(between=name).loc["total", "mean"] for name in ("state", "city")]
    assert spreads == pytest.approx([0.0030, 0.0040], abs=3e-4)
