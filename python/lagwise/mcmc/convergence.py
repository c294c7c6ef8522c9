"""Rank-normalised R-hat and effective sample sizes (Vehtari et al. 2021).

Every fit pays for these, so they work on many parameters at once and rank each only twice. That is
several times as fast as arviz-stats, whose results they match, and saves its slow import.
Draws are (parameter, chain, draw) throughout.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import fft, special

from lagwise.base.arrays import Flags, Floats, slices

FEWEST_DRAWS = 8  # in each chain; below this nothing is estimated
_CACHED_NUMBERS = 1 << 15
_TAILS = (0.05, 0.95)
_FALSE_ALARMS = 0.002  # the chance that R-hat fails good chains, over all their parameters


@dataclass(frozen=True)
class Standard:
    """What converged chains must reach."""

    rhat_range: tuple[float, float]  # R-hat always passes below it and always fails above it
    size_per_chain: int  # effective draws; at least two chains' worth, and at most four

    def needed_size(self, chains: int) -> int:
        return self.size_per_chain * min(max(chains, 2), 4)

    def rhat_limits(self, sizes: Floats, chains: int) -> Floats:
        """Over m half-chains that agree, R-hat^2 - 1 is about (m / size) chi^2(m - 1) / (m - 1)."""
        halves = 2 * chains
        unlucky = special.chdtri(halves - 1, _FALSE_ALARMS / len(sizes)) / (halves - 1)
        return np.asarray(np.clip(np.sqrt(1 + unlucky * halves / sizes), *self.rhat_range))


REPORTED = Standard((1.02, 1.05), 50)
HYPERPARAMETERS = Standard((1.05, 1.1), 15)


def convergence_table(names: list[str], draws: Floats) -> pd.DataFrame:
    """`ess_bulk`, `ess_tail` and `rhat`. They are missing for a parameter that is constant, is not
    finite or has too few draws."""
    table = np.full((len(names), 3), np.nan)
    _, chains, length = draws.shape
    if length >= FEWEST_DRAWS:
        scores = _normal_scores(chains * (length - length % 2))
        varying = np.flatnonzero(varies(draws))
        for block in slices(len(varying), chains * length, _CACHED_NUMBERS):
            table[varying[block]] = _rank_measures(draws[varying[block]], scores)
    return pd.DataFrame(table, pd.Index(names, name="parameter"), ["ess_bulk", "ess_tail", "rhat"])


def least_sizes(table: pd.DataFrame) -> Floats:
    """The lesser of each parameter's bulk and tail effective sizes."""
    return np.asarray(np.fmin(table["ess_bulk"].to_numpy(), table["ess_tail"].to_numpy()))


def varies(draws: Floats) -> Flags:
    """Which parameters have finite draws that are not all equal."""
    least, most = draws.min(axis=(1, 2)), draws.max(axis=(1, 2))
    return np.asarray(np.isfinite(least) & np.isfinite(most) & (least < most))


def split_chains(draws: Floats) -> Floats:
    """Each half of a chain as a chain of its own. An odd chain loses its middle draw."""
    count, chains, length = draws.shape
    if length % 2:
        draws = np.delete(draws, length // 2, axis=2)
    return draws.reshape(count, 2 * chains, length // 2)


def scale_reduction(draws: Floats) -> Floats:
    """Gelman and Rubin's R-hat of the chains as given."""
    length = draws.shape[2]
    means = draws.mean(axis=2)
    centred = draws - means[..., None]
    within = np.einsum("pcd,pcd->pc", centred, centred).mean(axis=1) / (length - 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.sqrt(1 - 1 / length + means.var(axis=1, ddof=1) / within))


def autocovariance(draws: Floats) -> Floats:
    """(parameter, lag): the mean over the chains, with the chain's length as divisor."""
    _, chains, length = draws.shape
    padded = fft.next_fast_len(2 * length, real=True)
    spectrum = fft.rfft(draws - draws.mean(axis=2, keepdims=True), padded).view(np.float64)
    squares = np.einsum("pcf,pcf->pf", spectrum, spectrum)
    covariances = fft.irfft(squares[:, ::2] + squares[:, 1::2], padded)
    return np.asarray(covariances[:, :length] / (chains * length))


def effective_size(draws: Floats) -> Floats:
    """The effective size for the mean of two or more chains, by Geyer's monotone sequence."""
    count, chains, length = draws.shape
    covariances = autocovariance(draws)
    within = covariances[:, :1] * length / (length - 1)
    overall = covariances[:, :1] + draws.mean(axis=2).var(axis=1, ddof=1, keepdims=True)
    last_pair = max((length - 4) // 2, 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        correlations = 1 - (within - covariances[:, : 2 * last_pair + 2]) / overall
    correlations[:, 0] = 1
    pairs = correlations[:, ::2] + correlations[:, 1::2]

    ended = pairs <= 0
    ended[:, -1] = True
    end, rows = ended.argmax(axis=1), np.arange(count)
    monotone = np.minimum.accumulate(pairs[:, : end.max()], axis=1)
    total = monotone.sum(axis=1, where=np.arange(end.max()) < end[:, None])
    even = correlations[rows, 2 * end]
    time = 2 * total - 1 + np.where((even > 0) | (pairs[rows, end] >= 0), even, 0)
    size = chains * length
    return np.where(overall[:, 0] > 0, size / np.maximum(time, 1 / np.log10(size)), np.nan)


def _normal_scores(size: int) -> Floats:
    """The scores of ranks 1, 1.5, 2, ..., size. Ties can give the halves."""
    return np.asarray(special.ndtri((np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4)))


def _rank_normalise(draws: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """The normal score of each draw's average rank, and each parameter's draws in order."""
    flat = draws.reshape(len(draws), -1)
    size = flat.shape[1]
    order = flat.argsort(axis=1) + size * np.arange(len(flat))[:, None]
    ordered = flat.ravel().take(order)
    starts_run = np.ones(flat.shape, dtype=bool)
    np.not_equal(ordered[:, 1:], ordered[:, :-1], out=starts_run[:, 1:])

    in_order = np.tile(scores[::2], len(flat))
    # Only tied draws need another score: that of the middle of their run.
    is_tied = ~starts_run.ravel()
    is_tied[:-1] |= is_tied[1:]
    tied = np.flatnonzero(is_tied)
    firsts = np.flatnonzero(starts_run.ravel()[tied])
    lengths = np.diff(firsts, append=len(tied))
    in_order[tied] = np.repeat(scores[2 * (tied[firsts] % size) + lengths - 1], lengths)

    result = np.empty(flat.size)
    result[order.ravel()] = in_order
    return result.reshape(draws.shape), ordered


def _rank_measures(draws: Floats, scores: Floats) -> Floats:
    halves = split_chains(draws)
    normal, ordered = _rank_normalise(halves, scores)
    if halves.size < draws.size:
        ordered = np.sort(draws.reshape(len(draws), -1))
    last = ordered.shape[1] - 1
    median = (ordered[:, last // 2] + ordered[:, (last + 1) // 2]) / 2
    folded, _ = _rank_normalise(np.abs(halves - median[:, None, None]), scores)
    lower, upper = (
        effective_size((halves <= ordered[:, int(share * last), None, None]).astype(float))
        for share in _TAILS
    )
    rhat = np.fmax(scale_reduction(normal), scale_reduction(folded))
    return np.column_stack([effective_size(normal), np.fmin(lower, upper), rhat])
