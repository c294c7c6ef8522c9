"""The parts of a fit's formula, as text that can go into another formula."""

from typing import TYPE_CHECKING

from lagwise.design.lag_terms import LagTerm

if TYPE_CHECKING:
    from lagwise.results.fit import Fit


def is_history(fit: "Fit", term: LagTerm) -> bool:
    """Whether each row came with its own lags, which then lie end to end in the term's series."""
    if fit.design is None:
        return False
    windows = fit.design.windows[[each.name for each in fit.terms].index(term.name)]
    if not fit.design.is_time_series:
        return True
    return len(windows.series) > fit.rows.total and not (windows.starts % windows.width).any()
