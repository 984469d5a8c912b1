"""Permutation entropy for each stride, and R̄, over a window that moves a sample at a time."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tauwatch.core import ordinal
from tauwatch.core.samples import Flags, Floats

NO_TRACES = np.zeros((0, 0))


class RollingEntropy:
    """The counts of one series. The caller keeps the samples."""

    SAVED = ("counts", "weights", "ring", "totals", "sums", "latest", "open_block")

    def __init__(self, order: int, window: int, taus: Sequence[int], block: int) -> None:
        self.window, self.block = window, block
        self.places, self.taus = (0,) * order, tuple(map(int, taus))
        self.tables = ordinal.tables(order, window)
        # The window starts full of left-out patterns, so that filling it is no special case.
        self.counts = np.zeros((len(taus), math.factorial(order) + 1), np.int32)
        self.counts[:, -1] = window - (order - 1) * np.array(self.taus)
        self.weights = self.tables.weight[self.counts[:, -1]]
        self.ring = np.full(window, ordinal.UNKNOWN, np.uint8)
        self.totals = np.zeros(1, ordinal.TOTALS)
        self.sums = np.zeros((len(taus), 3), np.int64)  # whole part, 40-bit fraction, number
        self.latest = np.full(len(taus), np.nan)
        self.open_block = np.zeros((1, *self.counts.shape), np.int32)

    @property
    def position(self) -> int:
        return int(self.totals.item(0)[0])

    def advance(
        self, x: Floats, breaks: Flags, start: int, traces: Floats = NO_TRACES
    ) -> tuple[NDArray[np.int32], Floats]:
        """Take in x[start:]. Returns the pattern counts and R̄ of each block that it completes."""
        completed = (self.position % self.block + len(x) - start) // self.block
        block_counts, block_rbar = self.open_block, np.empty(completed)
        if completed:
            block_counts = np.zeros((completed + 1, *self.counts.shape), np.int32)
            block_counts[0] = self.open_block[0]
        fixed = self.places, self.taus, self.block, *self.tables
        state = self.counts, self.weights, self.ring, self.totals, self.sums, self.latest
        ordinal.roll(x, breaks, start, *fixed, *state, block_counts, block_rbar, traces)
        if completed:
            self.open_block[0] = block_counts[-1]
        return block_counts[:completed], block_rbar

    def entropies(self) -> tuple[float | None, ...]:
        return tuple(None if math.isnan(value) else value for value in self.latest.tolist())

    def rbar(self) -> float | None:
        """The mean of R at each sample of the last window."""
        position, distance, known, _, _ = self.totals.item(0)
        if position < 2 * self.window - 1 or ordinal.FEWEST_SHARE * known < self.window:
            return None
        return float(distance / known / ordinal.farthest(len(self.taus)))

    def mean_entropies(self) -> list[float | None]:
        """Each stride's mean over all windows so far."""
        return [(whole + part / 2**40) / n if n else None for whole, part, n in self.sums.tolist()]

    def mean_reversal(self) -> float | None:
        """The mean of every R so far."""
        *_, distance, known = self.totals.item(0)
        return distance / known / ordinal.farthest(len(self.taus)) if known else None
