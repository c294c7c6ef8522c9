"""Files that hold nothing but counts."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from lagwise.base.errors import DataError
from lagwise.files.delimited import decode
from lagwise.files.grid import TEXT
from lagwise.files.missing import Missing, MissingCodes
from lagwise.files.values import as_floats

_NUMBER = re.compile(r"[-+]?[\d.]+([eE][-+]?\d+)?|NA|NaN")


def read_bare_counts(
    file: Path, encoding: str | None, missing: Missing = None
) -> "pd.Series[Any] | None":
    """The words of the file, numbered from 1; or None if it starts with a header instead."""
    try:
        text = decode(file.expanduser().read_bytes(), encoding)
    except DataError:  # a workbook, perhaps
        return None
    cells = pd.DataFrame({"counts": text.split()}, dtype=TEXT)
    words = MissingCodes.of(missing).blank_text(cells)["counts"].set_axis(cells.index + 1)
    if len(words) and not _NUMBER.fullmatch(words[1]):
        return None
    try:
        return as_floats(words)
    except ValueError:  # the check of the counts names the word
        return words
