"""`pool`: from partners' shared files, or from published estimates."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from lagwise.api.fit import warn_unless_converged
from lagwise.api.pooled import Pooled
from lagwise.base.errors import DataError
from lagwise.files.reading import read_table
from lagwise.mcmc.sampling import SamplingOptions
from lagwise.pooling import pool as model
from lagwise.pooling.evidence import Evidence
from lagwise.pooling.names import listed
from lagwise.pooling.partners import require_agreement
from lagwise.pooling.predictors import rows_of
from lagwise.pooling.published import by_site, published_sites
from lagwise.pooling.sharing import Shared, projected
from lagwise.storage.netcdf import read
from lagwise.tables.levels import Level
from lagwise.tables.table import as_frame
from lagwise.terms.lags import LagTerm

_SUFFIX = ".nc"


def pool(
    sites: Any,
    predictors: Any = None,
    *,
    levels: str | None = None,
    by: str | None = None,
    percentiles: bool | None = None,
    estimate: str | None = None,
    variance: str | None = None,
    se: str | None = None,
    extremes: str = "refuse",
    **options: Unpack[SamplingOptions],
) -> Pooled:
    """The random-effects meta-analysis of `Sites.pool`, for sites whose rows are not at hand.

    Args:
        sites: Files written by `Fit.share`, as a list or a folder, where each site is named after
            its file, or as a mapping from site to file. Or a table of published estimates with a
            row for each site, or its file.
        predictors: A table with a row for each site, for a meta-regression. With a table of
            estimates, it may also be a list of that table's columns.
        levels: A column of the predictors, or of the table of estimates, with the larger units
            that the sites lie in.
        by: The column that names the sites in those tables.
        percentiles: As for `Sites.pool`, and so is `extremes`.
        estimate: The column of a table's estimates, unless it has a usual name. `variance` or `se`
            names the other.
        **options: Those of `fit` for sampling.
    """
    if (paths := shared_files(sites)) is None:
        is_file = isinstance(sites, str | os.PathLike)
        frame = by_site(read_table(sites) if is_file else as_frame(sites), by)
        fitted = published_sites(frame, estimate, variance, se)
        predictors = _described(frame, fitted, predictors, levels)
    elif (estimate, variance, se) != (None, None, None):
        raise ValueError("estimate=, variance= and se= are for a table, not for shared files")
    else:
        fitted = _partners(paths, by or "site")
    data = model.pool(fitted, predictors, levels, percentiles, extremes, options)
    warn_unless_converged(data)
    return Pooled(data)


def shared_files(given: Any) -> dict[Level, Path] | None:
    """By site, or None for a table."""
    if isinstance(given, Mapping):
        if hasattr(given, "pool"):
            raise ValueError("to pool the result of fit_many, call its own pool()")
        if not all(isinstance(each, str | os.PathLike) for each in given.values()):
            return None
        return {site: Path(path) for site, path in given.items()}
    if isinstance(given, str | os.PathLike):
        if not (path := Path(given).expanduser()).is_dir() and path.suffix != _SUFFIX:
            return None
        given = sorted(path.glob(f"*{_SUFFIX}")) if path.is_dir() else [path]
    if hasattr(given, "columns") or hasattr(given, "__arrow_c_stream__"):
        return None
    paths: dict[Level, Path] = {}
    for each in given if isinstance(given, Iterable) else [given]:
        if not isinstance(each, str | os.PathLike):
            raise ValueError(
                f"pool() takes the files that share() wrote or a table, not {type(each).__name__}"
            )
        if (site := Path(each).stem) in paths:
            raise DataError(
                f"{str(paths[site])!r} and {os.fspath(each)!r} would both be the site {site!r}; "
                "rename one, or give a mapping from site to file"
            )
        paths[site] = Path(each)
    return paths


def _partners(paths: Mapping[Level, Path], by: str) -> model.FittedSites:
    """The evidence is large, so it is read again, one site at a time."""
    if len(paths) < 2:
        raise DataError(f"pooling needs at least 2 shared files, and got {len(paths)}")
    partners = {}
    for site, path in paths.items():
        partner = _read(path)
        partners[site] = replace(partner, summary=replace(partner.summary, evidence=None))
    require_agreement(partners)

    def evidence(site: Level, terms: Sequence[LagTerm], _: object) -> Evidence:
        if (found := _read(paths[site]).summary.evidence) is None:
            raise DataError("its file has no summary of the site's likelihood")
        return projected(found, terms)

    summaries = {site: each.summary for site, each in partners.items()}
    first = next(iter(partners.values()))
    return model.FittedSites(first.model, by, summaries, evidence=evidence, is_shared=True)


def _read(path: Path) -> Shared:
    if not isinstance(found := read(path), Shared):
        raise DataError(
            f"{str(path)!r} is not a shared file; make one from a fit with fit.share(path) or "
            "lagwise share"
        )
    return found


def _described(
    frame: pd.DataFrame, sites: model.FittedSites, predictors: Any, levels: str | None
) -> pd.DataFrame | None:
    """The predictors and the levels, from the table of estimates where it has them."""
    names = [*sites.summaries]
    frame = frame.loc[names]
    if isinstance(predictors := [predictors] if isinstance(predictors, str) else predictors, list):
        if unknown := [name for name in predictors if name not in frame]:
            raise DataError(f"{unknown[0]!r} is not among the columns: {listed(frame.columns, 12)}")
        found = frame[predictors]
    elif predictors is None:
        found = frame[[]]
    else:
        found = rows_of(predictors, sites.by, names).set_axis(frame.index)
    if isinstance(levels, str) and levels not in found:
        if levels not in frame:
            raise DataError(f"{levels!r} is not among the columns: {listed(frame.columns, 12)}")
        found = found.assign(**{levels: frame[levels]})
    return found if len(found.columns) else None
