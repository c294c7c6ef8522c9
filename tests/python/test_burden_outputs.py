"""Burdens on the command line and in the pooled report."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest

import lagwise as lw
from climates import FORMULA, city
from commands import run
from lagwise.report.numbers import plain_texts

NAMES = ["=Ayr", "<b>Bari</b>", "Como"]  # which must stay text
TABLE = pd.concat(city(k, k + 1, 3 * k, last="2010").assign(city=n) for k, n in enumerate(NAMES))
MODEL = "--family poisson --time date --ar 0 --seed 1 --chains 1 --draws 60 --warmup 80 --no-check"


def printed(*arguments):
    return pd.read_csv(io.StringIO(run("attributable", *arguments).stdout))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("burden")
    TABLE.to_csv(folder / "data.csv", index=False)
    later = TABLE.assign(date=TABLE.date + pd.Timedelta(days=18_627), t=TABLE.t + 3)
    later.to_csv(folder / "future.csv", index=False)
    about = pd.DataFrame({"city": NAMES, "country": ["UK", "Italy", "Italy"]})
    about.to_csv(folder / "about.csv", index=False)
    about.assign(people=[1e5, 2e5, 3e5]).to_csv(folder / "people.csv", index=False)
    sites = ["--by", "city", "--threads", 1, "--predictors", folder / "about.csv"]
    result = run(
        "fit", folder / "data.csv", FORMULA, *MODEL.split(), *sites, "--out", folder / "run"
    )
    assert "Burden of t. Per cent of events" in result.stdout
    return folder


@pytest.fixture(scope="module")
def files(folder):
    return dict(
        zip(
            NAMES,
            pd.read_csv(folder / "run/sites.csv")
            .set_index("city")
            .file.rename(lambda name: name.lstrip("'"))[NAMES]
            .map(lambda file: folder / "run" / file),
            strict=True,
        )
    )


@pytest.fixture(scope="module")
def fits(folder, files):
    return lw.load(folder / "run/pooled/fit.nc"), {name: lw.load(files[name]) for name in NAMES}


def cell(row):
    return "{} ({} to {})".format(*plain_texts(*100 * row[["mean", "lower", "upper"]]))


def test_a_run_writes_the_burden_table(folder, fits):
    pooled, sites = fits
    written = pd.read_csv(folder / "run/pooled/burden.csv", index_col=["measure", "of", "part"])
    expected = {
        "All sites": pooled.attributable(sites),
        "country: Italy": pooled.attributable(sites, "country").loc["Italy"],
        "'=Ayr": pooled.attributable(sites, "site").loc["=Ayr"],
    }
    page = (folder / "run/pooled/report.html").read_text()
    for label, table in expected.items():
        np.testing.assert_allclose(written.xs("fraction").xs(label).iloc[:, :4], table.iloc[:, :4])
        assert "".join(f"<td>{cell(row)}</td>" for _, row in table.iterrows()) in page
    assert written["events"]["number", "All sites", "total"] == pytest.approx(TABLE.y.sum())
    assert "<b>Bari" not in page


def test_the_command_gives_what_python_gives(folder, fits):
    pooled, sites = fits
    found = printed(
        folder / "run",
        "--by",
        "country,decade",
        "--exposure",
        folder / "future.csv",
        "--change",
        "--number",
    )
    later = lw.read_table(folder / "future.csv")
    expected = pooled.attributable(
        sites, ["country", "decade"], exposure=later, change=True, number=True
    )
    np.testing.assert_allclose(found[expected.columns], expected)
    assert found["decade"].unique().tolist() == [2050, 2060]

    found = printed(
        folder / "run/pooled/fit.nc",
        "--population",
        "people",
        "--table",
        folder / "people.csv",
        "--between",
        "97.5%",
        "inf",
    )
    people = dict(zip(NAMES, [1e5, 2e5, 3e5], strict=True))
    expected = pooled.attributable(sites, population=people, between=("97.5%", None))
    np.testing.assert_allclose(found[expected.columns], expected)
    assert found["part"].tolist() == ["97.5% to inf"]


def test_a_partner_and_a_single_fit(folder, files, fits, tmp_path):
    (pooled, sites), shared = fits, shutil.copy(folder / "run/pooled/fit.nc", tmp_path)
    found = printed(shared, "--site", f"Como={files['Como']}", "--shift", "2")
    np.testing.assert_allclose(
        found["sd"], pooled.site_attributable("Como", sites["Como"], shift=2)["sd"]
    )
    found = printed(files["Como"], "--by", "year", "--population", "5e5")
    np.testing.assert_allclose(
        found["sd"], sites["Como"].attributable(by="year", population=5e5)["sd"]
    )
    for arguments, cause in (
        ([shared], "--site NAME=FILE"),
        ([shared, "--site", "Como"], "--site takes NAME=FILE"),
        ([files["Como"], "--site", "Como=x"], "is a single one"),
        ([files["Como"], "--shift", "warm"], "finite number"),
    ):
        assert cause in run("attributable", *arguments, status=2).stderr


def test_the_report_takes_a_projection_and_a_population(folder, fits, tmp_path):
    pooled, sites = fits
    pooled.report(
        tmp_path / "page.html", sites=sites, shift=2, population=dict.fromkeys(NAMES, 1e5)
    )
    page = (tmp_path / "page.html").read_text()
    assert cell(pooled.attributable(sites, shift=2, change=True).loc["above"]) in page
    assert "per 100,000 person-years" in page
    with pytest.raises(ValueError, match="in sites="):
        pooled.report(tmp_path / "page.html", shift=2)
    text = run("report", folder / "run", "--exposure", folder / "future.csv").stdout
    later = pooled.attributable(
        sites, "decade", exposure=lw.read_table(folder / "future.csv"), change=True
    )
    assert cell(later.loc[2060, "above"]) in text.partition("2060s")[2]


def test_a_damaged_site_costs_only_the_table_unless_that_was_asked_for(folder, files, tmp_path):
    copy = shutil.copytree(folder / "run", tmp_path / "run")
    (copy / "sites" / files["Como"].name).write_text("cut off")
    assert "There is no burden table: at 'Como'" in run("report", copy).stderr
    assert "at 'Como'" in run("report", copy, "--shift", "2", status=2).stderr
