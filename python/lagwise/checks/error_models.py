"""Keeps a comparison of terms from being decided by an autoregression that nobody asked for."""

from collections.abc import Collection, Mapping
from itertools import permutations
from typing import Any

from lagwise.results.posterior import PlainPosterior, Posterior


def error_model(fit: Posterior) -> str:
    order = fit.plan.order
    return f"{fit.family.title}, {fit.family.serial_name(order) if order else 'independent'}"


def require_chosen_error_models(fits: Mapping[Any, Posterior]) -> None:
    for (name, fit), (other_name, other) in permutations(fits.items(), 2):
        if fit.plan.order != other.plan.order and _differ_by_default(fit, other, fits.values()):
            can_change = not any(isinstance(each, PlainPosterior) for each in fits.values())
            order = max(each.plan.order for each in fits.values()) * can_change
            names = ", ".join(repr(key) for key, each in fits.items() if each.plan.order != order)
            raise ValueError(
                f"{name!r} has ar={fit.plan.order} by default and {other_name!r} has "
                f"ar={other.plan.order}, which could decide the comparison by itself; fit {names} "
                f"again with ar={order}. To compare error models, give every fit its ar="
            )


def _differ_by_default(fit: Posterior, other: Posterior, fits: Collection[Posterior]) -> bool:
    if fit.model.ar is not None:
        return False
    if other.model.ar is None:
        return True
    # A chosen order is a deliberate contrast if its formula is also there with the default's.
    same = (other.model.formula, fit.plan.order)
    is_contrast = any((each.model.formula, each.plan.order) == same for each in fits)
    return not (is_contrast or isinstance(fit, PlainPosterior))
