"""Each target takes any bytes, and may raise only `DataError`. Its seeds are valid inputs."""

import io
import json
import struct
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
import pyreadstat

import lagwise as lw
from lagwise.tables.calendar import build_calendar
from lagwise.tables.steps import Step
from lagwise.tables.table import Table

TESTS = Path(__file__).parents[1] / "python"
_FOLDER = tempfile.TemporaryDirectory()
FILE = Path(_FOLDER.name) / "input"

_OPTIONS: list[dict[str, Any]] = [
    {},
    {"header": 2},
    {"separator": " "},
    {"separator": "§", "encoding": "latin-1"},
    {"decimal": ","},
    {"date_format": "dmy"},
    {"date_format": "%b-%y"},
    {"missing": [-999, "***"]},
]


def tables(data: bytes) -> None:
    """The first byte picks the options."""
    FILE.write_bytes(data[1:])
    lw.read_table(FILE, **_OPTIONS[sum(data[:1]) % len(_OPTIONS)])


def table_seeds() -> Iterator[bytes]:
    for place, path in enumerate(sorted((TESTS / "inputs").iterdir())):
        content = path.read_bytes()
        lines = content.splitlines(keepends=True)
        is_text = path.suffix in (".csv", ".txt")
        yield bytes([place]) + (b"".join(lines[:12] + lines[-4:]) if is_text else content)
    table = pd.DataFrame(
        {"date": pd.date_range("2020", periods=4), "x": [1.5, None, 3, 4], "g": "a"}
    )
    for write in pd.DataFrame.to_parquet, pyreadstat.write_sav, pyreadstat.write_xport:
        write(table, str(FILE))
        yield b"\0" + FILE.read_bytes()
    table.to_excel(book := io.BytesIO())
    yield b"\0" + book.getvalue()


_STEPS = [None, *map(Step.parse, ["day", "hour", "week", "MMWR week", "month", "year", "dekad"])]
_STEPS += map(Step.parse, ["8 days from 1 January", "trading day", "Mon-Sat", "0.25"])
_KEYS = ["t", "t, hour", "year, month, day", "year, week", "year, n", "year, pentad, hour"]


def dates(data: bytes) -> None:
    """Two bytes pick the step and the columns. Then each line is a row, with bars between cells."""
    step, key = _STEPS[sum(data[:1]) % len(_STEPS)], _KEYS[sum(data[1:2]) % len(_KEYS)]
    names, lines = key.split(", "), data[2:].decode(errors="replace").split("\n")
    rows = [(line.split("|") + [""] * len(names))[: len(names)] for line in lines]
    frame = pd.DataFrame(rows, columns=names)
    if sum(data[1:2]) >= 128:
        frame = frame.map(_as_number)
    build_calendar(Table(frame), key, None, step)


def _as_number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan


def date_seeds() -> Iterator[bytes]:
    formats = ["%Y-%m-%d", "%d.%m.%y", "%B %d, %Y %I:%M %p", "%Y-%m-%dT%H:%M+01:00", "%G-W%V"]
    formats += ["%Y%m%d", "%Y%j", "%G%V", "%Y.%m", "%YQ1", "%b-%y", "%d", "%Y年%m月%d日"]
    keyed = [(0, each) for each in formats] + [(1, "%F|%H:%M"), (2, "%Y|%b|%d"), (3, "%G|%V")]
    for key, spelling in (*keyed, (4, "%Y|%m"), (5, "%Y|%d|%H%M")):
        for frequency in "D", "W", "SMS":
            times = pd.date_range("2020-11-20", periods=9, freq=frequency).strftime(spelling)
            yield bytes([0, key + 132 * (frequency == "W")]) + "\n".join(times).encode()


_SAVED = sorted(TESTS.glob("saved/format_*/*.nc"))
_EDIT = struct.Struct("<IH")
_VALUES = [None, True, 0, -1, 2**63, 1e308, float("nan"), "", "x", "y ~ (", [], {}, [[]], [0, 0, 0]]


def loader(data: bytes) -> None:
    """Two bytes pick a kept fit and what to damage, and each further six make one edit. Checksums
    stop most damaged bytes early, so half of the inputs edit the description instead."""
    content = bytearray(_SAVED[sum(data[:1]) % len(_SAVED)].read_bytes())
    edits = [*_EDIT.iter_unpack(data[2 : 2 + min(len(data[2:]) // _EDIT.size, 8) * _EDIT.size])]
    if edits_bytes := sum(data[1:2]) % 2:
        for place, value in edits:
            content[place % len(content)] = value % 256
    FILE.write_bytes(content)
    if not edits_bytes:
        with h5py.File(FILE, "r+") as file:
            group = file["lagwise"]
            places = [*_places(description := json.loads(group["description"][...].tobytes()))]
            values = [json.dumps(each) for each in _VALUES]
            for place, value in edits:
                (holder, key), (other, its_key) = (places[n % len(places)] for n in (place, value))
                text = values[value // 2 % len(values)] if value % 2 else json.dumps(other[its_key])
                holder[key] = json.loads(text)
            del group["description"]
            group["description"] = np.frombuffer(json.dumps(description).encode(), np.uint8)
    lw.load(FILE)


def _places(value: Any) -> Iterator[tuple[Any, Any]]:
    keys = range(len(value)) if isinstance(value, list) else value if type(value) is dict else ()
    for key in keys:
        yield value, key
        yield from _places(value[key])


def loader_seeds() -> Iterator[bytes]:
    for place in range(len(_SAVED)):
        yield bytes([place, place]) + _EDIT.pack(1009 * place, place)


TARGETS: dict[str, tuple[Callable[[bytes], None], Callable[[], Iterator[bytes]]]] = {
    "tables": (tables, table_seeds),
    "dates": (dates, date_seeds),
    "loader": (loader, loader_seeds),
}
