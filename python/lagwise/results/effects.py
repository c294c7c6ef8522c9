"""The draws of a term's effect at each lag, with what a lagged outcome passes on."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from lagwise.base.arrays import Floats
from lagwise.mcmc.variables import pooled
from lagwise.results.dynamics import Dynamics
from lagwise.results.intervals import summarise_effects
from lagwise.results.posterior import Posterior, RegressionPosterior, once_for_each
from lagwise.results.predictor import term_variable
from lagwise.terms.lags import LagTerm

HELD_FIXED = "past outcomes held fixed"


@dataclass(frozen=True)
class LagEffects:
    """With feedback, `term` runs on to the lag at which the response has faded."""

    term: LagTerm
    draws: Floats  # (draws, functions, lags); a linear term has one function
    totals: Floats  # (draws, functions). Leads are a placebo, and are left out
    is_long_run: bool = False
    holds_outcomes: bool = False

    @staticmethod
    def of(fit: Posterior, name: str | None, feedback: bool | None) -> "LagEffects":
        term = fit.term(name)
        draws = pooled(term_variable(fit.adjusted, term.name))
        draws = draws[:, None] if term.basis is None else draws
        dynamics = dynamics_of(fit, feedback)
        is_own = fit.feedback is not None and term.name in fit.feedback.terms
        if dynamics is None or is_own or term.max_lag < 0:
            totals = draws[..., int(term.counted.argmax()) :].sum(axis=-1)
            return LagEffects(term, draws, totals, holds_outcomes=fit.feedback is not None)
        leads, direct = np.split(draws[dynamics.is_stable], [max(-term.min_lag, 0)], axis=-1)
        return LagEffects(
            replace(term, max_lag=term.max_lag + dynamics.memory),
            np.concatenate([leads, dynamics.response(direct)], axis=-1),
            dynamics.long_run(direct),
            is_long_run=True,
        )


def dynamics_of(fit: Posterior, feedback: bool | None) -> Dynamics | None:
    """`feedback` is a question's argument, which overrides that of the fit."""
    if feedback not in (None, True, False):
        raise ValueError(f"feedback must be True or False, not {feedback!r}")
    return _dynamics(fit) if (fit.model.feedback if feedback is None else feedback) else None


@once_for_each
def _dynamics(fit: Posterior) -> Dynamics | None:
    if fit.feedback is None or not isinstance(fit, RegressionPosterior):
        return None
    return Dynamics.of(fit.feedback, fit.adjusted, fit.design)


def effect_table(
    fit: Posterior, draws: Floats, index: "pd.Index[Any]", level: float, ratio: bool
) -> pd.DataFrame:
    """Of effects that leave any feedback out."""
    table = summarise_effects(draws, index, level, ratio)
    return noting_held_outcomes(table, fit.feedback is not None)


def feedback_statement(fit: Posterior) -> list[str]:
    """What the effects mean, if the model has a lagged outcome."""
    if fit.feedback is None or not fit.lag_terms:
        return []
    if (dynamics := dynamics_of(fit, None)) is not None:
        unstable = int(np.sum(~dynamics.is_stable))
        return [
            "The effects include what the lagged outcome passes on, so totals are long-run effects."
            + f" They leave out {unstable:,} draws in which that has no limit." * (unstable > 0)
        ]
    cause = "the feedback may be unstable, and then has no long-run effect"
    if not isinstance(fit, RegressionPosterior):
        cause = "pooling uses the sites' direct effects"
    elif not fit.feedback.is_linear:
        cause = "the feedback is not linear"
    elif _dynamics(fit) is not None:
        cause = "of feedback=False"
    return [f"The effects are direct ones, with {HELD_FIXED}, because {cause}."]


def noting(table: pd.DataFrame, text: str) -> pd.DataFrame:
    """Adds to the header, which is printed with the table."""
    return table.rename_axis(columns="; ".join(filter(None, [table.columns.name, text])))  # type: ignore[list-item]


def noting_held_outcomes(table: pd.DataFrame, is_held: bool) -> pd.DataFrame:
    if not is_held:
        return table
    table.attrs["feedback"] = False
    return noting(table, HELD_FIXED)
