"""All that Python knows of a family. Its likelihood has the same name in cpp/families."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Set
from typing import ClassVar, Literal

import numpy as np
from scipy.special import logsumexp

from lagwise.base.arrays import Flags, Floats, Integers

FAMILIES: dict[str, "Family"] = {}


class Family(ABC):
    """A subclass that has a `name` can be fitted. The defaults suit a log link."""

    name: ClassVar[str]
    title: ClassVar[str]
    link: ClassVar[Literal["identity", "log", "logit"]] = "log"
    is_discrete: ClassVar[bool] = False
    arguments: ClassVar[frozenset[str]] = frozenset()  # the optional ones of `fit` that it takes
    side: ClassVar[Literal["zero", "scale"] | None] = None  # the one that gives a second predictor
    has_exact_sampler: ClassVar[bool] = False  # when it has neither scale= nor weights=
    has_risk_sets: ClassVar[bool] = False  # its groups are people, compared at each step
    largest_order: ClassVar[int] = 1  # of its serial dependence
    reference: ClassVar[str]  # the family whose fit without lag terms sets the priors' unit

    # The families that checks and remarks point to.
    overdispersed: ClassVar[str | None] = None
    zero_inflated: ClassVar[str | None] = None
    heavy_tailed: ClassVar[str | None] = None
    without: ClassVar[Mapping[str, str]] = {}  # by the parameter that the data do not need

    # Wording.
    ratio_name: ClassVar[str] = "Ratio"
    ratio_of: ClassVar[str] = "the mean of {}"
    effect_on: ClassVar[str] = "the log mean of {}"
    scale_note: ClassVar[str] = ""  # for the head of a printed fit
    given_past: ClassVar[str] = ""  # a row's distribution under ar=1, where that is another
    given_totals: ClassVar[str] = ""  # the likelihood under strata=
    empty_strata: ClassVar = "in a stratum with only zeros", "alone in their stratum"
    priors: ClassVar[Mapping[str, str]] = {
        "shape": "Exponential(1) for 1 / sqrt(shape)",
        "ar": "Beta(3, 1) for ar / 0.98",
        "ar_share": "uniform for ar_share",
    }

    simulated: ClassVar[Mapping[str, float]] = {"mean": 3.0, "sigma": 0.0, "error_ar": 0.0}

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            FAMILIES[cls.name] = cls()

    @property
    def is_additive(self) -> bool:
        """Then serial dependence is an autoregression of the errors, and otherwise a level that
        multiplies the mean."""
        return self.link == "identity"

    @property
    def has_frequencies(self) -> bool:
        """Whether it predicts how often each count occurs. Risk sets are given their events."""
        return self.is_discrete and not self.has_risk_sets

    def serial_name(self, order: int) -> str:
        return f"AR({order}) {'errors' if self.is_additive else 'level'}"

    def require_options(self, given: Set[str]) -> None:
        """Refuses a combination of the arguments of `fit`, from the names of those that are set."""
        return

    def support(self, outcome: Floats, trials: Floats | None) -> Iterator[tuple[Flags, str]]:
        """Each rule for the outcome: the rows that keep it, and what to say of the others."""
        return iter(())

    def require_information(
        self, name: str, outcome: Floats, trials: Floats, strata: Integers | None
    ) -> None:
        """Refuses outcomes that are valid one by one, but cannot be fitted together."""
        return

    def level(self, outcome: Floats, trials: Floats, offset: Floats) -> float:
        """The intercept of a fit with the offset alone."""
        return float(np.log(outcome.sum()) - logsumexp(offset))

    def unit(self, outcome: Floats, trials: Floats, scores: Floats) -> float:
        """The spread of the working residuals, from the scores of the `reference` fit."""
        return float(np.mean(scores**2) ** -0.5)

    def variance(self, mean: Floats, trials: Floats | None) -> Floats:
        """Up to a factor, without overdispersion or zero inflation."""
        return np.ones_like(mean)

    def events(self, outcome: Floats, trials: Floats | None) -> int | None:
        """How many rows inform a rate, where few may."""
        return None

    @abstractmethod
    def simulate(
        self, signal: Floats, settings: Mapping[str, float], rng: np.random.Generator
    ) -> Floats:
        """Outcomes whose link is that of `settings["mean"]` plus `signal`."""


def family_named(name: object) -> Family:
    if not isinstance(name, str) or name not in FAMILIES:
        raise ValueError(f"family must be one of {', '.join(FAMILIES)}, not {name!r}")
    return FAMILIES[name]
