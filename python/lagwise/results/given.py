"""A fit whose curves are those at one value of a modifier, or at one level."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from lagwise.base.arrays import Floats
from lagwise.mcmc.variables import pooled
from lagwise.results.effects import noting
from lagwise.results.posterior import Posterior, RegressionPosterior
from lagwise.results.predictor import term_variable
from lagwise.terms.lags import LagTerm
from lagwise.terms.variation import Variation

Answer = TypeVar("Answer")
Choices = list[tuple[Variation, Any]]


def draws_of(fit: Posterior, variation: Variation) -> Floats:
    return pooled(term_variable(fit.adjusted, variation.name)).reshape(fit.draw_count, -1)


def varying(fit: Posterior, term: str | None) -> tuple[Variation, ...]:
    """The variations of the lag term of that name, or of all."""
    if not (found := fit.variations(None if term is None else fit.term(term))):
        which = "no curve of this fit varies" if term is None else f"{term} has only one curve"
        raise ValueError(f"{which}; given= and totals() need modifier= or vary= in its dl()")
    return found


def varied_term(fit: Posterior, name: str | None) -> LagTerm:
    """The term of that name, or else the only one that varies."""
    names = {each.curve.name for each in fit.variations()}
    return fit.term(min(names) if name is None and len(names) == 1 else name)


def chosen(fit: Posterior, given: Any, term: str | None = None) -> Choices:
    """Each variation with its value. A mapping has the values by their variables."""
    found = varying(fit, term)
    names = [*dict.fromkeys(each.variable for each in found)]
    if not isinstance(given, Mapping):
        if len(names) > 1:
            raise ValueError(
                f"the curves vary with {' and '.join(names)}, so say which is given, as in "
                f"given={{{names[0]!r}: {given!r}}}"
            )
        given = {names[0]: given}
    for name in (name for name in given if name not in names):
        raise ValueError(f"given= names {name!r}, but the curves vary with {' and '.join(names)}")
    if not given:
        raise ValueError("given= is empty")
    return [
        (each, value) for name, value in given.items() for each in found if each.variable == name
    ]


def conditioned(fit: Posterior, choices: Choices) -> RegressionPosterior:
    """Those curves no longer vary in those ways, so that any question can be put to them."""
    assert isinstance(fit, RegressionPosterior)
    if not choices:
        return fit
    posterior, design = fit.adjusted, fit.design
    for variation, value in choices:
        curve = term_variable(posterior, variation.curve.name)
        own = variation.coefficients(_one(variation, value)[1], draws_of(fit, variation))
        change = np.tensordot(own, variation.shapes, 1).reshape(curve.shape)
        posterior = posterior.assign({curve.name: curve.copy(data=curve.values + change)})
    gone = {variation.name for variation, _ in choices}
    terms = tuple(term for term in fit.terms if term.name not in gone)
    design = replace(design, terms=terms, windows=tuple(map(design.windows_of, terms)))
    return replace(fit, posterior=posterior, widening=None, design=design, terms=terms)


def _one(variation: Variation, value: Any) -> tuple[Any, Any]:
    index, places = variation.places(value)
    if len(index) != 1:
        raise ValueError(
            f"given must be one value of {variation.variable} here; totals() takes several"
        )
    return index[0], places


def label(value: Any) -> str:
    """Of a value or a level."""
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    return f"{value:.5g}" if isinstance(value, float) else str(value)


def in_words(choices: Choices) -> str:
    words = (f"{each.variable} = {label(_one(each, value)[0])}" for each, value in choices)
    return " and ".join(dict.fromkeys(words))


def marked(table: pd.DataFrame, choices: Choices) -> pd.DataFrame:
    """With the column `outside`, if a value lies beyond the data."""
    is_beyond = any(each.is_beyond(_one(each, value)[1])[0] for each, value in choices)
    return table.assign(outside=True) if is_beyond else table


def stated(table: pd.DataFrame, choices: Choices) -> pd.DataFrame:
    return noting(marked(table, choices), f"given {in_words(choices)}")


def taking_given(question: Callable[..., Answer]) -> Callable[..., Answer]:
    """The question with the further keyword `given`."""
    own = inspect.signature(question)

    @wraps(question)
    def ask(fit: Posterior, /, *args: Any, given: Any = None, **options: Any) -> Answer:
        if given is None:
            return question(fit, *args, **options)
        term = own.bind(fit, *args, **options).arguments.get("term")
        choices = chosen(fit, given, term if isinstance(term, str) else None)
        answer: Any = question(conditioned(fit, choices), *args, **options)
        if isinstance(answer, pd.DataFrame):
            answer = stated(answer, choices)
        elif hasattr(answer, "table"):
            answer = replace(answer, table=stated(answer.table, choices))
        return cast(Answer, answer)

    added = inspect.Parameter("given", inspect.Parameter.KEYWORD_ONLY, default=None)
    parameters = sorted([*own.parameters.values(), added], key=lambda each: each.kind)
    ask.__signature__ = own.replace(parameters=parameters)  # type: ignore[attr-defined]
    return ask
