"""Exact approximate and sample entropy, in linear memory.

The values are sorted once, and each value's ±r becomes a range of ranks. Templates are taken in
groups, by the rank of their first value. For each later value a group has prefix bitsets, so two
of them give the members within a range, and a bit count gives the matches.
"""

import math
from typing import Any

import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

from tauwatch.core.arrays import deviation
from tauwatch.core.jit import kernel
from tauwatch.core.samples import Floats

Ranks = NDArray[np.uint32]
Words = NDArray[np.uint64]

WORDS = 4
GROUP = 64 * WORDS
RUN = 8
ONE = np.uint64(1)
# Bitsets of a group's members: row k holds member k alone, or the first k members.
SINGLE = np.packbits(np.eye(GROUP, dtype=np.uint8), axis=1).view(np.uint64)
FIRST = np.packbits(np.tri(GROUP + 1, GROUP, -1, np.uint8), axis=1).view(np.uint64)


@intrinsic  # type: ignore[untyped-decorator]
def _bit_count(context: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, values: builder.ctpop(values[0])


@kernel
def _tag(values: Floats, mask: int, keys: Floats) -> None:
    """Put each value's index in its last bits: a plain sort is thrice as fast as an argsort."""
    bits, out = values.view(np.int64), keys.view(np.int64)
    for i in range(len(bits)):
        out[i] = bits[i] & ~mask | i


@kernel
def _untag(keys: Floats, mask: int, values: Floats, order: NDArray[np.int64]) -> bool:
    """Turn sorted keys into indices and values. Says whether those lost bits did no harm."""
    bits, ordered = keys.view(np.int64), True
    for i in range(len(bits)):
        order[i] = bits[i] & mask
        keys[i] = values[np.uint64(order[i])]
    for i in range(len(keys) - 1):
        ordered &= keys[i] <= keys[i + 1]
    return ordered


def _sorted(values: Floats) -> tuple[Floats, NDArray[np.int64]]:
    mask = (1 << len(values).bit_length()) - 1
    keys, order = np.empty(len(values)), np.empty(len(values), np.int64)
    _tag(values, mask, keys)
    keys.sort()
    if _untag(keys, mask, values, order):
        return keys, order
    order = values.argsort()
    return values[order], order


@kernel
def _bands(ordered: Floats, r: float, low: Ranks, high: Ranks) -> None:
    """For each rank, the range of ranks whose values lie within r. `high` comes in as zeros."""
    size, first = len(ordered), np.uint64(0)
    for run in range(0, size, RUN):  # one search for several ranks spares unpredictable branches
        stop, earliest = min(run + RUN, size), first
        while ordered[stop - 1] - ordered[first] > r:
            first += ONE
        for rank in range(np.uint64(run), np.uint64(stop)):
            lowest = earliest
            for other in range(earliest, first):
                lowest += np.uint64(ordered[rank] - ordered[other] > r)
            low[rank], high[lowest] = lowest, rank + 1
    reached = 0
    for rank in range(size):
        high[rank] = reached = max(reached, high[rank])


@kernel
def _follow(index: NDArray[np.int64], length: int, ranks: Ranks) -> None:
    """ranks[d, k]: the rank of the value d + 1 samples after the one of rank k, or their number."""
    rank_at = np.empty(length + len(ranks), np.uint32)
    for at in range(len(rank_at)):
        rank_at[at] = len(index)
    for k in range(len(index)):
        rank_at[np.uint64(index[k])] = k
    for d in range(len(ranks)):
        for k in range(len(index)):
            ranks[d, k] = rank_at[np.uint64(index[k] + d + 1)]


@kernel
def _places(ranks: Ranks, present: Words, before: Ranks, places: Ranks) -> None:
    """How many of a group's ranks lie below each of these."""
    for k in range(len(ranks)):
        word, bit = np.uint64(ranks[k] >> 6), np.uint64(ranks[k] & 63)
        places[k] = before[word] + np.int64(_bit_count(present[word] & ((ONE << bit) - ONE)))


@kernel
def _index_group(members: Ranks, present: Words, before: Ranks, prefix: Words) -> None:
    """prefix[n] gets a bit for each of the n members of lowest rank. Missing values come last."""
    for word in range(len(present)):
        present[word] = 0
    for rank in members:
        present[rank >> 6] |= ONE << np.uint64(rank & 63)
    count: Any = 0
    for word in range(len(present)):
        before[word] = count
        count += np.int64(_bit_count(present[word]))
    places, by_rank = np.empty((2, GROUP), np.uint32)
    _places(members, present, before, places)
    for k in range(len(members)):
        by_rank[places[k]] = k
    for w in range(0, WORDS, 2):
        even = odd = prefix[0, w] = prefix[0, w + 1] = np.uint64(0)
        for n in range(count):
            even, odd = even | SINGLE[by_rank[n], w], odd | SINGLE[by_rank[n], w + 1]
            prefix[n + 1, w], prefix[n + 1, w + 1] = even, odd


@kernel
def _count_matches(
    ranks: Ranks, low: Ranks, high: Ranks, dimensions: tuple[int, ...], matches: Ranks
) -> None:
    """Each template's matches, at length m (row 0) and m + 1 (row 1); 0 unless it is whole.

    Only the length of `dimensions` counts: it makes m a constant, so that its loops unroll.
    """
    m, size = len(dimensions), ranks.shape[1]
    present, before = np.empty(size // 64 + 1, np.uint64), np.empty(size // 64 + 1, np.uint32)
    prefix = np.empty((m, GROUP + 1, WORDS), np.uint64)
    ends, places = np.empty((2, m, 2 * size), np.uint32)
    for d in range(m):
        for k in range(size):
            ends[d, 2 * k], ends[d, 2 * k + 1] = low[ranks[d, k]], high[ranks[d, k]]
    for first in range(0, size, GROUP):
        stop = min(first + GROUP, size)
        begin, end = np.int64(low[first]), np.int64(high[stop - 1])
        for d in range(m):
            _index_group(ranks[d, first:stop], present, before, prefix[d])
            _places(ends[d, 2 * begin : 2 * end], present, before, places[d])
        lows, highs, shorts, longs = (
            low[begin:end],
            high[begin:],
            matches[0, begin:],
            matches[1, begin:],
        )
        for k in range(end - begin):
            since, until = (
                np.uint64(max(lows[k] - first, 0)),
                np.uint64(min(highs[k] - first, GROUP)),
            )
            short = long = np.uint64(0)
            for w in range(WORDS):
                near = FIRST[since, w] ^ FIRST[until, w]
                for d in range(m):
                    short += _bit_count(near) if d == m - 1 else np.uint64(0)
                    near &= prefix[d, places[d, 2 * k], w] ^ prefix[d, places[d, 2 * k + 1], w]
                long += _bit_count(near)
            shorts[k] += short
            longs[k] += long


@kernel
def _mean_log_share(matches: Ranks, fewest: int) -> float:
    """Counts are multiplied while they fit, which spares most logarithms."""
    templates, total, product = 0, 0.0, 1.0
    for count in matches:
        templates += count > 0
        product *= max(count, 1)
        if product > 1e290:
            total, product = total + math.log(product), 1.0
    total += math.log(product)
    return total / templates - math.log(templates) if templates >= fewest else math.nan


def _ranked(x: Floats, m: int, r: float | None, share: float) -> tuple[Ranks, Ranks, Ranks]:
    """The ranks that follow each rank, and each rank's band. A missing value's band is empty."""
    finite = np.isfinite(x)
    valid = x if finite.all() else x[finite]
    ranks = np.empty((m, len(valid)), np.uint32)
    low, high = np.zeros((2, len(valid) + 1), np.uint32)
    if len(valid):
        ordered, order = _sorted(valid)
        if r is None:
            r = share * deviation(ordered)
        _bands(ordered, float(r), low, high)
        _follow(order if valid is x else np.flatnonzero(finite)[order], len(x), ranks)
    return ranks, low, high


def _matches(ranks: Ranks, low: Ranks, high: Ranks) -> Ranks:
    matches = np.zeros((2, ranks.shape[1]), np.uint32)
    _count_matches(ranks, low, high, (0,) * len(ranks), matches)
    return matches


def approximate_entropy(
    x: Floats, m: int, r: float | None, share: float = 0.2, fewest: int = 1
) -> float:
    """NaN with fewer whole templates than `fewest`. `r` defaults to a share of the deviation."""
    short, long = _matches(*_ranked(x, m, r, share))
    return _mean_log_share(short, fewest) - _mean_log_share(long, fewest)


def sample_entropy(x: Floats, m: int, r: float | None, share: float = 0.2) -> float:
    """NaN where no two templates match, and infinity where none still match a sample later."""
    ranks, low, high = _ranked(x, m, r, share)
    size = ranks.shape[1]
    cut_short = ranks[-1] == size  # such a template is left out at length m too
    ranks[0, cut_short] = size
    matches = _matches(ranks, low, high)
    if m == 1:  # where no following rank has had a say
        whole = np.concatenate(([0], np.cumsum(~cut_short)))
        matches[0] = np.where(cut_short, 0, (whole[high] - whole[low])[:size])
    short, long = (matches.sum(axis=1, dtype=np.int64) - np.count_nonzero(matches[1])).tolist()
    return math.nan if not short else math.inf if not long else math.log(short / long)
