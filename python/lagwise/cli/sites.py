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

    from lagwise.sites.collection import Sites
    from lagwise.sites.pooled import Pooled
    from lagwise.sites.totals import Comparison

SITES_FAILED = 4

_PANEL = "Many sites"
_STATUS = "sites.csv"
_TABLES = ("summary.csv", "curve.csv", "cumulative.csv", "response.csv", "totals.csv")
_FIT, _FOREST, _REPORT = "pooled/fit.nc", "pooled/forest.png", "pooled/report.html"
_POOLED = (*(f"pooled/{name}" for name in _TABLES), _FIT, _FOREST, _REPORT)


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
        from lagwise.sites.many import fit_sites
        from lagwise.sites.names import listed
        from lagwise.sites.sources import columns_of, find_sites

        assert self.by is not None
        self._check(effects, folder)
        predictors = (
            None if self.predictors is None else _for_predictors(reading).read(self.predictors)
        )
        sources = find_sites(file, self.by, model.subset, reading.options)
        specification = model.specification(formula, columns_of(sources))
        with _executor(self.scheduler) as executor:
            sites = fit_sites(
                specification,
                sources,
                sampler.options,
                by=self.by,
                scope={},
                executor=executor,
                out=folder.out,
            )
        if folder.out:
            _write_status(sites, folder.out)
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

    def _check(self, effects: Effects, folder: ResultFolder) -> None:
        from lagwise.sites.folder import Folder

        if not self.pool and (folder.out is None or effects.csv):
            raise ValueError("--no-pool only saves the fits, so it needs --out and takes no --csv")
        if folder.out:
            is_resumed = Folder.at(folder.out).is_started
            paths = [folder.out / name for name in (_STATUS, *_POOLED)]
            claim(*paths, overwrite=folder.overwrite or is_resumed)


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


def _write_status(sites: "Sites", out: Path) -> None:
    import pandas as pd

    from lagwise.files.writing import write_csv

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
    write_csv(
        pd.DataFrame(rows.values(), index, ["status", "rows", "file", "cause"]), out / _STATUS
    )
    for name in _POOLED:
        (out / name).unlink(missing_ok=True)  # it pools the sites as they were before


def _present(pooled: "Pooled", effects: Effects, out: Path | None) -> None:
    import pandas as pd

    from lagwise.report.sites import site_comparisons

    comparisons = site_comparisons(
        pooled, replace(effects.scale(pooled), ratio=bool(effects.ratio))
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
    from lagwise.files.writing import write_csv
    from lagwise.sites.forest import plot_forest
    from lagwise.storage.atomic import replacing

    (out / "pooled").mkdir(exist_ok=True)
    pooled.save(out / _FIT)
    curves = effects.curves(pooled), effects.curves(pooled, cumulative=True)
    tables = pooled.summary(effects.level), *curves, effects.responses(pooled), totals
    for name, table in zip(_TABLES, tables, strict=True):
        if table is not None:
            write_csv(table, out / "pooled" / name)
    with replacing(out / _FOREST) as scratch:
        plot_forest(pooled, plotted).savefig(scratch, format="png", dpi=150)
    effects.report(pooled, out / _REPORT)
    note(f"Wrote {out / _STATUS}, the sites' fits in {out / 'sites'}, and {out / 'pooled'}.")
