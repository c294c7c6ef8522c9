"""A map's pairs of neighbours: reading them, and the intrinsic autoregression on them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from lagwise.base.arrays import Integers, evenly, slices
from lagwise.base.errors import DataError
from lagwise.formula.covariates import indicators
from lagwise.tables.table import as_frame
from lagwise.terms.sparse_block import Part

_MOST_SOLVES = 2000  # a larger part is scaled by that many of its areas, evenly spaced


def as_pairs(name: str, given: Any) -> pd.DataFrame:
    """Two columns. An island is paired with itself."""
    if isinstance(listed := getattr(given, "neighbors", given), Mapping):  # as libpysal has it
        lists = ((a, b if pd.api.types.is_list_like(b) else [b]) for a, b in listed.items())
        given = [(area, other) for area, others in lists for other in (area, *others)]
    if isinstance(given, list | tuple | set | np.ndarray):
        given = pd.DataFrame([*given], dtype=object)
    if not hasattr(given, "columns") or len(given.columns) != 2:
        raise DataError(
            f"{name} must be a table with two columns of neighbouring areas, or a mapping from "
            "each area to its neighbours"
        )
    first, second = (each.astype(object) for _, each in as_frame(given).items())
    return pd.DataFrame({0: first.combine_first(second), 1: second.combine_first(first)}).dropna()


def intrinsic_part(edges: Integers, count: int) -> Part:
    """As Riebler and others (2016) scale it: in each connected part the effects add up to zero,
    and the geometric mean of their variances is 1. An island's effect is standard normal."""
    from scipy.sparse.csgraph import connected_components

    one_way = sparse.coo_array((np.ones(len(edges)), tuple(edges.T.astype(np.int32))), (count,) * 2)
    adjacency = sparse.csr_array(one_way + one_way.T)
    differences = sparse.csr_array(sparse.diags_array(adjacency.sum(axis=0)) - adjacency)
    members = indicators(*connected_components(adjacency)[::-1]).T.tocsr()
    joined = members[np.flatnonzero(np.diff(members.indptr) > 1)]
    scales = np.zeros(count)
    for areas in np.split(joined.indices, joined.indptr[1:-1]) if joined.shape[0] else ():
        scales[areas] = _typical_variance(differences[areas][:, areas])
    structure = sparse.diags_array(scales) @ differences + sparse.diags_array(1.0 * (scales == 0))
    return Part.of(sparse.eye_array(count), structure, joined)


def _typical_variance(differences: sparse.csr_array) -> float:
    """With the first area held at zero the precision has an inverse, which is then centred."""
    from scipy.sparse.linalg import splu

    count, solve = differences.shape[0], splu(differences[1:, 1:].tocsc()).solve
    means = np.append(0, solve(np.ones(count - 1))) / count
    chosen = evenly(count, _MOST_SOLVES)
    variances = means.mean() - 2 * means[chosen]
    for some in slices(len(chosen), count):
        units = np.equal.outer(np.arange(1, count), chosen[some]).astype(float)
        variances[some] += np.sum(units * solve(units), axis=0)
    return float(np.exp(np.log(variances).mean()))
