"""Priors on lag curves, by the name that `prior=` takes."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from lagwise.base.arrays import Integers
from lagwise.priors.adaptive import adaptive
from lagwise.priors.penalised import muggeo, obermeier, pspline, rushworth
from lagwise.priors.prior import Prior
from lagwise.priors.unpenalised import almon, free, logknots

_WIDE = "with a wide normal prior"
_PENALISED = "a penalised cubic B-spline with {} of Rushworth, 2018)".format

# Each with its words for the methods paragraph.
_PRIORS: dict[Callable[..., Prior], str] = {
    adaptive: "an adaptive smoothing prior, which learns how smooth the curve is, and where",
    pspline: _PENALISED("one smoothness for all lags (M1"),
    muggeo: _PENALISED("a ridge that grows with the lag (M2"),
    rushworth: _PENALISED("a smoothness that varies with the lag (M3"),
    obermeier: _PENALISED("one smoothness and a ridge (M4"),
    logknots: f"a natural spline in the lag, {_WIDE}",
    almon: f"a polynomial in the lag, {_WIDE}",
    free: f"one free coefficient for each lag, {_WIDE}",
}
PRIORS = {prior.__name__: prior for prior in _PRIORS}


def prior_in_words(name: str) -> str:
    return _PRIORS[PRIORS[name]]


def build_prior(
    name: str, lags: Integers, options: Mapping[str, Any], is_history: bool = False
) -> Prior:
    if not isinstance(name, str) or name not in PRIORS:
        raise ValueError(f"prior must be one of {', '.join(PRIORS)}, not {name!r}")
    _, *known = inspect.getfullargspec(PRIORS[name]).args
    if unknown := [option for option in options if option not in known]:
        takes = f"; it takes {', '.join(known)}" if known else ""
        raise ValueError(f"dl() with prior={name!r} has no option {unknown[0]!r}{takes}")
    if PRIORS[name] is adaptive:
        return adaptive(lags, **options, is_history=is_history)
    return PRIORS[name](lags, **options)
