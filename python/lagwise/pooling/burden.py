"""The burden of many sites, from their improved curves and their own rows.

Sites are taken one at a time. Draw k of each goes with draw k of the pooled model, so their sum
keeps the uncertainty that they share.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import pandas as pd

from lagwise.base.errors import DataError
from lagwise.pooling.names import listed, text
from lagwise.pooling.posterior import PooledPosterior
from lagwise.pooling.totals import improved_with_rows
from lagwise.results.attribution import (
    By,
    Direction,
    Request,
    burden,
    measure_of,
    names_in,
    range_name,
)
from lagwise.results.burden import Burden, Measure, finished
from lagwise.results.surfaces import Exposure
from lagwise.tables.levels import Level, as_levels
from lagwise.tables.table import Table, as_frame

SiteFits = Mapping[Level, Any]  # such as the result of `fit_many`


def attributable(
    pooled: PooledPosterior,
    sites: SiteFits | None = None,
    by: By = None,
    *,
    term: str | None = None,
    reference: Exposure = None,
    level: float = 0.95,
    between: tuple[Any, Any] | None = None,
    direction: Direction | None = None,
    number: bool = False,
    table: Any = None,
    population: Any = None,
    exposure: Any = None,
    shift: Any = None,
    change: bool = False,
) -> pd.DataFrame:
    """`Fit.attributable` over all the sites, each under its BLUP and its own reference.

    Args:
        sites: The sites' own fits, by name: what `fit_many` gave, or some, as `{"Leeds": fit}`.
        by: Also takes `"site"`, a predictor, or a column of a `table` with a row for each site.
        table: As `exposure`, a table with the sites' column, or a mapping from site to its own.
        population: A mapping from site to its own, or a column's name.
        shift: One number, or a mapping from site to its own.
    """
    measure, names = measure_of(number, population, level), names_in(by)
    asked = Request(term, reference, between, direction, names)
    own = {"table": table, "population": population, "exposure": exposure, "shift": shift}
    burdens = site_burdens(pooled, sites, asked, change=change, **own)
    if {"site", pooled.hierarchy.by} & {*names}:
        return _side_by_side(burdens, measure, level)
    return summed(burdens).table(measure, level)


def summed(burdens: Iterator[Burden]) -> Burden:
    whole = next(burdens)
    for each in burdens:  # `reduce` would hold on to the pair before
        whole += each
    return whole


def _side_by_side(burdens: Iterable[Burden], measure: Measure, level: float) -> pd.DataFrame:
    """A site's draws are let go once it has its rows of the table."""
    tables, accounts = [], []
    for each in burdens:
        accounts.append(each.account)
        tables.append(
            each.estimates(measure, level).assign(reference=each.account.references[0].value)
        )
    return finished(pd.concat(tables), reduce(add, accounts), measure)


def site_burdens(
    pooled: PooledPosterior,
    sites: SiteFits | None,
    asked: Request,
    change: bool = False,
    **given: Any,
) -> Iterator[Burden]:
    """`given` has those of the request's arguments that may differ between sites."""
    names = _names(pooled, sites)
    assert sites is not None
    asked, column = replace(asked, term=pooled.term(asked.term).name), pooled.hierarchy.by
    parts = {name: _by_site(name, value, column, names) for name, value in given.items()}
    is_empty = True
    for site in names:
        own = {name: part(site) for name, part in parts.items()}
        known = {**_single_row(own.get("table")), **described_by(pooled, site)}
        known |= {"site": site, column: site}
        if isinstance(own.get("population"), str):
            own["population"] = known.get(own["population"], own["population"])
        by_row = tuple(name for name in asked.by if name not in known)
        try:
            if (data := getattr(sites[site], "data", None)) is None:
                raise ValueError(f"sites must hold fits, not {type(sites[site]).__name__}")
            fit = improved_with_rows(pooled, site, data)
            if asked.term not in [term.name for term in fit.lag_terms]:
                continue  # a subgroup that the site lacks
            found = burden(fit, replace(asked, by=by_row, change=change, **own))
        except ValueError as error:
            raise (DataError if isinstance(error, DataError) else ValueError)(
                f"at {site!r}: {error}"
            ) from None
        values = [{**known, **dict(zip(by_row, each, strict=True))} for each in found.labels]
        labels = [tuple(each[name] for name in asked.by) for each in values]
        if asked.between:  # a percentile is another exposure at each site
            found = replace(found, parts=(range_name(asked.between),))
        is_empty = False
        account = replace(found.account, sites=len(pooled.hierarchy.sites))
        yield replace(found, by=asked.by, labels=labels, account=account)
    if is_empty:
        raise DataError(f"none of these sites has the term {asked.term!r}")


def _names(pooled: PooledPosterior, sites: SiteFits | None) -> list[Level]:
    if not isinstance(sites, Mapping) or not sites:
        raise ValueError(
            "attributable() needs the rows, which pooled curves lack: give the sites' own fits, as "
            "in pooled.attributable(sites) or pooled.attributable({'Leeds': fit})"
        )
    known = {*map(text, pooled.hierarchy.sites)}
    if unknown := [site for site in sites if text(site) not in known]:
        raise ValueError(
            f"{listed(unknown)} did not take part in this pooling, whose sites are "
            f"{listed(pooled.hierarchy.sites)}"
        )
    return [*sites]


def described_by(pooled: PooledPosterior, site: Level) -> dict[str, Level]:
    """The site's predictors and its larger unit, as they were given."""
    hierarchy, found = pooled.hierarchy, dict[str, Level]()
    values = hierarchy.values[hierarchy.place(site), 1:]
    for predictor, centred in zip(hierarchy.predictors, values, strict=True):
        value = centred + predictor.centre
        if predictor.level is None:  # without the rounding that centring left
            digits = 11 - int(np.log10(abs(predictor.centre) + predictor.scale))
            found[predictor.column] = as_levels([round(value, digits)]).categories[0]
        elif value > 0.5:
            found[predictor.column] = predictor.level
        else:
            found.setdefault(predictor.column, predictor.levels[0])
    if nesting := hierarchy.nesting:
        found[nesting.column] = nesting.names[nesting.places[hierarchy.place(site)]]
    return found


def _single_row(table: Any) -> dict[str, Level]:
    """What a table with a row for each site says of this one."""
    if table is None or len(frame := as_frame(table)) != 1:
        return {}
    columns = {name: Table(frame).column(name) for name in Table(frame).names}
    return {
        name: as_levels(each).categories[0] for name, each in columns.items() if each.notna().all()
    }


def _by_site(name: str, given: Any, column: str, sites: list[Level]) -> Callable[[Level], Any]:
    """From a site to its part of an argument. A site that has none is refused before any work."""
    is_amount = name in ("population", "shift")
    if given is None or (is_amount and isinstance(given, str)):
        return lambda _: given
    keys, part = _parts(given, column, sites, is_amount)
    found = {text(key): key for key in keys}
    if not (lacking := [site for site in sites if text(site) not in found]):
        return lambda site: part(found[text(site)])
    if not keys and (len(sites) == 1 or name == "shift"):
        return lambda _: given
    if keys:
        raise DataError(f"{name}= has nothing for {listed(lacking)}")
    other = "a column's name" if is_amount else f"a table with the column {column!r}"
    raise DataError(f"{name}= must give each site its own: as a mapping from site, or {other}")


def _parts(
    given: Any, column: str, sites: list[Level], is_amount: bool
) -> tuple[list[Any], Callable[[Any], Any]]:
    """The sites that it has, if it is divided by site, and a way to each one's part."""
    if (isinstance(given, Mapping) and column in given) or (
        hasattr(given, "__arrow_c_stream__")
        and len(getattr(given, "shape", "..")) == 2
        and not is_amount
    ):
        given = as_frame(given)
    is_series = isinstance(given, pd.Series)
    if not is_amount and (is_series or isinstance(given, pd.DataFrame)):
        table = Table(given.to_frame() if is_series else given)
        if column in table.names:
            values = table.column(column)
            rows = values.groupby(values, observed=True).indices
            return [*rows], lambda key: given.iloc[rows[key]]
    if isinstance(given, Mapping | pd.DataFrame) or (is_series and is_amount):
        keys = [*given.keys()]  # a table may have a column for each site
        if {*map(text, keys)} & {*map(text, sites)}:
            return keys, given.__getitem__
    return [], lambda _: given
