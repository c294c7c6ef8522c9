"""Tables as agencies and statistical programs write them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import lagwise as lw

INPUTS = Path(__file__).parent / "inputs"
TABLE = pd.DataFrame({"year": range(1990, 2015), "x": np.arange(25) / 4, "y": range(100, 125)})


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (path := tmp_path / "table.txt").write_text(text)
        return lw.read_table(path, **options)

    return read


def test_many_lines_of_notes_give_one_warning():
    with pytest.warns(UserWarning, match="left out") as said:
        table = lw.read_table(INPUTS / "long_footer.txt")
    assert ([*table["Year"]], len(said)) == ([*range(1995, 2020)], 2)


def test_a_row_of_column_widths_is_left_out():
    with pytest.warns(UserWarning, match="line 4 was left out as units"):
        table = lw.read_table(INPUTS / "gauge_rdb.txt")
    assert (len(table), table["1_00060_00003"].dtype, table["datetime"].dtype.kind) == (
        60,
        int,
        "M",
    )


def test_rows_of_separators_are_padding():
    table = lw.read_table(INPUTS / "padding_rows.csv")
    assert ([*table], len(table), table["CO"].iloc[0]) == (["Date", "Time", "CO", "T"], 60, 2.1)


@pytest.mark.filterwarnings("ignore:line . was left out as units")
def test_another_row_tells_repeated_names_apart(read):
    table, name = lw.read_table(INPUTS / "two_row_header.csv"), "平均気温(℃)"
    assert ([*table], len(table)) == (["年月日", name, f"{name} 品質情報", f"{name} 均質番号"], 60)
    table = read(",Bern,,Basel,\nday,min,max,min,max\n" + "1,2,3,4,5\n" * 4)
    assert [*table] == ["day", "min Bern", "max Bern", "min Basel", "max Basel"]


def test_korean_names_are_true():
    assert [*lw.read_table(INPUTS / "korean.csv")] == ["지점", "일시", "평균기온(℃)"]


def test_prose_units_and_marks_on_numbers():
    with pytest.warns(UserWarning, match="units|'tmax', 1 numbers such as '11.9\\*'|'sun', 17"):
        table = lw.read_table(INPUTS / "station.txt")
    assert (len(table), table["tmax"].sum()) == (48, pytest.approx(737.9))
    assert (table["sun"].count(), table["column_6"].count()) == (43, 3)


def test_any_other_word_among_numbers_is_refused_with_its_option(read):
    table = read((INPUTS / "no_data_word.csv").read_text().replace("No data", "Ausfall"))
    with pytest.raises(lw.DataError, match=r"missing=\['Ausfall'\]"):
        lw.fit("y ~ dl(x, 3)", table, time="date")


NOTES = [
    "Note {}: figures are provisional",
    "{}. Counts, rates, and shares; see the web page, which has more, for details",
    "Revised in {} by the office, after an audit.",
    "Some words, more words, last words.",
    "-----",
]


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
@pytest.mark.parametrize("count", [1, 600])
@pytest.mark.parametrize("note", NOTES)
@pytest.mark.filterwarnings("ignore:line .* was left out as a note")
def test_notes_of_any_length_above_and_below(read, separator, count, note):
    notes = "".join(note.format(number + 1) + "\n" for number in range(count))
    found = read(notes + TABLE.to_csv(sep=separator, index=False) + notes)
    pd.testing.assert_frame_equal(found.reset_index(drop=True), TABLE)


@pytest.mark.parametrize(
    "last", ["2015,6.25", "2015,6,25,125", "2015,6,25,NA", "2015,6.25,none left,really"]
)
def test_a_damaged_last_row_is_no_note(read, last):
    with pytest.raises(lw.DataError, match=r"line 27 has . cells"):
        read(TABLE.to_csv(index=False) + last)


@pytest.mark.filterwarnings("error")
def test_last_rows_that_lack_their_values_are_data(read):
    assert len(read("city,y\n" + "Bern,1\n" * 4 + "Bern,broken\nBern,\n")) == 6
    assert len(read("day,x,y\n" + "1 May 2020,1,2\n" * 4 + "2 May 2020,,\n3 May 2020,NA,NA\n")) == 6


def test_a_stata_file():
    table = lw.read_table(INPUTS / "stata.dta")
    fit = lw.fit("y ~ dl(x, 3)", table, time="date", draws=20, check=False)
    assert fit.rows.used == len(table) - 3


WRITERS = {
    "old Stata": lambda table, path: table.to_stata(path, write_index=False, version=114),
    "Stata": lambda table, path: pyreadstat.write_dta(
        table, path, variable_value_labels={"y": {0: "no", 1: "yes"}}
    ),
    "SPSS": lambda table, path: pyreadstat.write_sav(
        table.fillna({"x": 99}), path, missing_ranges={"x": [99]}
    ),
    "compressed SPSS": lambda table, path: pyreadstat.write_sav(table, path, compress=True),
    "SAS": lambda table, path: pyreadstat.write_xport(table, path),
}


@pytest.mark.parametrize("program", WRITERS)
def test_files_of_statistical_programs(program, tmp_path):
    dates, path = pd.date_range("2020-01-30", periods=3), tmp_path / "data"
    table = pd.DataFrame({"date": dates, "x": [0, np.nan, -999], "y": [0.0, 1, 1]})
    WRITERS[program](table.assign(city=["Bern", "", "Basel"]), str(path))
    found = lw.read_table(path, missing=-999)
    assert ([*found["date"]], [*found["y"]], [*found.index]) == ([*dates], [0, 1, 1], [1, 2, 3])
    np.testing.assert_array_equal(found["x"], [0, np.nan, np.nan])
    assert found["city"].isna().tolist() == [False, True, False]
    path.write_bytes(path.read_bytes()[:150])
    with pytest.raises(lw.DataError, match=f"as a file of {program.split()[-1]}"):
        lw.read_table(path)


@pytest.mark.parametrize(("file", "sheet"), [("days.rds", None), ("days.RData", "days")])
@pytest.mark.filterwarnings("error")
def test_files_of_r(file, sheet):
    table = lw.read_table(INPUTS / file, sheet=sheet, missing=-999)
    assert table.loc[1].tolist() == [
        pd.Timestamp("2020-01-01"),
        pd.Timestamp("2020-03-28 12:00Z"),
        *("Zürich", "low", 3, 0, True),
    ]
    assert (table["at"][2].hour, [*table["dose"].cat.categories]) == (13, ["low", "high"])
    assert table.count().tolist() == [3, 3, 3, 3, 2, 3, 3]


def test_an_r_file_needs_one_data_frame():
    with pytest.raises(lw.DataError, match=r"'days', 'others'.*--sheet"):
        lw.read_table(INPUTS / "days.RData")
    with pytest.raises(lw.DataError, match="no data frame"):
        lw.read_table(INPUTS / "numbers.rds")


def test_a_sas_data_set():
    """ReadStat's writer made it."""
    table = lw.read_table(INPUTS / "days.sas7bdat.gz")
    assert [*table["date"]] == [*pd.date_range("2020-01-01", periods=3)]
    np.testing.assert_array_equal(table["x"], [0, np.nan, 2])
