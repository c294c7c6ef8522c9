"""Encodes covariates as one sparse matrix."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from formulaic import FactorValues, SimpleFormula
from formulaic.materializers import PandasMaterializer
from formulaic.parser.types import Factor, Term
from formulaic.transforms import C
from formulaic.utils.cast import as_columns
from scipy import sparse

from lagwise.base import limits
from lagwise.base.arrays import Integers, spans
from lagwise.base.errors import DataError
from lagwise.base.records import saved
from lagwise.formula.parsing import Formula, display
from lagwise.formula.recipe import Recipe
from lagwise.formula.splines import Spline, as_days, is_dates, natural_basis
from lagwise.tables.levels import Categories, as_levels, known_levels
from lagwise.tables.table import Table


@saved("covariate", "name labels kind")
@dataclass(frozen=True)
class Covariate:
    """The columns of one term. Those of a `baseline` add up to one in every row."""

    name: str
    labels: tuple[str, ...]
    kind: Literal["baseline", "indicators", "spline", "numbers"]


@saved("covariates", "matrix blocks")
@dataclass(frozen=True)
class Covariates:
    matrix: sparse.csr_array
    blocks: tuple[Covariate, ...]

    @property
    def labels(self) -> list[str]:
        return [label for block in self.blocks for label in block.labels]

    def spans(self) -> Iterator[tuple[Covariate, slice]]:
        return zip(self.blocks, spans(len(block.labels) for block in self.blocks), strict=True)


def indicators(codes: Any, count: int) -> sparse.csr_array:
    rows = len(codes)
    parts = np.ones(rows), np.asarray(codes, np.int32), np.arange(rows + 1, dtype=np.int32)
    return sparse.csr_array(parts, shape=(rows, count))


def is_categorical(value: Any) -> bool:
    """Whether the value of a factor is encoded by its levels."""
    if isinstance(value, pd.Series | np.ndarray) and value.ndim == 1:
        return value.dtype.kind not in "biufcmM" and not isinstance(value.dtype, pd.PeriodDtype)
    return isinstance(value, Categories | pd.Categorical)


def _one_column(values: Any) -> sparse.csr_array:
    return _one_entry_at_most(values[values != 0], values != 0, 0, 1)


def _one_entry_at_most(entries: Any, has_entry: Any, columns: Any, width: int) -> sparse.csr_array:
    starts = np.zeros(len(has_entry) + 1, np.int32)
    np.cumsum(has_entry, out=starts[1:])
    places = np.broadcast_to(columns, len(entries)).astype(np.int32)
    return sparse.csr_array((entries, places, starts), shape=(len(has_entry), width))


def _against_first_level(name: str, levels: Any) -> Iterator[tuple[Covariate, sparse.csr_array]]:
    labels = tuple(f"{name}[T.{level}]" for level in levels.categories[1:])
    if labels:
        columns = levels.codes[levels.codes > 0] - 1
        matrix = _one_entry_at_most(np.ones(len(columns)), levels.codes > 0, columns, len(labels))
        yield Covariate(name, labels, "indicators"), matrix


class CovariateEncoder:
    """Encodes the values of factors in the rows that are used."""

    def __init__(self, table: Table, used: Integers, recipe: Recipe) -> None:
        self._all_rows, self._table, self._used = table, table.select(used), used
        self._recipe = recipe

    def levels(self, name: str, values: Any, key: str = "") -> "pd.Categorical[Any]":
        key, values = key or name, pd.Series(values, copy=False).take(self._used)
        if key in self._recipe.levels:
            return known_levels(self._table, name, values, self._recipe.levels[key])
        most = limits.BANDED_COLUMNS
        if len(values) > most and (count := values.nunique()) > most:
            raise DataError(f"{name} has {count:,} levels, and the limit is {most:,}")
        found = as_levels(values)
        self._recipe.levels[key] = found.categories.tolist()
        return found

    def encode(self, formula: Formula, values: Mapping[str, Any], group: str | None) -> Covariates:
        """With `group`, an intercept for each group takes the place of the common one."""
        pieces: list[tuple[Covariate, Any]] = []
        if group is not None:
            levels = self.levels(group, self._all_rows.column(group), key="group=")
            labels = tuple(f"{group}[{level}]" for level in levels.categories)
            matrix = indicators(levels.codes, len(labels))
            pieces.append((Covariate(group, labels, "baseline"), matrix))
        elif formula.intercept:
            ones = indicators(np.zeros(len(self._used), dtype=np.int32), 1)
            pieces.append((Covariate("Intercept", ("Intercept",), "baseline"), ones))

        # formulaic decides which columns an interaction needs. It is slow on all else.
        has_baseline, rest = bool(pieces), []
        interacting = {name for term in formula.terms if len(term) > 1 for name in term}
        factors = {name: self._factor(display(name), values[name]) for name in formula.factors}
        for term in formula.terms:
            name, factor = display(term[0]), factors[term[0]]
            if term[0] in interacting:
                rest.append(term)
            elif isinstance(factor, Spline):
                pieces.append(self._spline(name, factor))
            elif isinstance(factor, np.ndarray):
                pieces.append((Covariate(name, (name,), "numbers"), _one_column(factor)))
            elif isinstance(factor, Categories) and factor.contrasts is None and has_baseline:
                pieces += _against_first_level(name, factor.values.array)
            else:
                rest.append(term)
        pieces += self._through_formulaic(rest, factors, has_baseline=has_baseline)
        matrices = [sparse.csr_array(matrix) for _, matrix in pieces]
        if not matrices:
            return Covariates(sparse.csr_array((len(self._used), 0)), ())
        whole = matrices[0] if len(matrices) == 1 else sparse.hstack(matrices, format="csr")
        return Covariates(sparse.csr_array(whole), tuple(block for block, _ in pieces))

    def _spline(self, name: str, spline: Spline) -> tuple[Covariate, sparse.csr_array]:
        basis = natural_basis(spline.values, spline.knots)
        # Omitting a function that the rows barely touch would leave the rest nearly collinear.
        omitted = self._recipe.omitted_splines.setdefault(name, int(basis.sum(axis=0).argmax()))
        kept = np.delete(np.arange(basis.shape[1]), omitted)
        labels = tuple(f"{name}[{column}]" for column in kept)
        return Covariate(name, labels, "spline"), basis[:, kept]

    def _through_formulaic(
        self, terms: Sequence[tuple[str, ...]], values: Mapping[str, Any], *, has_baseline: bool
    ) -> Iterator[tuple[Covariate, Any]]:
        if not terms:
            return
        factors: dict[str, Any] = {}
        widths: dict[str, int] = {}
        for name in dict.fromkeys(name for term in terms for name in term):
            factors[name], widths[name] = self._for_formulaic(display(name), values[name])
        for term in terms:
            if (width := math.prod(widths[name] for name in term)) > limits.COVARIATES:
                raise DataError(
                    f"{display(':'.join(term))} makes {width:,} columns, and the limit is "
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
            block = Covariate(display(str(term)), labels, "numbers")
            if all(isinstance(values[factor.expr], Categories) for factor in term.factors):
                complete = not has_baseline and (part.sum(axis=1) == 1).all()
                block = Covariate(block.name, labels, "baseline" if complete else "indicators")
                has_baseline = has_baseline or complete
            yield block, part

    def _for_formulaic(self, name: str, factor: Any) -> tuple[Any, int]:
        """The factor, and its number of columns."""
        if isinstance(factor, Categories):
            return C(factor.values, factor.contrasts), len(factor.values.cat.categories)
        if isinstance(factor, Spline):
            factor = dict(enumerate(self._spline(name, factor)[1].toarray().T))
        return factor, len(factor) if isinstance(factor, dict) else 1

    def _factor(self, name: str, value: Any) -> Any:
        """The used rows, as Categories, a Spline, an array of numbers or a dict of such arrays."""
        if isinstance(value, Spline):
            return Spline(self._finite(name, value.values), value.knots)
        if isinstance(value, Categories):
            return replace(value, values=pd.Series(self.levels(name, value.values)))
        if isinstance(columns := as_columns(value), dict):
            metadata = getattr(value, "__formulaic_metadata__", None)
            kept = {key: self._finite(name, column) for key, column in columns.items()}
            return FactorValues(kept, metadata=metadata) if metadata else kept
        series = pd.Series(getattr(value, "__wrapped__", value), copy=False)
        is_labels = is_categorical(series) and not self._recipe.is_complete
        if is_labels or name in self._recipe.levels:
            return Categories(pd.Series(self.levels(name, series)))
        if is_dates(series):
            return self._finite(name, as_days(series))
        if series.dtype.kind == "m":
            return self._finite(name, pd.TimedeltaIndex(series) / pd.Timedelta(days=1))
        return self._finite(name, series)

    def _finite(self, name: str, values: Any) -> Any:
        is_plain = getattr(values, "dtype", None) == np.float64
        values = np.asarray(values) if is_plain else pd.Series(values, copy=False).array
        numbers = self._table.numbers(name, values[self._used])
        self._table.require(name, np.isfinite(numbers), numbers, "a covariate must be finite")
        return numbers
