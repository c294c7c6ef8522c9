"""The only classes that a file can hold. Their names and fields are part of the format."""

from typing import Any

from lagwise.design.covariates import Block, Covariates
from lagwise.design.design import Design
from lagwise.design.exposure_basis import ExposureBasis
from lagwise.design.lag_terms import LagTerm, Windows
from lagwise.design.recipe import Recipe, Unsaved
from lagwise.design.rows import Rows
from lagwise.design.specification import Specification
from lagwise.design.steps import Step
from lagwise.models.sampling import Sampling
from lagwise.results.fit import Fit
from lagwise.sites.evidence import Evidence
from lagwise.sites.hierarchy import Hierarchy
from lagwise.sites.pooled import Curves, Pooled
from lagwise.sites.predictors import SitePredictor
from lagwise.sites.summaries import SiteSummary

CLASSES: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        Block,
        Covariates,
        Curves,
        Design,
        Evidence,
        ExposureBasis,
        Fit,
        Hierarchy,
        LagTerm,
        Pooled,
        Recipe,
        Rows,
        Sampling,
        SitePredictor,
        SiteSummary,
        Specification,
        Step,
        Unsaved,
        Windows,
    )
}
