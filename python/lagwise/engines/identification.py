"""Finds the directions of the curves on which the data are silent."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag, orth

from lagwise.base.arrays import Flags, Floats
from lagwise.base.errors import DataError
from lagwise.base.native import core
from lagwise.base.notes import Note, Wording
from lagwise.engines.problem import Problem
from lagwise.families import Family
from lagwise.families.parameters import parameters
from lagwise.terms.block import Block
from lagwise.terms.columns import Columns

FIRST_ROWS = 20_000  # more rows only add information, so these usually settle a long table
_LEAST_INFORMATION = 1e-9  # for each row
_LEAST_OWN_SHARE = 1e-5  # of a direction's information, that the other terms must leave it

_LOST_DIMENSIONS = Wording(
    "lost_dimensions",
    "The data identify only {informed} of the {size} dimensions of the curve of {term}; the prior "
    "decides the rest.",
)
_LOST_LEVEL = Wording(
    "lost_level",
    "The data identify only differences between the lags of {term}: its sum over the lags is "
    "collinear with the covariates, so the prior sets its level.",
)
INSEPARABLE = Wording(
    "inseparable",
    lambda terms: (
        f"The data cannot separate the effects of {' and '.join(map(repr, terms))}: at "
        "some or all lags they are collinear, so the prior decides how they share the effect. Keep "
        "one, or combine them."
    ),
)


def is_identified(name: str, notes: Sequence[Note]) -> bool:
    """Where the data are silent, an interval can miss zero on the strength of the prior alone."""
    alone = (
        note.values["term"] for w in (_LOST_DIMENSIONS, _LOST_LEVEL) for note in w.among(notes)
    )
    jointly = (term for note in INSEPARABLE.among(notes) for term in note.values["terms"])
    return name not in (*alone, *jointly)


def lost_dimensions(name: str, is_informed: Flags) -> Note:
    return _LOST_DIMENSIONS(term=name, informed=int(is_informed.sum()), size=len(is_informed))


def require_one_dispersion(problem: Problem, family: Family) -> None:
    """An independent effect for each row is a dispersion, and cannot be told from another."""
    found = parameters(family.name, 0, False)
    if not (family.is_additive or found.scalars) or problem.design.weights is not None:
        return
    for block in problem.sparse_blocks:
        rows, levels = block.functions.shape
        if len(block.parts) == 1 and block.functions.nnz == rows == levels:
            advice = ", or use family='poisson'" * family.is_discrete
            raise DataError(
                f"{block.name} has one level for each row, so it cannot be told from the noise "
                f"that family={family.name!r} already has; leave it out{advice}"
            )


def require_unabsorbed(problem: Problem) -> None:
    """A sparse term that the covariates or strata can mimic would only repeat its prior. One
    arbitrary set of its coefficients tests them all."""
    for block in problem.sparse_blocks:
        values = block.functions @ np.random.default_rng(0).normal(size=block.functions.shape[1])
        columns = replace(problem, blocks=()).columns_within_strata
        if core.project(columns, values)[2][-1, -1] < _LEAST_INFORMATION * (values @ values):
            raise DataError(
                f"the data say nothing of {block.name}: a factor, the strata or the intercepts of "
                "group= already set each of its levels. Drop one of the two; (1 | column) for the "
                "column of group= makes its intercepts random"
            )


def identification_notes(problem: Problem) -> Iterator[Note]:
    """Each of many subgroups is judged alone, beside its own intercept."""
    if problem.blocks:
        yield from _unidentified(problem.blocks, replace(problem, blocks=()).columns_within_strata)
    for each in problem.subgroups:
        intercept = Columns(sparse.csr_array(np.ones((len(each.rows), 1))), 0)
        yield from _unidentified([each.block], intercept)


def _unidentified(terms: Sequence[Block], covariates: Columns) -> Iterator[Note]:
    bases = [orth(term.prior.basis, 1e-10) for term in terms]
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
            return
    for term, basis, lags, (sizes, directions) in zip(terms, bases, blocks, own, strict=True):
        if (is_informed := sizes >= least).all():
            continue
        silent = directions[:, ~is_informed]
        if [*term.labels] == ["lag"]:
            is_level = silent.shape[1] == 1 < len(basis) and np.ptp(basis @ silent) < 1e-6
            yield (
                _LOST_LEVEL(term=term.name) if is_level else lost_dimensions(term.name, is_informed)
            )
        elif 2 * is_informed.sum() < room:
            # A function may lean on its prior where its variable is rare, or the rows few.
            alone = _products(Columns(columns.covariates[:, :0], 0, lags))
            if np.trace(silent.T @ alone @ silent) > least / _LEAST_OWN_SHARE:
                yield lost_dimensions(term.name, is_informed)
    if entangled.any():
        yield INSEPARABLE(terms=[term.name for term in compress(terms, entangled)])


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
