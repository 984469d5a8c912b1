"""The measures as plain functions, on the kernels that feeds use.

NaN and infinity are missing values. They are never filled: whatever touches one is left out.
"""

import math
from collections.abc import Iterable
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from tauwatch.core import ordinal, scale, templates
from tauwatch.core.arrays import as_floats
from tauwatch.core.errors import UserError
from tauwatch.core.rolling import RollingEntropy
from tauwatch.core.samples import Floats
from tauwatch.core.settings import MOST_STRIDES, FeedSettings, check_whole


def _series(x: ArrayLike, needed: int) -> Floats:
    values = as_floats(x, "x")
    if len(values) < needed:
        raise UserError(f"x has {len(values):,} values, but at least {needed:,} are needed")
    return values


def permutation_entropy(x: ArrayLike, order: int = 4, tau: int = 1) -> float:
    """Shannon entropy of the ordinal patterns of x, over log(order!): from 0 to 1.

    Of equal values the earlier ranks lower. NaN if no pattern is whole. Bandt and Pompe (2002).

    >>> round(permutation_entropy([4, 7, 9, 10, 6, 11, 3], order=3), 4)
    0.5888
    """
    check_whole("order", order, 2, 7)
    check_whole("tau", tau, 1)
    order, tau = int(order), int(tau)
    patterns = math.factorial(order)
    lanes = np.zeros((4, patterns + 1), np.int64)
    ordinal.count_patterns(_series(x, (order - 1) * tau + 1), ordinal.NO_BREAKS, order, tau, lanes)
    return ordinal.shannon(lanes) / math.log(patterns)


def entropy_traces(
    x: ArrayLike, order: int = 4, window: int = 5000, taus: Iterable[int] = range(1, 7)
) -> Floats:
    """Permutation entropy with a row for every position of the window and a column for each τ.

    NaN where under a tenth of a window's patterns are whole.

    >>> entropy_traces(np.sin(np.arange(6000) / 40)).shape
    (1001, 6)
    """
    check_whole("order", order, 2, 7)
    strides = list(taus) if isinstance(taus, Iterable) else []
    for tau in strides:
        check_whole("each of taus", tau, 1)
    if not 1 <= len(strides) <= MOST_STRIDES or strides != sorted(set(strides)):
        raise UserError(f"taus must be 1 to {MOST_STRIDES} rising strides, not {taus!r}")
    check_whole("window", window, (int(order) - 1) * int(strides[-1]) + 1)
    values = _series(x, window)
    traces = np.empty((len(values) - int(window) + 1, len(strides)))
    rolling = RollingEntropy(int(order), int(window), strides, len(values))
    rolling.advance(values, ordinal.NO_BREAKS, 0, traces)
    return traces


def reversal(traces: ArrayLike) -> Floats:
    """R for each row of `entropy_traces`: 0 where PE rises with τ, 1 where it falls.

    Its mean is R̄. Of equal entropies the smaller τ comes first. NaN where a row holds one.

    >>> reversal([[0.3, 0.5, 0.7], [0.7, 0.5, 0.3], [0.5, 0.3, 0.7]])
    array([0. , 1. , 0.5])
    """
    rows = as_floats(traces, "traces", dimensions=2)
    if not 2 <= rows.shape[1] <= MOST_STRIDES:
        raise UserError(f"traces needs 2 to {MOST_STRIDES} columns, one a τ, not {rows.shape[1]}")
    result = np.empty(len(rows))
    ordinal.reversals(rows, result)
    return result


def approximate_entropy(x: ArrayLike, m: int = 2, r: float | None = None) -> float:
    """Exact ApEn, in nats and signed, with self-matches. Templates match within `<= r`.

    `r` is in the units of x, and by default 0.2 standard deviations. Pincus (1991).

    >>> round(approximate_entropy([85, 80, 89] * 17, m=2, r=3), 6)
    -1.1e-05
    """
    check_whole("m", m, 1, 10)
    if r is not None and not (isinstance(r, Real) and 0 <= r < math.inf):
        raise UserError(f"r must be a number of at least 0, not {r!r}")
    return templates.approximate_entropy(_series(x, m + 1), int(m), r)


def mixing_scale(
    x: ArrayLike, order: int = 4, window: int = 5000, tau_min: int = 1, tau_max: int = 6
) -> int | None:
    """How many samples to average so that PE rises with τ again; None if no bin size helps.

    It does not ask whether x is mixed beyond chance; a `Feed` does.

    >>> noise = np.random.default_rng(0).normal(size=40_000)
    >>> mixing_scale(np.sin(np.arange(40_000) / 40) + 0.05 * noise)
    5
    """
    settings = FeedSettings(order=order, window=window, tau_min=tau_min, tau_max=tau_max)
    values = _series(x, 2 * scale.shortest_window(settings))
    return scale.search(values, np.zeros(len(values), np.bool_), settings).scale
