"""The outcome's distributions. Each file here that defines one is found by itself."""

from lagwise.base.discovery import import_all
from lagwise.families.family import FAMILIES, Family, family_named

__all__ = ["FAMILIES", "Family", "family_named"]

import_all(__name__)
