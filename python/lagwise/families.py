"""What Python needs to know of each family. The likelihoods are in cpp/families."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Family:
    title: str
    link: Literal["identity", "log", "logit"]
    side: Literal["zero", "scale"] | None = None  # the argument that gives a second predictor
    shape: str | None = None  # the name of a further positive parameter

    @property
    def counts(self) -> bool:
        return self.link != "identity"


FAMILIES = {
    "gaussian": Family("Gaussian", "identity", side="scale"),
}
