"""Checks that files from different partners measure the same thing."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from lagwise.base.errors import DataError
from lagwise.pooling.sharing import OUTCOME, Shared
from lagwise.tables.levels import Level

_LARGEST_RATIO = 50  # between two sites' interquartile ranges, unless they state one unit


def require_agreement(partners: Mapping[Level, Shared]) -> None:
    """Pooling itself compares the lags and the steps, as it does for any sites."""

    def require(what: str, value: Callable[[Shared], Any]) -> None:
        stated = [(site, value(each)) for site, each in partners.items() if value(each)]
        for site, other in stated[1:]:
            if other != stated[0][1]:
                raise DataError(
                    f"{what} {stated[0][1]} at {stated[0][0]!r} but {other} at {site!r}"
                )

    require("the effects are on", _scale)
    require("the exposures are", lambda each: ", ".join(sorted(_shapes(each))))
    require("the outcome is in", lambda each: each.units.get(OUTCOME))
    for name in _shapes(next(iter(partners.values()))):
        require(f"{name} is", lambda each, name=name: _shapes(each)[name])  # type: ignore[misc]
        require(f"{name} is in", lambda each, name=name: each.units.get(name))  # type: ignore[misc]
        if not all(name in each.units for each in partners.values()):
            _require_like_sizes(partners, name)


def _scale(partner: Shared) -> str:
    family = partner.model.distribution
    if not family.is_additive:
        return f"the {family.link} scale"
    function, bracket, _ = partner.outcome.partition("(")
    function = function.removeprefix("np.")
    return f"the {function} scale" if bracket and function else "the outcome's own scale"


def _shapes(partner: Shared) -> dict[str, str]:
    return {
        term.variable: "linear" if term.basis is None else f"of shape {term.shape!r}"
        for term in partner.summary.terms
    }


def _require_like_sizes(partners: Mapping[Level, Shared], name: str) -> None:
    sizes = {
        site: term.iqr
        for site, each in partners.items()
        for term in each.summary.terms
        if term.variable == name and term.iqr and np.isfinite(term.iqr)
    }
    ordered = sorted(sizes, key=sizes.__getitem__)
    if ordered and sizes[most := ordered[-1]] > _LARGEST_RATIO * sizes[least := ordered[0]]:
        raise DataError(
            f"{name} seems to be in other units at {most!r}, where its interquartile range is "
            f"{sizes[most]:.3g}, than at {least!r}, where it is {sizes[least]:.3g}; if it is not, "
            "have every partner state it with share(units=)"
        )
