"""Runs the checks of the model."""

import numpy as np
import pandas as pd

from lagwise.base.discovery import import_all
from lagwise.checks.finding import CHECKS, Finding
from lagwise.checks.remedies import call
from lagwise.checks.replicates import Sample
from lagwise.results.posterior import PlainPosterior, Posterior, RegressionPosterior, once_for_each

_FEWEST_DRAWS = 40
_MOST_DRAWS = 200
_SIMULATED_COUNTS = 500_000


@once_for_each
def check_model(fit: Posterior) -> pd.DataFrame:
    """A row for each check. Its `problem` is empty unless the check failed."""
    findings = []
    if isinstance(fit, RegressionPosterior | PlainPosterior) and fit.draw_count >= _FEWEST_DRAWS:
        import_all("lagwise.checks")
        wanted = _SIMULATED_COUNTS // fit.rows.used * fit.family.is_discrete
        sample = Sample(fit, int(np.clip(wanted, _FEWEST_DRAWS, _MOST_DRAWS)))
        with np.errstate(all="ignore"):  # a statistic that is not a number fails nothing
            for _, check in sorted(CHECKS, key=lambda pair: pair[0]):
                findings += list(check(sample))
    return pd.DataFrame(
        [(f.observed, f.expected, f.z, _problem(fit, f, findings)) for f in findings],
        pd.Index([finding.check for finding in findings], name="check"),
        ["observed", "expected", "z", "problem"],
    )


def _problem(fit: Posterior, finding: Finding, findings: list[Finding]) -> str:
    if not finding.failed:
        return ""
    changes = dict(finding.changes)
    for other in findings:
        changes |= other.changes if other.failed and other.check == finding.mimics else {}
    return f"{finding.fault}. Try {call(fit, **changes)}" if changes else f"{finding.fault}."
