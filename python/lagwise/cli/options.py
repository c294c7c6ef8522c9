"""The commands' arguments and options. Each dataclass is a group of options."""

from collections.abc import Callable, Container, Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

if TYPE_CHECKING:
    import pandas as pd

    from lagwise.mcmc.sampling import SamplingOptions

_FILE = "File (needed only where it is ambiguous)"
_SITES = "Many sites"


def option(panel: str, text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel)


def names_listed(given: Iterable[str] | None, known: Container[Any] = ()) -> list[str]:
    """From an option that may be repeated, and may list several with commas."""
    parts = ([each] if each in known else each.split(",") for each in given or ())
    return [name.strip() for names in parts for name in names]


def by_name(given: list[str], name: str, read: Callable[[str], float | str] = float) -> Any:
    """One value, or from `leeds=2` and the like a mapping. Text that is a number becomes one."""

    def value(text: str) -> float | str:
        try:
            return read(text)
        except ValueError:
            return text

    if len(given) == 1 and "=" not in given[0]:
        return value(given[0])
    if not all("=" in each for each in given):
        raise ValueError(f"{name} takes one value, or NAME=VALUE for each")
    pairs = [each.rpartition("=") for each in given]
    if len(found := {key.strip(): value(text) for key, _, text in pairs}) < len(pairs):
        raise ValueError(f"{name} has a name twice")
    return found


TableFile = Annotated[
    Path,
    typer.Argument(metavar="FILE", help="A CSV, TSV, Parquet, Excel, Stata, SPSS, SAS or R file."),
]
FitFile = Annotated[
    Path, typer.Argument(metavar="FIT", help="A saved fit, such as results/fit.nc.")
]
Overwrite = Annotated[bool, option("Output", "Replace files that exist.", "--overwrite")]
IntervalLevel = Annotated[float, option("Output", "The probability in each interval.", metavar="P")]
Seed = Annotated[int | None, option("Sampling", "Makes the draws repeatable.", metavar="N")]


@dataclass(frozen=True)
class FileOptions:
    sheet: Annotated[str | None, option(_FILE, "The workbook's sheet.", metavar="NAME")] = None
    header: Annotated[
        int | None, option(_FILE, "The line that has the columns' names.", metavar="N")
    ] = None
    separator: Annotated[
        str | None, option(_FILE, "The character between cells, or 'tab'.", metavar="MARK")
    ] = None
    decimal: Annotated[
        str | None, option(_FILE, "The decimal mark, for numbers such as 1,234.", metavar=".|,")
    ] = None
    date_format: Annotated[
        str | None, option(_FILE, "dmy, mdy, ymd, or such as '%b-%y'.", metavar="FORMAT")
    ] = None
    encoding: Annotated[
        str | None, option(_FILE, "If not UTF-8, UTF-16 or Windows-1252.", metavar="NAME")
    ] = None
    missing_code: Annotated[
        list[str] | None,
        option(_FILE, "A value that means missing, such as -999. May be repeated.", metavar="X"),
    ] = None

    @property
    def options(self) -> dict[str, Any]:
        """The keyword arguments of `read_table`."""
        options = asdict(self)
        options["missing"] = options.pop("missing_code")
        return options

    def read(self, file: Path) -> "pd.DataFrame":
        from lagwise.files.reading import read_table

        return read_table(file, **self.options)

    def companion(self, file: Path | None) -> "pd.DataFrame | None":
        from lagwise.files.reading import read_companion

        return None if file is None else read_companion(file, self.options)


@dataclass(frozen=True)
class Sampler:
    seed: Seed = None
    chains: Annotated[int, option("Sampling", "The number of chains.", metavar="N")] = 4
    draws: Annotated[int, option("Sampling", "Draws kept from each chain.", metavar="N")] = 1000
    warmup: Annotated[
        int | None, option("Sampling", "Burn-in: draws discarded from each chain.", metavar="N")
    ] = None
    threads: Annotated[
        int | None, option("Sampling", "By default, one for each core.", metavar="N")
    ] = None
    sampler: Annotated[
        str | None,
        option("Sampling", "Such as nuts or gibbs, if the model has it.", metavar="NAME"),
    ] = None
    progress: Annotated[
        bool | None, option("Sampling", "By default, long fits show a bar on a terminal.")
    ] = None
    check: Annotated[bool, option("Sampling", "Check that the chains converged.")] = True

    @property
    def options(self) -> "SamplingOptions":
        """The keyword arguments of any fitting call."""
        return cast("SamplingOptions", asdict(self))


@dataclass(frozen=True)
class ManySites:
    by: Annotated[
        str | None,
        option(
            _SITES,
            "Fit each site that this column names, then pool them. FILE may be a folder. With "
            "--out, the same command resumes a run.",
            metavar="COLUMN",
        ),
    ] = None
    scheduler: Annotated[
        str | None, option(_SITES, "Fit the sites on this Dask cluster.", metavar="ADDRESS")
    ] = None
    pool: Annotated[bool, option(_SITES, "Pool the sites once they are fitted.")] = True

    def __post_init__(self) -> None:
        if self.by is None and (self.scheduler or not self.pool):
            raise ValueError("--scheduler and --no-pool need --by")


@dataclass(frozen=True)
class Pooling:
    predictors: Annotated[
        Path | None,
        option(
            "Pooling",
            "A table with a row for each site, for a meta-regression on its columns.",
            metavar="FILE",
        ),
    ] = None
    levels: Annotated[
        str | None,
        option("Pooling", "Its column of the larger units, such as countries.", metavar="COLUMN"),
    ] = None
    percentiles: Annotated[
        bool | None,
        option("Pooling", "Whether sites are matched by percentile of exposure, or by its value."),
    ] = None

    def options(self, reading: FileOptions) -> dict[str, Any]:
        """The keyword arguments of `pool`."""
        predictors = replace(reading, date_format=None).companion(self.predictors)
        return asdict(self) | {"predictors": predictors}
