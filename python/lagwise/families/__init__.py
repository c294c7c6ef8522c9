"""What Python needs to know of each family. The likelihoods are in cpp/families."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Family:
    title: str
    link: Literal["identity", "log", "logit"]
    side: Literal["zero", "scale"] | None = None  # the argument that gives a second predictor
    shape: Literal["shape", "nu"] | None = None  # the name of a further positive parameter

    @property
    def counts(self) -> bool:
        return self.link != "identity"

    @property
    def arguments(self) -> set[str]:
        """The optional arguments of `fit` that it takes."""
        if not self.counts:
            return {"scale", "weights"}
        return {self.side or "strata"} | ({"trials"} if self.link == "logit" else set())


FAMILIES = {
    "gaussian": Family("Gaussian", "identity", side="scale"),
    "student": Family("Student t", "identity", side="scale", shape="nu"),
    "poisson": Family("Poisson", "log"),
    "negbin": Family("Negative binomial", "log", shape="shape"),
    "zip": Family("Zero-inflated Poisson", "log", side="zero"),
    "zinb": Family("Zero-inflated negative binomial", "log", side="zero", shape="shape"),
    "binomial": Family("Binomial", "logit"),
}
