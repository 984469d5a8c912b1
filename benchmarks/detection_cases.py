"""Faults planted in records, and made-up signals in which the instrument never changes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import signal

from tauwatch.core.samples import Floats

LEAD_IN = (20_000, 40_000)  # the range of samples before a fault
DEADLINE = 10_000  # samples from a fault to its alert

# Each takes the values, their typical step, and white noise with a deviation of 1.
FAULTS: dict[str, Callable[[Floats, float, Floats], Floats]] = {
    "noise of 1 step": lambda x, step, white: x + step * white,
    "noise of 3 steps": lambda x, step, white: x + 3 * step * white,
    "hum of 2 steps": lambda x, step, _: x + 2 * step * np.sin(1.9 * np.arange(len(x))),
    "mean of 4": lambda x, *_: np.convolve(np.pad(x, (3, 0), "edge"), np.full(4, 0.25), "valid"),
    "lag of 3 samples": lambda x, *_: x[0] + signal.lfilter([0.28], [1, -0.72], x - x[0]),
    "held for 3": lambda x, *_: x[np.arange(len(x)) // 3 * 3],
    "rounded to 2 steps": lambda x, step, _: np.rint(x / (2 * step)) * 2 * step,
    "gain of 3": lambda x, *_: 3 * x,
}


@dataclass(frozen=True)
class Planted:
    record: str
    fault: str
    values: Floats
    onset: int


def planted(records: dict[str, Floats], rounds: int, seed: int) -> Iterator[Planted]:
    """Each fault, starting and ending, at `rounds` random places of each record long enough."""
    rng = np.random.default_rng(seed)
    for name, record in records.items():
        valid = record[np.isfinite(record)]
        for _ in range(rounds if len(valid) >= LEAD_IN[1] + DEADLINE else 0):
            onset = int(rng.integers(*LEAD_IN))
            first = int(rng.integers(len(valid) - onset - DEADLINE + 1))
            sound = valid[first : first + onset + DEADLINE]
            step, white = float(np.diff(sound).std()), rng.normal(size=len(sound))
            later = np.arange(len(sound)) >= onset
            for fault, spoil in FAULTS.items():
                faulty = spoil(sound, step, white)
                yield Planted(name, fault, np.where(later, faulty, sound), onset)
                yield Planted(name, fault, np.where(later, sound, faulty), onset)


def unchanging(length: int, seed: int) -> Iterator[tuple[str, Floats]]:
    """Signals that could tempt a detector, by name."""
    rng = np.random.default_rng(seed)
    count = np.arange(length, dtype=float)

    def red(memory: float) -> Floats:
        keep = 1 - 1 / memory
        return signal.lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.normal(size=length))

    def rare(chance: float) -> Floats:
        return (rng.random(length) < chance).astype(float)

    yield "white noise", red(1)
    yield "random walk", red(1).cumsum()
    yield "heavy tails", rng.standard_cauchy(length)
    yield "spikes", red(10) + 100 * rare(1e-3) * red(1)
    yield "steps in level", red(1) + (50 * rare(1e-4) * red(1)).cumsum()
    yield "gusts", np.exp(0.7 * red(10_000)) * red(10) + 0.05 * red(1)
    yield "drifting noise", np.exp(3 * np.sin(count / 30_000)) * red(1)
    yield "coarse slow sensor", np.rint(5 * red(10_000) + 0.1 * red(1))
    yield "status flag", rare(1e-3).cumsum() % 2
    yield "counter", 0.1 * (count % 65_536)
    yield "short calibrations", np.where(count % 36_000 < 3000, 20, red(100)) + 0.02 * red(1)
    for period in (1440, 8766, 86_400):
        wave = np.sin(2 * np.pi * count / period)
        yield f"sine of {period}", wave
        yield f"turbulent cycle of {period}", 5 * wave + np.exp(wave) * red(20) + 0.03 * red(1)
