"""Empty rows, partitions, codes and merged cells mean what their authors meant."""

from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import lagwise as lw

QUICK = {"chains": 1, "warmup": 20, "draws": 20, "check": False, "seed": 1, "threads": 1}


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(text, **options):
    Path("table.csv").write_text(text, newline="")
    return lw.read_table("table.csv", **options)


def series(days, lag=1):
    x, noise = np.random.default_rng(1).normal(size=(2, days))
    dates = pd.date_range("2021", periods=days)
    return pd.DataFrame({"date": dates, "x": x, "y": np.roll(x, lag) + 0.2 * noise})


def emptied(table, rows):
    return table.drop(rows).reindex(table.index)


def test_a_row_of_bare_commas_is_a_missing_step():
    table = series(1500, lag=14)[["x", "y"]]
    blank = np.flatnonzero(np.random.default_rng(2).random(1500) < 0.03)
    table = read(emptied(table, blank).to_csv(index=False) + ",\n" * 5)
    assert len(table) == 1500
    curve = lw.fit("y ~ dl(x, 16)", table, **QUICK | {"warmup": 150}).curve()["mean"]
    assert curve[[13, 14]].tolist() == pytest.approx([0, 1], abs=0.05)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x,y|,|1,1|2,2|,|,|3,3|,", [1, 2, 0, 0, 3]),
        ("title|x;y|1;1|2;2| ; |3;3", [1, 2, 0, 3]),
        ("x,y|1,1|2,2||3,3|,|4,4", [1, 2, 3, 0, 4]),
        ("x,y|1,1|,|2,2|,|3,3", [1, 2, 3]),
        ('x|1|2||3|""|4||', [1, 2, 0, 3, 0, 4]),
        ("x||1||2||3", [1, 2, 3]),
        ("m,x|2020-01-01,1|2020-02-01,2|,|2020-03-01,3|,|2020-05-01,4", [1, 2, 3, 0, 4]),
        ("m,x|2020-01-01,1|2020-01-01,2|2020-01-02,3|,|2020-01-03,4", [1, 2, 3, 0, 4]),
    ],
)
def test_which_empty_rows_are_steps(text, expected, end):
    assert read(text.replace("|", end) + end)["x"].fillna(0).tolist() == expected


def test_a_blank_excel_row_is_a_step_and_costs_nothing_more_with_a_time():
    emptied(table := series(60).round({"x": 3, "y": 3}), [30]).to_excel("table.xlsx", index=False)
    found = lw.read_table("table.xlsx")
    assert lw.fit("y ~ dl(x, 2)", found, **QUICK).rows.used == 55
    fits = [lw.fit("y ~ dl(x, 2)", t, time="date", **QUICK) for t in (found, table.drop(30))]
    assert fits[0].posterior.equals(fits[1].posterior)


@pytest.mark.parametrize("time", [None, "date"])
def test_empty_rows_within_and_between_sites(time):
    table = emptied(series(81).assign(site=[1] * 40 + [2] * 41), [20, 40])
    table = read(table.to_csv(index=False))
    sites = lw.fit_many("y ~ dl(x, 2)", table, by="site", time=time, **QUICK)
    assert {site: fit.rows.used for site, fit in sites.items()} == {1: 35, 2: 38}
    assert lw.fit("y ~ dl(x, 2)", table, group="site", time=time, **QUICK).rows.used == 73


@pytest.mark.parametrize(
    "name", ["month={0.month}/a", "month={0:%m}/a", "month={0:%b}/a", "part-{0.month}"]
)
def test_a_sites_files_join_in_counting_order(name):
    table = series(365)
    for _, rows in table.groupby(table["date"].dt.month):
        path = Path("data/site=a", name.format(rows["date"].iloc[0]) + ".parquet")
        path.parent.mkdir(parents=True, exist_ok=True)
        rows[["x", "y"]].to_parquet(path)
    fit = lw.fit_many("y ~ dl(x, 2)", "data", by="site", **QUICK)["a"]
    np.testing.assert_array_equal(fit.data.design.observed, table["y"][2:])


@pytest.mark.parametrize("index", [["date"], ["site", "date"], [None]])
@pytest.mark.parametrize("partitions", [["month"], ["site", "month"]])
def test_a_stored_index_survives(index, partitions):
    table = series(90).drop(45).assign(site="a", month=lambda t: t["date"].dt.month)
    table.set_index([name or "date" for name in index]).rename_axis(index).to_parquet(
        "data", partition_cols=partitions
    )
    sites = lw.fit_many("y ~ dl(x, 2)", "data", by="site", time=index[-1] or "index", **QUICK)
    assert sites["a"].rows.used == 85


def test_codes_with_a_leading_zero_are_levels():
    table = series(60).assign(county=["01001", "02134", "36061"] * 20)
    fit = lw.fit("y ~ x + county", read(table.to_csv(index=False)), **QUICK)
    assert {"county[T.02134]", "county[T.36061]"} <= set(fit.data.design.covariates.labels)
    table.to_excel("table.xlsx", index=False)
    assert lw.read_table("table.xlsx")["county"].tolist() == table["county"].tolist()


def test_only_codes_keep_their_zeros():
    table = read("state,Month,slip,rain\n01,01,07,0\n,06,7,00.5\n12,12,15,10\n")
    assert table.fillna("").iloc[:, 0].tolist() == ["01", "", "12"]
    assert table.iloc[:, 1:].to_numpy().tolist() == [[1, 7, 0], [6, 7, 0.5], [12, 15, 10]]


@pytest.fixture
def merged():
    table = series(60).assign(n=np.arange(60) % 7, site=[7] * 30 + [8] * 30)
    table.assign(year=table["site"] + 2000).to_excel("table.xlsx", index=False, startcol=1)
    book = openpyxl.load_workbook("table.xlsx")
    for cells in ("E5:E7", "F2:F31", "F32:F61", "G2:G31", "G32:G61"):
        book.active.merge_cells(cells)
    book.save("table.xlsx")
    return lw.read_table("table.xlsx")


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("cases ~ x", {"family": "poisson"}),
        ("y ~ cases", {}),
        ("y ~ dl('cases', 2)", {}),
        ("y ~ x", {"weights": "cases"}),
    ],
)
def test_a_merged_number_is_refused_as_a_quantity(merged, formula, options):
    with pytest.raises(lw.DataError, match=r"'cases' is 3.0 in row 6 \(and in 1 more\).*merged"):
        lw.fit(formula, merged.rename(columns={"n": "cases"}), **options, **QUICK)


def test_a_merged_number_serves_as_a_label(merged):
    for formula, options in [
        ("y ~ x + C(site)", {}),
        ("y ~ dl(x, 0, by=site)", {}),
        ("y ~ x + year", {"subset": "year > 2000"}),
        ("y ~ x", {"group": "site", "time": "date"}),
    ]:
        assert lw.fit(formula, merged, **options, **QUICK).rows.used == 60
    assert lw.fit("y ~ n", merged.astype({"n": float}), **QUICK).rows.used == 60
    sites = lw.fit_many("y ~ dl(x, 1)", merged, by="site", **QUICK)
    assert list(sites) == [7, 8]
    with pytest.raises(lw.DataError, match="merged"):
        sites.pool(merged.loc[[6, 40], ["site", "n"]], **QUICK)


@pytest.mark.parametrize("form", ["({})", "{}-", "${}", "{} €", "\N{FULLWIDTH DIGIT ONE}{}"])
def test_numbers_in_another_notation_are_not_taken_for_levels(form):
    table = series(40).assign(cost=[form.format(n % 9 + 0.5) for n in range(40)])
    with pytest.raises(lw.DataError, match=r"'cost' is .* in line 2.*not a number"):
        lw.fit("y ~ x + cost", read(table.to_csv(index=False)), **QUICK)


@pytest.mark.parametrize("test", ["county == 1001", "county != 1001", "county.isin([1001, 2134])"])
def test_codes_that_are_text_cannot_be_matched_with_a_number(test):
    table = {"y": np.sin(np.arange(40)), "county": ["01001", "02134"] * 20}
    with pytest.raises(lw.DataError, match="compares text with a number"):
        lw.fit("y ~ 1", table, subset=test)
    assert lw.fit("y ~ 1", table, subset="county == '01001'", seed=1).rows.used == 20


def lines(header, *columns):
    separator = ";" if ";" in header else ","
    return "\n".join(
        [header, *(separator.join(map(str, row)) for row in zip(*columns, strict=True))]
    )


@pytest.mark.parametrize("times", ["%m.%Y", "%Y.%m", "%H.%M"])
def test_a_point_in_a_time_is_no_decimal_mark(times):
    months = pd.date_range("2020", periods=3, freq="MS").strftime(times)
    text = lines("t;y", months, ["987", "1.002", "1.015"]).replace(";", "\t")
    with pytest.raises(lw.DataError, match="decimal="):
        read(text)
    assert read(text, decimal=",")["y"].tolist() == [987, 1002, 1015]


def test_points_between_semicolons_may_mark_thousands():
    text = lines("t;y", range(3), ["2.987", "3.002", "3.015"])
    with pytest.raises(lw.DataError, match="decimal="):
        read(text)
    assert read(text.replace(";", ","))["y"][2] == read(text, decimal=".")["y"][2] == 2.987


@pytest.mark.parametrize(("other", "options"), [("2,5", {}), ("2", {"decimal": ","})])
def test_one_slip_does_not_make_thousands_of_decimals(other, options):
    text = lines("x;z", ["1.5", *(f"1,{n}" for n in range(100, 109))], [other] * 10)
    with pytest.raises(lw.DataError, match=r"'1\.5' in line 2.*not written like"):
        read(text, **options)


@pytest.mark.parametrize("footer", [",{}", "All,{}", "Mean,4.5\nMax,8\nMin,1"])
def test_totals_are_no_data_whatever_their_label(footer):
    days = pd.date_range("2020", periods=8).date
    text = lines("date,y", days, range(1, 9)) + "\n"
    with pytest.warns(UserWarning, match="line 10 was left out as a total"):
        pd.testing.assert_frame_equal(read(text + footer.format(36)), read(text))
    assert len(read(text + ",35")) == len(read(text + "2020-01-09,36")) == 9
    assert len(read("name,y\nAda,1\nBo,2\nCy,3\nMax,6")) == 4


@pytest.mark.parametrize("separator", " \t,")
def test_the_row_numbers_that_r_writes_have_no_name(separator):
    text = '"y" "x"\n"1" 4 NA\n"2" 5 0.5\n"3" 6 1.5\n"4" 7 2.5'.replace(" ", separator)
    table = read(text)
    assert (list(table), table["y"].tolist()) == (["column_1", "y", "x"], [4, 5, 6, 7])


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_needs_no_byte_order_mark(encoding):
    Path("table.csv").write_bytes(lines("日数,y", range(30), range(30)).encode(encoding))
    assert list(lw.read_table("table.csv")) == ["日数", "y"]


def test_a_format_takes_offsets_that_change():
    hours = pd.date_range("2020-10-24", periods=72, freq="h", tz="Europe/Berlin")
    spelling = "%d.%m.%Y %H:%M%z"
    table = read(lines("t,y", hours.strftime(spelling), range(72)), date_format=spelling)
    assert table["t"].tolist() == hours.tolist()


@pytest.mark.parametrize(("spelling", "step"), [("%y%m", "MS"), ("%y%j", "D"), ("%m%d", "D")])
def test_digits_that_start_again_are_refused_until_their_format_is_given(spelling, step):
    times = pd.date_range("2019-10-01", periods=99 if "y" in spelling else 70, freq=step)
    text = lines("t,y", times.strftime(spelling), np.arange(len(times)) % 40 + 1001)
    with pytest.raises(lw.DataError, match=r"start again.*date_format="):
        lw.fit("y ~ 1", read(text), time="t")
    table = read(text, date_format=spelling)
    assert table["t"].diff().dropna().tolist() == times.diff()[1:].tolist()
    assert table["y"].max() == 1040


@pytest.mark.parametrize("cells", [('"', '"'), ('"cloudy', '"dry')])
def test_two_stray_quotes_do_not_swallow_a_row(cells):
    with pytest.raises(lw.DataError, match=r"line 3 .*quotation mark"):
        read(lines("t,sky,y", range(5), ["wet", *cells, "wet", "wet"], range(5)))
    note = '"wet, then dry,\nthen 2, or 3, showers"'
    assert len(read(lines("t,sky,y", range(3), ["wet", note, "dry"], range(3)))) == 3
