"""Slow twins of the kernels, straight from the definitions. Nothing here imports the product."""

import math
from collections import Counter
from itertools import permutations

import numpy as np


def pattern_at(x, start, order, tau, breaks=()):
    """The order of the values, or None where one is missing or a break lies between them."""
    values = [x[start + i * tau] for i in range(order)]
    if not all(map(math.isfinite, values)):
        return None
    if any(start < at <= start + (order - 1) * tau for at in breaks):
        return None
    return tuple(sorted(range(order), key=lambda i: (values[i], i)))


def patterns(x, order, tau, breaks=()):
    x = [float(value) for value in x]
    return [pattern_at(x, i, order, tau, breaks) for i in range(len(x) - (order - 1) * tau)]


def entropy(weights, order):
    total = math.fsum(weights)
    if not total:
        return math.nan
    shares = [weight / total for weight in weights if weight]
    return -math.fsum(p * math.log(p) for p in shares) / math.log(math.factorial(order))


def permutation_entropy(x, order=4, tau=1):
    return entropy(Counter(filter(None, patterns(x, order, tau))).values(), order)


def weighted_permutation_entropy(x, order=4, tau=1):
    weights = Counter()
    for i, pattern in enumerate(patterns(x, order, tau)):
        if pattern:
            weights[pattern] += np.var([x[i + k * tau] for k in range(order)])
    return entropy(weights.values(), order)


def pattern_distribution(x, order=4, tau=1):
    counts = Counter(filter(None, patterns(x, order, tau)))
    return {each: counts[each] / counts.total() for each in permutations(range(order))}


def entropy_traces(x, order=4, window=5000, taus=range(1, 7), breaks=()):
    """Each window is counted afresh."""
    traces = np.full((len(x) - window + 1, len(taus)), np.nan)
    for column, tau in enumerate(taus):
        found = patterns(x, order, tau, breaks)
        numbers = {pattern: n for n, pattern in enumerate({None: 0, **dict.fromkeys(found)})}
        codes = np.array([numbers[pattern] for pattern in found])
        room = window - (order - 1) * tau
        for row in range(len(traces)):
            counts = np.bincount(codes[row : row + room])[1:].tolist()
            if 10 * sum(counts) >= room:
                traces[row, column] = entropy(counts, order)
    return traces


def reversal(traces):
    result = []
    for row in np.asarray(traces).tolist():
        by_entropy = sorted(range(len(row)), key=lambda t: (round(row[t], 11), t))
        distance = sum(abs(t - place) for place, t in enumerate(by_entropy))
        result.append(math.nan if any(map(math.isnan, row)) else distance / (len(row) ** 2 // 2))
    return np.array(result)


def _templates(x, length, count):
    rows = np.array([x[i : i + length] for i in range(count)]).reshape(-1, length)
    return rows[np.isfinite(rows).all(axis=1)]


def _matches(templates, r):
    return [int((np.abs(templates - each).max(axis=1) <= r).sum()) for each in templates]


def _tolerance(x, r):
    return 0.2 * np.std(x[np.isfinite(x)]) if r is None and np.isfinite(x).any() else r


def approximate_entropy(x, m=2, r=None):
    x = np.asarray(x, float)

    def phi(length):
        counts = _matches(_templates(x, length, len(x) - length + 1), _tolerance(x, r))
        return np.mean(np.log(np.array(counts) / len(counts))) if counts else math.nan

    return phi(m) - phi(m + 1)


def sample_entropy(x, m=2, r=None):
    x = np.asarray(x, float)
    long = _templates(x, m + 1, len(x) - m)
    a, b = (sum(_matches(each, _tolerance(x, r))) - len(long) for each in (long, long[:, :m]))
    return math.nan if not b else math.inf if not a else -math.log(a / b)
