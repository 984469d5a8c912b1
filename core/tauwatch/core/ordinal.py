"""Kernels that encode ordinal patterns, count them in a rolling window and rank the entropies.

A pattern's code is its Lehmer code. The code `order!` stands for a pattern that is left out.
Loops run over slices from zero, which lets the compiler drop index checks and use vectors.
"""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from tauwatch.core.jit import kernel
from tauwatch.core.samples import Flags, Floats

PIECE = 512  # samples handled at a time, so that scratch arrays stay in the first-level cache
UNKNOWN = 255  # the distance of an order in which an entropy is unknown
FEWEST_SHARE = 10  # an entropy needs a tenth of the patterns that its window could hold
# Adding this rounds an entropy to about 12 digits, so that equal ones rank as equal.
TIE_ROUNDING = 4096.0
NO_BREAKS: Flags = np.zeros(0, np.bool_)

TOTALS = np.dtype(
    [
        ("position", "i8"),
        ("recent_distance", "i8"),  # over the last window
        ("recent_known", "i8"),
        ("all_distance", "i8"),  # over the whole record
        ("all_known", "i8"),
    ]
)


class Tables(NamedTuple):
    """Entropy from counts, in fixed point: it depends on the counts alone and cannot drift."""

    weight: NDArray[np.int64]  # c·log c
    unit: Floats  # turns the weights of n patterns into a normalised entropy


@lru_cache(maxsize=16)
def tables(order: int, most: int) -> Tables:
    """For up to `most` patterns."""
    count = np.arange(most + 2, dtype=np.float64).clip(1)
    exact = count * np.log(count)
    scale = 2.0 ** (61 - math.ceil(math.log2(exact[-1])))
    unit = 1 / (count * scale * math.log(math.factorial(order)))
    return Tables(np.rint(exact * scale).astype(np.int64), unit)


@register_jitable
def farthest(strides: int) -> int:
    """The L1 distance of a fully reversed order, which scales R to 1."""
    return strides * strides // 2


@kernel
def _is_clean(x: Floats, breaks: Flags, start: int, stop: int) -> bool:
    start, stop = max(start, 0), max(stop, 0)
    values, flags = x[start:stop], breaks[start:stop]
    flaws = 0
    for i in range(len(values)):
        flaws += not abs(values[i]) < np.inf
    for i in range(len(flags)):
        flaws += flags[i]
    return flaws == 0


@kernel
def _encode(x: Floats, first: int, order: int, tau: int, codes: NDArray[np.uint16]) -> None:
    """The codes of the patterns that start at x[first], x[first + 1], …"""
    size = len(codes)
    for k in range(size):
        codes[k] = 0
    place = 1
    for i in range(order - 2, -1, -1):
        earlier = x[first + i * tau :]
        for j in range(i + 1, order):
            later = x[first + j * tau :]
            for k in range(size):
                codes[k] += place if later[k] < earlier[k] else 0
        place *= order - i


@kernel
def _leave_out(
    x: Floats,
    breaks: Flags,
    first: int,
    order: int,
    tau: int,
    codes: NDArray[np.uint16],
    left_out: int,
) -> None:
    """Mark the patterns that touch a missing value or span a break."""
    for i in range(order):
        values = x[first + i * tau :]
        for k in range(len(codes)):
            codes[k] = codes[k] if abs(values[k]) < np.inf else left_out
    span = (order - 1) * tau
    flags = breaks[first : first + len(codes) + span]
    for at in range(len(flags)):
        if flags[at]:
            for k in range(max(at - span, 0), min(at, len(codes))):
                codes[k] = left_out


@kernel
def _patterns(
    x: Floats,
    breaks: Flags,
    first: int,
    order: int,
    tau: int,
    codes: NDArray[np.uint16],
    left_out: int,
    clean: bool,
) -> None:
    """Like `_encode`, but `first` may lie before the first sample and x may have flaws."""
    before = min(max(-first, 0), len(codes))
    for k in range(before):
        codes[k] = left_out
    if before < len(codes):
        _encode(x, first + before, order, tau, codes[before:])
        if not clean:
            _leave_out(x, breaks, first + before, order, tau, codes[before:], left_out)


@kernel
def count_patterns(
    x: Floats, breaks: Flags, order: int, tau: int, counts: NDArray[np.int64]
) -> None:
    """Count all of x's patterns. Four rows take turns, so that equal codes do not wait."""
    span = (order - 1) * tau
    piece = max(4 * PIECE, span)
    scratch = np.empty(piece, np.uint16)
    for first in range(0, len(x) - span, piece):
        codes = scratch[: min(piece, len(x) - span - first)]
        clean = _is_clean(x, breaks, first, first + len(codes) + span)
        _patterns(x, breaks, first, order, tau, codes, counts.shape[1] - 1, clean)
        for k in range(len(codes)):
            counts[k & 3, codes[k]] += 1


@kernel
def shannon(counts: NDArray[np.int64]) -> float:
    """The entropy, in nats, of what `count_patterns` counted; NaN if that is nothing."""
    size, total = 0, 0.0
    for code in range(counts.shape[1] - 1):
        count = counts[0, code] + counts[1, code] + counts[2, code] + counts[3, code]
        if count:
            size, total = size + count, total + count * math.log(count)
    return (size * math.log(size) - total) / size if size else math.nan


@kernel
def _slide(
    entering: NDArray[np.uint16],
    leaving: NDArray[np.uint16],
    counts: NDArray[np.int32],
    block_counts: NDArray[np.int32],
    weights: int,
    capacity: int,
    weight: NDArray[np.int64],
    unit: Floats,
    entropy: Floats,
) -> int:
    """Move one stride's window on. `weights` sums the weight of every count, left-out too."""
    left_out = np.uint64(len(counts) - 1)
    for k in range(len(entering)):
        code = entering[k]
        block_counts[code] += 1
        count = np.uint32(counts[code])
        counts[code] = count + 1
        weights += weight[count + 1] - weight[count]
        code = leaving[k]
        count = np.uint32(counts[code] - 1)
        counts[code] = count
        weights -= weight[count + 1] - weight[count]
        unused = np.uint32(counts[left_out])
        used = np.uint32(capacity - unused)
        known = FEWEST_SHARE * used >= capacity
        entropy[k] = (weight[used] + weight[unused] - weights) * unit[used] if known else np.nan
    return weights


@kernel
def _rank(entropy: Floats, size: int, distance: NDArray[np.uint8]) -> None:
    """For each of the first `size` columns, the L1 distance of its rows' order from 1…T."""
    strides = len(entropy)
    shift = np.zeros((strides, size), np.int8)  # a row's rank less its place
    for a in range(strides):
        for b in range(a + 1, strides):
            short, long, up, down = entropy[a], entropy[b], shift[a], shift[b]
            for k in range(size):
                swapped = long[k] + TIE_ROUNDING < short[k] + TIE_ROUNDING
                up[k] += swapped
                down[k] -= swapped
    for k in range(size):
        distance[k] = 0
    for a in range(strides):
        moved = shift[a]
        for k in range(size):
            distance[k] += abs(moved[k])
    for a in range(strides):
        row = entropy[a]
        for k in range(size):
            distance[k] = distance[k] if row[k] == row[k] else UNKNOWN


@kernel
def reversals(traces: Floats, result: Floats) -> None:
    """R for each row of entropies."""
    strides = traces.shape[1]
    entropy, distance = np.empty((strides, PIECE)), np.empty(PIECE, np.uint8)
    for first in range(0, len(traces), PIECE):
        rows, out = traces[first : first + PIECE], result[first:]
        for t in range(strides):
            for k in range(len(rows)):
                entropy[t, k] = rows[k, t]
        _rank(entropy, len(rows), distance)
        for k in range(len(rows)):
            out[k] = np.nan if distance[k] == UNKNOWN else distance[k] / farthest(strides)


@kernel
def _tally(distance: NDArray[np.uint8], ring: NDArray[np.uint8], totals: Any) -> None:
    """Put the newest distances into the ring of the last window, and into the sums."""
    done = 0
    while done < len(distance):
        old = ring[(totals.position + done) % len(ring) :]
        new = distance[done : done + len(old)]
        added = added_known = removed = removed_known = 0
        for k in range(len(new)):
            added += new[k] if new[k] != UNKNOWN else 0
            added_known += new[k] != UNKNOWN
            removed += old[k] if old[k] != UNKNOWN else 0
            removed_known += old[k] != UNKNOWN
            old[k] = new[k]
        totals.recent_distance += added - removed
        totals.recent_known += added_known - removed_known
        totals.all_distance += added
        totals.all_known += added_known
        done += len(new)


@kernel
def _add_up(entropy: Floats, size: int, sums: Floats) -> None:
    """Add each row's known entropies, and their number, to `sums`.

    A piece is summed in integers and carried into two words, so that batching cannot matter.
    """
    for t in range(len(entropy)):
        row = entropy[t]
        total = known = 0
        for k in range(size):
            total += np.int32(row[k] * 2.0**30 + 0.5) if row[k] == row[k] else 0
            known += row[k] == row[k]
        total += np.int64(sums[1, t] * 2.0**30)
        sums[0, t] += total >> 30
        sums[1, t] = (total & (2**30 - 1)) / 2.0**30
        sums[2, t] += known


@kernel
def roll(
    x: Floats,
    breaks: Flags,
    start: int,
    order: int,
    taus: NDArray[np.int64],
    block: int,
    weight: NDArray[np.int64],
    unit: Floats,
    counts: NDArray[np.int32],
    weights: NDArray[np.int64],
    ring: NDArray[np.uint8],
    totals: Any,
    sums: Floats,
    latest: Floats,
    block_counts: NDArray[np.int32],
    block_rbar: Floats,
    traces: Floats,
) -> None:
    """Take in x[start:]. Before it lies a window of earlier samples, or all that there were.

    `block_counts` gets a row, and `block_rbar` a value, for each block that is reached.
    `traces` gets a row for each full window, unless it is empty.
    """
    total, window, strides = totals[0], len(ring), len(taus)
    left_out, longest = counts.shape[1] - 1, (order - 1) * taus[-1]
    room = min(PIECE, len(x) - start)
    entering, leaving = np.empty(room, np.uint16), np.empty(room, np.uint16)
    entropy, distance = np.empty((strides, room)), np.empty(room, np.uint8)
    blocks = 0
    while start < len(x):
        size = min(room, len(x) - start, block - total.position % block)
        filling = total.position < window - 1
        if filling:
            size = min(size, window - 1 - total.position)
        oldest = start - window
        new, old = entering[:size], leaving[:size]
        new_clean = _is_clean(x, breaks, start - longest, start + size)
        old_clean = _is_clean(x, breaks, oldest, oldest + size + longest)
        for t in range(strides):
            span = (order - 1) * taus[t]
            _patterns(x, breaks, start - span, order, taus[t], new, left_out, new_clean)
            _patterns(x, breaks, oldest, order, taus[t], old, left_out, old_clean)
            in_block, capacity = block_counts[blocks, t], window - span
            weights[t] = _slide(
                new, old, counts[t], in_block, weights[t], capacity, weight, unit, entropy[t]
            )
        if not filling:
            _rank(entropy, size, distance)
            _tally(distance[:size], ring, total)
            _add_up(entropy, size, sums)
            for t in range(strides):
                latest[t] = entropy[t, size - 1]
                for k in range(size if len(traces) else 0):
                    traces[total.position + k + 1 - window, t] = entropy[t, k]
        start += size
        total.position += size
        if total.position % block == 0:
            known = FEWEST_SHARE * total.recent_known >= window
            mean = total.recent_distance / total.recent_known if known else np.nan
            block_rbar[blocks] = mean / farthest(strides)
            blocks += 1
