"""φ, its mean and spread by segment, and the search for the pattern that separates two classes.

Sub-windows are the columns of a matrix, so that every inner loop is a plain vector operation.
"""

import math
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from tauwatch.core.jit import kernel
from tauwatch.core.samples import Flags, Floats

Reals: TypeAlias = NDArray[np.floating[Any]]
Positions: TypeAlias = NDArray[np.int64]

DISTRIBUTION, MEAN, SPREAD = -1, 0, 1  # the last two are rows of `segment_features`
STRIP = 512  # sub-windows at a time, which stay in the fastest cache
MOST_BINS = 4096


@kernel
def scale(windows: Floats) -> None:
    """Make each column run from −1 to 1. One that is flat or not finite gets a NaN."""
    low, high = windows[0].copy(), windows[0].copy()
    for k in range(1, len(windows)):
        row = windows[k]
        for i in range(len(row)):
            low[i], high[i] = min(low[i], row[i]), max(high[i], row[i])
    for k in range(len(windows)):
        row = windows[k]
        for i in range(len(row)):
            # In halves, so that the largest numbers cannot overflow.
            row[i] = (row[i] / 2 - low[i] / 2) / (high[i] / 2 - low[i] / 2) * 2 - 1


@kernel
def compare(shapes: Reals, pattern: Reals, out: Reals) -> None:
    """φ of the first len(out) scaled columns."""
    row, value = shapes[0], pattern[0]
    for i in range(len(out)):
        out[i] = abs(row[i] - value)
    for k in range(1, len(pattern)):
        row, value = shapes[k], pattern[k]
        for i in range(len(out)):
            out[i] += abs(row[i] - value)
    share = out.dtype.type(0.5 / len(pattern))
    for i in range(len(out)):
        out[i] *= share


@kernel
def distances(x: Floats, breaks: Flags, pattern: Floats, lag: int, out: Floats) -> None:
    """φ of each sub-window of x; NaN across a break. `breaks` may be empty."""
    windows = np.zeros((len(pattern), min(STRIP, len(out))))
    for start in range(0, len(out), STRIP):
        part = out[start : start + STRIP]
        for k in range(len(pattern)):
            row, source = windows[k], x[start + k * lag :]
            for i in range(len(part)):
                row[i] = source[i]
        scale(windows)
        compare(windows, pattern, part)
    cleared = 0
    for at in range(len(breaks)):
        if breaks[at]:
            for i in range(max(at - (len(pattern) - 1) * lag, cleared), min(at, len(out))):
                out[i] = np.nan
            cleared = at


@kernel
def segment_features(phi: Reals, edges: Positions) -> Floats:
    """Rows for the mean, spread and count of the φ that lie between each two edges."""
    out = np.empty((3, len(edges) - 1))
    for s in range(len(edges) - 1):
        count, total, squares = 0, 0.0, 0.0
        for each in phi[edges[s] : edges[s + 1]]:
            if each == each:
                value = np.float64(each)
                count, total, squares = count + 1, total + value, squares + value * value
        mean = total / count
        out[0, s], out[2, s] = mean, count
        out[1, s] = math.sqrt(max(squares / count - mean * mean, 0.0)) if count else np.nan
    return out


@kernel
def _binned_statistic(
    values: Reals, first: int, low: float, width: float, counts: NDArray[np.int32]
) -> float:
    """Kolmogorov–Smirnov between values[:first] and the rest, at the edges of bins: no sorting."""
    bins = counts.shape[1]
    density, offset = np.float32((bins - 2) / width), np.float32(low)
    places = np.empty(len(values), np.uint16)
    for i in range(len(values)):
        # The odd shift keeps round values, where ties gather, away from the edges.
        places[i] = np.int32((np.float32(values[i]) - offset) * density + np.float32(0.618))
    ours, theirs = counts[0], counts[1]
    for b in range(bins):
        ours[b] = theirs[b] = 0
    for place in places[:first]:
        ours[place] += 1
    for place in places[first:]:
        theirs[place] += 1
    rest, lead, most = len(values) - first, 0, 0
    for b in range(bins):
        lead += ours[b] * rest - theirs[b] * first
        most = max(most, abs(lead))
    return most / (first * rest)


@kernel
def _merit(phi: Reals, edges: Positions, first: int, on: int, counts: NDArray[np.int32]) -> float:
    if on == DISTRIBUTION:
        return _binned_statistic(phi, edges[first], 0.0, 1.0, counts)
    features = segment_features(phi, edges)[on]
    low, high, gap = 1.0, 0.0, 0.0
    for s, value in enumerate(features):
        low, high = min(low, value), max(high, value)
        gap += value / first if s < first else -value / (len(features) - first)
    width = high - low + 1e-4
    # Of patterns that separate equally well, as many may do fully, the widest gap is safest.
    return _binned_statistic(features, first, low, width, counts) + 1e-6 * abs(gap) / width


@kernel
def climb(
    shapes: Reals, edges: Positions, first: int, on: int, patterns: Floats, steps: Floats
) -> Floats:
    """Move each pattern by those of its steps that separate better, and give their merits.

    `shapes` are in segments, of which `first` are of one class and the rest of the other.
    """
    size = shapes.shape[1] if on == DISTRIBUTION else 4 * len(edges)
    counts = np.empty((2, min(max(size, 256), MOST_BINS)), np.int32)
    phi, length = np.empty(shapes.shape[1], np.float32), len(shapes)
    merits, trial, single = (
        np.zeros(len(patterns)),
        np.empty((length, 1)),
        np.empty(length, np.float32),
    )
    for p in range(len(patterns)):
        for step in steps[p]:
            for k in range(length):
                trial[k, 0] = min(max(patterns[p, k] + step[k], -1.0), 1.0)
            scale(trial)
            if math.isnan(trial[0, 0]):
                continue
            for k in range(length):
                single[k] = trial[k, 0]
            compare(shapes, single, phi)
            merit = _merit(phi, edges, first, on, counts)
            if merit >= merits[p]:
                merits[p] = merit
                for k in range(length):
                    patterns[p, k] = trial[k, 0]
    return merits
