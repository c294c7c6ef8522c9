"""What `fit.diagnostics()` returns. It runs the checks of the model."""

from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd

from lagwise.base.discovery import import_all
from lagwise.base.notes import worded
from lagwise.checks import tables
from lagwise.checks.chains import convergence_problems, divergences
from lagwise.checks.finding import CHECKS, Finding
from lagwise.checks.remedies import call
from lagwise.checks.replicates import FEWEST_DRAWS, Sample
from lagwise.mcmc.variables import by_variable
from lagwise.results.posterior import PlainPosterior, Posterior, RegressionPosterior, once_for_each

_MOST_DRAWS = 200
_SIMULATED_COUNTS = 500_000
_MOST_ROWS = 8
_SHOWN = ["mcse_mean", "acceptance_rate", "ess_bulk", "ess_tail", "geweke_z", "rhat"]


class Diagnostics:
    """Whether a fit can be trusted. Each part is worked out when it is first asked for."""

    def __init__(self, fit: Posterior) -> None:
        self._fit = fit

    @property
    def ok(self) -> bool:
        """The chains converged, and no check found fault with the model."""
        return not self.problems

    @property
    def converged(self) -> bool:
        """The chains passed the convergence checks."""
        return not convergence_problems(self._fit)

    @property
    def problems(self) -> tuple[str, ...]:
        """Sentences that say what is wrong and what to do: of the chains, then the model."""
        noted = worded(self._fit.notes, problems=True)
        return (*convergence_problems(self._fit), *noted, *filter(None, self.checks["problem"]))

    @property
    def checks(self) -> pd.DataFrame:
        """The posterior predictive checks that apply: `observed`, `expected`, `z` and `problem`."""
        return _check_model(self._fit).copy()

    @property
    def remarks(self) -> tuple[str, ...]:
        """What a reader should know, though it is no fault."""
        return worded(self._fit.notes)

    @property
    def divergences(self) -> int:
        """The number of divergent transitions among the kept draws."""
        return divergences(self._fit)

    @cached_property
    def constant(self) -> tuple[str, ...]:
        """The parameters whose draws are all equal. The verdict sets them aside."""
        return tuple(
            name
            for names, draws in by_variable(self._fit.posterior)
            for name in compress(names, draws.min(axis=(1, 2)) == draws.max(axis=(1, 2)))
        )

    @cached_property
    def table(self) -> pd.DataFrame:
        """Every measure for each parameter and hyperparameter, over all chains."""
        return tables.pooled_table(self._fit)

    @cached_property
    def by_chain(self) -> pd.DataFrame:
        """The same for each chain alone, indexed by parameter and chain."""
        return tables.chain_table(self._fit)

    def autocorrelation(self, max_lag: int = 50) -> pd.DataFrame:
        """Indexed by parameter and chain, with a column for each lag from 0."""
        return tables.autocorrelation_table(self._fit, max_lag)

    def __repr__(self) -> str:
        table, lines = self.table[_SHOWN], []
        if len(table) > _MOST_ROWS:
            lines.append(f"The {_MOST_ROWS} of {len(table):,} parameters with the largest R-hat:")
            table = table.nlargest(_MOST_ROWS, "rhat")
        formats = dict(zip(_SHOWN, (".2g", ".2f", ".0f", ".0f", ".2f", ".3f"), strict=True))
        formatters = {name: f"{{:{spec}}}".format for name, spec in formats.items()}
        lines += [table.rename_axis(None).to_string(formatters=formatters), "", *self.remarks]
        if self.constant:
            more = ", ..." * (len(self.constant) > _MOST_ROWS)
            lines.append(f"Set aside as constant: {', '.join(self.constant[:_MOST_ROWS])}{more}.")
        if self.divergences and self.converged:
            lines.append(f"Divergent trajectories: {self.divergences}, too few to fail the fit.")
        return "\n".join([*lines, *(self.problems or ["No problem was found."])])


@once_for_each
def _check_model(fit: Posterior) -> pd.DataFrame:
    """A row for each check. Its `problem` is empty unless the check failed."""
    findings = []
    if isinstance(fit, RegressionPosterior | PlainPosterior) and fit.draw_count >= FEWEST_DRAWS:
        import_all("lagwise.checks")
        wanted = _SIMULATED_COUNTS // fit.rows.used * fit.family.is_discrete
        sample = Sample(fit, int(np.clip(wanted, FEWEST_DRAWS, _MOST_DRAWS)))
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
    remedy = f"Try {call(fit, **changes)}" if changes else ""
    return " ".join(filter(None, [f"{finding.fault}.", finding.caveat, remedy]))
