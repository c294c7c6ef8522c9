"""What tells rows apart. A key in several columns goes by one name, such as "site, monitor"."""

import csv
import io
from collections.abc import Container, Sequence
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd

from lagwise.base.errors import DataError

Level = str | int | float | bool


def plain_level(value: object) -> Level:
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return value if isinstance(value, Level) else str(value)


def key_name(columns: Any) -> Any:
    """Of a list of columns. Anything else is left for its own check."""
    if not isinstance(columns, list | tuple) or not all(isinstance(each, str) for each in columns):
        return columns
    if len({*columns}) < len(columns):
        raise ValueError(f"a key names each column once, not {columns!r}")
    if len(columns) < 2:
        return next(iter(columns), None)
    return ", ".join(
        '"{}"'.format(each.replace('"', '""')) if {*each} & {*',"\n'} or each[:1] == " " else each
        for each in columns
    )


def key_columns(name: str | None, known: Container[str]) -> list[str]:
    """A column may itself have a comma in its name."""
    if name is None:
        return []
    if name in known or "," not in str(name):
        return [name]
    parts = next(csv.reader(io.StringIO(name, newline=""), skipinitialspace=True))
    return parts if any(part in known for part in parts) else [name]


def joint_labels(name: str, columns: Sequence["pd.Series[Any]"]) -> "pd.Series[Any]":
    """Such as "Leeds:2", in the order of the columns' own levels. Missing if any of them is."""
    frame = pd.concat(columns, axis=1, ignore_index=True)
    joint = frame.groupby([*frame], observed=True).ngroup().fillna(-1).to_numpy(np.int64)
    found, firsts = np.unique(joint, return_index=True)
    values = (each.take(firsts[found >= 0]).tolist() for each in columns)
    labels = [":".join(str(plain_level(each)) for each in row) for row in zip(*values, strict=True)]
    if len({*labels}) < len(labels):
        raise DataError(f"two combinations of {name} have one label, as their values hold colons")
    return pd.Series(pd.Categorical.from_codes(joint, pd.Index(labels)))
