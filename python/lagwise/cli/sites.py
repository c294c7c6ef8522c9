"""`lagwise fit --by`: the same model at many sites, and their pooled result."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lagwise.cli.console import NOT_CONVERGED, exit_unless_converged, note, show
from lagwise.cli.model import Model
from lagwise.cli.options import Reading, Sampler, option
from lagwise.cli.outputs import claim
from lagwise.cli.results import Effects, ResultFolder

if TYPE_CHECKING:
    import pandas as pd

    from lagwise.api.pooled import Pooled
    from lagwise.pooling.totals import Comparison
    from lagwise.sites.collection import Sites
    from lagwise.sites.destination import Destination

SITES_FAILED = 4

_PANEL = "Many sites"
_ONLY_POOLED = ("pooled/totals.csv", "pooled/forest.png")


@dataclass(frozen=True)
class ManySites:
    by: Annotated[
        str | None,
        option(
            _PANEL,
            "Fit each site that this column names, then pool them. FILE may be a folder. With "
            "--out, the same command resumes a run.",
            metavar="COLUMN",
        ),
    ] = None
    scheduler: Annotated[
        str | None, option(_PANEL, "Fit the sites on this Dask cluster.", metavar="ADDRESS")
    ] = None
    predictors: Annotated[
        Path | None,
        option(
            _PANEL, "A table with a row for each site, to explain how they differ.", metavar="FILE"
        ),
    ] = None
    pool: Annotated[bool, option(_PANEL, "Pool the sites once they are fitted.")] = True

    def __post_init__(self) -> None:
        if self.by is None and (self.scheduler or self.predictors or not self.pool):
            raise ValueError("--scheduler, --predictors and --no-pool need --by")
        if self.predictors and not self.pool:
            raise ValueError("--predictors are for pooling, so they cannot go with --no-pool")

    def run(
        self,
        file: Path,
        formula: str,
        model: Model,
        effects: Effects,
        folder: ResultFolder,
        sampler: Sampler,
        reading: Reading,
    ) -> None:
        from lagwise.pooling.names import listed
        from lagwise.sites.destination import locked
        from lagwise.sites.many import fit_sites
        from lagwise.sites.sources import open_input

        assert self.by is not None
        replaced = self._check(effects, folder)
        predictors = (
            None if self.predictors is None else _for_predictors(reading).read(self.predictors)
        )
        table = open_input(file, reading.options)
        specification = model.specification(formula, () if isinstance(table, Path) else table)
        with locked(folder.out, folder.overwrite) as destination:
            with _executor(self.scheduler) as executor:
                sites = fit_sites(
                    specification,
                    table,
                    sampler.options,
                    by=self.by,
                    subset=model.subset,
                    reading=reading.options,
                    scope={},
                    executor=executor,
                    destination=destination,
                )
            for path in replaced:
                path.unlink(missing_ok=True)
            if destination:
                _write_status(sites, destination)
            (note if self.pool else show)(sites)

            pooled = None
            if self.pool and len(sites) > 1 and next(iter(sites.summaries.values())).terms:
                options: Any = {**sampler.options, "sampler": None}
                pooled = sites.pool(predictors, **options)
                _present(pooled, effects, folder.out)
            elif self.pool:
                note("Nothing was pooled: that takes two fitted sites and a dl() term.")
        if sites.failures:
            note(f"lagwise: not fitted: {listed(sites.failures)}.")
            raise typer.Exit(SITES_FAILED)
        exit_unless_converged(*[pooled] if pooled else [])
        if sites.problems:
            raise typer.Exit(NOT_CONVERGED)

    def _check(self, effects: Effects, folder: ResultFolder) -> list[Path]:
        """Gives the files of a single fit that this run replaces."""
        from lagwise.sites.destination import POOLED, STATUS, sites_folder

        if not self.pool and (folder.out is None or effects.csv):
            raise ValueError("--no-pool only saves the fits, so it needs --out and takes no --csv")
        if folder.out is None:
            return []
        is_resumed = sites_folder(folder.out).is_started
        is_single = not is_resumed and (folder.out / "fit.nc").exists()
        # A single fit has the files of the pooled one, but at the top of the folder.
        single = [folder.out / Path(name).name for name in POOLED if name not in _ONLY_POOLED]
        replaced = single if is_single else []
        paths = [folder.out / name for name in (STATUS, *POOLED)]
        claim(*replaced, *paths, overwrite=folder.overwrite or is_resumed)
        return replaced


def _for_predictors(reading: Reading) -> Reading:
    """It is another file, so only the options that describe its source's habits carry over."""
    return Reading(
        decimal=reading.decimal, encoding=reading.encoding, missing_code=reading.missing_code
    )


@contextmanager
def _executor(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("--scheduler needs Dask: pip install 'lagwise[dask]'") from None
    with Client(address, set_as_default=False) as client:  # type: ignore[no-untyped-call]
        yield client


def _write_status(sites: "Sites", destination: "Destination") -> None:
    import pandas as pd

    from lagwise.files.writing import csv_text, write_csv
    from lagwise.sites.destination import STATUS, STATUS_COLUMNS

    rows = {
        site: (
            "not converged" if summary.problems else "fitted",
            summary.rows.used,
            f"sites/{sites.path(site).name}",
            " ".join(summary.problems),
        )
        for site, summary in sites.summaries.items()
    } | {site: ("failed", 0, "", why) for site, why in sites.failures.items()}
    index = pd.Index(list(rows), name=sites.by)
    text = csv_text(table := pd.DataFrame(rows.values(), index, STATUS_COLUMNS))
    path = destination.out / STATUS
    is_unchanged = path.is_file() and path.read_bytes() == text.encode()
    if not is_unchanged or len(sites.reused) < len(sites):
        destination.remove_pooled()  # it pools the sites as they were before
    write_csv(table, path)


def _present(pooled: "Pooled", effects: Effects, out: Path | None) -> None:
    import pandas as pd

    from lagwise.report.sites import site_comparisons

    comparisons = site_comparisons(
        pooled.data, replace(effects.scale(pooled), ratio=bool(effects.ratio))
    )
    names = [each.question.term for each in comparisons]
    totals = pd.concat([each.improved for each in comparisons], keys=names, names=["term"])
    if len(pooled.terms) == 1:
        totals = totals.droplevel("term")
    if out:
        _write_pooled(pooled, totals, comparisons[0], effects, out)
    effects.show(pooled)
    if not effects.csv:
        measure = "ratio" if effects.ratio else "effect"
        show(f"\nEach site's {measure} over all lags, improved by the other sites:")
        show(totals.to_string(float_format="{:.4g}".format, max_rows=60))


def _write_pooled(
    pooled: "Pooled", totals: "pd.DataFrame", plotted: "Comparison", effects: Effects, out: Path
) -> None:
    from lagwise.files.writing import write_csv, write_png
    from lagwise.plots.forest import plot_forest
    from lagwise.sites.destination import FIT, FOREST, REPORT, STATUS, TABLES

    (out / "pooled").mkdir(exist_ok=True)
    pooled.save(out / FIT)
    curves = effects.curves(pooled), effects.curves(pooled, cumulative=True)
    tables = pooled.summary(effects.level), *curves, effects.responses(pooled), totals
    for name, table in zip(TABLES, tables, strict=True):
        if table is not None:
            write_csv(table, out / name)
    write_png(plot_forest(pooled.data, plotted), out / FOREST, dpi=150)
    effects.report(pooled, out / REPORT)
    note(f"Wrote {out / STATUS}, the sites' fits in {out / 'sites'}, and {out / 'pooled'}.")
