"""What the training table decided, so that another table can be read the same way."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from lagwise.base.records import saved
from lagwise.formula.parsing import Formula, parse
from lagwise.formula.specification import Specification
from lagwise.tables.levels import Level
from lagwise.tables.steps import Step


@saved("unsaved", "name")
@dataclass(frozen=True)
class Unsaved:
    """Stands in a file for a function or other object of the caller's."""

    name: str


def is_plain(value: object) -> bool:
    """Whether a value is a number, text or date, or a sequence of them."""
    if isinstance(value, list | tuple):
        return all(map(is_plain, value))
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "biufU"
    return value is None or isinstance(value, Level | range | pd.Timestamp)


@saved(
    "reading",
    "step constants outside_columns transforms levels default_max_lag omitted_splines time_spans",
    model="specification",
    sources="aliased",
)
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
    time_spans: dict[str, list[float]] = field(default_factory=dict)  # that curves of time serve
    is_complete: bool = False
    is_trusted: bool = True  # if not, the formula may use only what allowed.py lists

    @property
    def source(self) -> str:
        """The formula, with awkward names hidden."""
        return self.aliased.get(self.specification.formula, self.specification.formula)

    @property
    def formula(self) -> Formula:
        return parse(self.source, with_outcome=True)

    def for_saving(self) -> "Recipe":
        kept = {k: v if is_plain(v) else Unsaved(k) for k, v in self.constants.items()}
        return replace(self, constants=kept)

    @classmethod
    def from_saved(cls, **fields: Any) -> "Recipe":
        return cls(**fields, is_complete=True, is_trusted=False)
