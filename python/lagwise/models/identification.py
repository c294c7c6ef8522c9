"""Finds the directions of a curve on which the data are silent."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from lagwise.arrays import Flags, Floats
from lagwise.models.scaled_covariates import ScaledCovariates, with_strata
from lagwise.models.scaled_terms import ScaledTerm
from lagwise.native import core

_FIRST_ROWS = 20_000
_OPENING = "The data identify only"


def identification_remark(term: ScaledTerm, covariates: ScaledCovariates) -> str | None:
    rows, name = len(term.starts), term.term.name
    spanning, sizes, _ = np.linalg.svd(term.prior.basis, full_matrices=False)
    basis = spanning[:, sizes > 1e-10 * sizes[0]]
    columns = with_strata(covariates.matrix, covariates.banded_size, covariates.strata)
    columns = replace(columns, lags=term.columns(basis))
    # More rows only add information, so the first of a long table usually settle it.
    for count in sorted({min(rows, _FIRST_ROWS), rows}):
        products: Floats = core.project(columns.head(count), np.zeros(count))[2][:-1, :-1]
        sizes, directions = np.linalg.eigh(products)
        if (is_informed := sizes >= 1e-9 * rows).all():
            return None
    silent = basis @ directions[:, ~is_informed]
    if silent.shape[1] == 1 < len(silent) and np.ptp(silent) < 1e-6:
        return (
            f"{_OPENING} differences between the lags of {name}: its sum over the lags is "
            "collinear with the covariates, so the prior sets its level."
        )
    return lost_dimensions_remark(name, is_informed)


def lost_dimensions_remark(name: str, is_informed: Flags) -> str:
    return (
        f"{_OPENING} {is_informed.sum()} of the {len(is_informed)} dimensions of the curve of "
        f"{name}; the prior decides the rest."
    )


def is_identified(name: str, remarks: Iterable[str]) -> bool:
    """Where the data are silent, an interval can miss zero on the strength of the prior alone."""
    return not any(re.match(rf"{_OPENING} .* of {re.escape(name)}[:;]", each) for each in remarks)
