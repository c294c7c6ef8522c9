"""Files that hold nothing but counts."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lagwise.base.errors import DataError
from lagwise.files.delimited import decode
from lagwise.files.missing import Missing, MissingCodes

_NUMBER = re.compile(r"[-+]?[\d.]+([eE][-+]?\d+)?|NA|NaN")


def read_bare_counts(
    file: Path, encoding: str | None, missing: Missing = None
) -> "pd.Series[Any] | None":
    """The words of the file, numbered from 1; or None if it starts with a header instead."""
    try:
        text = decode(file.expanduser().read_bytes(), encoding)
    except DataError:  # a workbook, perhaps
        return None
    cells = pd.DataFrame({"counts": text.split()}, dtype=str)
    words = MissingCodes.of(missing).blank_text(cells)["counts"].tolist()
    if words and not _NUMBER.fullmatch(words[0]):
        return None
    index = pd.RangeIndex(1, len(words) + 1)
    try:
        counts = pd.Series(np.array(words, dtype=float), index)
    except ValueError:  # the check of the counts names the word
        counts = pd.Series(words, index)
    return counts
