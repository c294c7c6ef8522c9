"""Processor time to read a CSV, and to find the step of each kind of time column.

python benchmarks/reading.py [ROWS]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import lagwise as lw
from lagwise.design.calendar import build_calendar
from lagwise.design.table import Table


def measure(title, function, *arguments):
    started = time.process_time()
    function(*arguments)
    print(f"{title:<28}{time.process_time() - started:6.2f} s")


def main(rows):
    hours = pd.Series(pd.date_range("1910", periods=rows, freq="h"))
    text = hours.astype(str)
    columns = {
        "whole numbers": np.arange(rows),
        "timestamps": hours,
        "timestamps with a zone": hours.dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin"),
        "ISO text": text,
        "ISO text with offsets": text + "+01:00",
        "day-first text": text.str[8:10] + "/" + text.str[5:7] + "/" + text.str[:4] + text.str[10:],
    }
    for title, values in columns.items():
        measure(title, build_calendar, Table(pd.DataFrame({"t": values})), "t", None, None)

    table = pd.DataFrame(np.random.default_rng(1).normal(size=(rows, 5)), columns=list("abcde"))
    with tempfile.TemporaryDirectory() as folder:
        table.assign(time=text).to_csv(path := Path(folder, "table.csv"), index=False)
        measure("read_table, six columns", lw.read_table, path)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
