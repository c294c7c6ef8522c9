"""Finds the directions of the curves on which the data are silent."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from scipy.linalg import block_diag

from lagwise.base.arrays import Flags, Floats
from lagwise.base.native import core
from lagwise.terms.block import ScaledTerm
from lagwise.terms.columns import Columns

FIRST_ROWS = 20_000  # more rows only add information, so these usually settle a long table
_LEAST_INFORMATION = 1e-9  # for each row
_LEAST_OWN_SHARE = 1e-5  # of a direction's information, that the other terms must leave it
_OPENING = "The data identify only"
_INSEPARABLE = "The data cannot separate the effects of"


def identification_remarks(terms: Sequence[ScaledTerm], covariates: Columns) -> list[str]:
    """`covariates` include any strata."""
    if not terms:
        return []
    bases = [_orthonormal(term.prior.basis) for term in terms]
    blocks = [term.columns(basis) for term, basis in zip(terms, bases, strict=True)]
    columns = replace(covariates, lags=[block for each in blocks for block in each])
    ends = np.cumsum([sum(block.basis.shape[1] for block in each) for each in blocks])
    rows = covariates.covariates.shape[0]
    least, room = _LEAST_INFORMATION * rows, rows - covariates.covariates.shape[1]
    for count in sorted({min(rows, FIRST_ROWS), rows}):
        products = _products(columns.head(count))
        own = [np.linalg.eigh(products[a:b, a:b]) for a, b in zip([0, *ends], ends, strict=False)]
        whiteners = [
            each[:, sizes >= least] / np.sqrt(sizes[sizes >= least]) for sizes, each in own
        ]
        entangled = _entangled(products, whiteners, room)
        if not entangled.any() and all(sizes.min() >= least for sizes, _ in own):
            return []

    def remarks() -> Iterator[str]:
        for term, basis, lags, (sizes, directions) in zip(terms, bases, blocks, own, strict=True):
            if (is_informed := sizes >= least).all():
                continue
            silent = directions[:, ~is_informed]
            if term.term.basis is None:
                yield _silence_remark(term, basis @ silent, is_informed)
            elif 2 * is_informed.sum() < room:
                # A surface may lean on its prior where the exposure is rare, or the rows few.
                alone = _products(Columns(columns.covariates[:, :0], 0, lags))
                if np.trace(silent.T @ alone @ silent) > least / _LEAST_OWN_SHARE:
                    yield lost_dimensions_remark(term.term.name, is_informed)
        if names := [term.term.name for term in compress(terms, entangled)]:
            yield inseparable_remark(names)

    return list(remarks())


def _orthonormal(basis: Floats) -> Floats:
    spanning, sizes, _ = np.linalg.svd(basis, full_matrices=False)
    return np.asarray(spanning[:, sizes > 1e-10 * sizes[0]])


def _products(columns: Columns) -> Floats:
    """Of the lag columns, with the covariates projected out."""
    return np.asarray(core.project(columns, np.zeros(columns.covariates.shape[0]))[2][:-1, :-1])


def _entangled(products: Floats, whiteners: list[Floats], room: int) -> Flags:
    """Which terms have a direction that the others mimic, beyond what too few rows explain."""
    if len(whiteners) == 1:
        return np.zeros(1, bool)
    whitener = block_diag(*whiteners)
    shares, directions = np.linalg.eigh(whitener.T @ products @ whitener)
    is_shared = shares < _LEAST_OWN_SHARE
    if np.count_nonzero(~is_shared) >= room:
        return np.zeros(len(whiteners), bool)
    owners = np.repeat(np.arange(len(whiteners)), [each.shape[1] for each in whiteners])
    parts = np.bincount(owners, (directions[:, is_shared] ** 2).sum(axis=1), len(whiteners))
    return np.asarray(parts > np.sqrt(_LEAST_OWN_SHARE))


def _silence_remark(term: ScaledTerm, silent: Floats, is_informed: Flags) -> str:
    if silent.shape[1] == 1 < len(silent) and np.ptp(silent) < 1e-6:
        return (
            f"{_OPENING} differences between the lags of {term.term.name}: its sum over the lags "
            "is collinear with the covariates, so the prior sets its level."
        )
    return lost_dimensions_remark(term.term.name, is_informed)


def inseparable_remark(names: list[str]) -> str:
    return (
        f"{_INSEPARABLE} {' and '.join(map(repr, names))}: at some or all lags they are collinear, "
        "so the prior decides how they share the effect. Keep one, or combine them."
    )


def lost_dimensions_remark(name: str, is_informed: Flags) -> str:
    return (
        f"{_OPENING} {is_informed.sum()} of the {len(is_informed)} dimensions of the curve of "
        f"{name}; the prior decides the rest."
    )


def is_identified(name: str, remarks: Iterable[str]) -> bool:
    """Where the data are silent, an interval can miss zero on the strength of the prior alone."""
    alone = rf"{_OPENING} .* of {re.escape(name)}[:;]"
    jointly = rf"{_INSEPARABLE} (.* and )?{re.escape(repr(name))}(:| and )"
    return not any(re.match(f"{alone}|{jointly}", each) for each in remarks)
