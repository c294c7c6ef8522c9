"""Files as people save them give the table that a clean file gives, or a message."""

import gzip
import io
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest

from lagwise import DataError
from lagwise.files.reading import read_table
from lagwise.files.writing import csv_text

CLEAN = pd.DataFrame(
    {
        "date": pd.date_range("2020-01-01", periods=20, unit="us"),
        "city": ["Zürich", "Genève"] * 10,
        "deaths": np.arange(990, 1010),
        "ozone": [1.234, np.nan, *np.arange(-9, 9) / 4],
    }
)
TEXT = CLEAN.to_csv(index=False, lineterminator="\n")
HEADER, BODY = TEXT.split("\n", 1)


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read


def assert_clean(table):
    table = table.assign(date=table["date"].dt.as_unit("us"))  # pandas 2 reads ISO dates in ns
    pd.testing.assert_frame_equal(table.reset_index(drop=True), CLEAN, check_exact=True)


def saved(**options):
    return CLEAN.to_csv(index=False, **options)


def workbook(change=lambda book: None, **options):
    file = io.BytesIO()
    CLEAN.to_excel(file, index=False, sheet_name="data", **options)
    book = openpyxl.load_workbook(file)
    change(book)
    book.save(file := io.BytesIO())
    return file.getvalue()


def add_notes(book):
    book["data"]["A1"] = "Deaths in 2020"
    book.create_sheet("notes", 0).append(["Compiled in 2021"])


SAME = {
    "plain": TEXT,
    "windows": TEXT.replace("\n", "\r\n").encode("cp1252"),
    "old mac": TEXT.replace("\n", "\r"),
    "byte order mark": TEXT.encode("utf-8-sig"),
    "unicode text": saved(sep="\t").encode("utf-16"),
    "decomposed accents": TEXT.replace("ü", "u\u0308", 1),
    "compressed": gzip.compress(TEXT.encode()),
    "german": saved(sep=";", decimal=",", date_format="%d.%m.%Y").replace(";100", ";1.00"),
    "quoted decimal commas": saved(decimal=","),
    "thousands": re.sub(r",1(00\d),", r',"1,\1",', TEXT),
    "american dates": saved(date_format="%m/%d/%Y"),
    "named months": saved(date_format="%B %d, %Y"),
    "spaces": saved(sep=" ", na_rep="NA"),
    "padded": TEXT.replace(",", " , "),
    "all quoted": saved(quoting=1),
    "quoted and aligned": saved(quoting=1).replace(",", ",   "),
    "aligned by spaces": saved(sep=" ", quoting=1).replace(" ", "   ").replace("\n", " \n "),
    "padded with NUL": TEXT + "\0" * 500,
    "rows of several lengths": TEXT.replace("\n", ",,\n", 3).replace(",,\n", ",\n", 1),
    "minus sign": TEXT.replace(",-", ",\N{MINUS SIGN}"),
    **{f"missing as {mark}": saved(na_rep=mark) for mark in ("NA", "#N/A", ".", "-", "null")},
    "title": "Deaths, by day\n\n" + TEXT,
    "padded title": "Deaths,,,\n,,,\nExported,2021-03-04,,\n" + TEXT,
    "comments": f"# one, two\n{HEADER}\n# three\n{BODY}",
    "separator line": "sep=;\n" + saved(sep=";"),
    "headings": "where,where,what,what\n" + TEXT,
    "empty rows": TEXT.replace("\n", "\n\n,,,\n", 3) + "  \n",
    "trailing separators": TEXT.replace("\n", ",\n"),
    "joined files": TEXT.replace("2020-01-11", f"{HEADER}\n2020-01-11"),
    "parquet": CLEAN.to_parquet(),
    "workbook": workbook(),
    "workbook with notes": workbook(add_notes, startrow=2, startcol=1),
}


@pytest.mark.parametrize("name", SAME)
@pytest.mark.filterwarnings("error")
def test_gives_the_clean_table(read, name):
    assert_clean(read(SAME[name]))


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (TEXT + "Total,,19990,3.5\n", "line 22 was left out as a total"),
        (TEXT + "\nSource: the city,,,\n", "line 23 was left out as a note"),
        (f"{HEADER}\nday,name,count,µg/m3\n{BODY}", "line 2 was left out as units"),
        (TEXT.replace("Zürich", "zürich", 1), "'zürich' was read as 'Zürich'"),
    ],
    ids=range(4),
)
def test_what_is_left_out_or_corrected_is_said(read, text, warning):
    with pytest.warns(UserWarning, match=warning):
        assert_clean(read(text))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (HEADER, "no rows"),
        (BODY, "line 1 holds data.*--header"),
        (TEXT.replace("-2.25", "-2,25"), "line 4 has 5 cells"),
        (TEXT.replace("992,", ""), "line 4 has 3 cells"),
        (TEXT.replace("Genève", '"Genève', 1), "line 3.*quotation mark"),
        ('x\n1\n"2\n' + "3\n" * 70_000, "line 3.*quotation mark"),
        (b"x,y\n" + bytes(range(256)), "as text.*encoding="),
        (saved(sep=";", decimal=",").replace("-2,25", "-2.25"), "'-2.25' in line 4"),
        ("x;y\n1;1,234\n2;2,345\n3;3,456\n", "'1,234' in line 2.*--decimal"),
        ("x;y\n1;987\n2;1.002\n3;1.015\n", "'1.002' in line 3.*--decimal"),
        (workbook()[:2000], "cannot be read as a workbook"),
        (workbook(lambda book: book.copy_worksheet(book.active)), "'data', 'data Copy'.*--sheet"),
        (CLEAN.to_parquet()[:900], "cannot be read as Parquet"),
        (gzip.compress(TEXT.encode())[:90], "decompressed"),
        ("x," * 20_000, "limit"),
    ],
    ids=range(16),
)
def test_is_refused_with_the_cause(read, content, message):
    with pytest.raises(DataError, match=f"table.csv: .*{message}"):
        read(content)


def test_options_settle_what_is_ambiguous(read):
    text = "date;y\n01/02/2020;1,234\n01/03/2020;2,345\n"
    one, other = (
        read(text, decimal=",", date_format="dmy"),
        read(text, decimal=".", date_format="mdy"),
    )
    assert (one["y"].tolist(), one["date"].dt.month.tolist()) == ([1.234, 2.345], [2, 3])
    assert (other["y"].tolist(), other["date"].dt.month.tolist()) == ([1234, 2345], [1, 1])
    assert read(text, decimal=",")["date"].tolist() == ["01/02/2020", "01/03/2020"]
    assert (
        read("m,y\nJan-10,1\nFeb-10,2\n", date_format="%b-%y")["m"].dt.year.tolist() == [2010] * 2
    )
    assert list(read("0,1\n5,6\n7,8\n", header=1)) == ["0", "1"]
    assert list(read("день,y\n1,2\n".encode("cp1251"), encoding="cp1251")) == ["день", "y"]
    assert_clean(read(workbook(lambda book: book.copy_worksheet(book.active)), sheet="data"))


def test_the_index_is_the_files_own_numbering(read):
    table = read('title\n\nnote,y\n"two\nlines",1\n\nb,2\nc,3\n')
    assert (table.index.name, table.index.tolist()) == ("line", [4, 7, 8])
    assert read(SAME["workbook with notes"]).index[0] == 4


def test_utf_8_is_never_taken_for_another_encoding(read):
    assert read("y\n" + "\N{MINUS SIGN}0.28\n" * 70)["y"].tolist() == [-0.28] * 70


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16"])
@pytest.mark.parametrize("name", ["PM10 (µg/m3)", "°C", "décès", "Größe", "ação", "€", "m²", "y"])
@pytest.mark.parametrize("label", ["Bern", "Århus", "Växjö", "São Paulo", "temp °C"])
def test_short_western_files_keep_their_letters(read, encoding, name, label):
    table = read(f"city;{name}\nBern;1\nBern;2\n{label};3\n".encode(encoding))
    assert (table.columns[1], table["city"].iloc[-1]) == (name, label)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8"])
def test_an_accent_far_into_a_file_counts(read, encoding):
    table = read(("city,y\n" + "Bern,1\n" * 50_000 + "Genève,2\n").encode(encoding))
    assert table["city"].iloc[-1] == "Genève"


@pytest.mark.parametrize(
    ("header", "encoding"), [("지점,평균기온(℃)", "cp949"), ("年月日,平均気温(℃)", "cp932")]
)
def test_korean_and_japanese_names_need_no_option(read, header, encoding):
    assert list(read(f"{header}\n1,2\n3,4\n".encode(encoding))) == header.split(",")


def test_quotes_protect_any_separator_and_the_spaces_after_it(read):
    for separator in ",§ ":
        text = 'a|b\n1| "x| ""y"""\n2|z\n'.replace("|", separator)
        assert read(text, separator=separator)["b"].tolist() == [f'x{separator} "y"', "z"]


def test_numbers_are_read_to_the_last_bit(read):
    table = pd.DataFrame({"x": np.random.default_rng(1).normal(size=3000), "n": range(3000)})
    table.loc[2000:2100, "x"] = np.nan
    found = read(table.to_csv(index=False).replace(",2000\n", ",2e+03\n"))
    pd.testing.assert_frame_equal(found.reset_index(drop=True), table, check_exact=True)


def test_a_stray_word_is_kept_for_the_fit_to_refuse(read):
    table = read(saved(sep=";", decimal=",").replace("-2,25", "<0,1"))
    assert table["ozone"].dropna().tolist()[:3] == ["1.234", "<0,1", "-2.0"]


def test_labels_that_only_look_like_something_else(read):
    rows = [f"{c},{g},{10**17 + n},{s}" for n, (c, g, s) in enumerate(
        [("ZA", "AA", "None")] * 9 + [("NA", "Aa", "Total")] * 1 + [("NA", "AA", "Total")]
    )]  # fmt: skip
    table = read("\n".join(["country,genotype,id,sex", *rows]))
    assert table.nunique().tolist() == [2, 2, 11, 2]
    assert table.notna().all(axis=None)


def test_headers_of_r_and_of_histories(read):
    assert list(read(CLEAN.to_csv())) == ["column_1", *CLEAN]
    assert list(read("id,y,0,1,2\n" + "1,2,3,4,5\n" * 5)) == ["id", "y", "0", "1", "2"]


def test_a_row_of_missing_values_is_no_header(read):
    table = read("city,x,y\nBern,1,2\nBern,NA,NA\n" + "Bern,3,4\n" * 4)
    assert (list(table), len(table)) == (["city", "x", "y"], 6)


def test_a_merged_label_belongs_to_each_of_its_rows(read):
    table = read(workbook(lambda book: book.active.merge_cells("B2:B5")))
    assert table["city"].tolist()[:6] == ["Zürich"] * 5 + ["Genève"]


def test_names_stay_text_in_a_spreadsheet():
    table = pd.DataFrame({"@a": [-1.5], "b": ["-x"]}, pd.Index(["=1+1"], name="term"))
    assert csv_text(table) == "term,'@a,b\n'=1+1,-1.5,'-x\n"
