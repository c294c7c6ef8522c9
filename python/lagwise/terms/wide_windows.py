"""Products with windows of so many lags that no lags-by-lags matrix should be formed."""

from collections.abc import Iterator

import numpy as np

from lagwise.base.arrays import Floats, Integers

WIDE = 1024  # lags; up to here that matrix is the quicker way


def window_sums(series: Floats, starts: Integers, basis: Floats) -> Floats:
    """(rows, columns): each row's window times `basis`, whose first row is the longest lag."""
    sums = np.empty((len(starts), basis.shape[1]))
    for column, sliding in enumerate(_correlations(series, iter(basis.T))):
        sums[:, column] = sliding[starts]
    return sums


def lag_sums(series: Floats, starts: Integers, weights: Floats, width: int) -> Floats:
    """(width, columns): the windows summed over the rows, with each column of `weights`."""
    sums = np.empty((width, weights.shape[1]))
    scattered = (np.bincount(starts, column).astype(float) for column in weights.T)
    for column, sliding in enumerate(_correlations(series, scattered)):
        sums[:, column] = sliding[:width]
    return sums


def _correlations(series: Floats, kernels: Iterator[Floats]) -> Iterator[Floats]:
    """Entry i is the sum of kernel[j] * series[i + j], wherever the kernel lies in the series."""
    from scipy.fft import irfft, next_fast_len, rfft

    size = next_fast_len(len(series), real=True)
    spectrum = rfft(series, size)
    return (irfft(spectrum * rfft(kernel, size).conj(), size) for kernel in kernels)
