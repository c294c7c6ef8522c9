"""What the data decided for the model as a whole. Each term holds its own knots."""

from dataclasses import dataclass

from lagwise.base.records import saved


@saved("plan", "order has_feedback")
@dataclass(frozen=True)
class Plan:
    order: int = 0  # of the serial dependence
    has_feedback: bool = False  # past outcomes are among the predictors
