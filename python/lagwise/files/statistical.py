"""The files of Stata, SPSS, SAS and R. Each library is imported only when it is needed."""

import io
import re
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from lagwise.base.errors import DataError
from lagwise.files.grid import check_size


def _stata(data: bytes, encoding: str | None) -> Any:
    return pd.read_stata(io.BytesIO(data), convert_categoricals=False)


def _through_readstat(function: str) -> Callable[[bytes, str | None], Any]:
    def read(data: bytes, encoding: str | None) -> Any:
        import pyreadstat

        options = {"encoding": encoding, "dates_as_pandas_datetime": True}
        return getattr(pyreadstat, function)(io.BytesIO(data), **options)[0]

    return read


def _r_times(seconds: Any, attributes: Mapping[str, Any]) -> Any:
    """Without a zone of its own, a time is in UTC."""
    times = pd.to_datetime(pd.array(seconds, "Float64"), unit="s", utc=True)
    return times.tz_convert(str(attributes.get("tzone", [""])[0]) or "UTC")


def _r(data: bytes, encoding: str | None) -> Any:
    import rdata

    classes = {
        **rdata.conversion.DEFAULT_CLASS_MAP,
        "Date": lambda days, _: pd.to_datetime(pd.array(days, "Float64"), unit="D"),
        "POSIXct": _r_times,
    }
    with warnings.catch_warnings(action="ignore"):  # of each class that it does not know
        parsed = rdata.parser.parse_data(data)
        return rdata.conversion.convert(parsed, classes, default_encoding=encoding or "utf-8")


_FORMATS = [
    (rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01", "Stata", _stata),
    (rb"\$FL[23]", "SPSS", _through_readstat("read_sav")),
    (rb"\0{12}\xc2\xea\x81\x60", "SAS", _through_readstat("read_sas7bdat")),
    (rb"HEADER RECORD\*{7}LIB", "SAS", _through_readstat("read_xport")),
    (rb"RD[XA][23]\n|X\n\0\0\0[\2\3]", "R", _r),
]


def read_statistical(data: bytes, sheet: str | None, encoding: str | None) -> pd.DataFrame | None:
    """None if it is no such file. Labelled numbers stay numbers, as they are in those programs."""
    for start, program, read in _FORMATS:
        if re.match(start, data):
            try:
                found = read(data, encoding)
            except Exception as error:  # these libraries raise all kinds on a damaged file
                raise DataError(f"it cannot be read as a file of {program} ({error})") from None
            return _tidied(_one_table(found, sheet))
    return None


def _one_table(found: Any, sheet: str | None) -> pd.DataFrame:
    """An R workspace may hold several."""
    named = found if isinstance(found, Mapping) else {"": found}
    tables = {str(name): each for name, each in named.items() if isinstance(each, pd.DataFrame)}
    if sheet in tables or (len(tables) == 1 and (sheet is None or "" in tables)):
        return tables.get(str(sheet), next(iter(tables.values())))
    if not tables:
        raise DataError("it holds no data frame")
    names = str([*tables])[1:-1]
    raise DataError(f"it holds the data frames {names}; choose one with --sheet (sheet= in Python)")


def _tidied(table: pd.DataFrame) -> pd.DataFrame:
    """With rows numbered from 1. To these programs, empty text is missing."""
    check_size(*table.shape)
    table = table.set_axis(pd.RangeIndex(1, len(table) + 1)).rename(columns=str)
    for place, dtype in enumerate(table.dtypes):
        if pd.api.types.is_string_dtype(dtype) and not isinstance(dtype, pd.CategoricalDtype):
            column = table.iloc[:, place]
            table.isetitem(place, column.mask(column.isin([""])).array)
    return table
