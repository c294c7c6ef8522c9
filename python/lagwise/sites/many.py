"""`fit_many`."""

import os
import sys
import warnings
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from lagwise.base.errors import ConvergenceWarning, DataError
from lagwise.engines import choice
from lagwise.files.reading import read_companion
from lagwise.formula.specification import Specification
from lagwise.mcmc.sampling import Sampling
from lagwise.pooling.names import listed
from lagwise.sites import running
from lagwise.sites.collection import Sites
from lagwise.sites.common_lag import common_lag
from lagwise.sites.destination import Destination, locked
from lagwise.sites.job import Job
from lagwise.sites.model_record import model_record
from lagwise.sites.reads import Reads, find_reads
from lagwise.sites.sources import (
    Source,
    first_table,
    open_input,
    search_folder,
    split_table,
    with_exposures,
)
from lagwise.tables.joining import about_exposures
from lagwise.tables.levels import Level
from lagwise.tables.table import MissingColumn, Table, as_frame


def fit_many(
    formula: str,
    table: Any,
    *,
    by: str,
    executor: Any = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    subset: Any = None,
    exposures: Any = None,
    reading: Mapping[str, Any] | None = None,
    **options: Any,
) -> Sites:
    """Fit the same model to each site. A site that fails is listed, and the rest go on.

    Args:
        formula: As for `fit`.
        table: A table or its file; a folder with a file for each site; or partitioned Parquet.
        by: The column, or the partition, that names the sites.
        executor: A `concurrent.futures` executor or a Dask `Client`. By default, a process on
            each local core.
        out: A folder that keeps each site as it finishes. A rerun fits only the sites that are
            missing or changed. Without it, all the fits stay in memory.
        overwrite: Replace the results of another model in `out`, which is otherwise refused.
        subset: As for `fit`.
        exposures: As for `fit`, or its file. With the column `by`, each site gets its own rows.
        reading: Options of `read_table`, for files that are ambiguous.
        **options: Those of `fit`. `threads` is the number of local cores to use, or with an
            `executor` the threads of each site (1).
    """
    names = [field.name for field in fields(Specification)][1:]
    model = {name: options.pop(name) for name in names if name in options}
    strata = model.get("strata")
    model["strata"] = (strata,) if isinstance(strata, str) else tuple(strata or ())
    caller = sys._getframe(1)
    opened = open_input(table, reading := reading or {})
    if isinstance(exposures, str | os.PathLike):
        exposures = read_companion(exposures, reading)
    with locked(out, overwrite) as destination:
        sites = fit_sites(
            Specification(formula, **model),
            opened,
            options,
            by=by,
            subset=subset,
            exposures=exposures,
            reading=reading,
            scope=ChainMap(caller.f_locals, caller.f_globals),
            executor=executor,
            destination=destination,
        )
    if sites.failures:
        warnings.warn(f"Not fitted: {listed(sites.failures)}. See .failures.", stacklevel=2)
    if sites.problems:
        message = f"The fit did not converge at {listed(sites.problems)}. See .problems."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return sites


def fit_sites(
    specification: Specification,
    table: pd.DataFrame | Path,
    options: Any,
    *,
    by: str,
    subset: Any,
    exposures: Any,
    reading: Mapping[str, Any],
    scope: Mapping[str, Any],
    executor: Any,
    destination: Destination | None,
) -> Sites:
    """`fit_many`, with the model's arguments gathered, the input opened and `out` locked."""
    specification.check()
    if not isinstance(by, str):
        raise ValueError(f"by= must name a column, not {by!r}")
    executor = None if executor is None else running.as_executor(executor)
    with about_exposures():
        exposures = None if exposures is None else as_frame(exposures)
    joined = [] if exposures is None else Table(exposures).names
    sources, reads = _find_sites(specification, table, joined, by, subset, reading, scope)
    if exposures is not None:
        sources = with_exposures(sources, exposures, by, reads.columns or joined)
    packed = reads.packed_variables()
    if destination and options.get("seed") is None:
        options = {**options, "seed": destination.folder.last_seed()}
    sampling = Sampling.of(options, choice.warmups(specification))
    model = model_record(specification, by, subset, reads.constants)
    working = destination.start(sampling.seed, model) if destination else None

    workers = min(sampling.threads, len(sources))
    threads = sampling.threads // workers if executor is None else options.get("threads") or 1
    job = Job(specification, replace(sampling, threads=int(threads)), options, packed, working)

    outcomes: running.Outcomes = {}
    # Jobs on threads set this limit and restore it in any order, so it must outlast them.
    with (
        threadpool_limits(1),
        running.showing_progress(outcomes, len(sources), sampling.progress) as report,
    ):
        job = replace(job, max_lag=common_lag(job, sources))
        if executor is None:
            running.run_locally(workers, job, sources, report)
        else:
            running.run_on(executor, job, sources, report)

    folder = destination.folder if destination else None
    sites = Sites(specification, sampling, by, {s: outcomes.pop(s) for s in sources}, folder)
    if destination and working:
        destination.finish(working, sampling.seed, model, list(sites))
    if not sites:
        site, why = next(iter(sites.failures.items()))
        raise DataError(f"no site could be fitted. At {site!r}: {why}")
    return sites


def _find_sites(
    specification: Specification,
    table: pd.DataFrame | Path,
    joined: list[str],
    by: str,
    subset: Any,
    reading: Mapping[str, Any],
    scope: Mapping[str, Any],
) -> tuple[dict[Level, Source], Reads]:
    if isinstance(table, Path):
        sources = search_folder(table, by, subset, reading)
        if not scope:
            return sources, Reads()
        names = [*Table(first_table(sources)).names, *joined]
        return sources, find_reads(specification, subset, names, scope)
    whole = Table(table)
    reads = find_reads(specification, subset, [*whole.names, *joined], scope)
    try:  # a worker lacks the other columns, and so could not suggest one
        for name in filter(None, [specification.time, specification.group, *reads.unknown]):
            whole.column(name)
    except MissingColumn as error:
        raise DataError(f"no site could be fitted: {error}") from None
    has_time = specification.time is not None
    return split_table(table, by, subset, reads.columns, has_time=has_time), reads
