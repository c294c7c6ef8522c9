"""The scale on which effects are reported, and numbers as a reader wants them."""

import math
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from lagwise.design.exposure_basis import locate
from lagwise.families import FAMILIES
from lagwise.results.intervals import tail_shares

if TYPE_CHECKING:
    from lagwise.results.fit import Fit


@dataclass(frozen=True)
class Scale:
    """Effects are for `per` more units of exposure, as ratios or on the link scale."""

    per: float
    level: float
    ratio: bool
    outcome: str  # what changes, as in "a rise of 3% in the odds of relapse"
    measure: str  # a heading for the tables' numbers
    at: tuple[float | str, ...] = ()  # with `reference`, for non-linear terms
    reference: float | str | None = None

    @staticmethod
    def of(
        fit: "Fit",
        per: float = 1,
        level: float = 0.95,
        ratio: bool | None = None,
        at: Any = None,
        reference: float | str | None = None,
    ) -> "Scale":
        """By default, effects are ratios wherever their exponentials have a meaning."""
        check_scale(per, level, at, reference)
        if (at is not None or reference is not None) and not any(t.basis for t in fit.terms):
            raise ValueError("at and reference are for a dl() term with a non-linear shape=")
        link, name = FAMILIES[fit.family].link, outcome_name(fit)
        logged = _logged(name) if link == "identity" else None
        if ratio is None:
            ratio = link != "identity" or logged is not None
        if ratio:
            outcome, measure = {
                "identity": (logged or f"exp({name})", "Ratio"),
                "log": (f"the expected count of {name}", "Relative risk"),
                "logit": (f"the odds of {name}", "Odds ratio"),
            }[link]
        else:
            forms = {"identity": "{}", "log": "the log mean of {}", "logit": "the log odds of {}"}
            outcome, measure = forms[link].format(name), "Effect"
        exposures = () if at is None else tuple(np.ravel(np.array(at, dtype=object)))
        return Scale(per, level, ratio, outcome, measure, exposures, reference)

    @property
    def interval(self) -> str:
        return f"{100 * self.level:g}% interval"

    def estimate(
        self, mean: float, lower: float, upper: float, unit: str = "", sign: str = ""
    ) -> str:
        middle, low, high = (rounded(v, upper - lower, sign) + unit for v in (mean, lower, upper))
        return f"{middle} ({self.interval} {low} to {high})"


def outcome_name(fit: "Fit") -> str:
    if fit.design is not None:
        return fit.design.outcome_name
    if fit.recipe is None:
        return "the counts"
    return fit.recipe.specification.formula.partition("~")[0].replace("`", "").strip()


def check_scale(per: float, level: float, at: Any, reference: Any) -> None:
    """What can be checked before there is a fit."""
    tail_shares(level)
    for name, given in (("at", at), ("reference", reference)):
        if given is not None:
            locate(given, np.zeros(1), name)
    if not math.isfinite(per) or per == 0:
        raise ValueError(f"per must be a finite number other than zero, not {per!r}")


def _logged(outcome: str) -> str | None:
    found = re.fullmatch(r"(?:np\.)?log\(([^()]*)\)", outcome)
    return found[1] if found else None


def rounded(value: float, width: float, sign: str = "") -> str:
    """`value`, to the second digit of `width`, which is that of its interval."""
    if not math.isfinite(value):
        return "" if math.isnan(value) else f"{value:{sign}}"
    if not 0 < width < math.inf:
        return f"{value:{sign}.4g}"
    decimals = 1 - math.floor(math.log10(width))
    # Rounding must not turn an interval's end into zero, which would hide its side of zero.
    if value and round(value, decimals) == 0:
        return f"{value:{sign}.1g}"
    if not -9 < decimals < 9:
        digits = math.floor(math.log10(abs(value))) + decimals if value else 0
        return f"{value:{sign}.{min(max(digits, 1), 15)}e}"
    return f"{round(value, decimals):{sign},.{max(decimals, 0)}f}"
