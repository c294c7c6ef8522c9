"""Encodes covariates as one sparse matrix."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from formulaic import FactorValues, SimpleFormula
from formulaic.materializers import PandasMaterializer
from formulaic.parser.types import Factor, Term
from formulaic.utils.cast import as_columns
from scipy import sparse

from lagwise import limits
from lagwise.arrays import Integers
from lagwise.design.formula import Terms, display
from lagwise.design.levels import as_levels, known_levels
from lagwise.design.recipe import Recipe
from lagwise.design.splines import Spline, as_days, natural_basis
from lagwise.design.table import Table
from lagwise.errors import DataError


@dataclass(frozen=True)
class Block:
    """The columns of one term. Those of a `baseline` add up to one in every row."""

    name: str
    labels: tuple[str, ...]
    kind: Literal["baseline", "indicators", "spline", "numbers"]


@dataclass(frozen=True)
class Covariates:
    matrix: sparse.csr_array
    blocks: tuple[Block, ...]

    @property
    def labels(self) -> list[str]:
        return [label for block in self.blocks for label in block.labels]

    def spans(self) -> Iterator[tuple[Block, slice]]:
        first = 0
        for block in self.blocks:
            yield block, slice(first, first := first + len(block.labels))


def indicators(codes: Any, count: int) -> sparse.csr_array:
    rows = len(codes)
    return sparse.csr_array((np.ones(rows), codes, np.arange(rows + 1)), shape=(rows, count))


class Encoder:
    """Encodes the values of factors in the rows that are used."""

    def __init__(self, table: Table, used: Integers, recipe: Recipe) -> None:
        self._all_rows, self._table, self._used = table, table.select(used), used
        self._recipe = recipe

    def levels(self, name: str, values: Any) -> "pd.Categorical[Any]":
        values = pd.Series(values, copy=False).take(self._used)
        if name in self._recipe.levels:
            return known_levels(self._table, name, values, self._recipe.levels[name])
        found = as_levels(values)
        self._recipe.levels[name] = found.categories.tolist()
        return found

    def encode(self, terms: Terms, values: Mapping[str, Any], group: str | None) -> Covariates:
        """With `group`, an intercept for each group takes the place of the common one."""
        pieces: list[tuple[Block, Any]] = []
        if group is not None:
            levels = self.levels(group, self._all_rows.column(group))
            labels = tuple(f"{group}[{level}]" for level in levels.categories)
            pieces.append((Block(group, labels, "baseline"), indicators(levels.codes, len(labels))))
        elif terms.intercept:
            ones = indicators(np.zeros(len(self._used), dtype=np.int32), 1)
            pieces.append((Block("Intercept", ("Intercept",), "baseline"), ones))

        splines = [t for t in terms.covariates if len(t) == 1 and isinstance(values[t[0]], Spline)]
        others = [term for term in terms.covariates if term not in splines]
        pieces += self._through_formulaic(others, values, has_baseline=bool(pieces))
        pieces += [self._spline(display(name), values[name]) for (name,) in splines]
        matrices = [sparse.csr_array(matrix) for _, matrix in pieces]
        if not matrices:
            return Covariates(sparse.csr_array((len(self._used), 0)), ())
        whole = matrices[0] if len(matrices) == 1 else sparse.hstack(matrices, format="csr")
        return Covariates(sparse.csr_array(whole), tuple(block for block, _ in pieces))

    def _spline(self, name: str, spline: Spline) -> tuple[Block, sparse.csr_array]:
        basis = natural_basis(self._finite(name, spline.values), spline.knots)
        # Omitting a function that the rows barely touch would leave the rest nearly collinear.
        omitted = self._recipe.omitted_splines.setdefault(name, int(basis.sum(axis=0).argmax()))
        kept = np.delete(np.arange(basis.shape[1]), omitted)
        return Block(name, tuple(f"{name}[{column}]" for column in kept), "spline"), basis[:, kept]

    def _through_formulaic(
        self, terms: Sequence[tuple[str, ...]], values: Mapping[str, Any], *, has_baseline: bool
    ) -> Iterator[tuple[Block, Any]]:
        if not terms:
            return
        names = dict.fromkeys(name for term in terms for name in term)
        factors = {name: self._factor(display(name), values[name]) for name in names}
        levels = {name: len(self._recipe.levels.get(display(name), ())) for name in names}
        for term in terms:
            width = np.prod([max(levels[name], 1) for name in term], dtype=float)
            if width > limits.COVARIATES:
                raise DataError(
                    f"{display(':'.join(term))} makes {width:,.0f} columns, and the limit is "
                    f"{limits.COVARIATES:,}; group= and strata= take any number of levels"
                )
        lookups = [Term([Factor(name, eval_method="lookup") for name in term]) for term in terms]
        constant = [Term([Factor("1", eval_method="literal")])] if has_baseline else []
        rows = pd.DataFrame(index=pd.RangeIndex(len(self._used)))
        matrix: Any = PandasMaterializer(rows, context=factors).get_model_matrix(
            SimpleFormula(constant + lookups), output="sparse", na_action="ignore"
        )
        for term, columns in matrix.model_spec.term_indices.items():
            if term in constant or not columns:
                continue
            labels = tuple(display(matrix.model_spec.column_names[column]) for column in columns)
            part = matrix[:, columns]
            block = Block(display(str(term)), labels, "numbers")
            if all(levels[factor.expr] for factor in term.factors):
                complete = not has_baseline and (part.sum(axis=1) == 1).all()
                block = Block(block.name, labels, "baseline" if complete else "indicators")
                has_baseline = has_baseline or complete
            yield block, part

    def _factor(self, name: str, value: Any) -> Any:
        metadata = getattr(value, "__formulaic_metadata__", None)
        if isinstance(value, Spline):
            basis = self._spline(name, value)[1].toarray()
            return dict(enumerate(basis.T))
        columns = as_columns(value)
        if isinstance(columns, dict):
            kept = {key: self._finite(name, column) for key, column in columns.items()}
            return FactorValues(kept, metadata=metadata) if metadata else kept
        raw = value.__wrapped__ if metadata else value
        if np.shape(raw) != (len(self._all_rows),):
            raise DataError(f"{name!r} must give one value for each row of the table")
        series = pd.Series(raw, copy=False)
        if metadata and metadata.kind is Factor.Kind.CATEGORICAL:
            return FactorValues(pd.Series(self.levels(name, series)), metadata=metadata)
        if series.dtype.kind == "M" or isinstance(series.dtype, pd.PeriodDtype):
            return self._finite(name, as_days(series))
        if series.dtype.kind in "biuf" and name not in self._recipe.levels:
            return self._finite(name, series)
        return pd.Series(self.levels(name, series))

    def _finite(self, name: str, values: Any) -> Any:
        numbers = self._table.numbers(name, np.asarray(values)[self._used])
        self._table.require(name, np.isfinite(numbers), numbers, "a covariate must be finite")
        return numbers
