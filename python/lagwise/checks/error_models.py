"""Keeps a comparison of terms from being decided by a treatment of time that nobody asked for."""

from collections.abc import Collection, Mapping
from itertools import permutations
from typing import Any

from lagwise.results.posterior import PlainPosterior, Posterior


def error_model(fit: Posterior) -> str:
    order = fit.plan.order
    serial = fit.family.serial_name(order) if order else "independent"
    return f"{fit.family.title}, {serial}{', background' * (fit.background is not None)}"


def require_chosen_error_models(fits: Mapping[Any, Posterior]) -> None:
    for (name, fit), (other_name, other) in permutations(fits.items(), 2):
        if _treatment(fit) != _treatment(other) and _differ_by_default(fit, other, fits.values()):
            can_change = not any(isinstance(each, PlainPosterior) for each in fits.values())
            wanted = max(map(_treatment, fits.values())) if can_change else (0, False)
            names = ", ".join(repr(key) for key, each in fits.items() if _treatment(each) != wanted)
            robust = ", robust=True" * (wanted == (0, True))  # or ar=0 would turn it off
            raise ValueError(
                f"{name!r} has {_arguments(*_treatment(fit))} by default and {other_name!r} has "
                f"{_arguments(*_treatment(other))}, which could decide the comparison by itself; "
                f"fit {names} again with {_arguments(*wanted)}{robust}. To compare error models, "
                "give every fit its ar="
            )


def _treatment(fit: Posterior) -> tuple[int, bool]:
    return fit.plan.order, fit.plan.has_background


def _arguments(order: int, has_background: bool) -> str:
    return f"ar={order}" + f", background={has_background}" * (has_background != bool(order))


def _is_chosen(fit: Posterior) -> bool:
    return fit.model.ar is not None or fit.model.background is not None


def _differ_by_default(fit: Posterior, other: Posterior, fits: Collection[Posterior]) -> bool:
    if _is_chosen(fit):
        return False
    if not _is_chosen(other):
        return True
    # A choice is a deliberate contrast if its formula is also there with the default's treatment.
    same = (other.model.formula, _treatment(fit))
    is_contrast = any((each.model.formula, _treatment(each)) == same for each in fits)
    return not (is_contrast or isinstance(fit, PlainPosterior))
