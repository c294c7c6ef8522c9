"""Array types, and the slicing that keeps draws-by-rows work small."""

from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]


def slices(count: int, width: int, numbers: int = 1 << 20) -> Iterator[slice]:
    """Cut `count` items of `width` numbers each into slices of about `numbers` numbers."""
    length = max(1, numbers // max(width, 1))
    return (slice(first, min(first + length, count)) for first in range(0, count, length))


def evenly(count: int, most: int) -> Integers:
    """Up to `most` places, evenly from the first of `count` to the last."""
    return np.unique(np.linspace(0, count - 1, most).round().astype(np.int64))


def spans(sizes: Iterable[int]) -> list[slice]:
    """The places of parts of these sizes, laid end to end."""
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]
