"""Slow, plain twins of the continuous patterns' kernels."""

import itertools
import math
from fractions import Fraction


def distances(x, pattern, lag=1, breaks=()):
    """Exact. `breaks` are the positions of samples that follow a break."""
    span, out = (len(pattern) - 1) * lag + 1, []
    for start in range(len(x) - span + 1):
        window = [float(value) for value in x[start : start + span : lag]]
        broken = any(start < at < start + span for at in breaks)
        if broken or not all(map(math.isfinite, window)) or min(window) == max(window):
            out.append(math.nan)
            continue
        pairs = zip(_scaled(window), _scaled(pattern), strict=True)
        out.append(float(sum(abs(a - b) for a, b in pairs) / (2 * len(pattern))))
    return out


def _scaled(values):
    low, high = Fraction(min(values)), Fraction(max(values))
    return [2 * (Fraction(value) - low) / (high - low) - 1 for value in values]


def mean_and_spread(phi):
    valid = [value for value in phi if not math.isnan(value)]
    if not valid:
        return math.nan, math.nan
    mean = math.fsum(valid) / len(valid)
    return mean, math.sqrt(math.fsum((value - mean) ** 2 for value in valid) / len(valid))


def kolmogorov_smirnov(first, other):
    return max(
        abs(sum(a <= at for a in first) / len(first) - sum(b <= at for b in other) / len(other))
        for at in (*first, *other)
    )


def share_as_large(leads):
    signed = itertools.product(*[(lead, -lead) for lead in leads])
    whole = sum(leads)
    return sum(sum(each) >= whole for each in signed) / 2 ** len(leads)
