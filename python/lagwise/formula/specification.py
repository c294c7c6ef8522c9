"""The model as the user asked for it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Specification:
    """The arguments of `fit` that say what the model is. See there for their meanings."""

    formula: str
    family: str = "gaussian"
    time: str | None = None
    group: str | None = None
    step: str | float | None = None
    ar: int | None = None
    zero: str | None = None
    scale: str | None = None
    strata: tuple[str, ...] = ()
    trials: str | int | None = None
    weights: str | None = None
    missing: str = "drop"
    extremes: str = "refuse"
    feedback: bool = True

    @property
    def side_formula(self) -> str | None:
        """The formula of the second predictor: the zero inflation's logit, or log sigma."""
        return self.zero or self.scale
