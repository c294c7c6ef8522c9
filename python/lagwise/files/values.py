"""Columns of text become numbers, dates, truth values or labels."""

import re
import unicodedata
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lagwise.tables.date_text import UnreadableDates, parse_dates
from lagwise.tables.table import Table

_MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null"}
MISSING_NUMBERS = _MISSING | {"none", "missing", "n.a.", "#na", ".", "..", "...", "-", "--", "?"}
MISSING_NUMBERS |= {"\N{EN DASH}", "\N{EM DASH}"}

_EXACT_DIGITS = 15
_SPACES = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_THOUSANDS = {".": "," + _SPACES, ",": "." + _SPACES}
_NUMBER = {
    mark: rf"[+-]?((([0-9]+|[1-9][0-9]{{0,2}}([{thousands}][0-9]{{3}})+)([{mark}][0-9]*)?"
    rf"|[{mark}][0-9]+)([eE][+-]?[0-9]+)?|[iI]nf(inity)?)"
    for mark, thousands in _THOUSANDS.items()
}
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


def convert(cells: pd.DataFrame, decimal: str | None, date_format: str | None) -> pd.DataFrame:
    """A column with a stray word among its numbers stays text, and is refused only if used."""
    columns = [_PlainNumbers.of(text) or _Column(name, text) for name, text in cells.items()]
    marks = {column.decimal_mark for column in columns} - {None}
    decimal = decimal or (marks.pop() if len(marks) == 1 else None)
    converted = {place: each.values(decimal, date_format) for place, each in enumerate(columns)}
    return pd.DataFrame(converted, copy=False).set_axis(cells.columns, axis=1).set_axis(cells.index)


@dataclass(frozen=True)
class _PlainNumbers:
    """The usual column, which Arrow converts in one pass."""

    numbers: "pd.Series[Any]"
    decimal_mark: str | None

    @staticmethod
    def of(cells: "pd.Series[str]") -> "_PlainNumbers | None":
        present = cells.mask(cells.isin(["", "NA"])).reset_index(drop=True)
        try:
            numbers = present.astype("float64[pyarrow]").astype(np.float64)
        except ValueError:
            return None
        if cells.str.contains(".", regex=False).any():
            is_clear = cells.head(1000).str.contains(r"\.(?:\d\d?|\d{4,})$").any()
            return _PlainNumbers(numbers, ".") if is_clear else None
        if numbers.abs().max() >= 10**_EXACT_DIGITS or cells.str.match(r"0\d").any():
            return None
        return _PlainNumbers(
            numbers.astype(np.int64) if (numbers % 1 == 0).all() else numbers, None
        )

    def values(self, decimal: str | None, date_format: str | None) -> "pd.Series[Any]":
        return self.numbers


class _Column:
    """Each distinct text is looked at once."""

    def __init__(self, name: object, cells: "pd.Series[str]") -> None:
        self.name, self.cells = str(name), cells
        self.codes, distinct = pd.factorize(cells)
        self.text = pd.Series(distinct)
        present = self.text[~self.text.str.lower().isin(MISSING_NUMBERS)]
        self.present = present.str.replace("\N{MINUS SIGN}", "-")
        self.fits = {mark: self.present.str.fullmatch(form) for mark, form in _NUMBER.items()}
        point, comma = (int(self.fits[mark].sum()) for mark in ".,")
        self.is_numeric = 2 * max(point, comma) > len(present) or present.empty
        decided = self.is_numeric and point != comma
        self.decimal_mark = ("." if point > comma else ",") if decided else None

    def values(self, decimal: str | None, date_format: str | None) -> "pd.Series[Any]":
        if self._is_codes():
            distinct: pd.Series[Any] = self.present
        elif self.is_numeric:
            distinct = self._numbers(self.decimal_mark or decimal or self._usual_mark())
        elif (dates := self._dates(date_format)) is not None:
            distinct = dates
        elif self.present.str.lower().isin(["true", "false"]).all():
            distinct = (self.present.str.lower() == "true").astype("boolean")
        else:
            distinct = self._labels()
        return distinct.reindex(self.codes).reset_index(drop=True)

    def _is_codes(self) -> bool:
        """Such as postal codes. One 07 beside a 7 is only a number written carelessly."""
        if is_calendar_part(self.name) or not self.present.str.fullmatch("[0-9]+").all():
            return False
        widths = self.present.str.len()
        return bool(widths[self.present.str.match("0.")].eq(widths.min()).any())

    def _refuse(self, labels: "pd.Index[Any]", cause: str) -> None:
        table = Table(self.cells.to_frame())
        table.refuse(self.name, np.isin(self.codes, labels), self.cells, cause)

    def _usual_mark(self) -> str:
        """For a column that both marks fit, in a file whose other columns do not tell."""
        numbers = self.present[self.fits["."]]
        marked = numbers[numbers.str.contains("[.,]")]
        # 987 beside 1.234 suggests thousands. Alone, 1.234 is what most programs write.
        hundreds = numbers.str.fullmatch(r"[+-]?\d{2,3}").any()
        if marked.str.contains(",").any() or (len(marked) and hundreds):
            self._refuse(
                marked.index,
                "that mark could separate decimals or thousands; name the decimal mark with "
                "--decimal . or --decimal , (decimal= in Python)",
            )
        return "."

    def _numbers(self, mark: str) -> "pd.Series[Any]":
        fits = self.fits[mark]
        plain = self.present[fits].str.replace(f"[{_THOUSANDS[mark]}]", "", regex=True)
        plain = plain.str.replace(mark, ".").str.removeprefix("+")
        if not fits.all():
            strays = self.present[~fits]
            # Python would read 1.5 among decimal commas, or 1_000, without a word.
            if (readable := pd.to_numeric(strays, errors="coerce").notna()).any():
                self._refuse(strays.index[readable], "that is not written like the other numbers")
            return pd.concat([plain, strays])
        if plain.empty or not plain.str.fullmatch(r"-?\d+").all():
            return plain.astype("float64[pyarrow]").astype(np.float64)
        # Longer whole numbers are identifiers, which a float would round into one another.
        return plain if plain.str.len().max() > _EXACT_DIGITS else plain.astype(np.int64)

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
