"""Time to an event, by Cox's partial likelihood. model/risk_sets.py finds the risk sets."""

from collections.abc import Iterator, Mapping, Set

import numpy as np

from lagwise.base.arrays import Flags, Floats
from lagwise.families.family import Family


class Cox(Family):
    name, title, is_discrete, has_risk_sets = "cox", "Cox", True, True
    arguments, reference = frozenset({"strata"}), "cox"
    ratio_name, ratio_of, effect_on = "Hazard ratio", "the hazard of {}", "the log hazard of {}"
    scale_note = "Effects are log hazard ratios; ratio=True gives the ratios."
    given_totals = "Cox's partial likelihood, with Efron's rule for ties"
    empty_strata = "in a risk set with no event", "alone in their risk set"

    def require_options(self, given: Set[str]) -> None:
        if ("group" if "time" in given else "strata") not in given:
            raise ValueError(
                "family='cox' needs time= and group=, for a row for each person and step, or "
                "strata= alone, to identify the risk sets. lw.person_steps expands a row for each "
                "person"
            )
        if given & {"ar", "background"}:
            raise ValueError(
                "family='cox' takes neither ar= nor background=: its baseline is free at each step"
            )

    def support(self, outcome: Floats, trials: Floats | None) -> Iterator[tuple[Flags, str]]:
        yield (
            (outcome == 0) | (outcome == 1),
            "family='cox' needs 1 at the step of an event and 0 at every other. For a table of "
            "times, lw.person_steps makes those rows",
        )

    def unit(self, outcome: Floats, trials: Floats, scores: Floats) -> float:
        """The spread of the log cumulative hazard at an event, however finely time is cut."""
        return float(np.pi / np.sqrt(6))

    def variance(self, mean: Floats, trials: Floats | None) -> Floats:
        return mean

    def events(self, outcome: Floats, trials: Floats | None) -> int:
        return int(outcome.sum())

    def simulate(
        self, signal: Floats, settings: Mapping[str, float], rng: np.random.Generator
    ) -> Floats:
        raise ValueError("simulate() makes one series, and family='cox' needs many people")
