"""Runs the posterior predictive checks that apply to a fit."""

from collections.abc import Iterator
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from lagwise.checks.count_checks import overdispersion, zeros
from lagwise.checks.finding import Finding
from lagwise.checks.influence import wild_value
from lagwise.checks.lag_checks import autocorrelation, lasting_effect
from lagwise.checks.noise_checks import heavy_tails, uneven_noise
from lagwise.checks.remedies import call, specification_of
from lagwise.checks.replicates import PlainSample, Sample
from lagwise.engines.exact_fits import EXACT_REMARK
from lagwise.families import FAMILIES

if TYPE_CHECKING:
    from lagwise.api.fit import Fit

_FEWEST_DRAWS = 40
_MOST_DRAWS = 200
_SIMULATED_COUNTS = 500_000

_TABLES: "WeakKeyDictionary[Fit, pd.DataFrame]" = WeakKeyDictionary()


def check_model(fit: "Fit") -> pd.DataFrame:
    """A row for each check. Its `problem` is empty unless the check failed."""
    if fit not in _TABLES:
        with np.errstate(all="ignore"):  # a statistic that is not a number fails nothing
            findings = [finding for finding in _findings(fit) if finding]
        _TABLES[fit] = pd.DataFrame(
            [(f.observed, f.expected, f.z, _problem(fit, f, findings)) for f in findings],
            pd.Index([finding.check for finding in findings], name="check"),
            ["observed", "expected", "z", "problem"],
        )
    return _TABLES[fit].copy()


def _findings(fit: "Fit") -> Iterator[Finding | None]:
    if fit.posterior.sizes["chain"] * fit.posterior.sizes["draw"] < _FEWEST_DRAWS:
        return
    specification, design = specification_of(fit), fit.design
    family, has_strata = specification.family, bool(specification.strata)
    draws = int(np.clip(_SIMULATED_COUNTS // fit.rows.used, _FEWEST_DRAWS, _MOST_DRAWS))
    if fit.frequencies is not None:
        yield overdispersion(fit, PlainSample(fit, draws))
    for site, fault in fit.wild_sites.items():
        yield Finding(f"wild value at {site}", np.nan, 0, np.nan, True, f"At {site!r}: {fault}")
    if design is None:
        return

    yield wild_value(fit, design)
    is_count = FAMILIES[family].counts
    sample = Sample(fit, design, draws if is_count else _FEWEST_DRAWS)
    has_trials = design.trials is not None and design.trials.max() > 1
    # An autoregression of counts brings its own overdispersion.
    if (family in ("poisson", "zip") or has_trials) and not specification.ar:
        yield overdispersion(fit, sample)
    if FAMILIES[family].link == "log" or has_trials:
        yield zeros(fit, sample)
    if np.ptp(design.observed) == 0 or EXACT_REMARK in fit.remarks:
        # The residuals hold nothing but the estimates' own error.
        return
    if not is_count:
        yield uneven_noise(fit, sample, specification)
    if family == "gaussian":
        yield heavy_tails(sample, specification)
    if design.is_time_series and not has_strata:
        yield autocorrelation(fit, sample, specification)
    for term in fit.terms:
        yield lasting_effect(fit, sample, term)


def _problem(fit: "Fit", finding: Finding, findings: list[Finding]) -> str:
    if not finding.failed:
        return ""
    changes = dict(finding.changes)
    if finding.check in (together := ("uneven noise", "heavy tails")):  # each can mimic the other
        for other in findings:
            changes |= other.changes if other.failed and other.check in together else {}
    return f"{finding.fault}. Try {call(fit, **changes)}" if changes else f"{finding.fault}."
