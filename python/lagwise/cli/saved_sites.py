"""A saved fit, and for a pooled one the sites' own fits that go with it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import lagwise
from lagwise.cli.options import FileOptions, by_name, option
from lagwise.cli.results import FIT

if TYPE_CHECKING:
    from lagwise.api.fit import Fit

FitOrRun = Annotated[
    Path,
    typer.Argument(metavar="FIT", help="A saved fit, or the --out folder of a run of many sites."),
]
NEEDS_SITES = (
    "a pooled burden needs the sites' own fits: give the run's folder, or --site NAME=FILE"
)
_BURDEN = "Burden"


class SiteFiles(Mapping[Any, "Fit"]):
    """Each is read when it is asked for, so that only one is in memory."""

    def __init__(self, paths: Mapping[Any, Path]) -> None:
        self._paths = paths

    def __getitem__(self, site: Any) -> "Fit":
        return lagwise.load(self._paths[site])

    def __iter__(self) -> Iterator[Any]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)


@dataclass(frozen=True)
class BurdenInputs:
    site: Annotated[
        list[str] | None,
        option(
            _BURDEN,
            "With a pooled fit, a site's own. May be repeated. By default they are its run's.",
            metavar="NAME=FILE",
        ),
    ] = None
    population: Annotated[
        list[str] | None,
        option(
            _BURDEN,
            "For rates: a number, a column, or NAME=NUMBER for each site or group.",
            metavar="X",
        ),
    ] = None
    exposure: Annotated[
        Path | None,
        option(_BURDEN, "Project under this table's dates and exposures.", metavar="FILE"),
    ] = None
    shift: Annotated[
        list[str] | None,
        option(
            _BURDEN,
            "Project with this added to the exposure, or NAME=NUMBER for each site.",
            metavar="X",
        ),
    ] = None

    def load(self, path: Path) -> "tuple[Fit, SiteFiles | None]":
        from lagwise.api.pooled import Pooled
        from lagwise.sites.destination import sites_folder

        if path.is_dir() and sites_folder(path).is_started:
            if not (path := path / "pooled" / FIT).exists():
                raise ValueError(
                    f"the sites in {path.parents[1]} have no pooled fit; run lagwise fit without "
                    f"--no-pool, or make the folder {path.parent} and save .pool() there as {FIT}"
                )
        elif path.is_dir():
            path /= FIT
        if not isinstance(fit := lagwise.load(path), Pooled):
            if self.site:
                raise ValueError(f"--site goes with a pooled fit, and {path} is a single one")
            return fit, None
        if self.site:
            pairs = [each.partition("=") for each in self.site]
            if not all(file for _, _, file in pairs):
                raise ValueError("--site takes NAME=FILE, such as Leeds=leeds.nc")
            return fit, SiteFiles({name: Path(file) for name, _, file in pairs})
        run = sites_folder(path.absolute().parent.parent)
        paths = {site: run.fit_path(site) for site in fit.sites}
        is_in_run = path.absolute().parent.name == "pooled" and all(
            map(Path.exists, paths.values())
        )
        return fit, SiteFiles(paths) if is_in_run else None

    def options(self, reading: FileOptions) -> dict[str, Any]:
        """Those that were given, as `attributable` takes them."""
        found = {
            "population": self.population and by_name(self.population, "--population"),
            "exposure": self.exposure and reading.read(self.exposure),
            "shift": self.shift and by_name(self.shift, "--shift"),
        }
        return {name: value for name, value in found.items() if value is not None}
