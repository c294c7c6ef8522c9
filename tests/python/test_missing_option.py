"""`read_table(missing=)` and `--missing-code`."""

from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import lagwise as lw
from lagwise.cli import build_app
from lagwise.files.counts import read_bare_counts

QUICK = {"chains": 1, "warmup": 20, "draws": 20, "check": False, "seed": 1}
OPTIONS = ["--chains", "1", "--warmup", "20", "--draws", "20", "--no-check", "--seed", "1"]
CODES = ["--missing-code", "-999", "--missing-code", "***"]


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(text, **options):
    Path("table.csv").write_text(text)
    return lw.read_table("table.csv", **options)


def run(*arguments):
    return CliRunner().invoke(build_app(), list(arguments), catch_exceptions=False)


def coded(seed=1):
    x, y = np.random.default_rng(seed).normal(size=(2, 60)).round(2)
    table = pd.DataFrame({"x": x, "y": y}, dtype=object)
    table.loc[20, "x"], table.loc[40, "y"] = -999, "***"
    return table


@pytest.mark.parametrize("code", [-999, -999.0, "-999", "-999,0", "-999.000", [np.int16(-999)]])
@pytest.mark.parametrize("cell", ["-999", "-999,00", "-999.0", "-9,99E2", "-999,000"])
def test_a_number_matches_by_value(code, cell):
    table = read(f"x;y\n1,5;1\n{cell};2\n-99,9;999\n", missing=code)
    np.testing.assert_array_equal(table, [[1.5, 1], [np.nan, 2], [-99.9, 999]])


@pytest.mark.filterwarnings("error")
def test_a_code_has_no_say_in_what_its_column_or_its_row_is():
    rows = ["M,M,M", "2020-01-01,1.234,a", "-999,-999,-999", "2020-01-03,2.345,b", "M,,"]
    table = read("\n".join(["date,M,kind", *rows]), missing=["M", -999])
    assert table["date"].dt.day.fillna(0).tolist() == [0, 1, 0, 3, 0]
    assert table["M"].fillna(0).tolist() == [0, 1.234, 0, 2.345, 0]
    assert table["kind"].fillna("").tolist() == ["", "a", "", "b", ""]


def test_thousands_are_not_taken_for_decimals():
    table = read('x,y\n"9,999",9.999\n"1,200.5",2.5\n', missing=9999)
    np.testing.assert_array_equal(table, [[np.nan, 9.999], [1200.5, 2.5]])


def test_excel_and_every_type_of_parquet():
    coded().to_excel("table.xlsx", index=False)
    table = lw.read_table("table.xlsx", missing=[-999, "***"])
    assert np.argwhere(np.isnan(table.to_numpy())).tolist() == [[20, 0], [40, 1]]

    columns = {
        "single": np.float32([1, -999.9]),
        "whole": [1, -999],
        "nullable": pd.array([1, -999], "Int16"),
        "nullable single": pd.array([1, -999.9], "Float32"),
        "decimal": [Decimal("1.00"), Decimal("-999.90")],
        "text": ["a", "***"],
        "category": pd.Categorical(["a", "-999"]),
    }
    pd.DataFrame({**columns, "history": [[1, 2], [3, -999]]}).to_parquet("table.parquet")
    table = lw.read_table("table.parquet", missing=[-999, -999.9, "***"])
    assert table[list(columns)].isna().mean(axis=1).tolist() == [0, 1]
    np.testing.assert_array_equal(table["history"].tolist(), [[1, 2], [3, np.nan]])


@pytest.mark.parametrize("missing", [True, [[1]], b"x"])
def test_other_kinds_of_value_are_refused(missing):
    with pytest.raises(ValueError, match="numbers and words"):
        read("x\n1\n", missing=missing)


def test_a_stray_word_names_the_option_and_a_censored_value_does_not():
    table = read(coded().to_csv(index=False))
    with pytest.raises(lw.DataError, match=r"line 42.*missing=\['\*\*\*'\].*-code '\*\*\*'"):
        lw.fit("y ~ 1", table, **QUICK)
    with pytest.raises(lw.DataError, match=r"not a number$"):
        lw.fit("y ~ 1", table.replace("***", "<5"), **QUICK)


def test_the_commands_take_codes():
    coded().to_csv("table.csv", index=False)
    assert run("fit", "table.csv", "y ~ dl(x, 2)", *OPTIONS, *CODES, "--out", "out").exit_code == 0
    assert lw.load("out/fit.nc").rows.used == 54
    assert "55 of 60 rows" in run("predict", "out/fit.nc", "table.csv", *CODES).stderr


def test_bare_counts_take_codes():
    (path := Path("counts.txt")).write_text("*** 0\n3 99.0 2\n")
    counts = read_bare_counts(path, None, ["***", 99])
    np.testing.assert_array_equal(counts, [np.nan, 0, 3, np.nan, 2])


def test_many_sites_and_their_predictors_take_codes():
    Path("sites").mkdir()
    for seed, name in enumerate("abc"):
        coded(seed).to_csv(f"sites/{name}.csv", index=False)
    reading = {"missing": [-999, "***"]}
    sites = lw.fit_many("y ~ dl(x, 2)", "sites", by="site", reading=reading, threads=1, **QUICK)
    assert [fit.rows.used for fit in sites.values()] == [54] * 3

    Path("sizes.csv").write_text("site,size\na,1\nb,-999\nc,3\n")
    many = ["--by", "site", "--threads", "1", "--predictors", "sizes.csv"]
    result = run("fit", "sites", "y ~ dl(x, 2)", *OPTIONS, *CODES, *many)
    assert "'size' has no usable value for the site 'b'" in result.stderr
