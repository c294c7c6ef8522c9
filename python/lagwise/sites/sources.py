"""Where each site's rows are: in the caller's table, or in files that a worker reads."""

import os
import re
import warnings
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from lagwise.base.errors import DataError
from lagwise.files.missing import MissingCodes
from lagwise.files.reading import read_table
from lagwise.tables.date_text import MONTHS
from lagwise.tables.joining import about_exposures
from lagwise.tables.levels import Level, as_levels
from lagwise.tables.table import Table, as_frame

_PARQUET = (".parquet", ".parq", ".pq")
_SUFFIXES: tuple[str, ...] = (*_PARQUET, ".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls", ".ods")
_SUFFIXES += (".dta", ".sav", ".zsav", ".sas7bdat", ".xpt", ".rds")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class InTable:
    rows: pd.DataFrame
    subset: Any

    def read(self) -> pd.DataFrame:
        return self.rows


@dataclass(frozen=True)
class InFiles:
    """`paths` gives each file the columns that its folders' names stand for."""

    paths: Mapping[Path, Mapping[str, Level | None]]
    by: str
    only: Level | None  # the site, if the files hold others too
    reading: Mapping[str, Any]
    subset: str | None

    def read(self) -> pd.DataFrame:
        parts = [self._read(path).assign(**columns) for path, columns in self.paths.items()]
        if len(parts) == 1:
            return parts[0]
        return pd.concat(parts, ignore_index=not all(_holds_data(part.index) for part in parts))

    def _read(self, path: Path) -> pd.DataFrame:
        table = read_table(path, **self.reading)
        if self.only is not None:
            sites = as_levels(Table(table).column(self.by))
            code = [*map(str, sites.categories)].index(str(self.only))
            return table.iloc[np.flatnonzero(sites.codes == code)]
        whole = Table(table)
        if self.by in whole.names and (count := whole.column(self.by).nunique()) > 1:
            raise DataError(
                f"{path} has {count:,} values of {self.by!r}, but each file of a folder is one "
                "site; split it, or join all the files into one table"
            )
        return table


@dataclass(frozen=True)
class Joined:
    """A site's rows with its exposures, or None if that table has only other sites'."""

    rows: InTable | InFiles
    exposures: pd.DataFrame | None

    @property
    def subset(self) -> Any:
        return self.rows.subset

    def read(self) -> pd.DataFrame:
        if self.exposures is None:
            raise DataError("exposures= has no row for this site")
        return self.rows.read()


Source = InTable | InFiles | Joined


def with_exposures(
    sources: Mapping[Level, Any], exposures: pd.DataFrame, by: str, columns: Collection[str]
) -> dict[Level, Source]:
    """Each site gets its own rows of `columns`, or all of them if the table names no site."""
    if by not in Table(exposures).names:
        shared = exposures.loc[:, [str(name) in columns for name in exposures.columns]]
        return {site: Joined(source, shared) for site, source in sources.items()}
    with about_exposures():
        parts = split_table(exposures, by, None, columns, has_time=True)
    own = {str(site): part.read() for site, part in parts.items()}
    return {site: Joined(source, own.get(str(site))) for site, source in sources.items()}


def _holds_data(index: "pd.Index[Any]") -> bool:
    """As opposed to the numbers of a file's lines or rows."""
    return index.names not in ([None], ["line"]) or index.dtype.kind not in "iu"


def open_input(table: Any, reading: Mapping[str, Any]) -> pd.DataFrame | Path:
    """The table, or the folder whose files the workers will read."""
    if not isinstance(table, str | os.PathLike):
        return as_frame(table)
    path = Path(table).expanduser().absolute()
    return path if path.is_dir() else read_table(table, **reading)


def first_table(sources: Mapping[Level, Source]) -> pd.DataFrame:
    """That of the first site that can be read, to learn the columns' names."""
    causes = {}
    for site, source in sources.items():
        try:
            with warnings.catch_warnings(action="ignore"):  # its worker gives them
                return source.read()
        except (DataError, OSError) as error:
            causes[site] = error
    site, why = next(iter(causes.items()))
    raise DataError(f"no site could be fitted. At {site!r}: {why}")


def _sites(table: Table, by: str) -> "pd.Categorical[Any]":
    column = table.column(by)
    sites = as_levels(column)
    table.require(by, sites.codes >= 0, column, "each row needs the name of its site")
    return sites


def split_table(
    frame: pd.DataFrame, by: str, subset: Any, columns: Collection[str], *, has_time: bool
) -> dict[Level, Source]:
    """Each site's rows of `columns`. Without a time, an empty row is a missing step of each site
    that has rows on both sides of it."""
    table = Table(frame)
    is_empty = table.column(by).isna().to_numpy(copy=True)
    is_empty[is_empty] = frame[is_empty].isna().all(axis=1)
    filled, empty = np.flatnonzero(~is_empty), np.flatnonzero(is_empty & (not has_time))
    sites = _sites(table.select(filled), by)
    flags = None if isinstance(subset, str | None) else np.asarray(table.align("subset", subset))
    frame = frame.loc[:, [str(name) in columns for name in frame.columns]]
    order = filled[np.argsort(sites.codes, kind="stable")]
    ends = np.cumsum(np.bincount(sites.codes))
    found: dict[Level, Source] = {}
    for site, rows in zip(sites.categories, np.split(order, ends[:-1]), strict=True):
        if len(gaps := empty[slice(*empty.searchsorted(rows[[0, -1]]))]):
            rows = np.union1d(rows, gaps)
        is_run = rows[-1] - rows[0] + 1 == len(rows)  # a slice of the table costs no memory
        part = frame.iloc[rows[0] : rows[-1] + 1] if is_run else frame.iloc[rows]
        found[site] = InTable(part, subset if flags is None else flags[rows])
    return found


def search_folder(
    folder: Path, by: str, subset: Any, reading: Mapping[str, Any]
) -> dict[Level, Source]:
    if not isinstance(subset, str | None):
        raise ValueError("with a folder, subset= must be an expression, such as 'year > 1990'")
    paths: dict[Level, dict[Path, Mapping[str, Level | None]]] = defaultdict(dict)
    sharing: set[Level] = set()
    for path, columns in _table_files(folder, {}).items():
        if by in columns:
            if (site := columns[by]) is None:
                raise DataError(f"the rows of {path} have no {by!r}; each needs its site's name")
            paths[site][path] = columns
        elif inside := _sites_in_parquet(path, by, reading):
            sharing.update(inside)
            for site in inside:
                paths[site][path] = columns
        elif columns:
            raise DataError(f"{path} has no column {by!r}, and no folder named {by}=...")
        elif (site := _level(Path(path.name.removesuffix(".gz")).stem)) in paths:
            raise DataError(f"{next(iter(paths[site]))} and {path} are both the site {site!r}")
        else:
            paths[site][path] = {}
    if not paths:
        raise DataError(f"{folder} has no table: no file ends in {', '.join(_SUFFIXES)}")
    return {
        site: InFiles(paths[site], by, site if site in sharing else None, reading, subset)
        for site in sorted(paths, key=lambda site: (isinstance(site, str), site))
    }


def _table_files(
    folder: Path, columns: dict[str, Level | None]
) -> dict[Path, dict[str, Level | None]]:
    """Those of the folder and its partitions, such as `city=Leeds`, less hidden and lock files."""
    found: dict[Path, dict[str, Level | None]] = {}
    for path in sorted(folder.iterdir(), key=lambda path: _in_counting_order(unquote(path.name))):
        if path.name.startswith((".", "_", "~$")):
            continue
        if path.is_dir() and "=" in path.name:
            name, value = map(unquote, path.name.split("=", 1))
            level = None if value == _NO_VALUE else _level(value)
            found |= _table_files(path, {**columns, name: level})
        elif not path.is_dir() and path.name.lower().removesuffix(".gz").endswith(_SUFFIXES):
            found[path] = columns
    return found


def _in_counting_order(name: str) -> tuple[str, list[str | float], str]:
    """A key by which `month=2` precedes `month=10`, `part-2` `part-10`, and `Mar` `Apr`."""
    column, _, value = name.rpartition("=")
    value = str(MONTHS.get(value.lower(), value))
    if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", value):
        return column, ["", float(value), ""], name
    pieces = re.split(r"([0-9]+)", value)
    return column, [float(piece) if odd % 2 else piece for odd, piece in enumerate(pieces)], name


def _level(name: str) -> Level:
    return int(name) if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) else name


def _sites_in_parquet(path: Path, by: str, reading: Mapping[str, Any]) -> list[Level]:
    """Reads only that column. A damaged file is left for its worker to report."""
    if path.suffix.lower() not in _PARQUET:
        return []
    try:
        with parquet.ParquetFile(path) as file:
            if by not in file.schema_arrow.names:
                return []
            column = file.read([by]).to_pandas(ignore_metadata=True)
    except (pa.ArrowException, OSError):
        return []
    try:
        sites = _sites(Table(MissingCodes.of(reading.get("missing")).blank(column)), by).categories
    except DataError as error:
        raise DataError(f"{path}: {error}") from None
    return list(sites)
