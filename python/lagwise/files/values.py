"""Columns of text become numbers, dates, truth values or labels."""

import re
import unicodedata
import warnings
from typing import Any

import numpy as np
import pandas as pd

from lagwise.files.grid import TEXT
from lagwise.tables.date_text import UnreadableDates, parse_dates
from lagwise.tables.table import Table

_MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null"}
MISSING_NUMBERS = _MISSING | {"none", "missing", "n.a.", "#na", ".", "..", "...", "-", "--", "?"}
MISSING_NUMBERS |= {"no data", "---", "-nan", "+nan", "\N{EN DASH}", "\N{EM DASH}"}
FOOTNOTE_MARKS = "[*#\N{DAGGER}\N{DOUBLE DAGGER}]"

_EXACT_DIGITS = 15
_SPACES = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_THOUSANDS = {".": "," + _SPACES, ",": "." + _SPACES}
_NUMBER = {
    mark: rf"[+-]?((([0-9]+|[1-9][0-9]{{0,2}}([{thousands}][0-9]{{3}})+)([{mark}][0-9]*)?"
    rf"|[{mark}][0-9]+)([eE][+-]?[0-9]+)?|(?i:inf(inity)?))"
    for mark, thousands in _THOUSANDS.items()
}
_PLAIN = r"-?[0-9]+(\.([0-9]{1,2}|[0-9]{4,}))?"  # needs no tidying, and has no thousands
# Such as 01.2020, 2020.01 and 13.30.
_DOTTED_TIME = re.compile(r"\d\d?\.(19|20)\d\d|(19|20)\d\d\.\d\d?|[0-2]?\d\.[0-5][05]")
_FULL_DATE = (
    r".*(\d{4}\D+\d\d?\D+\d|\d\d?\W+\w+\W+\d\d|\d\d?[a-zA-Z]{3}\d\d|[a-z] \d\d?\w*,? \d{4}).*"
)
_CALENDAR_PART = re.compile(
    r"((epi|iso|calendar)_?)?(year|yr|yy|yyyy|quarter|month|mon|mo|mm|week|wk|day|dy|dd|doy|yday"
    r"|hour|hr|hh|minute|(day|week|month|hour)_?of_?(year|month|week|day))"
)


def is_calendar_part(name: object) -> bool:
    """Whether a column is named as a year, month, hour or the like. Those are numbers in each row,
    however they are padded or merged."""
    return bool(_CALENDAR_PART.fullmatch(str(name).lower().replace(" ", "_")))


def convert(
    cells: pd.DataFrame, decimal: str | None, date_format: str | None, has_semicolons: bool
) -> pd.DataFrame:
    """A column with a stray word among its numbers stays text, and is refused only if used."""
    columns = [_Column(name, text) for name, text in cells.items()]
    telling = [each for each in columns if each.decimal_mark and not each.may_be_times]
    marks = {each.decimal_mark for each in [each for each in telling if each.is_sure] or telling}
    decimal = decimal or (marks.pop() if len(marks) == 1 else None)
    converted = {
        place: each.values(decimal, date_format, has_semicolons)
        for place, each in enumerate(columns)
    }
    return pd.DataFrame(converted, copy=False).set_axis(cells.columns, axis=1).set_axis(cells.index)


def as_floats(text: "pd.Series[str]") -> "pd.Series[float]":
    """Arrow rounds correctly, which `pandas.to_numeric` does not."""
    return text.astype("float64[pyarrow]").astype(np.float64)


class _Column:
    """Each distinct text is looked at once."""

    def __init__(self, name: object, cells: "pd.Series[str]") -> None:
        self.name, self.cells = str(name), cells
        # Measurements that hardly repeat take longer to hash than to convert.
        is_varied = cells.head(1000).is_unique and cells.head(1000).str.fullmatch(_PLAIN).all()
        self.codes, distinct = (np.arange(len(cells)), cells) if is_varied else pd.factorize(cells)
        self.text = pd.Series(distinct.array)
        is_plain = self.text.str.fullmatch(_PLAIN)
        plain, others = self.text[is_plain], self.text[~is_plain].str.replace("\N{MINUS SIGN}", "-")
        others = others[~others.str.lower().isin(MISSING_NUMBERS)]
        others = self._without_footnote_marks(others, plain)
        self.present = pd.concat([others, plain])
        # The numbers under each decimal mark.
        self.plain = {".": plain, ",": plain[~plain.str.contains(".", regex=False)]}
        self.untidy = {mark: others[others.str.fullmatch(form)] for mark, form in _NUMBER.items()}
        point, comma = (len(self.plain[mark]) + len(self.untidy[mark]) for mark in ".,")
        self.is_numeric = 2 * max(point, comma) > len(self.present) or self.present.empty
        decided = self.is_numeric and point != comma
        self.decimal_mark = ("." if point > comma else ",") if decided else None
        # One 1.5 among many like 1,234 may be a slip, and then the comma marks no thousands.
        either = set(self.untidy["."].index) & set(self.untidy[","].index)
        unclear = others[[*either]].str.contains("[.,]").sum() if either else 0
        self.is_sure = 5 * abs(point - comma) >= unclear
        self.may_be_times = all(map(_DOTTED_TIME.fullmatch, self.present.array[:1000]))

    def values(
        self, decimal: str | None, date_format: str | None, has_semicolons: bool
    ) -> "pd.Series[Any]":
        if (dates := self._dates_in_digits(date_format)) is not None:
            distinct = dates
        elif self._is_codes():
            distinct = self.present
        elif self.is_numeric:
            mark = (self.is_sure and self.decimal_mark) or decimal or self.decimal_mark
            distinct = self._numbers(mark or self._usual_mark(has_semicolons))
        elif (dates := self._dates(date_format)) is not None:
            distinct = dates
        elif self.present.str.lower().isin(["true", "false"]).all():
            distinct = (self.present.str.lower() == "true").astype("boolean")
        else:
            distinct = self._labels()
        if distinct.dtype == TEXT:
            distinct = distinct.astype(pd.Series([""]).dtype)  # whatever this pandas holds text in
        return distinct.reindex(self.codes).reset_index(drop=True)

    def _without_footnote_marks(
        self, others: "pd.Series[str]", plain: "pd.Series[str]"
    ) -> "pd.Series[str]":
        """Such as that of 11.9*, where all else is numbers and not all are marked."""
        number = r"[+-]?[0-9][0-9.,]*"
        is_marked = others.str.fullmatch(f"{number} ?{FOOTNOTE_MARKS}+")
        is_bare = others.str.fullmatch(number)
        if not (is_marked.any() and (is_marked | is_bare).all() and len(plain) + is_bare.sum()):
            return others
        count, first = np.isin(self.codes, others.index[is_marked]).sum(), others[is_marked].iloc[0]
        message = f"in {self.name!r}, {count:,} numbers such as {first!r} lost their footnote marks"
        warnings.warn(message, stacklevel=6)
        return others.str.replace(f" ?{FOOTNOTE_MARKS}+$", "", regex=True)

    def _is_codes(self) -> bool:
        """Such as postal codes. One 07 beside a 7 is only a number written carelessly."""
        if is_calendar_part(self.name) or not self.present.str.isdecimal().all():
            return False
        widths = self.present.str.len()
        return bool(widths[self.present.str.startswith("0") & (widths > 1)].eq(widths.min()).any())

    def _refuse(self, labels: "pd.Index[Any]", cause: str) -> None:
        table = Table(self.cells.to_frame())
        table.refuse(self.name, np.isin(self.codes, labels), self.cells, cause)

    def _usual_mark(self, has_semicolons: bool) -> str:
        """For a column that both marks fit, in a file whose other columns do not tell."""
        marked = self.untidy["."][self.untidy["."].str.contains("[.,]")]
        # 987 beside 1.234 suggests thousands, and so do semicolons. Otherwise, 1.234 is what most
        # programs write.
        has_hundreds = len(marked) and self.present.str.fullmatch(r"[+-]?\d{2,3}").any()
        if has_hundreds or (len(marked) and has_semicolons) or marked.str.contains(",").any():
            self._refuse(
                marked.index,
                "that mark could separate decimals or thousands; name the decimal mark with "
                "--decimal . or --decimal , (decimal= in Python)",
            )
        return "."

    def _numbers(self, mark: str) -> "pd.Series[Any]":
        tidied = self.untidy[mark].str.replace(rf"^\+|[{_THOUSANDS[mark]}]", "", regex=True)
        plain: pd.Series[str] = pd.concat([self.plain[mark], tidied.str.replace(mark, ".")])
        if len(plain) < len(self.present):
            strays = self.present.drop(plain.index)
            # Python would read 1.5 among decimal commas, or 1_000, without a word.
            if (readable := pd.to_numeric(strays, errors="coerce").notna()).any():
                self._refuse(strays.index[readable], "that is not written like the other numbers")
            return plain.combine_first(strays)
        numbers = as_floats(plain)
        if plain.empty or (numbers != numbers.round()).any() or plain.str.contains(r"\.").any():
            return numbers
        if numbers.abs().max() < 10**_EXACT_DIGITS:
            return numbers.astype(np.int64)
        # Longer whole numbers are identifiers, which a float would round into one another.
        return plain if plain.str.fullmatch(r"-?\d+").all() else numbers

    def _dates(self, date_format: str | None) -> "pd.Series[Any] | None":
        """Dates that are ambiguous or faulty stay text, unless their format was given."""
        sample = self.present.head(20)
        pattern = r".*\d.*" if date_format and "%" in date_format else _FULL_DATE
        if sample.str.fullmatch(pattern).mean() <= 0.5:
            return None
        try:
            return parse_dates(self.present, date_format)
        except UnreadableDates as error:
            if date_format and len(error.labels) < 0.9 * len(self.present):
                self._refuse(error.labels, str(error))
            return None

    def _dates_in_digits(self, date_format: str | None) -> "pd.Series[Any] | None":
        """Under a format such as %y%m. Counts are spared, since every value must spell it."""
        if not (date_format and re.fullmatch("(%[a-zA-Z])+", date_format) and len(self.present)):
            return None
        dates = pd.to_datetime(self.present, format=date_format, errors="coerce")
        is_spelled = dates.dt.strftime(date_format).fillna("") == self.present
        return dates if is_spelled.all() else None

    def _labels(self) -> "pd.Series[str]":
        is_missing = self.text.str.lower().isin(_MISSING)
        if self.text[~is_missing].str.fullmatch("[A-Z]{2}").all():
            is_missing &= self.text != "NA"  # Namibia, or North America
        labels = self.text[~is_missing].str.normalize("NFC")
        return self._without_slips(labels) if len(labels) <= 10_000 else labels

    def _without_slips(self, labels: "pd.Series[str]") -> "pd.Series[str]":
        """One "monday" among many of "Monday" is no new category, and no new series."""
        counts = pd.Series(np.bincount(self.codes)[labels.index]).groupby(labels.to_numpy()).sum()
        usual: dict[str, str] = {}
        corrections = {}
        for label in map(str, counts.sort_values(ascending=False).index):
            key = unicodedata.normalize("NFKC", label).casefold().removesuffix(".")
            meant = usual.setdefault(key, label)
            # In a genotype such as Aa or AaBb, the case is the meaning.
            is_word = len(key) > 2 and (meant.islower() or meant.istitle() or meant.isupper())
            if is_word and counts[meant] > 5 * counts[label]:
                corrections[label] = meant
                warnings.warn(f"in {self.name!r}, {label!r} was read as {meant!r}", stacklevel=6)
        return labels.replace(corrections)
