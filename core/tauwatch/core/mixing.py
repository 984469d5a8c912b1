"""Whether the entropies' order is reversed beyond chance.

R̄ alone cannot say: where the traces do not separate, as on noise, their order is chance. The
evidence is the slope of PE over τ divided by its block-jackknife error, over the last window and,
for weak but steady reversal, over the last eight.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tauwatch.core import ordinal
from tauwatch.core.jit import kernel
from tauwatch.core.results import State
from tauwatch.core.samples import Floats
from tauwatch.core.settings import BLOCKS_PER_WINDOW, FeedSettings

GROUPS = 16  # of the long span
GROUP_BLOCKS = 5
FEWEST_GROUPS = 6
SLOPES = 2 * BLOCKS_PER_WINDOW  # single blocks' slopes that are kept to find an onset
MOST_TIES = 0.5
REVERSED_RBAR, ORDERED_RBAR = 0.7, 0.3
PATIENCE = 2 * BLOCKS_PER_WINDOW  # blocks without support after which a verdict lapses
# How unlikely by chance a reversal must be, in the standard deviations of a normal distribution.
MIXED_EVIDENCE = {"low": 5.2, "normal": 4.7, "high": 4.2}
NORMAL_EVIDENCE = 3.7
SUPPORT = 2.0

WARMING, NORMAL, MIXED, CHANCE, TIED, SPARSE = range(6)
STATES = (State.WARMING, State.NORMAL, State.MIXED, *[State.UNRESOLVED] * 3)

STATE = np.dtype(
    [
        ("verdict", "i8"),
        ("onset", "i8"),  # of the last mixing, in blocks
        ("blocks", "i8"),
        ("long_blocks", "i8"),  # in the long span since it was last cleared
        ("long_evidence", "f8"),
        ("doubt", "i8"),
        ("decided_at", "i8"),  # the last block with a verdict of normal or mixed
    ]
)


class Verdict(NamedTuple):
    """A feed became mixed, or ceased to be."""

    sample: int
    verdict: int
    onset_sample: int


@kernel
def _evidence(
    counts: NDArray[np.int32], weight: NDArray[np.int64], unit: Floats, slopes: Floats
) -> float:
    """How surely PE falls with τ (above 0) or rises (below), from counts[group, τ, pattern]."""
    groups, strides, patterns = len(counts), counts.shape[1], counts.shape[2] - 1
    pooled, whole = np.empty(patterns, np.uint32), 0.0
    for g in range(groups):
        slopes[g] = 0.0
    for t in range(strides):
        lever, size, weights = t - (strides - 1) / 2, 0, 0
        for p in range(patterns):
            pooled[p] = 0
        for g in range(groups):
            for p in range(patterns):
                pooled[p] += counts[g, t, p]
        for p in range(patterns):
            size, weights = size + pooled[p], weights + weight[pooled[p]]
        whole += lever * (weight[size] - weights) * unit[size]
        for g in range(groups):
            size = weights = 0
            for p in range(patterns):
                rest = np.uint32(pooled[p] - counts[g, t, p])
                size, weights = size + rest, weights + weight[rest]
            slopes[g] += lever * (weight[size] - weights) * unit[size]
    mean = spread = 0.0
    for g in range(groups):
        mean += slopes[g] / groups
    for g in range(groups):
        spread += (slopes[g] - mean) ** 2
    # Fewer patterns read as less entropy, so the slope is corrected for its bias.
    unbiased = groups * whole - (groups - 1) * mean
    ratio = -unbiased / (math.sqrt(spread * (groups - 1) / groups) + 1e-9)
    # Student's t, put on the normal scale so that spans with few and many groups compare.
    freedom = groups - 1
    return math.copysign(math.sqrt((freedom - 0.5) * math.log1p(ratio * ratio / freedom)), ratio)


@kernel
def _block_slope(counts: NDArray[np.int32], weight: NDArray[np.int64], unit: Floats) -> float:
    slope = 0.0
    for t in range(len(counts)):
        size = weights = 0
        for p in range(counts.shape[1] - 1):
            size, weights = size + counts[t, p], weights + weight[counts[t, p]]
        slope += (t - (len(counts) - 1) / 2) * (weight[size] - weights) * unit[size]
    return slope


@kernel
def _blocks_since_fall(slopes: Floats, blocks: int) -> int:
    """How many blocks ago the slope clearly fell, or 0 if it did not."""
    total = squares = 0.0
    for slope in slopes:
        total, squares = total + slope, squares + slope * slope
    best, found, recent = 0.0, 0, 0.0
    for ago in range(1, SLOPES):
        recent += slopes[(blocks - ago) % SLOPES]
        fall = (total - recent) / (SLOPES - ago) - recent / ago
        explained = fall * abs(fall) * ago * (SLOPES - ago) / SLOPES
        if explained > best:
            best, found = explained, ago
    return found if best > 0.5 * (squares - total * total / SLOPES) else 0


@kernel
def _next_verdict(judge: Any, short: float, rbar: float, ties: float, needed: float) -> int:
    if judge.blocks < SLOPES:
        return WARMING
    if ties > (MOST_TIES - 0.02 if judge.verdict == TIED else MOST_TIES):
        return TIED
    if math.isnan(rbar):
        return SPARSE
    falling, rising = max(short, judge.long_evidence), -min(short, judge.long_evidence)
    if judge.verdict in (MIXED, NORMAL):
        agreement = rbar if judge.verdict == MIXED else 1 - rbar
        now = short if judge.verdict == MIXED else -short
        supported = agreement >= 0.5 and (now >= SUPPORT or (agreement >= 0.9 and now >= 1))
        judge.doubt = 0 if supported else judge.doubt + 1
        if agreement >= ORDERED_RBAR and judge.doubt < PATIENCE:
            return int(judge.verdict)
    elif rbar >= REVERSED_RBAR and falling >= needed and short >= SUPPORT:
        return MIXED
    if rbar <= ORDERED_RBAR and rising >= NORMAL_EVIDENCE and -short >= SUPPORT:
        return NORMAL
    return CHANCE


@kernel
def _judge(
    values: Floats,
    block_counts: NDArray[np.int32],
    block_rbar: Floats,
    needed: float,
    weight: NDArray[np.int64],
    unit: Floats,
    state: Any,
    window: NDArray[np.int32],
    long_span: NDArray[np.int32],
    ties: NDArray[np.int64],
    slopes: Floats,
) -> list[tuple[int, int, int]]:
    judge, block, scratch = state[0], len(values) // len(block_rbar), np.empty(GROUPS)
    turns = [(0, 0, 0)]  # tells Numba the type
    turns.clear()
    for b in range(len(block_rbar)):
        slot, group = judge.blocks % len(window), judge.long_blocks // GROUP_BLOCKS % GROUPS
        carried = judge.long_blocks % GROUP_BLOCKS > 0
        for t in range(window.shape[1]):
            for p in range(window.shape[2]):
                window[slot, t, p] = block_counts[b, t, p]
                long_span[group, t, p] = carried * long_span[group, t, p] + block_counts[b, t, p]
        earlier, later = values[b * block :], values[b * block + 1 : (b + 1) * block]
        tied = steps = 0
        for i in range(len(later)):
            tied += later[i] == earlier[i]
            steps += (later[i] == later[i]) & (earlier[i] == earlier[i])
        ties[0, slot], ties[1, slot] = tied, steps
        tied = steps = 0
        for i in range(len(window)):
            tied, steps = tied + ties[0, i], steps + ties[1, i]
        slopes[judge.blocks % SLOPES] = _block_slope(block_counts[b], weight, unit)
        judge.blocks += 1
        judge.long_blocks += 1
        groups = min(judge.long_blocks // GROUP_BLOCKS, GROUPS)
        if judge.long_blocks % GROUP_BLOCKS == 0 and groups >= FEWEST_GROUPS:
            judge.long_evidence = _evidence(long_span[:groups], weight, unit, scratch)
        short = _evidence(window, weight, unit, scratch)
        verdict = _next_verdict(judge, short, block_rbar[b], tied / steps, needed)
        if verdict != judge.verdict:
            if verdict == MIXED:
                ago = _blocks_since_fall(slopes, judge.blocks)
                since = max(judge.blocks - GROUPS * GROUP_BLOCKS, judge.decided_at - SLOPES, 0)
                judge.onset = judge.blocks - ago if ago else since
            if verdict == MIXED or judge.verdict == MIXED:
                turns.append((judge.blocks * block, verdict, judge.onset * block))
            if judge.verdict in (MIXED, NORMAL):  # its evidence must not bring it straight back
                judge.long_blocks, judge.long_evidence = 0, 0.0
            judge.verdict, judge.doubt = verdict, 0
        if verdict in (MIXED, NORMAL):
            judge.decided_at = judge.blocks
    return turns


class MixingJudge:
    """Gives a verdict at the end of each block."""

    SAVED = ("state", "window", "long_span", "ties", "slopes")

    def __init__(self, settings: FeedSettings) -> None:
        shape = len(settings.taus), math.factorial(settings.order) + 1
        self.needed = MIXED_EVIDENCE[settings.sensitivity]
        self.tables = ordinal.tables(settings.order, GROUPS * GROUP_BLOCKS * settings.block)
        self.state: NDArray[np.void] = np.zeros(1, STATE)
        self.window = np.zeros((BLOCKS_PER_WINDOW, *shape), np.int32)
        self.long_span = np.zeros((GROUPS, *shape), np.int32)
        self.ties = np.zeros((2, BLOCKS_PER_WINDOW), np.int64)
        self.slopes = np.zeros(SLOPES)

    def update(self, values: Floats, counts: NDArray[np.int32], rbars: Floats) -> list[Verdict]:
        """Weigh whole blocks: their values, their pattern counts, and R̄ at the end of each."""
        state = self.state, self.window, self.long_span, self.ties, self.slopes
        turns = _judge(values, counts, rbars, self.needed, *self.tables, *state)
        return [Verdict(*turn) for turn in turns]

    def reconsider(self) -> None:
        """Withdraw a verdict of mixed, so that the next block can announce it."""
        if self.verdict == MIXED:
            self.state["verdict"] = WARMING

    @property
    def verdict(self) -> int:
        return int(self.state.item(0)[0])
