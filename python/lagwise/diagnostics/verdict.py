"""The verdict on a fit, in sentences that say what to do."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lagwise.results.fit import Fit

_LARGEST_RHAT = 1.02
_SMALLEST_ESS = 200


@dataclass(frozen=True)
class Diagnostics:
    problems: tuple[str, ...]
    remarks: tuple[str, ...]

    @property
    def ok(self) -> bool:
        return not self.problems


def convergence_problems(fit: "Fit") -> Iterator[str]:
    table = fit.convergence
    if (rhat := table["rhat"].max()) > _LARGEST_RHAT:
        yield f"The chains disagree on {table['rhat'].idxmax()} (R-hat {rhat:.3f}); raise warmup=."
    sizes = table[["ess_bulk", "ess_tail"]].min(axis=1)
    if sizes.min() < _SMALLEST_ESS:
        yield f"{sizes.idxmin()} has only {sizes.min():.0f} effective draws; raise draws=."
    if "diverging" in fit.sample_stats and (count := int(fit.sample_stats["diverging"].sum())):
        yield f"{count} trajectories diverged, which can bias the draws; raise warmup=."


def diagnose(fit: "Fit") -> Diagnostics:
    return Diagnostics(fit.convergence_problems, fit.remarks)
