"""The outcome of one check of the model."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lagwise.base.arrays import Floats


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


def standard_score(differences: Floats) -> float:
    """How many of their standard deviations the draws of a difference lie above zero."""
    return float(differences.mean() / np.maximum(differences.std(ddof=1), 1e-300))
