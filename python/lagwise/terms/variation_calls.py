"""Reads the `modifier=` and `vary=` of a `dl(...)`."""

import ast
from dataclasses import replace
from typing import Any

import numpy as np

from lagwise.base.arrays import Integers
from lagwise.base.errors import DataError
from lagwise.formula.covariates import CovariateEncoder, is_categorical
from lagwise.formula.parsing import RANDOM, alias, argument, called_function, display
from lagwise.formula.syntax import name_called
from lagwise.tables.magnitudes import is_constant, require_ordinary_size
from lagwise.terms.by_level import ByLevel
from lagwise.terms.intercepts import Intercepts, InterceptsCall
from lagwise.terms.lags import LagTerm
from lagwise.terms.modified import Modified
from lagwise.terms.spatial import SpatialCall
from lagwise.terms.term import Reading, Term
from lagwise.terms.windows import Windows

_WRAPPERS = ("ns", "bs", "cr", "cs", "cc", "poly", "s", "C", "I", "center", "scale", "standardize")


def _source(text: str, name: str, value: Any) -> str:
    """Text in the place of a variable names a column."""
    return alias(value) if isinstance(value, str) else ast.unparse(argument(text, name))


def _inside(node: ast.expr, functions: tuple[str, ...]) -> str:
    while isinstance(node, ast.Call) and node.args and name_called(node) in functions:
        node = node.args[0]
    return display(str(node.value) if isinstance(node, ast.Constant) else ast.unparse(node))


class ModifierReader:
    def __init__(self, text: str, given: Any, df: int, reading: Reading) -> None:
        self._source, self._df, self._reading = _source(text, "modifier", given), df, reading
        self._variable = name = display(self._source)
        given = reading.evaluator.value(self._source) if isinstance(given, str) else given
        wrong = DataError(
            f"modifier= takes one column of numbers or dates, and {name} is not one; for a factor, "
            "use vary= or by="
        )
        if np.ndim(given) != 1:
            raise wrong
        try:
            self._values, self._is_date = reading.evaluator.functions.as_axis(name, given)
        except DataError as error:
            raise (wrong if is_categorical(given) else error) from None

    def drop_unusable(self) -> None:
        self._reading.drop_unless_finite(self._variable, self._values)

    def covariates(self) -> tuple[str, ...]:
        """Its main effect, as free to bend as the change that it makes."""
        recipe, key = self._reading.evaluator.recipe, f"modifier={self._source}, {self._df}"
        if not recipe.is_complete:
            values = np.unique(self._values[self._reading.rows.kept])
            is_needed = len(values) > 1 and not (is_constant(values) or self._is_in_formula())
            recipe.transforms[key] = {"df": min(len(values) - 1, self._df) * is_needed}
        df = recipe.transforms[key]["df"]
        is_plain = df == 1 and not self._is_date
        return (self._source if is_plain else f"ns({self._source}, df={df})",) * bool(df)

    def _is_in_formula(self) -> bool:
        """A lag term stands for the lags and running means of its own exposure."""
        own = ast.parse(self._source, mode="eval").body
        for term in (
            each for each in self._reading.evaluator.recipe.formula.terms if len(each) == 1
        ):
            lagging = ("dl", "lag", "rolling") * (called_function(term[0]) == "dl")
            other = ast.parse(term[0], mode="eval").body
            if _inside(own, _WRAPPERS + lagging) == _inside(other, _WRAPPERS + lagging):
                return True
        return False

    def term(
        self, curve: LagTerm, windows: Windows, used: Integers, encoder: CovariateEncoder
    ) -> tuple[Term, Windows]:
        name, values = self._reading.unique(f"{curve.name}:{self._variable}"), self._values[used]
        if not self._reading.evaluator.recipe.is_complete:
            if is_constant(values if windows.active is None else values[windows.active]):
                rows = "used" if windows.active is None else f"of {curve.name}"
                raise DataError(f"the modifier {self._variable} is constant in the rows {rows}")
            require_ordinary_size(f"the modifier {self._variable}", values)
        term = Modified(name, curve.text, self._variable, curve, 0.0, self._is_date, self._df)
        return term, replace(windows, modifier=values)


class LevelsReader:
    def __init__(self, text: str, given: Any, reading: Reading) -> None:
        source, self._reading = _source(text, "vary", given), reading
        own = replace(reading, names=set(), groupings=[])  # it adds no random intercepts
        if name_called(node := argument(text, "vary")) == SpatialCall.function:
            self._call: InterceptsCall = SpatialCall(ast.unparse(node), own)
        elif not isinstance(given, str) and np.ndim(getattr(given, "values", given)) != 1:
            raise ValueError(f"vary= takes a column or spatial(area, edges), not {display(source)}")
        else:
            self._call = InterceptsCall(f"{RANDOM}({source})", own)
        ((self._factor,),) = own.groupings

    def drop_unusable(self) -> None:
        self._call.drop_unusable()

    def covariates(self) -> tuple[str, ...]:
        """Without its own intercept, a level's curve would absorb that."""
        model, table = self._reading.evaluator.recipe.specification, self._reading.evaluator.table
        keys = [f"C({alias(each)})" for each in model.stratifiers if each in table.names]
        return (self._factor,) * self._reading.needs_intercepts(self._factor, keys)

    def term(
        self, curve: LagTerm, windows: Windows, used: Integers, encoder: CovariateEncoder
    ) -> tuple[Term, Windows]:
        ((population, places),) = self._call.terms(used, encoder)
        assert isinstance(population, Intercepts)
        name = self._reading.unique(f"{curve.name} | {population.variable}")
        term = ByLevel(name, curve.text, population.variable, curve, 0.0, population)
        return term, replace(windows, levels=places.levels)
