"""Whether something lasts longer than the model allows: an error, or an exposure's effect."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from lagwise.base import limits
from lagwise.base.arrays import Floats
from lagwise.checks.finding import Finding, check, standard_score
from lagwise.checks.formula_text import quoted, rewritten, shown, with_options
from lagwise.checks.replicates import Sample
from lagwise.engines import choice
from lagwise.mcmc.sampling import Sampling
from lagwise.results.alternatives import with_longer_lag
from lagwise.results.curves import curve_draws
from lagwise.results.posterior import Posterior, RegressionPosterior
from lagwise.results.surfaces import Surface
from lagwise.terms.lags import LagTerm

_LAGS = 12
_FEWEST_PAIRS = 20
_LARGEST_CORRELATION_Z = 3.4  # the largest of _LAGS
_MATERIAL_CORRELATION, _STRONG_CORRELATION = 0.1, 0.25
_TREND_DF, _ROWS_FOR_EACH_DF = 20, 5

_LARGEST_EFFECT_Z, _SUSPECT_Z = 3.0, 2.5
_MATERIAL_EFFECT = 0.1  # of the curve's peak
_FURTHER_LAGS, _MOST_FURTHER_LAGS = 5, 30
_LEAST_LEFT = 0.4
_SHORT_RUN = {"chains": 1, "warmup": 150, "draws": 200, "progress": False, "check": False}


def _share_of_allowed_variance(sample: Sample) -> float:
    """Counts cannot shrink their noise to fit. Where they vary far less than the model allows,
    the residuals are mostly the estimates' own error, which is smooth and harms no interval."""
    if not sample.fit.family.is_discrete:
        return 1.0
    allowed = np.mean(sample.scaled(sample.replicates) ** 2)
    return min(float(np.mean(sample.residuals**2) / allowed), 1.0)


@check(rank=5)
def autocorrelation(sample: Sample) -> Iterator[Finding]:
    """The standard errors come from the products themselves, so uneven noise does not trip it."""
    fit = sample.fit
    if not (fit.design.is_time_series and sample.has_noise) or fit.design.strata is not None:
        return
    errors, order = sample.residuals, fit.plan.order
    variance, tests = (errors**2).mean(axis=0), []
    for lag in range(1, _LAGS + 1):
        paired = sample.predecessors[lag:] >= lag
        if (pairs := paired.sum()) < _FEWEST_PAIRS:
            break
        products = errors[lag:] * errors[:-lag]
        totals = paired @ products
        scores = totals / np.sqrt(paired @ np.square(products, out=products))
        tests.append((lag, float(np.mean(totals / variance)) / pairs, float(scores.mean())))
    if not tests:
        return

    # A level has no term for negative correlation, which only makes intervals cautious.
    size = abs if fit.family.is_additive else (lambda value: value)
    share = _share_of_allowed_variance(sample)
    # The default for counts leaves brief dependence to the robust step.
    is_left = fit.plan.is_robust and not fit.family.is_additive
    material = _STRONG_CORRELATION if is_left else _MATERIAL_CORRELATION
    failures = [
        (lag, correlation, z)
        for lag, correlation, z in tests
        if size(z) > _LARGEST_CORRELATION_Z and share * size(correlation) > material
    ]
    lag, correlation, z = max(failures or tests, key=lambda test: size(test[2]))
    fault = (
        f"The residuals are autocorrelated ({correlation:.2f} at lag {lag}), so "
        + sample.about_intervals("the intervals cannot be trusted")
    )
    changes: dict[str, Any] = {"ar": min(max(lag, order + 1), fit.family.largest_order)}
    if order >= changes["ar"]:
        changes = {"formula": f"{rewritten(fit.recipe, fit.recipe.source)} + {_trend(fit)}"}
        fault += "; add terms for the trend, season or weekday"
    yield Finding("autocorrelation", correlation, 0, z, bool(failures), fault, changes)


def _trend(fit: RegressionPosterior) -> str:
    """A spline of time that is finer than any which the formula has, if the rows allow."""
    design, specification = fit.design, fit.model
    sizes = [len(block.labels) for block in design.covariates.blocks if block.kind == "spline"]
    df = min(max(_TREND_DF, 2 * max(sizes, default=0)), design.rows.used // _ROWS_FOR_EACH_DF)
    if specification.time:
        return f"ns({quoted(specification.time)}, df={df})"
    return f"ns(np.arange(len({shown(str(fit.recipe.formula.outcome))})), df={df})"


def lag_curves(fit: Posterior, term: LagTerm) -> Floats:
    """(curve, draws, lags): a linear term's curve, or a surface's at a low and a high exposure.
    These are the term's own lags, without what a lagged outcome passes on."""
    if term.basis is None:
        return curve_draws(fit, term.name, feedback=False)[None]
    surface = Surface.of(fit, term.name, feedback=False)
    reference = surface.reference(None)
    return np.stack(
        [curve_draws(fit, term.name, 1, at, reference, feedback=False) for at in ("1%", "99%")]
    )


def _score_of_further_lags(sample: Sample, term: LagTerm) -> float:
    """How strongly the residuals follow the exposure's surprises just beyond `max_lag`."""
    if term.basis is not None or sample.design.strata is not None:
        return 0.0
    windows = sample.design.windows_of(term)
    oldest = windows.series[windows.starts[sample.rows]]
    oldest = oldest - oldest.mean()
    surprises = oldest[1:] - (oldest[1:] @ oldest[:-1]) / (oldest @ oldest) * oldest[:-1]
    count = min(len(term.lags) // 2, sample.predecessors.max() // 2, _MOST_FURTHER_LAGS)
    count = max(count, _FURTHER_LAGS)
    rows = np.flatnonzero(sample.predecessors > count)
    if windows.active is not None:
        rows = rows[windows.active[sample.rows[rows]]]
    further = sum(surprises[rows - 1 - lag] for lag in range(1, count + 1))
    products = sample.residuals[rows] * np.reshape(further, (-1, 1))
    scores, whole = products.sum(axis=0), np.mean(np.sum(products**2, axis=0))
    # What the fit can mimic, as a background does, varies between draws and not between data sets.
    variance = max(whole - scores.var(), _LEAST_LEFT * whole) / _share_of_allowed_variance(sample)
    return float(np.nan_to_num(scores.mean() / np.sqrt(variance)))


def _longer_lag(sample: Sample, term: LagTerm) -> int:
    """Twice `max_lag`, if half of the longest run of rows would still be usable."""
    wanted, spare = max(term.max_lag, _FURTHER_LAGS), int(sample.predecessors.max() + 1) // 2
    keys, series = sample.design.windows_of(term).keys, sample.design.series
    if keys is not None and series is not None:  # their lags come from `exposures=`
        origins = series.keys[series.group_starts]
        histories = keys - origins[np.searchsorted(origins, keys, side="right") - 1]
        spare = int(np.median(histories)) - term.max_lag if term.before is None else wanted
    # The rows between those of a scattered subset have lags to give, though the fit holds none.
    is_scattered = not spare and sample.design.rows.has_subset
    return min(term.max_lag + (wanted if is_scattered else min(wanted, spare)), limits.LAG)


@check(rank=6)
def lasting_effects(sample: Sample) -> Iterator[Finding]:
    yield from (_lasting_effect(sample, term) for term in _with_an_end(sample))


def longer_lags(sample: Sample) -> dict[str, int]:
    """The `max_lag` to try for each term that fails the check."""
    failing = (term for term in _with_an_end(sample) if _lasting_effect(sample, term).failed)
    return {term.name: _longer_lag(sample, term) for term in failing}


def _with_an_end(sample: Sample) -> Iterator[LagTerm]:
    for term in sample.fit.lag_terms if sample.has_noise else ():
        if not term.is_history and term.max_lag > max(term.min_lag, 0):
            yield term


def _lasting_effect(sample: Sample, term: LagTerm) -> Finding:
    """Compares the mean effect over the last tenth of the lags with the peak. The evidence for it
    comes from the last fifth, and from the residuals' sign of further lags."""
    count, further = len(term.lags), _score_of_further_lags(sample, term)
    tenth, fifth = (slice(count - max(count // parts, 1), count) for parts in (10, 5))
    failed, z, share = _judged(lag_curves(sample.fit, term), tenth, fifth, further)
    longer = _longer_lag(sample, term)
    if not failed and z > _SUSPECT_Z and (refit := _refitted(sample.fit, term, longer)):
        # A drift can take up the lags that are left out, and the curve then tapers to meet it.
        curves = lag_curves(refit, refit.term(term.name))
        failed, z, share = _judged(curves, tenth, slice(count, None))
    formula = with_options(sample.fit.recipe, [term], max_lag=longer)
    return Finding(
        f"max_lag of {term.name}",
        share,
        0,
        z,
        failed,
        f"The effect of {term.name} has not died out by max_lag={term.max_lag}, where it is still "
        f"{share:.0%} of its peak, so the total may be incomplete",
        {"formula": formula} if longer > term.max_lag else {},
    )


def _judged(
    curves: Floats, measured: slice, tested: slice, further: float = 0.0
) -> tuple[bool, float, float]:
    """Whether the worst curve fails, its z, and its share of the peak."""
    peak, tests = np.abs(curves.mean(axis=1)).max(), []
    for draws in curves:
        z, share = (
            standard_score(draws[:, tested].mean(axis=1)),
            abs(draws[:, measured].mean()) / peak,
        )
        z = max(abs(z), abs(further), abs(z + further) / np.sqrt(2))
        tests.append((z > _LARGEST_EFFECT_Z and share > _MATERIAL_EFFECT, z, share))
    return max(tests)


def _refitted(fit: RegressionPosterior, term: LagTerm, last: int) -> RegressionPosterior | None:
    options: Any = {"seed": fit.sampling.seed, "threads": 1, **_SHORT_RUN}
    sampling = Sampling.of(options, choice.warmups(fit.model))
    with suppress(ValueError):  # too little is left to fit
        return with_longer_lag(fit, term, last, sampling) if last > term.max_lag else None
    return None
