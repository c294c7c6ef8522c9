"""The remarks of a pooled fit."""

from lagwise.base.notes import Wording
from lagwise.pooling.names import listed

SPARSE_EVENTS, FEWEST_EVENTS = 300, 20

POOLED = Wording(
    "pooled",
    lambda count, has_predictors: (
        f"Pooled over {count:,} sites{', at the means of their predictors' * has_predictors}."
    ),
)
PUBLISHED = Wording("published", "Each site is a published estimate, with its variance as known.")
NESTED = Wording("nested_sites", "The sites are nested in {count:,} levels of {column}.")
RANKED = Wording(
    "matched_by_percentile",
    "The sites are matched by percentile of {term}. Its pooled values are the sites' means at each "
    "percentile.",
)
NO_ESTIMATE = Wording(
    "no_estimate",
    lambda sites: f"Left out, for lack of an estimate or its variance: {listed(sites)}.",
)
FAILED = Wording(
    "failed_sites", lambda sites: f"Left out, because they have no fit: {listed(sites)}."
)
UNCONVERGED = Wording(
    "unconverged_sites",
    lambda sites: (
        f"The separate fits did not converge at {listed(sites)}. Pooling takes from them "
        "only the error model's parameters, and the point at which it approximates the likelihood."
    ),
)
WIDENED = Wording(
    "widened_sites",
    lambda sites: (
        f"The robust step widened the intervals at {listed(sites)}, and those sites get less "
        "weight to match. So the pooled intervals are adjusted rather than exact."
    ),
)
SPARSE = Wording(
    "sparse_sites",
    lambda sites: (
        f"Fewer than {FEWEST_EVENTS} rows have an event at {listed(sites)}. That is too "
        "sparse for the normal summary of a site's likelihood, so their own intervals are rough."
    ),
)
NOT_EXPANDED = Wording(
    "not_expanded",
    lambda sites: (
        f"Fewer than {SPARSE_EVENTS} rows have an event at {listed(sites)}. A shared file has no "
        "rows, so their likelihoods were not approximated again near the pooled curves, which may "
        "bias the result."
    ),
)
COARSE = Wording(
    "coarse_deviations",
    "The sites differ in finer detail than the pooled model allows, so a site's intervals may be "
    "too narrow. Compare them with its own fit.",
)
WILD = Wording("wild_site", "At {site!r}: {fault}.", is_problem=True)
