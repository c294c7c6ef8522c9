"""Counts, with or without overdispersion and structural zeros, and successes out of trials."""

from collections.abc import Iterator, Mapping
from typing import ClassVar

import numpy as np
from scipy.special import logit

from lagwise.base import limits
from lagwise.base.arrays import Flags, Floats, Integers
from lagwise.base.errors import DataError
from lagwise.families.family import Family

WHOLE = "a count must be a whole number, zero or more"
_LARGEST_LOG_MEAN = 35  # simulated counts stay exact as floats


def are_counts(values: Floats) -> Flags:
    return np.asarray((values >= 0) & (values == np.floor(values)) & (values < 2.0**53))


class Poisson(Family):
    name, title, is_discrete = "poisson", "Poisson", True
    arguments = frozenset({"strata"})
    reference = "poisson"  # the count families share one prior, so `compare` is of likelihoods
    overdispersed: ClassVar[str | None] = "negbin"
    zero_inflated: ClassVar[str | None] = "zip"
    ratio_name, ratio_of = "Relative risk", "the expected count of {}"
    given_past, given_totals = "negative binomial", "multinomial"
    priors: ClassVar = {"theta": "uniform for theta", **Family.priors}

    def support(self, outcome: Floats, trials: Floats | None) -> Iterator[tuple[Flags, str]]:
        yield are_counts(outcome), WHOLE

    def require_information(
        self, name: str, outcome: Floats, trials: Floats, strata: Integers | None
    ) -> None:
        if (total := outcome.sum()) == 0:
            raise DataError(f"the outcome {name!r} is zero in all the rows used")
        if total > limits.TOTAL_COUNT:
            raise DataError(
                f"the counts of {name!r} are too large: they add up to {total:.3g}, and past "
                f"{limits.TOTAL_COUNT:g} their likelihood is lost to rounding. Such counts are as "
                "good as continuous, so model their logarithm with family='gaussian'"
            )

    def unit(self, outcome: Floats, trials: Floats, scores: Floats) -> float:
        variances = self.variance(outcome - scores, trials)
        variances = variances.clip(1e-6 * variances.mean())
        # Counts that vary less than chance allows still leave room for an effect of chance's size.
        pearson = max(np.sum(scores**2 / variances), 0.25 * len(scores))
        return float(np.sqrt(pearson / variances.sum()))

    def variance(self, mean: Floats, trials: Floats | None) -> Floats:
        return mean

    def events(self, outcome: Floats, trials: Floats | None) -> int:
        return int(np.count_nonzero(outcome))

    def simulate(
        self, signal: Floats, settings: Mapping[str, float], rng: np.random.Generator
    ) -> Floats:
        if np.log(settings["mean"]) + signal.max() > _LARGEST_LOG_MEAN:
            raise ValueError(
                "the counts overflow: the curve is a log rate ratio per unit of exposure"
            )
        rate = settings["mean"] * np.exp(signal)
        if "shape" in settings:
            rate *= rng.gamma(settings["shape"], 1 / settings["shape"], len(rate))
        if "theta" in settings:
            rate *= rng.random(len(rate)) >= settings["theta"]
        return np.asarray(rng.poisson(rate), dtype=float)


class NegativeBinomial(Poisson):
    name, title = "negbin", "Negative binomial"
    overdispersed, zero_inflated = None, "zinb"
    without: ClassVar = {"shape": "poisson"}
    given_past, given_totals = "", "Dirichlet-multinomial"
    simulated: ClassVar = {**Family.simulated, "shape": 2.0}


class ZeroInflatedPoisson(Poisson):
    name, title = "zip", "Zero-inflated Poisson"
    side, arguments = "zero", frozenset({"zero"})
    overdispersed: ClassVar[str | None] = "zinb"
    zero_inflated, given_past = None, "zero-inflated negative binomial"
    without: ClassVar = {"theta": "poisson"}
    simulated: ClassVar = {**Family.simulated, "theta": 0.3}


class ZeroInflatedNegativeBinomial(ZeroInflatedPoisson):
    name, title = "zinb", "Zero-inflated negative binomial"
    overdispersed, given_past = None, ""
    without: ClassVar = {"shape": "zip", "theta": "negbin"}
    simulated: ClassVar = {**Family.simulated, "shape": 2.0, "theta": 0.3}


class Binomial(Poisson):
    name, title, link, reference = "binomial", "Binomial", "logit", "binomial"
    arguments, zero_inflated = frozenset({"strata", "trials"}), None
    ratio_name, ratio_of, effect_on = "Odds ratio", "the odds of {}", "the log odds of {}"
    given_past, given_totals = "beta-binomial", "conditional logistic"
    simulated: ClassVar = {**Family.simulated, "mean": 0.5, "trials": 1}

    def support(self, outcome: Floats, trials: Floats | None) -> Iterator[tuple[Flags, str]]:
        yield from super().support(outcome, trials)
        if trials is None:
            yield outcome <= 1, "it must be 0 or 1, unless trials= is given"
        else:
            yield outcome <= trials, "that is more than its trials"

    def require_information(
        self, name: str, outcome: Floats, trials: Floats, strata: Integers | None
    ) -> None:
        super().require_information(name, outcome, trials, strata)
        if outcome.sum() == trials.sum():
            raise DataError(f"the outcome {name!r} is a success in all the rows used")
        if strata is None:
            return
        rows, cases = np.bincount(strata), np.bincount(strata, outcome)
        if (sizes := rows * cases * (cases > 1)).max() > limits.MATCHED_SET:
            raise DataError(
                f"a stratum has {cases[sizes.argmax()]:,.0f} cases in {rows[sizes.argmax()]:,} "
                f"rows, and the limit of their product is {limits.MATCHED_SET:,}. Strata so large "
                "need no conditioning: give each an intercept with C() in the formula"
            )

    def level(self, outcome: Floats, trials: Floats, offset: Floats) -> float:
        return float(logit(outcome.sum() / trials.sum()) - np.average(offset, weights=trials))

    def variance(self, mean: Floats, trials: Floats | None) -> Floats:
        return mean if trials is None else mean * (1 - mean / trials)

    def events(self, outcome: Floats, trials: Floats | None) -> int:
        failures = np.count_nonzero(outcome < (1 if trials is None else trials))
        return min(int(np.count_nonzero(outcome)), int(failures))

    def simulate(
        self, signal: Floats, settings: Mapping[str, float], rng: np.random.Generator
    ) -> Floats:
        if (mean := settings["mean"]) >= 1:
            raise ValueError(f"mean must be a probability between 0 and 1, not {mean!r}")
        chance = np.exp(-np.logaddexp(0, np.log((1 - mean) / mean) - signal))
        return np.asarray(rng.binomial(int(settings["trials"]), chance), dtype=float)
