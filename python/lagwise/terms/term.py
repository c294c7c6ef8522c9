"""What a kind of term must supply: a `Call` that reads it from a formula, and its `Term`."""

import ast
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from lagwise.base.arrays import Flags, Floats, Integers
from lagwise.base.errors import DataError
from lagwise.formula.covariates import CovariateEncoder
from lagwise.formula.evaluation import Evaluator, is_missing
from lagwise.formula.parsing import alias, argument, display, factor_column
from lagwise.tables.rows import RowFilter
from lagwise.terms.block import Block
from lagwise.terms.scaled_covariates import ScaledCovariates
from lagwise.terms.sparse_block import SparseBlock
from lagwise.terms.windows import Windows

CALLS: dict[str, type["Call"]] = {}


@dataclass(frozen=True)
class Term(ABC):
    """What the fitted rows decided for one term. It holds none of them."""

    name: str
    text: str  # its call in the formula, with awkward names hidden
    variable: str
    is_sparse: ClassVar[bool] = False  # its block is a `SparseBlock`
    is_curve: ClassVar[bool] = True  # its variable has an order

    def settled(self, windows: Windows) -> Self:
        """With whatever it takes from the rows that are used, such as knots."""
        return self

    def updated(self, new: "Term") -> "Term":
        """What it becomes when `new` takes the place of the term of that name."""
        return new if new.name == self.name else self

    @abstractmethod
    def block(self, windows: Windows, covariates: ScaledCovariates) -> Block | SparseBlock: ...

    @property
    @abstractmethod
    def labels(self) -> dict[str, Any]:
        """Of its coefficients, by dimension."""

    @abstractmethod
    def effects(
        self, windows: Windows, draws: Floats, posterior: xr.Dataset
    ) -> Callable[[slice], Floats]:
        """From rows to its part of their predictor, (rows, draws). `draws` has a row for each."""

    @abstractmethod
    def is_outside(self, windows: Windows) -> Flags:
        """The rows in which it is extrapolated, and says so."""

    @abstractmethod
    def prior_in_words(self) -> str:
        """A sentence for the methods paragraph."""

    def row_functions(self, windows: Windows) -> sparse.csr_array | None:
        """(rows, coefficients), for a term without lags."""
        return None

    @property
    def independent_levels(self) -> slice | None:
        """Its coefficients that are independent draws from one population, as the errors are."""
        return None

    def directions(self) -> Iterator[tuple[str, Floats]]:
        """The weights of a few effects for the robust step to test. Headline ones have names."""
        return iter(())

    def weights(self, at: Any) -> tuple["pd.Index[Any]", sparse.csr_array]:
        """For `Fit.effect`: some values of the variable, and each one's row of weights."""
        raise ValueError(f"{self.name!r} has lags, so use curve() or response()")


@dataclass
class Reading:
    """The table that a formula's calls are being read from, and the rows that are left of it."""

    evaluator: Evaluator
    rows: RowFilter
    outcome: str | None  # its source; None for a table to predict
    factors: dict[str, Any] = field(default_factory=dict)  # their values, by source
    names: set[str] = field(default_factory=set)
    groupings: list[list[str]] = field(default_factory=list)  # the factors of each random effect

    def factor(self, expression: str) -> Any:
        """Its value in every row. The rows that lack one are dropped."""
        if expression not in self.factors:
            self.factors[expression] = value = self.evaluator.value(expression)
            if (missing := is_missing(value)).shape != self.rows.kept.shape:
                raise DataError(f"{display(expression)!r} must give one value for each row")
            self.rows.drop(missing, f"missing {factor_column(expression)}")
        return self.factors[expression]

    def drop_unless_finite(self, name: str, values: Floats) -> None:
        self.rows.drop(np.isnan(values), f"missing {name}")
        is_valid = ~(np.isinf(values) & self.rows.kept)
        self.evaluator.table.require(name, is_valid, values, "it must be finite")

    def needs_intercepts(self, factor: str, fixed: Sequence[str] = ()) -> bool:
        """Whether its levels lack means, which a finer random effect would give them, or an
        intercept for each combination of the `fixed` factors."""
        if self.evaluator.recipe.is_complete:
            return display(factor) in self.evaluator.recipe.levels
        for factors in filter(None, [*self.groupings, [*fixed]]):
            columns = pd.DataFrame({f: self.factor(f).values for f in (*factors, factor)}).dropna()
            if len(columns.drop_duplicates()) == len(columns.drop_duplicates(factors)):
                return False
        return True

    def has_random_effect(self, key: str | None) -> bool:
        columns = sorted(self.evaluator.table.parts(key))
        return any(sorted(map(factor_column, each)) == columns for each in self.groupings)

    def unique(self, wanted: str) -> str:
        repeats = (f"{wanted}_{number}" for number in range(2, len(self.names) + 2))
        self.names.add(name := next(n for n in (wanted, *repeats) if n not in self.names))
        return name


class Call(ABC):
    """One call of `function` in a formula, on every row of a table. All are made, then each drops
    the rows that it cannot serve, and then each gives its terms."""

    function: ClassVar[str]
    has_lags = False  # it takes the rows as a series
    covariates: tuple[str, ...] = ()  # factors that it adds, unless the formula has them

    def __init_subclass__(cls) -> None:
        CALLS[cls.function] = cls

    def __init__(self, text: str, reading: Reading) -> None:
        self.text, self.reading = text, reading

    @property
    def blank(self) -> Flags:
        """Rows in which it has nothing for other rows to use."""
        return np.ones_like(self.reading.rows.kept)

    @abstractmethod
    def drop_unusable(self) -> None: ...

    @abstractmethod
    def terms(
        self, used: Integers, encoder: CovariateEncoder
    ) -> Iterator[tuple[Term, Windows]]: ...

    def filled(self, used: Integers) -> dict[str, int]:
        """How many values it supplied itself."""
        return {}

    def events(self, outcome: Floats) -> dict[str, float]:
        """The sum of the outcome over all the rows that each of its terms is about."""
        return {}


def as_factor(source: str) -> str:
    return source if source.startswith("C(") else f"C({source})"


def by_factor(text: str, by: Any) -> str:
    """The source of a call's `by=`, whose value may name a column."""
    return as_factor(alias(by) if isinstance(by, str) else ast.unparse(argument(text, "by", 5)))
