"""The scale on which effects are reported."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from lagwise.base.arrays import Floats
from lagwise.report.logarithms import logged_outcome
from lagwise.report.numbers import Texts, plain_texts, ratio_texts
from lagwise.results.amounts import Per, amount, checked, for_linear, is_by_term
from lagwise.results.given import chosen, in_words
from lagwise.results.intervals import tail_shares
from lagwise.results.posterior import Posterior
from lagwise.terms.exposure_basis import locate

_LARGEST_IN_PERCENT = 1000  # a ratio further from 1 is clearer as a factor


@dataclass(frozen=True)
class Scale:
    """Effects are for `per` more units of exposure, as ratios or on the link scale. The ratios
    of a logged exposure are for `per` per cent more."""

    per: Per
    level: float
    ratio: bool
    outcome: str  # what changes, as in "a rise of 3% in the odds of relapse"
    measure: str  # a heading for the tables' numbers
    at: tuple[float | str, ...] = ()  # with `reference`, for non-linear terms
    reference: float | str | None = None
    outcome_unit: float | None = None  # in natural logs, where the link scale is a logarithm
    given: Any = None  # for curves that vary: the value or level that is described

    @staticmethod
    def of(
        fit: Posterior,
        per: Per = 1,
        level: float = 0.95,
        ratio: bool | None = None,
        at: Any = None,
        reference: float | str | None = None,
        given: Any = None,
    ) -> "Scale":
        """By default, effects are ratios wherever their exponentials have a meaning."""
        check_scale(per, level, at, reference)
        if (at is not None or reference is not None) and not any(t.basis for t in fit.lag_terms):
            raise ValueError("at and reference are for a dl() term with a non-linear shape=")
        for term in fit.lag_terms:
            if amount(fit, term, for_linear(term, per)) != 1 and term.basis is not None:
                raise ValueError(f"{term.name!r} is non-linear, so it takes at= and no per=")
        if given is not None:
            in_words(chosen(fit, given))  # refused before any work
        family, name = fit.family, fit.outcome_name
        logged = logged_outcome(fit) if family.is_additive else None
        if logged and logged.unit != 1 and any(term.basis for term in fit.lag_terms):
            logged = None  # a surface's ratios are always powers of e
        unit = 1.0 if not family.is_additive else logged.unit if logged else None
        if ratio is None:
            ratio = unit is not None
        outcome, measure = family.effect_on.format(name), "Effect"
        if ratio:
            outcome = logged.quantity if logged else family.ratio_of.format(name)
            measure = family.ratio_name
        exposures = () if at is None else tuple(np.ravel(np.array(at, dtype=object)))
        return Scale(per, level, ratio, outcome, measure, exposures, reference, unit, given)

    @property
    def interval(self) -> str:
        return f"{100 * self.level:g}% interval"

    def summary(self, draws: Floats) -> tuple[float, float, float]:
        """The mean, and the ends of the interval."""
        lower, upper = np.quantile(draws, tail_shares(self.level))
        return float(draws.mean()), float(lower), float(upper)

    def estimate(self, draws: Floats, unit: str = "", sign: str = "") -> str:
        return self.with_interval(plain_texts(*self.summary(draws), sign), unit)

    def effect(self, mean: float, lower: float, upper: float) -> str:
        """A row of a table of effects on this scale."""
        return self.with_interval((ratio_texts if self.ratio else plain_texts)(mean, lower, upper))

    def change(self, draws: Floats) -> str:
        """An effect on the link scale, as in "+3.1% (95% interval +1.2% to +5.0%)"."""
        if not self.ratio:
            return self.estimate(draws, sign="+")
        mean, lower, upper = self.summary(draws)
        with np.errstate(over="ignore"):
            ratios = np.exp([mean, lower, upper]).tolist()
        if max(upper, -lower) > math.log(_LARGEST_IN_PERCENT):
            return f"a factor of {self.effect(*ratios)}"
        return self.with_interval(ratio_texts(*ratios, percent=True), "%")

    def with_interval(self, texts: Texts, unit: str = "") -> str:
        middle, low, high = texts
        ends = f"{low}{unit} to {high}{unit}"
        return f"{middle}{unit} ({self.interval} {ends})" if middle else f"{ends} ({self.interval})"


def check_scale(per: Per, level: float, at: Any, reference: Any) -> None:
    """What can be checked before there is a fit."""
    tail_shares(level)
    for name, given in (("at", at), ("reference", reference)):
        if given is not None:
            locate(given, np.zeros(1), name)
    for each in dict(per).values() if is_by_term(per) else [per]:  # type: ignore[arg-type]
        if checked(each) == 0:
            raise ValueError(f"per must be a finite number other than zero, not {each!r}")
