"""What the data decided for the model as a whole. Each term holds its own knots."""

from dataclasses import dataclass

from lagwise.base.records import saved


@saved("plan", "order has_feedback has_background is_robust")
@dataclass(frozen=True)
class Plan:
    order: int = 0  # of the serial dependence
    has_feedback: bool = False  # past outcomes are among the predictors
    has_background: bool = False  # also where the formula covers all of it
    is_robust: bool = False  # the robust step was taken, whether or not it widened anything
