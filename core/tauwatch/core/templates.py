"""Exact approximate entropy, in linear memory.

The values are sorted once, and each value's ±r becomes a range of ranks. Only templates whose
first value lies in that band are compared, on narrow integers and without branches.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tauwatch.core.jit import kernel
from tauwatch.core.samples import Floats

LANES = 64  # bands are scanned in whole runs of this many ranks, which leaves no scalar tail


@kernel
def _bands(ordered: Floats, r: float, low: NDArray[Any], width: NDArray[Any]) -> None:
    """For each rank, the ranks whose values lie within r."""
    size, first, stop = len(ordered), 0, 0
    for rank in range(size):
        while ordered[rank] - ordered[first] > r:
            first += 1
        while stop < size and ordered[stop] - ordered[rank] <= r:
            stop += 1
        low[rank], width[rank] = first, stop - first


@kernel
def _follow(index: NDArray[np.intp], rank_at: NDArray[Any], following: NDArray[Any]) -> None:
    """following[0] is each rank itself, and following[d] the rank of the value d samples later."""
    for rank in range(len(index)):
        rank_at[index[rank]] = rank
    for d in range(len(following)):
        for rank in range(len(index)):
            following[d, rank] = rank_at[index[rank] + d]


@kernel
def _count_matches(
    following: NDArray[Any],
    low: NDArray[Any],
    width: NDArray[Any],
    places: tuple[int, ...],
    matches: NDArray[np.int64],
) -> None:
    """Tally how many templates have 1, 2, … matches, at lengths m (row 0) and m + 1 (row 1).

    Only the length of `places` counts: it makes m a constant, so that its loops unroll.
    """
    m, size, narrow = len(places), len(low), low.dtype.type
    lows, widths = np.zeros(m + 1, low.dtype), np.zeros(m + 1, low.dtype)
    for rank in range(size):
        length = 0
        while length <= m and following[length, rank] < size:
            lows[length] = low[following[length, rank]]
            widths[length] = width[following[length, rank]]
            length += 1
        if length < m:
            continue
        first = np.uint64(low[rank])
        short = long = narrow(0)
        for k in range(np.uint64((np.int64(width[rank]) + LANES - 1) // LANES * LANES)):
            near = True
            for d in range(m):
                near &= narrow(following[d, first + k] - lows[d]) < widths[d]
            short = narrow(short + near)
            near &= narrow(following[m, first + k] - lows[m]) < widths[m]
            long = narrow(long + near)
        matches[0, short] += 1
        matches[1, long] += length > m


@kernel
def _mean_log_share(matches: NDArray[np.int64], fewest: int) -> float:
    templates, total = 0, 0.0
    for count in range(len(matches)):
        if matches[count]:
            templates += matches[count]
            total += matches[count] * math.log(count)
    return total / templates - math.log(templates) if templates >= fewest else math.nan


def _deviation(valid: Floats, largest: float) -> float:
    """The standard deviation, also where squares would overflow or vanish."""
    if 1e-100 < largest < 1e100:
        return float(valid.std())
    exponent = math.frexp(largest)[1]
    return math.ldexp(float(np.ldexp(valid, -exponent).std()), exponent)


def approximate_entropy(
    x: Floats, m: int, r: float | None, share: float = 0.2, fewest: int = 1
) -> float:
    """NaN with fewer whole templates than `fewest`. `r` defaults to a share of the deviation."""
    finite = np.isfinite(x)
    valid = x if finite.all() else x[finite]
    size = len(valid)
    if size <= m:
        return math.nan
    order = valid.argsort()
    ordered = valid[order]
    if r is None:
        r = share * _deviation(valid, max(-ordered[0], ordered[-1]))
    narrow = np.uint16 if size < 2**16 - 1 else np.uint32
    nowhere = np.iinfo(narrow).max  # the rank of a missing value: in no band
    low, width = np.empty((2, size), narrow)
    _bands(ordered, float(r), low, width)
    following = np.full((m + 1, size + LANES), nowhere, narrow)
    index = order if valid is x else np.flatnonzero(finite)[order]
    _follow(index, np.full(len(x) + m, nowhere, narrow), following)
    matches = np.zeros((2, size + 1), np.int64)
    _count_matches(following, low, width, (0,) * m, matches)
    return _mean_log_share(matches[0], fewest) - _mean_log_share(matches[1], fewest)
