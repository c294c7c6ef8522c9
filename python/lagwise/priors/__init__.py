"""Priors on lag curves, by the name that `prior=` takes."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from lagwise.base.arrays import Integers
from lagwise.priors.adaptive import adaptive
from lagwise.priors.lag_prior import LagPrior
from lagwise.priors.penalised import muggeo, obermeier, pspline, rushworth
from lagwise.priors.unpenalised import almon, free, logknots

PRIORS: dict[str, Callable[..., LagPrior]] = {
    "adaptive": adaptive,
    "pspline": pspline,
    "muggeo": muggeo,
    "rushworth": rushworth,
    "obermeier": obermeier,
    "logknots": logknots,
    "almon": almon,
    "free": free,
}


def build_prior(name: str, lags: Integers, options: Mapping[str, Any]) -> LagPrior:
    if not isinstance(name, str) or name not in PRIORS:
        raise ValueError(f"prior must be one of {', '.join(PRIORS)}, not {name!r}")
    known = list(inspect.signature(PRIORS[name]).parameters)[1:]
    if unknown := [option for option in options if option not in known]:
        takes = f"; it takes {', '.join(known)}" if known else ""
        raise ValueError(f"dl() with prior={name!r} has no option {unknown[0]!r}{takes}")
    return PRIORS[name](lags, **options)
