"""`(1 | g)`: an intercept for each level, from a normal population of learned spread."""

import ast
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from lagwise.base.arrays import Flags, Floats, Integers
from lagwise.base.errors import DataError
from lagwise.base.records import saved
from lagwise.formula.covariates import CovariateEncoder, indicators
from lagwise.formula.parsing import RANDOM, display, factor_column
from lagwise.priors.prior import learned_scale
from lagwise.tables.levels import Level, as_levels
from lagwise.terms.scaled_covariates import ScaledCovariates
from lagwise.terms.sparse_block import Part, SparseBlock
from lagwise.terms.term import Call, Reading, Term, as_factor
from lagwise.terms.windows import Windows


@saved("intercepts", "name text variable levels")
@dataclass(frozen=True)
class Intercepts(Term):
    """In its windows, a level that the fit did not see has a negative number of its own."""

    levels: tuple[list[Level], ...]  # each coefficient's, for each factor
    is_sparse, is_curve = True, False

    @property
    def labels(self) -> dict[str, Any]:
        return {"level": [":".join(map(str, each)) for each in zip(*self.levels, strict=True)]}

    def row_functions(self, windows: Windows) -> sparse.csr_array:
        return indicators(windows.levels, len(self.levels[0]))

    def block(self, windows: Windows, covariates: ScaledCovariates) -> SparseBlock:
        functions, parts, prior = self.row_functions(windows), self.parts(), self.variances()
        return SparseBlock(self.name, self.labels, functions, parts, (prior,), self.parameters)

    @property
    def independent_levels(self) -> slice | None:
        return slice(None)

    def parts(self) -> tuple[Part, ...]:
        return (Part.of(sparse.eye_array(len(self.levels[0]))),)

    def variances(self) -> dict[str, Any]:
        return learned_scale(1)

    def parameters(self, variances: Floats) -> dict[str, Floats]:
        return {f"sd({self.variable})": np.sqrt(variances.sum(axis=-1))}

    def effects(
        self, windows: Windows, draws: Floats, posterior: xr.Dataset
    ) -> Callable[[slice], Floats]:
        codes: Any = windows.levels
        spreads = [each.values.ravel() for each in posterior.filter_by_attrs(of=self.name).values()]

        def of_rows(rows: slice) -> Floats:
            found: Floats = draws.take(codes[rows].clip(0), axis=1).T
            for code in np.unique(codes[rows][codes[rows] < 0]):
                noise = np.random.default_rng(-code).standard_normal(len(draws))
                found[codes[rows] == code] = spreads[0] * noise
            return found

        return of_rows

    def is_outside(self, windows: Windows) -> Flags:
        return np.asarray(np.asarray(windows.levels) < 0)

    def weights(self, at: Any) -> tuple["pd.Index[Any]", sparse.csr_array]:
        places = np.arange(len(self.levels[0]))
        if at is not None:
            wanted = at if isinstance(at, list | np.ndarray | pd.Index | pd.Series) else [at]
            given = pd.DataFrame([each if isinstance(each, tuple) else [each] for each in wanted])
            if given.shape[1] != len(self.levels) or given.isna().any(axis=None):
                raise ValueError(f"{self.name} takes levels of {self.variable}, not {at!r}")
            places = find_levels(self.levels, [as_levels(each) for _, each in given.items()])
            for place in np.flatnonzero(places < 0):
                raise ValueError(f"{self.variable} has no level {list(wanted)[place]!r}")
        index: Any = pd.MultiIndex.from_arrays(self.levels)
        if len(self.levels) == 1:
            index = pd.Index(self.levels[0], name=self.variable)
        elif len(names := self.variable.split(":")) == len(self.levels):
            index.names = names
        return index[places], indicators(places, len(index))

    def prior_in_words(self) -> str:
        return (
            f"The {len(self.levels[0]):,} levels of {self.variable} had normal random intercepts, "
            "whose standard deviation was learned."
        )


def find_levels(levels: Sequence[list[Level]], given: Sequence["pd.Categorical[Any]"]) -> Integers:
    """Each row's place among the levels, or -1. They match by spelling, so 1 is "1"."""
    known = pd.MultiIndex.from_arrays([[*map(str, each)] for each in levels])
    spelt = pd.MultiIndex.from_arrays([each.rename_categories(str) for each in given])
    return np.asarray(known.get_indexer(spelt), np.int64)


class InterceptsCall(Call):
    function = RANDOM

    def __init__(self, text: str, reading: Reading) -> None:
        super().__init__(text, reading)
        self._factors = [as_factor(each) for each in self.sources()]
        self.variable = ":".join(map(factor_column, self._factors))
        reading.groupings.append(self._factors)

    def sources(self) -> list[str]:
        call: Any = ast.parse(self.text, mode="eval").body
        if call.keywords or not call.args:
            raise ValueError(f"{display(self.text)}: write random intercepts as (1 | group)")
        return [ast.unparse(each) for each in call.args]

    def drop_unusable(self) -> None:
        for factor in self._factors:
            self.reading.factor(factor)

    def terms(self, used: Integers, encoder: CovariateEncoder) -> Iterator[tuple[Term, Windows]]:
        recipe = self.reading.evaluator.recipe
        columns = [self.reading.factor(factor).values for factor in self._factors]
        given = [as_levels(column.take(used)) for column in columns]
        keys = [f"{self.text}[{place}]" for place in range(len(given))]
        if not recipe.is_complete:
            recipe.levels.update(zip(keys, self.levels(given, columns), strict=True))
            if len(recipe.levels[keys[0]]) < 2:
                raise DataError(
                    f"{self.variable} has only one level in the rows used, and a random effect "
                    "needs several"
                )
        levels = tuple(recipe.levels[key] for key in keys)
        codes = find_levels(levels, given)
        if (is_new := codes < 0).any():  # the same level gets the same draws in any table
            names = pd.DataFrame([np.asarray(each[is_new], str) for each in given]).T
            hashes = pd.util.hash_pandas_object(names.assign(term=self.text), index=False)
            codes[is_new] = -1 - (hashes.to_numpy() >> 2).astype(np.int64)
        yield self.term(levels), Windows(np.empty(0), np.zeros_like(codes), 0, levels=codes)

    def levels(self, given: list["pd.Categorical[Any]"], columns: list[Any]) -> list[list[Level]]:
        """The combinations in the rows used. `columns` has all the table's rows."""
        found = pd.DataFrame(dict(enumerate(given))).drop_duplicates()
        return [each.tolist() for _, each in found.sort_values([*found]).items()]

    def term(self, levels: tuple[list[Level], ...]) -> Intercepts:
        name = self.reading.unique(f"(1 | {self.variable})")
        return Intercepts(name, self.text, self.variable, levels)
