"""What a partner passes on in place of its rows: its evidence, on a basis fine enough for any
pooling."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from lagwise.base.arrays import Floats
from lagwise.base.errors import DataError
from lagwise.base.records import saved
from lagwise.formula.specification import Specification
from lagwise.pooling.common_terms import common_terms, interpolation, knots, size
from lagwise.pooling.evidence import Evidence, evidence
from lagwise.pooling.names import listed
from lagwise.pooling.summaries import SiteSummary
from lagwise.results.posterior import Posterior, RegressionPosterior
from lagwise.terms.lags import LagTerm
from lagwise.terms.shapes import fine_basis

OUTCOME = "outcome"  # its name among the units


@saved("shared", "model site outcome units", site="summary")
@dataclass(frozen=True)
class Shared:
    model: Specification
    summary: SiteSummary
    outcome: str
    units: Mapping[str, str]  # as the partner stated them, by exposure


def shared(fit: Posterior, units: Mapping[str, str] | None) -> Shared:
    if not isinstance(fit, RegressionPosterior) or not fit.lag_terms:
        raise ValueError("share() needs one site's own fit of a formula with a dl() term")
    names = [*dict.fromkeys(term.variable for term in fit.lag_terms), OUTCOME]
    units = {} if units is None else units
    if not isinstance(units, Mapping) or not all(isinstance(u, str) for u in units.values()):
        raise ValueError(f"units must map names to text, such as {{{names[0]!r}: 'ppb'}}")
    if unknown := [name for name in units if name not in names]:
        raise ValueError(f"units= takes {listed(names)}, not {unknown[0]!r}")

    terms = [_finely(term) for term in fit.lag_terms]
    if (count := sum(map(size, terms))) >= fit.rows.used:
        raise DataError(
            f"a score of {count:,} numbers could give away the outcomes of only "
            f"{fit.rows.used:,} rows, so this fit cannot be shared"
        )
    summary = SiteSummary.of(fit, "")
    # The checks' own sentences may quote a row, or a level of a factor.
    summary = replace(
        summary,
        evidence=summary.evidence or evidence(fit, terms),
        problems=("The chains did not converge.",) * bool(summary.problems),
        wild_value="a wild value decides an effect" * bool(summary.wild_value),
    )
    return Shared(fit.model, summary, fit.outcome_name, dict(units))


def _finely(own: LagTerm) -> LagTerm:
    (term,), _ = common_terms({"": [own]}, None)
    if own.basis is None:
        return term
    return replace(term.with_knots(knots(term).tolist()), basis=fine_basis(own.basis))


def projected(found: Evidence, terms: Sequence[LagTerm]) -> Evidence:
    """The same likelihood, of other terms' coefficients."""
    change = block_diag(*(_change(*pair) for pair in zip(found.terms, terms, strict=True)))
    products = change.T @ np.c_[found.products[:, :-1] @ change, found.products[:, -1]]
    return Evidence(tuple(terms), products, found.units)


def _change(fine: LagTerm, wanted: LagTerm) -> Floats:
    """From the wanted term's coefficients to the nearest of the fine one's."""
    in_lags = np.linalg.lstsq(interpolation(fine), interpolation(wanted))[0]
    if fine.basis is None or wanted.basis is None:
        return np.asarray(in_lags)
    x = np.r_[np.quantile(fine.basis.percentiles, np.linspace(0, 1, 2001)), fine.basis.span(201)]
    in_exposure = np.linalg.lstsq(np.c_[fine.basis(x), np.ones(len(x))], wanted.basis(x))[0]
    return np.kron(in_exposure[:-1], in_lags)
