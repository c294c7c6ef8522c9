"""The terms that have a prior of their own. Each file here that defines one is found by itself."""

from lagwise.base.discovery import import_all

import_all(__name__)
