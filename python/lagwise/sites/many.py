"""`fit_many`."""

import os
import sys
import warnings
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from threadpoolctl import threadpool_limits

from lagwise.design.specification import Specification
from lagwise.errors import ConvergenceWarning, DataError
from lagwise.fitting import check_specification
from lagwise.models import engines
from lagwise.models.sampling import Sampling
from lagwise.sites import running
from lagwise.sites.collection import Sites
from lagwise.sites.folder import Folder
from lagwise.sites.job import Job, packed_scope
from lagwise.sites.names import listed
from lagwise.sites.sources import Source, columns_of, find_sites


def fit_many(
    formula: str,
    table: Any,
    *,
    by: str,
    executor: Any = None,
    out: str | os.PathLike[str] | None = None,
    subset: Any = None,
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
        subset: As for `fit`.
        reading: Options of `read_table`, for files that are ambiguous.
        **options: Those of `fit`. `threads` is the number of local cores to use, or with an
            `executor` the threads of each site (1).
    """
    names = [field.name for field in fields(Specification)][1:]
    model = {name: options.pop(name) for name in names if name in options}
    strata = model.get("strata")
    model["strata"] = (strata,) if isinstance(strata, str) else tuple(strata or ())
    caller = sys._getframe(1)
    sites = fit_sites(
        Specification(formula, **model),
        find_sites(table, by, subset, reading or {}),
        options,
        by=by,
        scope=ChainMap(caller.f_locals, caller.f_globals),
        executor=executor,
        out=out,
    )
    if sites.failures:
        warnings.warn(f"Not fitted: {listed(sites.failures)}. See .failures.", stacklevel=2)
    if sites.problems:
        message = f"The fit did not converge at {listed(sites.problems)}. See .problems."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return sites


def fit_sites(
    specification: Specification,
    sources: Mapping[Any, Source],
    options: Any,
    *,
    by: str,
    scope: Mapping[str, Any],
    executor: Any,
    out: str | os.PathLike[str] | None,
) -> Sites:
    """`fit_many`, with the model's arguments gathered and the sites found."""
    check_specification(specification)
    executor = None if executor is None else running.as_executor(executor)
    folder = None if out is None else Folder.at(out)
    if folder and options.get("seed") is None:
        options = {**options, "seed": folder.last_seed()}
    sampling = Sampling.of(options, engines.warmups(specification))
    if folder:
        folder.start(sampling.seed)

    workers = min(sampling.threads, len(sources))
    threads = sampling.threads // workers if executor is None else options.get("threads") or 1
    subset = next(iter(sources.values())).subset
    packed = packed_scope(specification, subset, scope, columns_of(sources))
    job = Job(specification, replace(sampling, threads=int(threads)), options, packed, folder)

    outcomes: running.Outcomes = {}
    # Jobs on threads set this limit and restore it in any order, so it must outlast them.
    with (
        threadpool_limits(1),
        running.showing_progress(outcomes, len(sources), sampling.progress) as report,
    ):
        if executor is None:
            running.run_locally(workers, job, sources, report)
        else:
            running.run_on(executor, job, sources, report)

    sites = Sites(specification, sampling, by, {s: outcomes.pop(s) for s in sources}, folder)
    if not sites:
        site, why = next(iter(sites.failures.items()))
        raise DataError(f"no site could be fitted. At {site!r}: {why}")
    return sites
