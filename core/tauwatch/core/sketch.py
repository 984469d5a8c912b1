"""A feed's past in a bounded number of points, for drawing.

Points are placed by sample position, never by a clock, so a backlog gives the same chart as a live
feed. They merge into aligned buckets, whose widths are powers of two and only ever grow.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tauwatch.core.events import apen_before
from tauwatch.core.history import History
from tauwatch.core.rolling import RollingEntropy
from tauwatch.core.samples import Floats
from tauwatch.core.settings import FeedSettings

# The rows of a chart's tables, which have a column for each point.
POSITION = 0
TIME, LAST_TIME, LOW, HIGH, GAP = 1, 2, 3, 4, 5  # of `signal`; a gap lies before the point
RBAR, FIRST_PE = 1, 2  # of `entropy`
APEN = 1

SIGNAL_POINTS, MEASURE_POINTS = 200, 100  # for each doubling of age
MOST_RAW = 1 << 15  # samples that wait to be merged
LONE_STEP = 20  # a step this many times those beside it is a gap, even in arrival times


class Chart(NamedTuple):
    """A point of the signal spans the samples from its position to the next point's."""

    end: int = 0
    tau_min: int = 1
    signal: Floats = np.zeros((GAP + 1, 0))
    entropy: Floats = np.zeros((FIRST_PE, 0))
    apen: Floats = np.zeros((APEN + 1, 0))

    def then(self, later: "Chart") -> "Chart":
        """Both, with nothing twice. Entropies for other strides give way to the later ones."""
        if later.end < self.end:
            return self
        alike = (self.tau_min, len(self.entropy)) == (later.tau_min, len(later.entropy))

        def joined(old: Floats, new: Floats, start: int) -> Floats:
            return np.hstack((old, new[:, new[POSITION].searchsorted(start) :]))

        return Chart(
            later.end,
            later.tau_min,
            joined(self.signal, later.signal, self.end),
            joined(self.entropy, later.entropy, self.end + 1) if alike else later.entropy,
            joined(self.apen, later.apen, self.end + 1),
        )

    def thinned(self, even: int | None = None, keep: float = math.inf) -> "Chart":
        """Coarser with age, or else in `even` points at most; and only the last `keep` samples."""
        tables = (self.signal, self.entropy, self.apen)
        signal, *measures = (t[:, t[POSITION].searchsorted(self.end - keep) :] for t in tables)
        edges = _edges(self.end, MEASURE_POINTS, even) + 1  # a measure follows its samples
        entropy, apen = (table[:, _firsts(table, edges)] for table in measures)
        signal = _merged(signal, _edges(self.end, SIGNAL_POINTS, even))
        return Chart(self.end, self.tau_min, signal, entropy, apen)


NOTHING = Chart()


def _edges(end: int, per_doubling: int, even: int | None) -> NDArray[np.int64]:
    """Where the buckets begin."""
    if even:
        return np.arange(0, end + 1, 1 << (end // even).bit_length())
    parts, stop, width = [], end + 1, 1
    while stop > 0:
        start = max((end // (2 * width) - per_doubling) * 2 * width, 0)
        parts.append(np.arange(start, stop, width))
        stop, width = start, 2 * width
    return np.concatenate(parts[::-1])


def _firsts(table: Floats, edges: NDArray[np.int64]) -> NDArray[np.intp]:
    """The first point of each bucket that has any."""
    index: NDArray[np.intp] = table[POSITION].searchsorted(edges)
    return index[index < np.append(index[1:], table.shape[1])]


def _merged(signal: Floats, edges: NDArray[np.int64]) -> Floats:
    """Each bucket keeps its extremes, and stays in two if a gap takes up most of its time."""
    if not signal.size:
        return signal
    firsts = _firsts(signal, edges)
    steps = np.append(0.0, abs(signal[TIME, 1:] - signal[LAST_TIME, :-1]))
    gaps = signal[GAP] > 0
    moves = np.flatnonzero(steps > 0)
    if len(moves) > 1:
        sizes = np.concatenate(([0], steps[moves], [0]))
        gaps[moves[sizes[1:-1] > LONE_STEP * np.maximum(sizes[:-2], sizes[2:])]] = True
    if gaps.any():
        steps[firsts] = 0
        totals = np.add.reduceat(steps + abs(signal[LAST_TIME] - signal[TIME]), firsts)
        at = np.flatnonzero(gaps)
        wide = steps[at] > totals[firsts.searchsorted(at, "right") - 1] / 2
        firsts = np.sort(np.append(firsts, at[wide]))
    merged = signal[:, firsts]
    merged[LAST_TIME] = signal[LAST_TIME, np.append(firsts[1:], 0) - 1]
    merged[LOW] = np.fmin.reduceat(signal[LOW], firsts)
    merged[HIGH] = np.fmax.reduceat(signal[HIGH], firsts)
    merged[GAP] = gaps[firsts]
    return merged


class _Notes(NamedTuple):
    """A chart and what followed it. Each part only grows, so another thread may copy it."""

    chart: Chart
    times: bytearray
    values: bytearray
    breaks: bytearray
    entropy: bytearray
    apen: bytearray


class Sketch:
    """Set as a feed's `sketch`, it notes what the feed sees. Any thread may call `chart`."""

    def __init__(
        self, settings: FeedSettings, even: int | None = None, before: Chart = NOTHING
    ) -> None:
        self.horizon = 0  # a position that the feed is sure to reach, which spares measuring
        self._settings, self._even = settings, even
        self._end = before.end
        self.clear()
        if before.signal.size:
            self._begin(before.then(self._notes.chart))

    def clear(self) -> None:
        entropy = np.zeros((FIRST_PE + len(self._settings.taus), 0))
        self._begin(Chart(self._end, self._settings.tau_min, entropy=entropy))

    def chart(self) -> Chart:
        """All since the last `clear`."""
        notes = self._notes
        # Measures are noted last and so copied first: none is ahead of its samples.
        apen, entropy, breaks, values, times = map(bytes, reversed(notes[1:]))
        size, chart = len(breaks), notes.chart
        t, x = np.frombuffer(times)[:size], np.frombuffer(values)[:size]
        positions = np.arange(chart.end, chart.end + size)
        signal = np.array((positions, t, t, x, x, np.frombuffer(breaks, np.bool_)), np.float64)
        measures = (
            np.frombuffer(data).reshape(-1, len(table)).T
            for data, table in ((entropy, chart.entropy), (apen, chart.apen))
        )
        later = Chart(chart.end + size, chart.tau_min, signal, *measures)
        return chart.then(later).thinned(self._even)

    def follow(
        self, rolling: RollingEntropy, history: History, times: Floats, origin: int
    ) -> tuple[NDArray[np.int32], Floats]:
        """`rolling.advance` over the newest samples, pausing at the blocks that will be drawn."""
        values, breaks = history.values[: history.size], history.breaks[: history.size]
        start, first = history.size - len(times), origin + history.end - len(times)
        if first != self._end or len(self._notes.breaks) >= MOST_RAW:
            self._begin(self.chart()._replace(end=first))
        notes, self._end = self._notes, first + len(times)
        notes.times.extend(times.data)
        notes.values.extend(values[start:].data)
        notes.breaks.extend(breaks[start:].data)
        block = self._settings.block
        if history.end % block >= len(times):
            return rolling.advance(values, breaks, start)
        ends = np.arange(first + block - (first - origin) % block, self._end + 1, block)
        edges = _edges(max(self._end, self.horizon), MEASURE_POINTS, self._even) + 1
        apen_every, parts = 1 << (self._settings.apen_window - 1).bit_length(), []
        opens_bucket = ends - edges[edges.searchsorted(ends, "right") - 1] < block
        for end in ends[opens_bucket].tolist():
            stop = history.size - (self._end - end)
            parts.append(rolling.advance(values[:stop], breaks[:stop], start))
            start, point = stop, (end, rolling.rbar(), *rolling.entropies())
            notes.entropy.extend(np.array(point, np.float64).data)
            if (end - 1) % apen_every < block:
                apen = apen_before(history, end - origin, self._settings)
                notes.apen.extend(np.array((end, apen), np.float64).data)
        parts.append(rolling.advance(values, breaks, start))
        counts, rbars = zip(*parts, strict=True)
        return np.concatenate(counts), np.concatenate(rbars)

    def _begin(self, chart: Chart) -> None:
        self._notes = _Notes(chart, *(bytearray() for _ in _Notes._fields[1:]))
