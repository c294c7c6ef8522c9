"""A term with many coefficients, few of them in any row, as cpp/tiers/sparse.hpp reads it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from lagwise.base.arrays import Floats, Integers, slices


@dataclass(frozen=True)
class Part:
    """u is normal with precision `structure` / variance, given that `constraints` @ u is zero.
    It adds `loadings` @ u to the term's coefficients."""

    loadings: sparse.csr_array
    structure: sparse.csr_array
    constraints: sparse.csr_array
    matrix: Any = None  # the rows' columns, which `SparseBlock.columns` supplies

    @staticmethod
    def of(loadings: Any, structure: Any = None, constraints: Any = None) -> "Part":
        """By default u is independent and unconstrained."""
        size = loadings.shape[1]
        structure = sparse.eye_array(size) if structure is None else structure
        constraints = np.zeros((0, size)) if constraints is None else constraints
        return Part(*map(_sorted, (loadings, structure, constraints)))

    def repeated(self, copies: int) -> "Part":
        own = self.loadings, self.structure, self.constraints
        return Part.of(*(sparse.kron(sparse.eye_array(copies), each, "csr") for each in own))


@dataclass(frozen=True)
class SparseBlock:
    name: str
    labels: dict[str, Any]
    functions: sparse.csr_array  # (rows, coefficients)
    parts: tuple[Part, ...]
    priors: tuple[dict[str, Any], ...]  # the core's, which give one variance to each part
    # From the parts' variances in the user's units, what `summary` shows.
    parameters: Callable[[Floats], dict[str, Floats]] = lambda _: {}
    is_latent: bool = False  # users neither asked for it nor read its coefficients
    learned: tuple[int, ...] = ()  # of a latent block, the parts whose scales are kept
    picks: Integers | None = None  # then the rows have `picked(functions, picks)`

    @property
    def size(self) -> int:
        return sum(part.loadings.shape[1] for part in self.parts)

    def columns(self, unit: float) -> list[Part]:
        functions = unit * self.functions
        matrices = (_sorted(functions @ part.loadings) for part in self.parts)
        return [
            replace(part, matrix=matrix if self.picks is None else picked(matrix, self.picks))
            for part, matrix in zip(self.parts, matrices, strict=True)
        ]

    def unscaled(self, effects: Floats, unit: float) -> Floats:
        """The coefficients, with an axis for each label. In slices, to make no second copy."""
        loadings = unit * sparse.hstack([part.loadings for part in self.parts], format="csr")
        values = np.empty((*effects.shape[:2], loadings.shape[0]))
        for chain, draws in zip(values, effects, strict=True):
            for some in slices(len(draws), self.size, 1 << 16):
                chain[some] = (loadings @ draws[some].T).T
        return values.reshape(*values.shape[:2], *map(len, self.labels.values()))

    def amend(self, values: Mapping[str, Floats], effects: Floats, unit: float) -> None:
        """As a `Block` does."""


def picked(table: sparse.csr_array, picks: Integers) -> sparse.csr_array:
    """For each row of `picks`, the sum of those rows of the table, which share no column."""
    rows = table[picks.ravel()]
    starts = rows.indptr[:: picks.shape[1]].copy()
    return sparse.csr_array((rows.data, rows.indices, starts), (len(picks), table.shape[1]))


def _sorted(matrix: Any) -> sparse.csr_array:
    """With the core's 32-bit indices, which take a quarter off its memory."""
    own = sparse.csr_array(matrix, dtype=np.float64).sorted_indices()
    own.indices, own.indptr = own.indices.astype(np.int32), own.indptr.astype(np.int32)
    return own
