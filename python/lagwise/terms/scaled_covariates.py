"""Covariates made free of units and of redundant columns, and the way back."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from lagwise.base import limits
from lagwise.base.arrays import Floats, Integers
from lagwise.base.errors import DataError
from lagwise.base.native import core
from lagwise.base.notes import Note, Wording
from lagwise.formula.covariates import Covariates, indicators
from lagwise.tables.magnitudes import as_covariate
from lagwise.terms.columns import Columns

_COLLINEAR = Wording("collinear", "Collinear with other covariates, so left out: {columns}.")
_ABSORBED = Wording("absorbed", "Absorbed by the strata, so left out: {columns}.")


@dataclass(frozen=True)
class ScaledCovariates:
    """Column j is (original column `sources[j]` - centres[j]) / scales[j]."""

    original: Covariates
    matrix: sparse.csr_array
    banded_size: int
    sources: Integers
    centres: Floats
    scales: Floats
    baseline: Floats  # coefficients of the original columns that add one to every row, or zeros
    strata: Integers | None

    @property
    def can_centre(self) -> bool:
        return self.strata is not None or bool(self.baseline.any())

    @property
    def redundant(self) -> Integers:
        return np.setdiff1d(np.arange(len(self.baseline)), self.sources)

    def to_original(self, coefficients: Floats) -> Floats:
        """Coefficients of the original columns that give the same predictor."""
        unscaled = coefficients / self.scales
        result = -(unscaled @ self.centres)[..., None] * self.baseline
        result[..., self.sources] += unscaled
        return result

    def least_squares(self, target: Floats) -> Floats:
        columns = with_strata(self.matrix, self.banded_size, self.strata)
        coefficients: Floats = core.project(columns, target)[1]
        return coefficients[len(coefficients) - len(self.sources) :]

    def constant(self) -> Floats:
        """Coefficients of the scaled columns that add one to every row."""
        if self.baseline[self.redundant].any():
            return self.least_squares(np.ones(self.matrix.shape[0]))
        return self.baseline[self.sources]

    def notes(self) -> list[Note]:
        """Name the redundant columns. A spline's are no news: gaps in the rows cause them."""
        redundant, labels, names = set(self.redundant.tolist()), self.original.labels, []
        for block, span in self.original.spans():
            lost = [labels[each] for each in range(span.start, span.stop) if each in redundant]
            if block.kind == "baseline" or not lost:
                continue
            if len(lost) == len(block.labels):
                names.append(block.name)
            elif block.kind == "spline":
                names.append(f"{len(lost)} of the {len(block.labels)} columns of {block.name}")
            else:
                names += lost if len(lost) <= 12 else [f"{len(lost)} columns of {block.name}"]
        wording = _COLLINEAR if self.strata is None else _ABSORBED
        return [wording(columns=", ".join(names))] if names else []


def with_strata(matrix: sparse.csr_array, banded_size: int, strata: Integers | None) -> Columns:
    """For least squares within strata, which takes an indicator for each."""
    if strata is None:
        return Columns(matrix, banded_size)
    count = int(strata.max()) + 1
    both = sparse.hstack([indicators(strata, count), matrix], format="csr")
    return Columns(sparse.csr_array(both), count)


def scale_covariates(
    covariates: Covariates, strata: Integers | None = None, *, is_side: bool = False
) -> ScaledCovariates:
    count = covariates.matrix.shape[1]
    baseline, centres, scales = np.zeros(count), np.zeros(count), np.ones(count)
    spans = sorted(covariates.spans(), key=lambda pair: pair[0].kind != "baseline")
    if spans and spans[0][0].kind == "baseline":
        baseline[spans[0][1]] = 1
    banded_size = 0
    # The core's work is linear in the columns of the first block, if each row has few of them.
    if local := [pair for pair in spans if pair[0].kind != "numbers"]:
        largest = max(local, key=lambda pair: len(pair[0].labels))
        spans.insert(0, spans.pop(spans.index(largest)))
        banded_size = len(largest[0].labels)
    if count > limits.COVARIATES and (is_side or strata is not None):  # neither can use a band
        place = "of zero= or scale=" if is_side else "beside strata="
        raise DataError(
            f"the covariates {place} make {count:,} columns, and the limit is {limits.COVARIATES:,}"
        )
    if count - banded_size > limits.COVARIATES or banded_size > limits.BANDED_COLUMNS:
        raise DataError(
            f"the covariates make {count:,} columns; the limit is {limits.COVARIATES:,}, "
            f"and {limits.BANDED_COLUMNS:,} more in the largest factor or spline"
        )

    matrix = covariates.matrix
    if len(spans) > 1 or not local:
        by_column, parts = matrix.tocsc(), []
        for block, span in spans:
            part = by_column[:, span]
            if block.kind == "numbers":
                can_centre = strata is not None or bool(baseline.any())
                part, centres[span], scales[span] = _standardise(part, block.labels, can_centre)
            parts.append(part)
        matrix = sparse.csr_array(sparse.hstack(parts, format="csc")) if parts else matrix
    sources = np.array([column for _, span in spans for column in range(count)[span]], np.int64)

    matrix.sort_indices()
    kept = core.project(with_strata(matrix, banded_size, strata), np.zeros(matrix.shape[0]))[0]
    kept = kept[len(kept) - count :]
    if not kept.all():
        matrix, sources, banded_size = matrix[:, kept], sources[kept], int(kept[:banded_size].sum())
    return ScaledCovariates(
        covariates,
        matrix,
        banded_size,
        sources,
        centres[sources],
        scales[sources],
        baseline,
        strata,
    )


def _standardise(
    part: sparse.csc_array, labels: tuple[str, ...], can_centre: bool
) -> tuple[sparse.csc_array, Floats, Floats]:
    """A column of two values is scaled by their difference, like an indicator. A mostly zero
    column is not centred, so that it stays sparse."""
    count = part.shape[1]
    columns, centres, scales = [], np.zeros(count), np.ones(count)
    for column in range(count):
        values = as_covariate(repr(labels[column]), part[:, [column]].toarray()[:, 0])
        low, high = values.min(), values.max()
        if can_centre and 2 * np.count_nonzero(values) > len(values):
            centres[column] = values.mean() if low < high else low
        two_valued = ((values == low) | (values == high)).all()
        scales[column] = (high - low if two_valued else spread(values)) or abs(high) or 1
        columns.append(sparse.csc_array(((values - centres[column]) / scales[column])[:, None]))
    return sparse.csc_array(sparse.hstack(columns, format="csc")), centres, scales


def spread(values: Floats) -> float:
    """The standard deviation, even of numbers whose squares would overflow or vanish."""
    size = np.abs(values).max()
    return float(size * np.std(values / size)) if size else 0.0
