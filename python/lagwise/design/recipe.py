"""What the training table decided, so that another table can be read the same way."""

from dataclasses import dataclass, field
from typing import Any

from lagwise.design.levels import Level
from lagwise.design.specification import Specification
from lagwise.design.steps import Step


@dataclass
class Recipe:
    """The first table that is built with a recipe fills it in. Later tables only read it."""

    specification: Specification
    step: Step | None = None
    constants: dict[str, Any] = field(default_factory=dict)  # taken from the caller's scope
    transforms: dict[str, Any] = field(default_factory=dict)  # knots, centres and the like
    levels: dict[str, list[Level]] = field(default_factory=dict)
    default_max_lag: int | None = None
    omitted_splines: dict[str, int] = field(default_factory=dict)  # the intercept stands for these
