"""`lagwise fit --by`: the same model at many sites, and their pooled result."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import typer

from lagwise.api.pooled import Pooled
from lagwise.cli.console import NOT_CONVERGED, exit_unless_converged, note, show
from lagwise.cli.model import Model
from lagwise.cli.options import FileOptions, ManySites, Sampler
from lagwise.cli.outputs import claim
from lagwise.cli.results import FIT, REPORT, TABLES, Effects, ResultFolder
from lagwise.files.writing import csv_text, write_csv, write_png
from lagwise.pooling.names import listed
from lagwise.pooling.totals import Comparison
from lagwise.report.burden import BurdenTable
from lagwise.sites.collection import Sites
from lagwise.sites.destination import (
    POOLED,
    STATUS,
    STATUS_COLUMNS,
    Destination,
    locked,
    sites_folder,
)
from lagwise.sites.many import fit_sites
from lagwise.sites.sources import open_input

SITES_FAILED = 4


def run_sites(
    asked: ManySites,
    file: Path,
    formula: str,
    model: Model,
    effects: Effects,
    folder: ResultFolder,
    sampler: Sampler,
    reading: FileOptions,
) -> None:
    assert asked.by is not None
    replaced = _check(asked, effects, folder)
    predictors = asked.predictors and _for_predictors(reading).read(asked.predictors)
    table = open_input(file, reading.options)
    specification = model.specification(formula, () if isinstance(table, Path) else table)
    with locked(folder.out, folder.overwrite) as destination:
        with _executor(asked.scheduler) as executor:
            sites = fit_sites(
                specification,
                table,
                sampler.options,
                by=asked.by,
                subset=model.subset,
                reading=reading.options,
                scope=model.scope(),
                executor=executor,
                destination=destination,
            )
        for path in replaced:
            path.unlink(missing_ok=True)
        if destination:
            _write_status(sites, destination)
        (note if asked.pool else show)(sites)

        pooled = None
        if asked.pool and len(sites) > 1 and next(iter(sites.summaries.values())).terms:
            options: Any = {**sampler.options, "sampler": None}
            pooled = sites.pool(predictors, **options)
            burdens = effects.burdens(pooled, sites) if folder.out or not effects.csv else []
            _present(pooled, burdens, effects, folder.out)
        elif asked.pool:
            note("Nothing was pooled: that takes two fitted sites and a dl() term.")
    if sites.failures:
        note(f"lagwise: not fitted: {listed(sites.failures)}.")
        raise typer.Exit(SITES_FAILED)
    exit_unless_converged(*[pooled] if pooled else [])
    if sites.problems:
        raise typer.Exit(NOT_CONVERGED)


def _check(asked: ManySites, effects: Effects, folder: ResultFolder) -> list[Path]:
    """Gives the files of a single fit that this run replaces."""
    if not asked.pool and (folder.out is None or effects.csv):
        raise ValueError("--no-pool only saves the fits, so it needs --out and takes no --csv")
    if folder.out is None:
        return []
    is_resumed = sites_folder(folder.out).is_started
    is_single = not is_resumed and (folder.out / FIT).exists()
    replaced = [folder.out / name for name in (*TABLES, FIT, REPORT)] if is_single else []
    paths = [folder.out / name for name in (STATUS, *POOLED)]
    claim(*replaced, *paths, overwrite=folder.overwrite or is_resumed)
    return replaced


def _for_predictors(reading: FileOptions) -> FileOptions:
    """It is another file, so only the options that describe its source's habits carry over."""
    return FileOptions(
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


def _write_status(sites: Sites, destination: Destination) -> None:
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


def _present(
    pooled: Pooled, burdens: Sequence[BurdenTable], effects: Effects, out: Path | None
) -> None:
    from lagwise.report.sites import site_comparisons

    scale = replace(effects.scale(pooled), ratio=bool(effects.ratio))
    comparisons = site_comparisons(pooled.data, scale)
    names = [each.question.term for each in comparisons]
    totals = pd.concat([each.improved for each in comparisons], keys=names, names=["term"])
    if len(pooled.terms) == 1:
        totals = totals.droplevel("term")
    if out:
        _write_pooled(pooled, totals, comparisons[0], burdens, effects, out)
    effects.show(pooled, burdens)
    if not effects.csv:
        measure = "ratio" if effects.ratio else "effect"
        show(f"\nEach site's {measure} over all lags, improved by the other sites:")
        show(totals.to_string(float_format="{:.4g}".format, max_rows=60))


def _write_pooled(
    pooled: Pooled,
    totals: pd.DataFrame,
    plotted: Comparison,
    burdens: Sequence[BurdenTable],
    effects: Effects,
    out: Path,
) -> None:
    from lagwise.plots.forest import plot_forest

    (place := out / "pooled").mkdir(exist_ok=True)
    pooled.save(place / FIT)
    for name, table in {**effects.tables(pooled, burdens), "totals.csv": totals}.items():
        write_csv(table, place / name)
    write_png(plot_forest(pooled.data, plotted), place / "forest.png", dpi=150)
    effects.report(pooled, place / REPORT, burdens)
    note(f"Wrote {out / STATUS}, the sites' fits in {out / 'sites'}, and {place}.")
