"""Whether a continuous outcome's noise is uneven or heavy-tailed."""

from collections.abc import Iterator

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy import special

from lagwise.base.arrays import Flags, Floats
from lagwise.checks.finding import Finding, check
from lagwise.checks.formula_text import as_term, covariate_sources, exposure_source, quoted, shown
from lagwise.checks.lag_checks import lag_curves
from lagwise.checks.replicates import Sample
from lagwise.engines.lag_products import whitener
from lagwise.formula.parsing import parse

_FALSE_ALARMS = 0.003
_MATERIAL_SHARE = 0.01  # of the variance of the scores; about a tenth in sigma
_MOST_CAUSES = 3
_MOST_COLUMNS = 30

_NORMAL_RATIO, _RATIO_ERROR = np.sqrt(2 / np.pi), np.sqrt(1 - 3 / np.pi)
_MATERIAL_RATIO = 0.77  # about that of Student's t with 9 degrees of freedom
_LARGEST_Z = 3.0


def _innovations(sample: Sample) -> tuple[Floats, Flags]:
    """The noise, and which rows have it: the first few after a gap have a larger variance."""
    kept = sample.predecessors >= sample.fit.plan.order
    if kept.sum() < len(kept) / 2:
        kept = sample.predecessors == np.bincount(sample.predecessors).argmax()
    return sample.residuals[kept], kept


@check(rank=4)
def heavy_tails(sample: Sample) -> Iterator[Finding]:
    """Geary's ratio of the mean absolute error to the root mean square."""
    if not (sample.fit.family.heavy_tailed and sample.has_noise):
        return
    noise, _ = _innovations(sample)
    ratio = float(np.mean(np.abs(noise).mean(axis=0) / np.sqrt((noise**2).mean(axis=0))))
    z = (_NORMAL_RATIO - ratio) * np.sqrt(len(noise)) / _RATIO_ERROR
    allowance = "the intervals allow" if sample.fit.plan.is_robust else "robust=True allows"
    yield Finding(
        "heavy tails",
        ratio,
        _NORMAL_RATIO,
        z,
        z > _LARGEST_Z and ratio < _MATERIAL_RATIO,
        f"The noise has heavy tails, so a few rows sway the estimates; {allowance} for that",
        {"family": sample.fit.family.heavy_tailed},
        mimics="uneven noise",
        caveat="Student errors would change the question, from the effect on the mean to that on a "
        "typical value, which can be far smaller if the large values are the exposure's doing.",
    )


@check(rank=3)
def uneven_noise(sample: Sample) -> Iterator[Finding]:
    """Regresses the size of the errors on each likely cause. Their normal scores stand for the
    sizes, so that heavy tails neither trip the test nor hide a cause."""
    if sample.fit.family.side != "scale" or not sample.has_noise:
        return
    recipe, scale = sample.fit.recipe, sample.fit.model.scale
    noise, kept = _innovations(sample)
    count = len(noise)
    ranked = np.empty(noise.T.shape)
    normal = special.ndtri((np.arange(count) + 0.5) / count)
    np.put_along_axis(ranked, np.abs(noise.T).argsort(axis=1), normal[None], axis=1)
    scores = ranked.mean(axis=0)
    bases = {name: _basis(values[kept]) for name, values in _causes(sample)}
    side = parse(recipe.aliased[scale] if scale else "1", with_outcome=False)
    present = [*covariate_sources(recipe, side).values()]
    bases = {name: basis for name, basis in bases.items() if basis.size and name not in present}
    if not bases:
        return

    causes: list[str] = []
    tests: list[tuple[float, float, float]] = []
    while len(causes) < _MOST_CAUSES:
        shares = {name: np.sum((scores @ b) ** 2) / (scores @ scores) for name, b in bases.items()}
        chances = {
            name: special.chdtrc(bases[name].shape[1], count * share)
            for name, share in shares.items()
        }
        name = min(bases, key=lambda each: (chances[each], -shares[each]))
        basis, chance = bases[name], max(chances[name], 1e-300)
        tests.append((shares[name], basis.shape[1] / count, -special.ndtri(chance)))
        if chance * len(bases) > _FALSE_ALARMS or not shares[name] > _MATERIAL_SHARE:
            break
        causes.append(name)
        scores = scores - basis @ (scores @ basis)

    yield Finding(
        "uneven noise",
        *tests[0],
        bool(causes),
        f"The noise is uneven: its size changes with {' and '.join(causes)}, so "
        + sample.about_intervals("the intervals can be too narrow"),
        {"scale": "~ " + " + ".join([*present, *causes])},
    )


def _basis(columns: Floats) -> Floats:
    """Orthonormal, and orthogonal to a constant."""
    columns = columns.reshape(len(columns), -1)
    columns = columns[:, np.ptp(columns, axis=0) > 0]
    columns = (columns - columns.mean(axis=0)) / np.ptp(columns, axis=0)
    return np.asarray(columns @ whitener(columns.T @ columns, 1e-9))


def _causes(sample: Sample) -> Iterator[tuple[str, Floats]]:
    """Formula that `scale=` could take, each with its columns in the sampled rows."""
    fit, design, specification = sample.fit, sample.design, sample.fit.model
    for term in fit.lag_terms:
        if term.is_history:
            continue
        windows = design.windows_of(term)
        strengths = np.abs(lag_curves(fit, term).mean(axis=1)).max(axis=0)
        exposure = exposure_source(fit.recipe, term)
        for lag in (min(term.lags.tolist(), key=abs), int(term.lags[strengths.argmax()])):
            values = windows.series[windows.starts[sample.rows] + term.max_lag - lag]
            source = f"lag({shown(exposure)}, {lag})" if lag else as_term(exposure)
            centre = np.round(np.median(values), 1 - int(np.floor(np.log10(values.std() or 1))))
            yield source, values
            if values.min() < centre < values.max():
                shift = f" {'-' if centre > 0 else '+'} {abs(centre):.15g}" if centre else ""
                yield f"abs({source}{shift})", np.abs(values - centre)

    sources = covariate_sources(fit.recipe, fit.recipe.formula)
    if specification.group:
        sources[specification.group] = f"C({quoted(specification.group)})"
    matrix = design.covariates.matrix[sample.rows].tocsc()
    for block, span in design.covariates.spans():
        if block.name in sources and len(block.labels) <= _MOST_COLUMNS:
            yield sources[block.name], matrix[:, span].toarray()
    if specification.time and not specification.group:
        places = 2 * sample.rows / design.rows.used - 1
        yield f"ns({quoted(specification.time)}, df=4)", np.asarray(legvander(places, 4))
