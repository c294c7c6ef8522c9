"""Fits the hierarchical model (see cpp/models/pooling.hpp) to the sites' evidence."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.linalg import block_diag

from lagwise.api.fit import Fit
from lagwise.api.pooled import Pooled
from lagwise.base import limits
from lagwise.base.arrays import Flags, Floats
from lagwise.base.errors import DataError
from lagwise.base.native import core
from lagwise.engines.draws import Draws, Fields, kept_iterations
from lagwise.engines.identification import inseparable_remark, lost_dimensions_remark
from lagwise.formula.recipe import Recipe
from lagwise.mcmc.sampling import Sampling, SamplingOptions, progress_bar
from lagwise.pooling.common_terms import common_terms, counted, functions, knots, size, spans
from lagwise.pooling.deviations import Deviations, choose_deviations
from lagwise.pooling.evidence import Evidence, evidence
from lagwise.pooling.hierarchy import Hierarchy
from lagwise.pooling.names import listed
from lagwise.pooling.predictors import read_predictors
from lagwise.priors import build_prior
from lagwise.priors.lag_prior import LagPrior, repeated
from lagwise.tables.levels import Level
from lagwise.tables.rows import Rows
from lagwise.terms.lags import LagTerm

if TYPE_CHECKING:
    from lagwise.sites.collection import Sites

_WARMUPS = {"nuts": 300}
_SPARSE_EVENTS, _FEWEST_EVENTS = 300, 20
_PILOT: Any = {"chains": 1, "warmup": 150, "draws": 150, "progress": False, "keep_warmup": False}


def pool(
    sites: "Sites", table: Any, percentiles: bool | None, extremes: str, options: SamplingOptions
) -> Pooled:
    seed = sites.seed if options.get("seed") is None else options["seed"]
    sampling = Sampling.of({**options, "seed": seed}, _WARMUPS)
    hierarchy = _hierarchy(sites, table, percentiles, extremes)
    products, units = _gather(sites, hierarchy, sampling)
    deviations, is_enough = choose_deviations(hierarchy.terms, products, units)

    if sparse := _with_fewer_events(sites, _SPARSE_EVENTS):
        first = _sample(sites, hierarchy, products, units, deviations, replace(sampling, **_PILOT))
        _revisit(sites, sparse, first, products, sampling)
    result = _sample(sites, hierarchy, products, units, deviations, sampling)
    remarks = *_remarks(sites, hierarchy, is_enough), *_unidentified(hierarchy, products)
    result = replace(result, remarks=remarks + result.remarks)
    result.checked()
    return result


def _hierarchy(sites: "Sites", table: Any, percentiles: bool | None, extremes: str) -> Hierarchy:
    summaries = sites.summaries
    if len(summaries) < 2:
        raise DataError("pooling needs at least 2 fitted sites, and there is only 1")
    (first, summary), *others = summaries.items()
    if not summary.terms:
        raise ValueError("pooling needs a dl() term in the formula")
    for site, other in others:
        if str(other.step) != str(summary.step):
            raise DataError(
                f"the time step is {summary.step} at {first!r} but {other.step} at {site!r}, so "
                "their lags differ; to pool them, give fit_many a step="
            )
    terms, ranked = common_terms({site: s.terms for site, s in summaries.items()}, percentiles)
    predictors, values = read_predictors(table, sites.by, list(summaries), extremes)
    if (count := values.shape[1] * sum(map(size, terms))) > limits.LAG_COEFFICIENTS:
        raise DataError(
            f"the pooled curves and those of the predictors have {count:,} coefficients, and the "
            f"limit is {limits.LAG_COEFFICIENTS:,}"
        )
    light = tuple(replace(each, evidence=None) for each in summaries.values())
    return Hierarchy(sites.by, tuple(summaries), light, terms, ranked, predictors, values)


def _gather(sites: "Sites", hierarchy: Hierarchy, sampling: Sampling) -> tuple[Floats, Floats]:
    """Each site's [S s] in the common basis, and for each coefficient the sites' median unit."""
    count = sum(map(size, hierarchy.terms))
    products = np.zeros((len(sites), count, count + 1))
    units: dict[str, list[float]] = {term.name: [] for term in hierarchy.terms}
    with progress_bar("Summarising sites", len(sites), sampling.progress) as update:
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
    sites: "Sites", site: Level, terms: Sequence[LagTerm], around: Floats | None = None
) -> Evidence:
    try:
        return evidence(sites[site], terms, around)
    except (ValueError, RuntimeError) as error:
        raise DataError(f"the site {site!r} cannot be pooled: {error}") from error


def _revisit(
    sites: "Sites", sparse: list[Level], first: Pooled, products: Floats, sampling: Sampling
) -> None:
    """With few events the likelihood is far from quadratic, and the site's own fit is a poor place
    to expand it. Its curves in a short first run are a better one."""
    hierarchy = first.hierarchy
    with progress_bar("Revisiting sparse sites", len(sparse), sampling.progress) as update:
        for done, site in enumerate(sparse, 1):
            columns = hierarchy.columns(place := hierarchy.place(site))
            around = first.site_coefficients(site).mean(axis=0)[columns]
            _fill(
                products[place], columns, _evidence(sites, site, hierarchy.terms_at(place), around)
            )
            update(done)


def _fill(products: Floats, columns: Any, found: Evidence) -> None:
    """A site says nothing of a subgroup that it lacks."""
    products[np.ix_(columns, np.append(columns, -1))] = found.products


def _with_fewer_events(sites: "Sites", limit: int) -> list[Level]:
    return [n for n, s in sites.summaries.items() if s.events is not None and s.events < limit]


def _prior(term: LagTerm) -> LagPrior:
    prior = build_prior(term.prior, term.lags, term.options)
    return prior if term.basis is None else repeated(prior, term.basis)


def _sample(
    sites: "Sites",
    hierarchy: Hierarchy,
    products: Floats,
    units: Floats,
    deviations: Deviations,
    sampling: Sampling,
) -> Pooled:
    terms, priors = hierarchy.terms, [_prior(term) for term in hierarchy.terms]
    blocks = [
        np.kron(np.eye(functions(term)), prior.basis[knots(term) - term.min_lag])
        for term, prior in zip(terms, priors, strict=True)
    ]
    basis, own = units[:, None] * block_diag(*blocks), units[:, None] * deviations.basis
    hierarchy = replace(hierarchy, deviations=own, couplings=own.T @ products)
    scales = np.array([1, *(predictor.scale for predictor in hierarchy.predictors)])
    weights, couplings = hierarchy.values / scales, hierarchy.couplings

    pairs = np.tensordot(weights[:, :, None] * weights[:, None], products, (0, 0))
    information = np.block([[basis.T @ pair[:, :-1] @ basis for pair in row] for row in pairs])
    scores = (pairs[0, :, :, -1] @ basis).ravel()
    in_basis = np.concatenate([couplings[..., :-1] @ basis, couplings[..., -1:]], axis=2)
    with sampling.run(5 * len(scores) + 2 * own.shape[1], _watched) as run:
        found = core.sample_pooling(
            np.block([[information, scores[:, None]], [scores, 0]]),
            weights,
            (couplings[..., :-1] @ own).reshape(len(weights), -1),
            in_basis.swapaxes(1, 2).reshape(len(weights), -1),
            [dict(prior.core) for _ in scales for prior in priors],
            deviations.priors,
            run,
        )
    found = kept_iterations(found, sampling)
    coefficients = found["coefficients"].reshape(*found["coefficients"].shape[:2], len(scales), -1)
    draws = Draws(remarks=run.remarks())
    hierarchy.add_curves(draws.posterior, coefficients @ basis.T / scales[:, None])
    _add_smoothness(draws, found, terms, priors)
    _add_spreads(draws, found, hierarchy, deviations)
    draws.add_statistics(found)

    specification, step = sites.specification, hierarchy.summaries[0].step
    rows = _all_rows([summary.rows for summary in hierarchy.summaries])
    recipe = Recipe(specification, step, has_feedback=hierarchy.summaries[0].has_feedback)
    fit = Fit.from_draws(draws, sampling, specification.family, rows, terms, recipe)
    return Pooled(**{f.name: getattr(fit, f.name) for f in fields(fit)}, hierarchy=hierarchy)


def _watched(found: Fields) -> list[Floats]:
    return [found["coefficients"], found["spread_hyperparameters"]]


def _add_smoothness(
    draws: Draws, found: Fields, terms: Sequence[LagTerm], priors: Sequence[LagPrior]
) -> None:
    count = dimension = 0
    for term, prior in zip(terms, priors, strict=True):
        coefficients = slice(count, count := count + functions(term) * prior.basis.shape[1])
        hyperparameters = slice(dimension, dimension := dimension + prior.dimension)
        draws.add_smoothness(term.name, prior, found, coefficients, hyperparameters)


def _add_spreads(draws: Draws, found: Fields, hierarchy: Hierarchy, deviations: Deviations) -> None:
    variances, place = found["spread_variances"], 0
    draws.smoothness.add("spread_variances", variances, {"component": range(variances.shape[-1])})
    for name, prior in zip(deviations.names, deviations.priors, strict=True):
        scale = np.exp(found["spread_hyperparameters"][..., place])
        draws.smoothness.add(name, scale, hyperparameter=1)
        place += 1 + prior["loadings"].shape[1]
    for term in (term for term in hierarchy.terms if term.basis is None):
        totals = hierarchy.curves(term, hierarchy.deviations.T)[:, counted(term)].sum(axis=1)
        draws.posterior.add(f"{term.name}_spread", np.sqrt(variances @ totals**2))


def _all_rows(each: Sequence[Rows]) -> Rows:
    lost: Counter[str] = sum((Counter(rows.lost) for rows in each), Counter())
    filled: Counter[str] = sum((Counter(rows.filled) for rows in each), Counter())
    return Rows(sum(rows.used for rows in each), dict(lost), dict(filled))


def _remarks(sites: "Sites", hierarchy: Hierarchy, is_enough: bool) -> Iterator[str]:
    average = ", at the means of their predictors" * bool(hierarchy.predictors)
    yield f"Pooled over {len(sites):,} sites{average}."
    for name in hierarchy.ranked:
        yield (
            f"The sites are matched by percentile of {name}. Its pooled values are the sites' "
            "means at each percentile."
        )
    if sites.failures:
        yield f"Left out, because they have no fit: {listed(sites.failures)}."
    if sites.problems:
        yield (
            f"The separate fits did not converge at {listed(sites.problems)}. Pooling takes from "
            "them only the noise, and the place at which it expands the likelihood."
        )
    if few := _with_fewer_events(sites, _FEWEST_EVENTS):
        yield (
            f"Fewer than {_FEWEST_EVENTS} rows have an event at {listed(few)}. That is too sparse "
            "for the normal summary of a site's likelihood, so their own intervals are rough."
        )
    if not is_enough:
        yield (
            "The sites differ in finer detail than the pooled model allows, so a site's intervals "
            "may be too narrow. Compare them with its own fit."
        )


def _unidentified(hierarchy: Hierarchy, products: Floats) -> Iterator[str]:
    """Curves on which every site is silent in the same way. The covariates' priors lend such a
    direction a little information."""
    total, doubtful = products[..., :-1].sum(axis=0), {}

    def informed(*parts: slice) -> Flags:
        part = total[np.ix_(np.r_[parts], np.r_[parts])]
        scales = np.concatenate(
            [np.full(s.stop - s.start, total[s, s].trace() ** 0.5) for s in parts]
        )
        sizes = np.linalg.eigvalsh(part / np.outer(scales, scales))
        return np.asarray(sizes > 1e-3 * sizes.mean())

    for name, span in spans(hierarchy.terms).items():
        with_term = [s for s in hierarchy.summaries if any(term.name == name for term in s.terms)]
        if all(name in summary.unidentified for summary in with_term):
            if (is_informed := informed(span)).all():
                doubtful[name] = span
            else:
                yield lost_dimensions_remark(name, is_informed)
    if len(doubtful) > 1 and not informed(*doubtful.values()).all():
        yield inseparable_remark([*doubtful])
