"""One basis of lags and exposures for all the sites."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lagwise.base.arrays import Floats, Integers, spans
from lagwise.base.errors import DataError
from lagwise.priors.adaptive import default_knots, hats, sparse_knots
from lagwise.tables.levels import Level
from lagwise.terms.exposure_basis import ExposureBasis
from lagwise.terms.lags import LagTerm

_SHARES = np.linspace(0, 1, 101)
_FINE_SHARES = np.linspace(0, 1, 2001)
# Sites borrow a smooth floor from each other, which says too much about where each is lowest, and
# how low. Allowing for this much detail brought those intervals to their level in simulations.
_ROUGHNESS = 1 / 3


def on_knots(term: LagTerm) -> LagTerm:
    """The term with the adaptive prior, and all its knots listed."""
    return replace(term, prior="adaptive", options={"lag_knots": knots(term).tolist()})


def knots(term: LagTerm) -> Integers:
    """The lags at which pooling holds the term's curves, which it joins by straight lines."""
    lags, given = term.lags, term.options.get("lag_knots") if term.prior == "adaptive" else None
    if given is None:
        usual = default_knots(lags, is_history=term.is_history)
        given = sparse_knots(lags) if term.is_default_surface else usual
    return np.union1d(lags[np.isin(lags, [lags[0], -1, 0, lags[-1]])], given).astype(int)


def functions(term: LagTerm) -> int:
    return 1 if term.basis is None else term.basis.size


def size(term: LagTerm) -> int:
    return functions(term) * len(knots(term))


def interpolation(term: LagTerm) -> Floats:
    """(lags, knots)."""
    return hats(term.lags, knots(term))


def places(terms: Sequence[LagTerm]) -> dict[str, slice]:
    """Where each term lies among the coefficients of all."""
    return dict(zip([term.name for term in terms], spans(map(size, terms)), strict=True))


def common_terms(
    sites: Mapping[Level, Sequence[LagTerm]], percentiles: bool | None
) -> tuple[tuple[LagTerm, ...], tuple[str, ...]]:
    """Every term that some site has, and the names of those that are matched by percentile."""
    versions: dict[str, dict[Level, LagTerm]] = {}
    for site, terms in sites.items():
        for term in terms:
            versions.setdefault(term.name, {})[site] = term
    common, ranked = [], []
    for name, by_site in versions.items():
        _require_same_lags(by_site)
        terms = list(by_site.values())
        if bases := [term.basis for term in terms if term.basis is not None]:
            inner = {tuple(_inner_knots(basis)) for basis in bases}
            is_fixed = len(inner) == 1 and not bases[0].is_adaptive
            is_ranked = not is_fixed if percentiles is None else percentiles
            ranked += [name] * is_ranked
            common.append(_common_surface(terms[0], bases, is_ranked))
        else:
            union = {knot for term in terms for knot in on_knots(term).options["lag_knots"]}
            ranges = [term.iqr for term in terms if term.iqr is not None]
            iqr = float(np.mean(ranges)) if len(ranges) == len(terms) else None
            common.append(
                replace(on_knots(terms[0]), options={"lag_knots": sorted(union)}, iqr=iqr)
            )
    if percentiles and not ranked:
        raise ValueError("percentiles= applies only to non-linear terms, such as shape='spline'")
    return tuple(common), tuple(ranked)


def at_site(common: LagTerm, own: LagTerm, is_ranked: bool) -> LagTerm:
    """The common term, as a function of the site's own exposure."""
    if common.basis is None or own.basis is None:
        return common
    if not is_ranked:
        return replace(common, basis=replace(common.basis, percentiles=own.basis.percentiles))
    mine, shared = _matched(own.basis, common.basis.percentiles)
    fine = np.interp(_FINE_SHARES[::4], np.linspace(0, 1, len(mine)), mine)
    corners = np.interp(_inner_knots(common.basis), shared, mine)
    grid = np.unique(np.r_[fine, corners, np.linspace(mine[0], mine[-1], 101)])
    threshold = common.basis.threshold
    basis = ExposureBasis(
        np.pad(grid, 1, "edge"),
        common.basis(np.interp(grid, mine, shared)),
        1,
        common.basis.groups,
        own.basis.percentiles,
        None if threshold is None else float(np.interp(threshold, shared, mine)),
        common.basis.roughness,
    )
    return replace(common, basis=basis)


def _require_same_lags(by_site: Mapping[Level, LagTerm]) -> None:
    (first, term), *others = by_site.items()
    for site, other in others:
        if (other.min_lag, other.max_lag) != (term.min_lag, term.max_lag):
            raise DataError(
                f"{term.name} has lags {term.min_lag} to {term.max_lag} at {first!r} but "
                f"{other.min_lag} to {other.max_lag} at {site!r}; to pool them, give dl() a max_lag"
            )


def _inner_knots(basis: ExposureBasis) -> Floats:
    return np.unique(basis.knots)[1:-1]


def _matched(basis: ExposureBasis, shared: Floats) -> tuple[Floats, Floats]:
    """A site's distinct percentiles, and the mean of the shared ones that each stands for."""
    mine, places = np.unique(basis.percentiles, return_inverse=True)
    return mine, np.bincount(places, shared) / np.bincount(places)


def _common_surface(first: LagTerm, bases: list[ExposureBasis], is_ranked: bool) -> LagTerm:
    """Its exposures are the sites' mean at each percentile, or else all the sites' together."""
    table = np.array([basis.percentiles for basis in bases])
    if is_ranked:
        exposures = np.interp(_FINE_SHARES, _SHARES, table.mean(axis=0))
        inner = [np.interp(_inner_knots(b), *_matched(b, table.mean(axis=0))) for b in bases]
    else:
        exposures = np.concatenate([np.interp(_FINE_SHARES[::5], _SHARES, row) for row in table])
        inner = [_inner_knots(basis) for basis in bases]
    options: dict[str, Any] = {"x_degree": bases[0].degree} if first.shape == "bs" else {}
    if "line" not in bases[0].groups:  # the user placed the knots, and ties may have merged some
        most = max(map(len, inner))
        options["x_knots"] = np.mean([each for each in inner if len(each) == most], axis=0).tolist()
    if first.prior == "adaptive" and "lag_knots" in first.options:
        options["lag_knots"] = first.options["lag_knots"]
    term = replace(first, prior="adaptive", options=options).with_basis(exposures)
    if term.basis is not None and term.basis.is_adaptive:
        term = replace(term, basis=replace(term.basis, roughness=_ROUGHNESS))
    return term if term.is_default_surface else on_knots(term)
