"""Keeps a comparison of terms from being decided by an autoregression that nobody asked for."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from lagwise.checks.remedies import specification_of
from lagwise.families import FAMILIES
from lagwise.report.text import serial_dependence

if TYPE_CHECKING:
    from lagwise.api.fit import Fit

_RELEASED_ORDER_AFTER_FILLING = 6


def error_model(fit: "Fit") -> str:
    order = _order(fit)
    dependence = serial_dependence(fit.family, order) if order else "independent"
    return f"{FAMILIES[fit.family].title}, {dependence}"


def require_chosen_error_models(fits: Mapping[Any, "Fit"]) -> None:
    for name, fit in fits.items():
        for other_name, other in fits.items():
            if _order(fit) == _order(other) or not _differ_by_default(fit, other, fits):
                continue
            # fit_zip has no autoregression to give.
            order = max(map(_order, fits.values())) * all(each.recipe for each in fits.values())
            names = ", ".join(repr(key) for key, each in fits.items() if _order(each) != order)
            raise ValueError(
                f"{name!r} has ar={_order(fit)} by default and {other_name!r} has "
                f"ar={_order(other)}, which could decide the comparison by itself; fit {names} "
                f"again with ar={order}. To compare error models, give every fit its ar="
            )


def _order(fit: "Fit") -> int:
    return specification_of(fit).ar or 0


def _differ_by_default(fit: "Fit", other: "Fit", fits: Mapping[Any, "Fit"]) -> bool:
    if not _may_be_default(fit):
        return False
    model, other_model = specification_of(fit), specification_of(other)
    if _may_be_default(other):
        # One model has one default, so of two such fits one was chosen.
        return replace(model, ar=None) != replace(other_model, ar=None)
    # A chosen order is a deliberate contrast if its formula is also there with the default's.
    is_contrast = any(
        specification_of(each).formula == other_model.formula and _order(each) == _order(fit)
        for each in fits.values()
    )
    return fit.recipe is not None and bool(fit.recipe.default_ar) and not is_contrast


def _may_be_default(fit: "Fit") -> bool:
    if fit.recipe is None or fit.design is None:
        return True
    if fit.recipe.default_ar is not None:
        return fit.recipe.default_ar
    # A file of release 0.1 does not say who chose, so these are that release's defaults.
    model = fit.recipe.specification
    if not fit.design.is_time_series:
        return not model.ar
    if FAMILIES[fit.family].counts:
        return True
    is_filled = (
        fit.rows.filled and model.family == "gaussian" and not (model.scale or model.weights)
    )
    return model.ar == (_RELEASED_ORDER_AFTER_FILLING if is_filled else 1)
