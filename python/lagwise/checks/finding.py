"""What a check of the model is, and what it finds."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lagwise.base.arrays import Floats
from lagwise.checks.replicates import Sample


@dataclass(frozen=True)
class Finding:
    """A check fails only if the misfit is both beyond chance and large enough to matter."""

    check: str
    observed: float
    expected: float
    z: float
    failed: bool
    fault: str
    changes: dict[str, Any] = field(default_factory=dict)  # to the arguments of `fit`
    mimics: str = ""  # another check, whose remedy joins this one's if that fails too
    caveat: str = ""  # a sentence, if the remedy changes the user's question


Check = Callable[[Sample], Iterable[Finding]]
CHECKS: list[tuple[int, Check]] = []


def check(rank: int) -> Callable[[Check], Check]:
    """Has a function of this folder run on every fit. It yields nothing where it does not apply.
    A lower `rank` is reported first, so causes come before their symptoms."""

    def register(function: Check) -> Check:
        CHECKS.append((rank, function))
        return function

    return register


def standard_score(differences: Floats) -> float:
    """How many of their standard deviations the draws of a difference lie above zero."""
    return float(differences.mean() / np.maximum(differences.std(ddof=1), 1e-300))
