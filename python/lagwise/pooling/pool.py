"""Fits the hierarchical model (see cpp/tiers/grouped.hpp) to the sites' evidence."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from lagwise.base import limits
from lagwise.base.arrays import Flags, Floats
from lagwise.base.errors import DataError
from lagwise.base.native import core
from lagwise.base.notes import Note
from lagwise.base.progress import progress_bar
from lagwise.engines.draws import Draws, kept_iterations
from lagwise.engines.identification import INSEPARABLE, lost_dimensions
from lagwise.engines.problem import Fields
from lagwise.formula.recipe import Recipe
from lagwise.formula.specification import Specification
from lagwise.mcmc.sampling import Sampling, SamplingOptions
from lagwise.model.plan import Plan
from lagwise.pooling import notes
from lagwise.pooling.common_terms import common_terms, functions, knots, places, size
from lagwise.pooling.deviations import Deviations, choose_deviations
from lagwise.pooling.evidence import Evidence
from lagwise.pooling.hierarchy import Hierarchy
from lagwise.pooling.nesting import read_nesting
from lagwise.pooling.posterior import PooledPosterior
from lagwise.pooling.predictors import read_predictors, rows_of
from lagwise.pooling.summaries import SiteSummary
from lagwise.priors.prior import Prior
from lagwise.tables.levels import Level
from lagwise.tables.rows import Rows
from lagwise.terms.arms import common_arms, has_arms
from lagwise.terms.history_labels import dropped_columns
from lagwise.terms.lags import LagTerm

_WARMUPS = {"nuts": 300}
# The arms can stand in for a group of the surface's functions. If its level could vanish as readily
# as in one site's fit, the posterior would have separate modes.
_LOG_LEVEL = (-4.0, 1.0)
_PILOT: Any = {"chains": 1, "warmup": 150, "draws": 150, "progress": False, "keep_warmup": False}


@dataclass(frozen=True)
class FittedSites:
    """`evidence` gives a site's for these terms, around these curves or its own, where its summary
    does not have it."""

    model: Specification
    by: str
    summaries: Mapping[Level, SiteSummary]
    failures: Collection[Level] = ()
    evidence: Callable[[Level, Sequence[LagTerm], Floats | None], Evidence] | None = None
    is_shared: bool = False  # so that there are no rows to expand the likelihood anywhere else
    is_published: bool = False


def pool(
    sites: FittedSites,
    table: Any,
    levels: str | None,
    percentiles: bool | None,
    extremes: str,
    options: SamplingOptions,
) -> PooledPosterior:
    sampling = Sampling.of(options, _WARMUPS)
    hierarchy = _hierarchy(sites, table, levels, percentiles, extremes)
    products, units = _gather(sites, hierarchy, sampling)
    deviations, is_enough = choose_deviations(hierarchy.terms, products, units)

    if (sparse := _with_fewer_events(sites, notes.SPARSE_EVENTS)) and not sites.is_shared:
        first = _sample(sites, hierarchy, products, units, deviations, replace(sampling, **_PILOT))
        _revisit(sites, sparse, first, products, sampling)
    result = _sample(sites, hierarchy, products, units, deviations, sampling)
    found = *_notes(sites, hierarchy, is_enough), *_unidentified(hierarchy, products)
    return replace(result, notes=found + result.notes)


def _hierarchy(
    sites: FittedSites, table: Any, levels: str | None, percentiles: bool | None, extremes: str
) -> Hierarchy:
    summaries = sites.summaries
    if len(summaries) < 2:
        raise DataError(
            f"pooling needs at least 2 fitted sites, and there is only {len(summaries)}"
        )
    (first, summary), *others = summaries.items()
    if not summary.terms:
        raise ValueError("pooling needs a dl() term in the formula")
    for site, other in others:
        if str(other.step) != str(summary.step):
            raise DataError(
                f"the time step is {summary.step} at {first!r} but {other.step} at {site!r}, so "
                "their lags differ; to pool them, fit them with one step="
            )
    terms, ranked = common_terms({site: s.terms for site, s in summaries.items()}, percentiles)
    terms = summary.terms if sites.is_published else terms  # with no prior to shrink them
    frame = None if table is None else rows_of(table, sites.by, list(summaries))
    nesting = None if levels is None else read_nesting(frame, levels, list(summaries))
    if frame is not None and nesting:
        frame = frame.drop(columns=nesting.column)
    predictors, values = read_predictors(frame, list(summaries), extremes)
    if (count := values.shape[1] * sum(map(size, terms))) > limits.LAG_COEFFICIENTS:
        raise DataError(
            f"the pooled curves and those of the predictors have {count:,} coefficients, and the "
            f"limit is {limits.LAG_COEFFICIENTS:,}"
        )
    light = tuple(replace(each, evidence=None) for each in summaries.values())
    return Hierarchy(
        sites.by, tuple(summaries), light, terms, ranked, predictors, values, nesting=nesting
    )


def _gather(sites: FittedSites, hierarchy: Hierarchy, sampling: Sampling) -> tuple[Floats, Floats]:
    """Each site's [S s] in the common basis, and for each coefficient the sites' median unit."""
    count = sum(map(size, hierarchy.terms))
    products = np.zeros((len(hierarchy.sites), count, count + 1))
    units: dict[str, list[float]] = {term.name: [] for term in hierarchy.terms}
    with progress_bar("Summarising sites", len(products), sampling.progress) as update:
        for place, (site, summary) in enumerate(sites.summaries.items()):
            found, terms = summary.evidence, hierarchy.terms_at(place)
            if found is None or found.terms != terms:
                found = _evidence(sites, site, terms)
            _fill(products[place], hierarchy.columns(place), found)
            for term, unit in zip(terms, found.units, strict=True):
                units[term.name].append(unit)
            update(place + 1)
    medians = [np.median(each) for each in units.values()]
    return products, np.repeat(medians, [size(term) for term in hierarchy.terms])


def _evidence(
    sites: FittedSites, site: Level, terms: Sequence[LagTerm], around: Floats | None = None
) -> Evidence:
    assert sites.evidence is not None
    try:
        return sites.evidence(site, terms, around)
    except (ValueError, RuntimeError) as error:
        raise DataError(f"the site {site!r} cannot be pooled: {error}") from error


def _revisit(
    sites: FittedSites,
    sparse: list[Level],
    first: PooledPosterior,
    products: Floats,
    sampling: Sampling,
) -> None:
    """With few events the likelihood is far from quadratic, and the site's own fit is a poor place
    to expand it. Its curves in a short first run are a better one."""
    hierarchy = first.hierarchy
    with progress_bar("Revisiting sparse sites", len(sparse), sampling.progress) as update:
        for done, site in enumerate(sparse, 1):
            columns = hierarchy.columns(place := hierarchy.place(site))
            around = first.site_coefficients(site).mean(axis=0)[columns]
            found = _evidence(sites, site, hierarchy.terms_at(place), around)
            _fill(products[place], columns, found)
            update(done)


def _fill(products: Floats, columns: Any, found: Evidence) -> None:
    """A site says nothing of a subgroup that it lacks."""
    products[np.ix_(columns, np.append(columns, -1))] = found.products


def _with_fewer_events(sites: FittedSites, limit: int) -> list[Level]:
    return [n for n, s in sites.summaries.items() if s.events is not None and s.events < limit]


def _sample(
    sites: FittedSites,
    hierarchy: Hierarchy,
    products: Floats,
    units: Floats,
    deviations: Deviations,
    sampling: Sampling,
) -> PooledPosterior:
    terms = hierarchy.terms
    priors, blocks = zip(*map(_common_prior, terms), strict=True)
    basis, own = units[:, None] * block_diag(*blocks), units[:, None] * deviations.basis
    hierarchy = replace(hierarchy, deviations=own, couplings=own.T @ products)
    scales = np.array([1, *(predictor.scale for predictor in hierarchy.predictors)])
    weights, couplings = hierarchy.values / scales, hierarchy.couplings

    pairs = np.tensordot(weights[:, :, None] * weights[:, None], products, (0, 0))
    information = np.block([[basis.T @ pair[:, :-1] @ basis for pair in row] for row in pairs])
    scores = (pairs[0, :, :, -1] @ basis).ravel()
    in_basis = np.concatenate([couplings[..., :-1] @ basis, couplings[..., -1:]], axis=2)
    nesting = hierarchy.nesting
    stored = 5 * len(scores) + own.shape[1] * (4 + len(nesting.names) if nesting else 2)

    def curves(found: Fields) -> Floats:
        """(chain, draw, curve, coefficient), in the user's units."""
        drawn = found["coefficients"].reshape(*found["coefficients"].shape[:2], len(scales), -1)
        return np.asarray(drawn @ basis.T / scales[:, None])

    def watched(found: Fields) -> list[Floats]:
        flat = curves(found).reshape(*found["coefficients"].shape[:2], -1)
        return [flat, *_total_spreads(found, hierarchy).values()]

    with sampling.run(stored, watched) as run:
        found = core.sample_pooling(
            np.block([[information, scores[:, None]], [scores, 0]]),
            weights,
            (couplings[..., :-1] @ own).reshape(len(weights), -1),
            in_basis.swapaxes(1, 2).reshape(len(weights), -1),
            [dict(prior.core) for _ in scales for prior in priors],
            deviations.priors,
            run,
            nesting.places.tolist() if nesting else [],
        )
    found = kept_iterations(found, sampling)
    draws = Draws(notes=run.notes())
    hierarchy.add_curves(draws.posterior, curves(found))
    parts = zip(terms, priors, blocks, strict=True)
    draws.add_smoothness([(t.name, prior, block.shape[1]) for t, prior, block in parts], found)
    _add_spreads(draws, found, hierarchy, deviations)
    draws.add_statistics(found)

    model, first = sites.model, hierarchy.summaries[0]
    return PooledPosterior(
        recipe=Recipe(model, first.step, aliased={model.formula: first.source}),
        plan=Plan(model.ar or 0, first.has_feedback),
        terms=terms,
        rows=_all_rows([summary.rows for summary in hierarchy.summaries]),
        hierarchy=hierarchy,
        **draws.parts(sampling),
    )


def _common_prior(term: LagTerm) -> tuple[Prior, Floats]:
    """And the term's coefficients at its knots, for each of the prior's."""
    prior = term.block_prior(_LOG_LEVEL)
    basis = np.asarray(
        np.kron(np.eye(functions(term)), prior.basis[knots(term) - term.min_lag]), float
    )
    if not has_arms(term):
        return prior, basis
    shapes, of_arms = common_arms(term, knots(term))
    joint = {"kind": "joint", "parts": [dict(prior.core), of_arms]}
    return replace(prior, core=joint), np.c_[basis, shapes]


def _add_spreads(draws: Draws, found: Fields, hierarchy: Hierarchy, deviations: Deviations) -> None:
    components = {"component": range(deviations.basis.shape[1])}
    for level in ("spread", "unit") if hierarchy.nesting else ("spread",):
        draws.smoothness.add(f"{level}_variances", found[f"{level}_variances"], components)
        place, suffix = 0, "_of_units" * (level == "unit")
        for name, prior in zip(deviations.names, deviations.priors, strict=True):
            scale = np.exp(found[f"{level}_hyperparameters"][..., place])
            draws.smoothness.add(name + suffix, scale, hyperparameter=1)
            place += 1 + prior["loadings"].shape[1]
    if nesting := hierarchy.nesting:
        drawn = found["unit_deviations"]
        drawn = drawn.reshape(*drawn.shape[:2], len(nesting.names), -1)
        draws.smoothness.add("unit_deviations", drawn, {"unit": [*nesting.names], **components})
    for name, spread in _total_spreads(found, hierarchy).items():
        draws.posterior.add(name, spread[..., 0])


def _total_spreads(found: Fields, hierarchy: Hierarchy) -> dict[str, Floats]:
    """The standard deviation between sites of each linear term's total."""
    variances, spreads = found["spread_variances"] + found.get("unit_variances", 0), {}
    for term in (term for term in hierarchy.terms if term.basis is None):
        totals = hierarchy.curves(term, hierarchy.deviations.T)[:, term.counted].sum(axis=1)
        spreads[f"{term.name}_spread"] = np.sqrt(variances @ totals[:, None] ** 2)
    return spreads


def _all_rows(each: Sequence[Rows]) -> Rows:
    lost: Counter[str] = sum((Counter(rows.lost) for rows in each), Counter())
    filled: Counter[str] = sum((Counter(rows.filled) for rows in each), Counter())
    return Rows(sum(rows.used for rows in each), dict(lost), dict(filled))


def _notes(sites: FittedSites, hierarchy: Hierarchy, is_enough: bool) -> Iterator[Note]:
    yield notes.POOLED(count=len(hierarchy.sites), has_predictors=bool(hierarchy.predictors))
    yield from [notes.PUBLISHED()] * sites.is_published
    if nesting := hierarchy.nesting:
        yield notes.NESTED(count=len(nesting.names), column=nesting.column)
    yield from dropped_columns(hierarchy.terms)
    yield from (notes.RANKED(term=name) for name in hierarchy.ranked)
    for wording, named in (
        (notes.NO_ESTIMATE if sites.is_published else notes.FAILED, [*sites.failures]),
        (notes.UNCONVERGED, [site for site, each in sites.summaries.items() if each.problems]),
        (notes.WIDENED, [site for site, each in sites.summaries.items() if each.is_widened]),
        (notes.SPARSE, _with_fewer_events(sites, notes.FEWEST_EVENTS)),
        (notes.NOT_EXPANDED, _with_fewer_events(sites, notes.SPARSE_EVENTS * sites.is_shared)),
    ):
        yield from [wording(sites=named)] * bool(named)
    yield from [notes.COARSE()] * (not is_enough)
    for site, summary in sites.summaries.items():
        if summary.wild_value:
            yield notes.WILD(site=site, fault=summary.wild_value)


def _unidentified(hierarchy: Hierarchy, products: Floats) -> Iterator[Note]:
    """Curves on which every site is silent in the same way. The covariates' priors lend such a
    direction a little information."""
    total, doubtful = products[..., :-1].sum(axis=0), {}

    def informed(*parts: slice) -> Flags:
        part = total[np.ix_(np.r_[parts], np.r_[parts])]
        norms = [total[span, span].trace() ** 0.5 for span in parts]
        scales = np.repeat(norms, [span.stop - span.start for span in parts])
        sizes = np.linalg.eigvalsh(part / np.outer(scales, scales))
        return np.asarray(sizes > 1e-3 * sizes.mean())

    for name, span in places(hierarchy.terms).items():
        with_term = [s for s in hierarchy.summaries if any(term.name == name for term in s.terms)]
        if all(name in summary.unidentified for summary in with_term):
            if (is_informed := informed(span)).all():
                doubtful[name] = span
            else:
                yield lost_dimensions(name, is_informed)
    if len(doubtful) > 1 and not informed(*doubtful.values()).all():
        yield INSEPARABLE(terms=[*doubtful])
