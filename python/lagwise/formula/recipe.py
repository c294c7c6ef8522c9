"""What the training table decided, so that another table can be read the same way."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from lagwise.formula.specification import Specification
from lagwise.tables.levels import Level
from lagwise.tables.steps import Step


@dataclass(frozen=True)
class Unsaved:
    """Stands in a file for a function or other object of the caller's."""


def is_plain(value: object) -> bool:
    """Whether a value is a number, text or date, or a sequence of them."""
    if isinstance(value, list | tuple):
        return all(map(is_plain, value))
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "biufU"
    return value is None or isinstance(value, Level | range | pd.Timestamp)


@dataclass
class Recipe:
    """The first table that is built with a recipe fills it in. Later tables only read it."""

    specification: Specification
    step: Step | None = None
    constants: dict[str, Any] = field(default_factory=dict)  # by their text in the formula
    outside_columns: list[str] = field(default_factory=list)  # arrays from the caller's scope
    transforms: dict[str, Any] = field(default_factory=dict)  # knots, centres and the like
    levels: dict[str, list[Level]] = field(default_factory=dict)
    default_max_lag: int | None = None
    omitted_splines: dict[str, int] = field(default_factory=dict)  # the intercept stands for these
    aliased: dict[str, str] = field(default_factory=dict)  # formulas, with awkward names hidden
    time_spans: dict[str, list[float]] = field(default_factory=dict)  # that time splines can serve
    default_ar: bool | None = None  # whether lagwise chose `ar`; None if that was not recorded
    has_feedback: bool = False  # past outcomes are among the predictors
    is_complete: bool = False
    is_trusted: bool = True  # if not, the formula may use only what allowed.py lists

    def for_saving(self) -> "Recipe":
        kept = {k: v if is_plain(v) else Unsaved() for k, v in self.constants.items()}
        return replace(self, constants=kept)

    def loaded(self, names: Mapping[str, Any]) -> "Recipe":
        """Whatever a file says of itself, it is not trusted."""
        constants = {
            name: names.get(name, value) if isinstance(value, Unsaved) else value
            for name, value in self.constants.items()
        }
        return replace(self, constants=constants, is_trusted=False)
