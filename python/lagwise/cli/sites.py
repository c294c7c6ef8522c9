"""`lagwise fit --by`: the same model at many sites, and their pooled result."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import typer

from lagwise.cli.console import NOT_CONVERGED, exit_unless_converged, note, show
from lagwise.cli.model import Model
from lagwise.cli.options import FileOptions, ManySites, Pooling, Sampler
from lagwise.cli.outputs import claim
from lagwise.cli.pooled import present
from lagwise.cli.results import FIT, REPORT, TABLES, Effects, ResultFolder
from lagwise.files.writing import csv_text, write_csv
from lagwise.pooling.names import listed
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
    pooling: Pooling,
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
    if pooling.levels and not pooling.predictors:
        raise ValueError("--levels names a column of --predictors, a table of the sites")
    options: Any = {**pooling.options(reading), **sampler.options, "sampler": None}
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
                exposures=reading.companion(model.exposures),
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
            pooled = sites.pool(**options)
            burdens = effects.burdens(pooled, sites) if folder.out or not effects.csv else []
            present(pooled, effects, folder.out and folder.out / "pooled", burdens)
            if out := folder.out:
                note(f"Wrote {out / STATUS}, and the folders sites and pooled beside it.")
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
