"""The table of the total under other reasonable choices. `sensitivity` is a method of `Fit`."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from lagwise.base.errors import ConvergenceWarning
from lagwise.checks.chains import convergence_problems
from lagwise.engines.choice import warmups
from lagwise.mcmc.sampling import Sampling, SamplingOptions, available_cores
from lagwise.report.changes import Change, changes
from lagwise.report.scale import Scale
from lagwise.results.alternatives import PLACEBO, Alternatives, alternatives
from lagwise.results.amounts import Per, amount, for_linear
from lagwise.results.effects import HELD_FIXED
from lagwise.results.fitted_rows import with_rows
from lagwise.results.given import Choices, chosen, conditioned, stated
from lagwise.results.posterior import Posterior, RegressionPosterior, once_for_each
from lagwise.results.surfaces import EXTREMES, Exposure, Surface
from lagwise.results.totals import total
from lagwise.terms.lags import LagTerm


def sensitivity(
    fit: Posterior,
    term: str | None = None,
    per: Per = 1,
    level: float = 0.95,
    ratio: bool = False,
    *,
    at: Any = None,
    reference: Exposure = None,
    table: Any = None,
    given: Any = None,
    **options: Unpack[SamplingOptions],
) -> pd.DataFrame:
    """The total as fitted, with a longer lag, with other priors and with a stiffer and a looser
    background; and the sum over some leads, which should be near zero.

    All are refitted on the rows that they share. With several terms and no `term`, the index has a
    level for them, and likewise for several exposures `at`, which are by default 1% and 99%.

    Args:
        table: The fitted table, for exposures that no fitted row saw. Fewer rows are then lost.
        given: A value of a term's modifier, or one of its levels. The leads do not vary.
        **options: For sampling, as in `fit`. By default they are the fit's own.
    """
    fit = _with_lags(fit)
    terms = fit.lag_terms if term is None else (fit.term(term),)
    choices = [] if given is None else chosen(fit, given, term)
    asked = [*_changes(conditioned(fit, choices), terms, per, at, reference)]
    for change in asked:  # a bad question is refused before the refits
        total(fit, change.term.name, change.per, level, ratio, **change.place)
    is_usual = table is None and not options and len(terms) == len(fit.lag_terms)
    found = _usual(fit) if is_usual else alternatives(fit, terms, table, _sampling(fit, options))
    result = _table(_at(found, choices), asked, level, ratio)
    result = stated(result, choices) if choices else result
    if names := result.attrs["unconverged"]:
        message = f"These refits did not converge: {', '.join(names)}. Ask for more draws."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return result


def on_scale(fit: Posterior, scale: Scale) -> pd.DataFrame:
    """For the changes that the report describes."""
    fit = _with_lags(fit)
    choices = [] if scale.given is None else chosen(fit, scale.given)
    described = conditioned(fit, choices)
    asked = [each for term in fit.lag_terms for each in changes(described, term, scale)]
    return _table(_at(_usual(fit), choices), asked, scale.level, scale.ratio)


def remarks(table: pd.DataFrame) -> list[str]:
    """What a reader of such a table should know."""
    said = [f"All were refitted on the {table.attrs['rows'].used:,} rows that they share."]
    said += [f"Left out: {label}, because {why}." for label, why in table.attrs["left_out"].items()]
    if names := table.attrs["unconverged"]:
        said.append(f"Do not rely on these, which did not converge: {', '.join(names)}.")
    return said


def _at(found: Alternatives, choices: Choices) -> Alternatives:
    """Each refit has its own variations, of the same names."""

    def given(fit: RegressionPosterior) -> RegressionPosterior:
        own = {each.name: each for each in fit.variations()}
        return conditioned(fit, [(own[each.name], value) for each, value in choices])

    refits = {label: replace(each, fit=given(each.fit)) for label, each in found.refits.items()}
    return replace(found, refits=refits)


def _with_lags(fit: Posterior) -> RegressionPosterior:
    if not (fit := with_rows(fit, "sensitivity")).lag_terms:
        raise ValueError("sensitivity() is about the total of a dl() term, and this fit has none")
    return fit


@once_for_each
def _usual(fit: RegressionPosterior) -> Alternatives:
    """The table, its plot and the report share one set of refits."""
    return alternatives(fit, fit.lag_terms, None, _sampling(fit, {}))


def _sampling(fit: RegressionPosterior, options: SamplingOptions) -> Sampling:
    own = replace(fit.sampling, keep_warmup=False)
    own = replace(own, threads=min(own.threads, available_cores()))  # a file may be from elsewhere
    own = replace(own, sampler="nuts") if own.sampler == "gibbs" else own  # it has few priors
    settings: Any = asdict(own) | options
    return Sampling.of(settings, warmups(fit.model))


def _changes(
    fit: Posterior, terms: Sequence[LagTerm], per: Per, at: Any, reference: Exposure
) -> Iterator[Change]:
    """Among terms of both kinds, `per` is for the linear ones and `at` for the others. Percentiles
    and the reference are those of the fit, so that every refit answers the same question."""
    is_mixed = len({term.basis is None for term in terms}) > 1
    for term in terms:
        size = amount(fit, term, for_linear(term, per) if is_mixed else per)
        if term.basis is None and (is_mixed or (at is None and reference is None)):
            yield Change(term, f"a change of {size:+g} in {term.variable}", size, {})
            continue
        surface = Surface.of(fit, term.name)
        base = surface.reference(reference)
        for exposure in np.unique(surface.basis.locate(EXTREMES if at is None else at, "at")):
            words = f"{term.variable} at {exposure:.4g} instead of {base:.4g}"
            yield Change(term, words, size, {"at": exposure, "reference": base})


def _table(found: Alternatives, asked: list[Change], level: float, ratio: bool) -> pd.DataFrame:
    rows, lags, words = {}, {}, []
    for change in asked:
        words.append(change.in_subgroup)
        for label, each in found.refits.items():
            if (name := each.terms.get(change.term.name)) is None:
                continue
            term, options = each.fit.term(name), dict(change.place)
            if label == PLACEBO:
                options["lags"] = term.min_lag, -1
            row = total(each.fit, name, change.per, level, ratio, **options)
            is_held = label != PLACEBO and "feedback" in row.attrs
            label += f" ({HELD_FIXED})" * is_held
            key = change.term.name, change.place.get("at", np.nan), label
            rows[key], lags[label, change.term.name] = row.iloc[0], row.index[0]
    index = pd.MultiIndex.from_tuples([*rows], names=["term", "at", "choice"])
    table = pd.DataFrame([each[["mean", "sd", "lower", "upper"]] for each in rows.values()], index)
    is_idle = {"term": len({each.term.name for each in asked}) == 1}
    is_idle["at"] = len({each.term.name for each in asked}) == len(asked)
    table = table.astype(float).droplevel([name for name, idle in is_idle.items() if idle])
    refits = {label: each.fit for label, each in found.refits.items()}
    table.attrs = {
        "rows": next(iter(refits.values())).rows,
        "changes": words,
        "lags": lags,
        "left_out": dict(found.left_out),
        "unconverged": [
            k for k, v in refits.items() if v.sampling.check and convergence_problems(v)
        ],
    }
    return table.rename_axis(columns=f"{table.attrs['rows'].used:,} rows")
