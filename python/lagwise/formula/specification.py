"""The model as the user asked for it."""

from dataclasses import dataclass

from lagwise.base import limits
from lagwise.base.errors import whole_number
from lagwise.base.records import saved
from lagwise.families import FAMILIES, Family, family_named
from lagwise.tables.keys import key_name
from lagwise.tables.missing_codes import check_extremes


@saved(
    "model",
    "formula family time group step ar zero scale strata trials weights missing extremes feedback "
    "background robust",
)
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
    background: bool | None = None
    robust: bool | str | None = None

    def __post_init__(self) -> None:
        for key in ("time", "group"):  # a list of columns gets one name
            object.__setattr__(self, key, key_name(getattr(self, key)))

    @property
    def distribution(self) -> Family:
        return family_named(self.family)

    @property
    def side_formula(self) -> str | None:
        """The formula of the second predictor: the zero inflation's logit, or log sigma."""
        return self.zero or self.scale

    @property
    def has_exact_sampler(self) -> bool:
        return self.distribution.has_exact_sampler and not (self.scale or self.weights)

    @property
    def is_conditional(self) -> bool:
        """Whether the baseline is conditioned out."""
        return bool(self.strata) or self.distribution.has_risk_sets

    @property
    def stratifiers(self) -> tuple[str, ...]:
        """The columns whose combinations have their own baselines. Only risk sets span groups."""
        is_nested = self.group and not self.distribution.has_risk_sets
        return (str(self.group), *self.strata) if is_nested else self.strata

    @property
    def wants_background(self) -> bool:
        """If the rows are a time series. Risk sets leave it nothing to explain."""
        is_wanted = self.ar != 0 if self.background is None else bool(self.background)
        return is_wanted and not self.distribution.has_risk_sets

    def check(self) -> None:
        family, named = self.distribution, f"family={self.family!r}"
        if not isinstance(self.formula, str):
            raise ValueError(f"a formula must be text, not {type(self.formula).__name__}")
        check_extremes(self.extremes)
        if self.missing not in ("drop", "fill"):
            raise ValueError(f"missing must be 'drop' or 'fill', not {self.missing!r}")
        if self.feedback not in (True, False):
            raise ValueError(f"feedback must be True or False, not {self.feedback!r}")
        if self.background not in (None, True, False):
            raise ValueError(f"background must be True or False, not {self.background!r}")
        if not isinstance(self.robust, str) and self.robust not in (None, True, False):
            raise ValueError(f"robust must be True, False or a column's name, not {self.robust!r}")
        for argument in ("time", "group", "zero", "scale", "weights"):
            if not isinstance(value := getattr(self, argument), str | None):
                raise ValueError(f"{argument}= must be text, not {type(value).__name__}")
        if self.step is not None and self.time is None:
            raise ValueError("step= needs time=")
        if not isinstance(self.trials, str | None):
            whole_number(self.trials, "trials", 1, 2**53)
        for argument in ("zero", "scale", "strata", "trials", "weights"):
            if getattr(self, argument) and argument not in family.arguments:
                takers = ", ".join(key for key, f in FAMILIES.items() if argument in f.arguments)
                raise ValueError(f"{argument}= does not apply to {named}, only to {takers}")
        family.require_options({name for name, value in vars(self).items() if value})
        if self.strata and self.trials:
            raise ValueError("trials= cannot be used with strata=, which takes a 0/1 outcome")
        if self.ar is not None and whole_number(self.ar, "ar", 0, limits.AR_ORDER):
            if self.strata:
                raise ValueError("ar= cannot be used with strata=")
            if self.ar > family.largest_order:
                raise ValueError(f"ar must be 0 or 1 for {named}, not {self.ar}")
