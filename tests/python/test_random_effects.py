"""`(1 | g)`, `spatial()` and smooths by level. Their joint-distribution tests are in tests/cpp."""

import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import lagwise as lw
from designs import QUICK, daily
from lagwise.checks.formula_text import with_options
from lagwise.cli import build_app
from references import spatial

REFERENCES = Path(__file__).parent / "references"
CLINICS = pd.read_csv(REFERENCES / "intercepts.csv")
MAP, EDGES = spatial.table(), pd.DataFrame(spatial.EDGES, columns=["a", "b"])
FEW = {**QUICK, "draws": 10, "warmup": 20}


def fit_map(edges=EDGES, table=MAP, **options):
    return lw.fit("y ~ z + spatial(area, edges) + (1 | year)", table, family="poisson", **options)


@pytest.fixture(scope="module")
def fit():
    return fit_map(seed=1, draws=2500)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_crossed_intercepts_agree_with_lme4(family):
    fit = lw.fit(f"{family} ~ x + (1 | clinic) + (1 | week)", CLINICS, family=family, seed=1)
    assert not fit.convergence_problems
    peer = pd.read_csv(REFERENCES / "intercepts_lme4.csv", index_col=[0, 1]).loc[family]
    found = fit.summary().loc[peer.index]
    assert (abs(found["mean"] - peer["mean"]) < 0.25 * found["sd"]).all()
    np.testing.assert_allclose(found["sd"][:2], peer["sd"][:2], rtol=0.06)


def test_a_map_with_an_island_agrees_with_stan(fit):
    peer = pd.read_csv(REFERENCES / "spatial_stan.csv", index_col=0)
    found = fit.summary().loc[peer.index]
    errors = np.hypot(peer["MCSE"], found["sd"] / np.sqrt(found["ess_bulk"]))
    assert (abs(found["mean"] - peer["Mean"]) < 4 * errors).all()
    np.testing.assert_allclose(found["sd"], peer["StdDev"], rtol=0.1)


@pytest.mark.parametrize(
    ("outcome", "options"),
    [
        ("gaussian", {"family": "student"}),
        ("gaussian", {"scale": "~ x", "ar": 1}),
        ("exp(gaussian)", {"family": "gamma"}),
        ("poisson", {"family": "negbin", "ar": 1}),
        ("poisson", {"family": "zip"}),
        ("poisson", {"family": "zinb"}),
        ("poisson", {"family": "poisson", "strata": "week"}),
        ("I(poisson > 2)", {"family": "binomial"}),
    ],
)
def test_every_family_finds_the_clinics(outcome, options):
    fit = lw.fit(f"{outcome} ~ x + (1 | clinic)", CLINICS, **options, **QUICK)
    means = CLINICS.groupby("clinic")["gaussian"].mean()
    assert np.corrcoef(fit.effect("clinic")["mean"], means)[0, 1] > 0.8


def test_an_effect_that_is_not_needed_shrinks_in_any_unit():
    table = CLINICS.assign(ward=np.arange(1500) % 41)
    for unit in (1e-8, 1e8):
        formula = "I(unit * gaussian) ~ x + (1 | clinic) + (1 | week) + (1 | ward)"
        found = lw.fit(formula, table, **QUICK).summary()["mean"] / unit
        assert found["sd(ward)"] < 0.06
        assert found["sd(clinic)"] == pytest.approx(0.72, abs=0.05)


@pytest.mark.parametrize(
    "edges",
    [
        pd.concat([EDGES, EDGES.set_axis(["b", "a"], axis=1)]),
        EDGES.astype(str),
        EDGES.assign(b=EDGES["b"].mask(EDGES["a"] == 18)),
        spatial.EDGES,
        mapping := {a: [j for i, j in spatial.EDGES if i == a != j] for a in range(19)},
        SimpleNamespace(neighbors=mapping),
    ],
)
def test_any_form_of_the_map_gives_the_same_draws(edges):
    assert fit_map(edges, **FEW).posterior.identical(fit_map(**FEW).posterior)


def test_nesting_and_groups():
    table = daily(240).assign(site=np.arange(240) // 40, day=np.arange(240) % 40)
    fit = lw.fit("y ~ dl(x, 3) + (1|site/g)", table, time="day", group="site", **FEW)
    assert {"Intercept", "sd(site)", "sd(site:g)"} <= set(fit.posterior)
    assert "site" not in fit.posterior
    both = fit.effect("site:g")
    assert both.index.names == ["site", "g"]
    pd.testing.assert_frame_equal(fit.effect("(1 | site:g)", at=(2, "b")), both.loc[[(2, "b")]])
    longer = with_options(fit.data.recipe, fit.terms, max_lag=5)
    assert longer == "y ~ dl(x, 5) + (1 | site) + (1 | site:g)"


def test_known_levels_keep_their_effects_and_new_ones_are_drawn(fit, tmp_path):
    new = pd.DataFrame({"area": [3, 5, 3, 3, 77], "year": [1, 1, 8, 8, 1], "z": 0.0})
    found, draws = fit.predict(new), fit.posterior
    assert found["outside"].tolist() == [False, False, True, True, True]
    known = draws["Intercept"].values + draws["spatial(area)"].values[..., 3]
    assert found["mean"][0] == pytest.approx(np.exp(known + draws["(1 | year)"][..., 1]).mean())
    population = np.exp(
        known + draws["sd(year)"].values * np.random.default_rng(0).normal(size=known.shape)
    )
    np.testing.assert_allclose(
        found.loc[2, ["lower", "upper"]].astype(float),
        np.quantile(population, [0.025, 0.975]),
        rtol=0.08,
    )
    assert found.loc[2].equals(found.loc[3])
    ratios = fit.contrast(new.assign(z=1.0), new, ratio=True)["upper"]
    np.testing.assert_allclose(ratios, ratios[0])
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(lw.load(tmp_path / "fit.nc").predict(new), found)


def test_it_is_compared_printed_drawn_and_reported(fit, tmp_path):
    plain = lw.fit("y ~ z", MAP, family="poisson", **QUICK)
    assert lw.compare({"plain": plain, "map": fit.thin(5)}).index[0] == "map"
    assert "spatial(area) has 19 levels" in str(fit)
    (axes,) = fit.plot("area").axes
    ordered = fit.effect("area")["mean"].sort_values()
    assert [label.get_text() for label in axes.get_xticklabels()] == [*map(str, ordered.index)]
    fit.report(tmp_path / "report.html")
    assert "25 pairs of neighbours" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_curves_by_level_share_a_smoothness(family):
    rng, rows = np.random.default_rng(0), 1800
    table = pd.DataFrame({"month": rng.integers(1, 13, rows), "state": np.arange(rows) % 3})
    truth = 0.5 * np.cos(2 * np.pi * (table["month"] - 3 * table["state"]) / 12)
    level = truth + 0.5 * table["state"]
    table["y"] = rng.normal(level, 0.5) if family == "gaussian" else rng.poisson(np.exp(1 + level))
    table["area"] = np.arange(rows) % 30
    for term in ("cyclic=12, by=state)", "by='state') + (1 | area)"):
        fit = lw.fit(f"y ~ s(month, {term}", table, family=family, **QUICK)
        assert ("C(state)" in fit.posterior) == ("area" not in term)
        found = fit.effect("month").loc[pd.MultiIndex.from_frame(table[["state", "month"]])]
        assert np.abs((found["mean"] - truth.values) / found["sd"]).max() < 4
        assert found["sd"].max() < 0.1  # a fifth of the amplitude
        assert not fit.predict(table[:5])["mean"].isna().any()
    assert [text.get_text() for text in fit.plot("month").axes[0].get_legend().texts] == [*"012"]


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_smooth_of_time_with_hundreds_of_knots(family):
    rng, days = np.random.default_rng(0), np.arange(5000)
    truth = 0.3 * np.sin(2 * np.pi * days / 365) + days / 1e4
    y = rng.normal(truth, 0.3) if family == "gaussian" else rng.poisson(np.exp(3 + truth))
    fit = lw.fit("y ~ s(day, k=300)", {"y": y, "day": days}, family=family, **QUICK)
    found, truth = fit.effect(at=days), truth - truth.mean()
    assert found["mean"].mean() == pytest.approx(0, abs=1e-8)
    assert ((found["lower"] < truth) & (truth < found["upper"])).mean() > 0.93
    assert found["sd"].median() < 0.05


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_pooling_integrates_them_out(family):
    rng, table = np.random.default_rng(0), daily(900, curve=[0.3, 0.2])
    table = table.assign(site=np.arange(900) // 300, week=np.arange(900) // 6)
    level = table["y"] + rng.normal(0, 0.7, 150)[table["week"]]
    table["y"] = level if family == "gaussian" else rng.poisson(np.exp(1 + level))
    formula = "y ~ dl(x, 1, prior='free') + z + g + (1 | week)"
    sites = lw.fit_many(formula, table, by="site", family=family, ar=0, **{**QUICK, "draws": 500})
    for site, summary in sites.summaries.items():
        products, own = summary.evidence.products, sites[site].total().iloc[0]
        covariance = np.linalg.inv(products[:, :-1])
        assert abs((covariance @ products[:, -1]).sum() - own["mean"]) < 0.25 * own["sd"]
        assert np.sqrt(covariance.sum()) == pytest.approx(own["sd"], rel=0.15)


def test_the_command_line_reads_the_neighbours(tmp_path):
    MAP.to_csv(table := tmp_path / "map.csv", index=False)
    EDGES.to_csv(edges := tmp_path / "edges.csv", index=False)
    call = [
        "fit",
        str(table),
        "y ~ spatial(area, neighbours)",
        "--family",
        "poisson",
        "--seed",
        "1",
    ]
    assert "--neighbours FILE" in CliRunner().invoke(build_app(), call).stderr
    call += ["--neighbours", str(edges), "--out", str(tmp_path / "out")]
    assert "sd(area)" in CliRunner().invoke(build_app(), call).stdout
    assert len(pd.read_csv(tmp_path / "out/effects.csv")) == 19


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("(z | area)", r"\(z \| area\): only random intercepts"),
        ("(1 + z || area)", "only random intercepts"),
        ("(1 | I(0 * area))", "only one level"),
        ("C(area) + (1 | I(area // 4))", "the data say nothing of"),
        ("(1 | areas)", "no column 'areas'"),
        ("z:(1 | area)", "interaction"),
        ("spatial(area)", r"write spatial\(area, edges\)"),
        ("spatial(area, absent)", "absent is not among your variables"),
        ("spatial(area, EDGES + 1)", "names the area 19, which is in no row"),
        ("spatial(area, EDGES[:-1])", "the area 18 of area is not in"),
        ("spatial(area, np.eye(19))", "two columns"),
    ],
)
def test_mistakes_are_named(term, message):
    with pytest.raises(ValueError, match=message):
        lw.fit(f"y ~ {term}", MAP, family="poisson")


def test_a_name_that_two_terms_share_needs_the_whole_text():
    fit = lw.fit("y ~ s(year, k=4) + (1 | year)", MAP, **FEW)
    with pytest.raises(ValueError, match=r"one of 's\(year\)', '\(1 \| year\)'"):
        fit.effect("year")
    assert len(fit.effect("(1|year)")) == 6
    assert fit.effect("s(year, k=4)").equals(fit.effect("s(year)"))


def test_the_dengue_example_agrees_with_mgcv(shared, tmp_path, capsys):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/dengue.py"))
    files = (shared / f"data/dengue_ms{part}.csv" for part in ("", "_edges"))
    example["main"](*files, tmp_path, chains=2, draws=500, check=False)
    total = re.search(r"independent months: (\S+)", capsys.readouterr().out)[1]
    assert float(total) == pytest.approx(1.019, abs=0.063)
    assert "<h2>spatial(micro_code)</h2>" in (tmp_path / "report.html").read_text("utf-8")


def test_an_effect_for_each_row_is_the_only_dispersion():
    for family in ("gaussian", "negbin"):
        with pytest.raises(lw.DataError, match="one level for each row"):
            lw.fit("y ~ (1 | area:year)", MAP, family=family)
    fit = lw.fit("y ~ (1 | area:year)", MAP, family="poisson", **QUICK)
    assert fit.summary()["lower"]["sd(area:year)"] > 0.3
