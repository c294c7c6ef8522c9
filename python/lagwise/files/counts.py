"""Files that hold nothing but counts."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lagwise.errors import DataError
from lagwise.files.delimited import decode

_STARTS_WITH_NUMBER = re.compile(r"\s*([-+]?[\d.]+([eE][-+]?\d+)?(\s|$)|NA\s|$)")


def read_bare_counts(file: Path, encoding: str | None) -> "pd.Series[Any] | None":
    """The words of the file, numbered from 1; or None if it starts with a header instead."""
    try:
        text = decode(file.expanduser().read_bytes(), encoding)
    except DataError:  # a workbook, perhaps
        return None
    if not _STARTS_WITH_NUMBER.match(text):
        return None
    words = text.split()
    index = pd.RangeIndex(1, len(words) + 1)
    try:
        counts = pd.Series(np.array(words, dtype=float), index)
    except ValueError:  # the check of the counts names the word
        counts = pd.Series(words, index)
    return counts
