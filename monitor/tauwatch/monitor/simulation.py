"""A simulated instrument: its values, their pace, and the rows or messages that carry them."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec
import numpy as np

from tauwatch.core import signals
from tauwatch.core.errors import UserError, check_whole
from tauwatch.core.samples import Floats

MOST_SAMPLES = 50_000_000
MOST_AT_ONCE = 50_000
SHORTEST_PAUSE = 0.05
CSV_HEADER = "time,value\n"


@dataclass(frozen=True, kw_only=True)
class Scenario:
    signal: str = "analyser"
    samples: int
    mix_at: int | None = None
    mix_width: int = 7
    change_at: int | None = None
    change: str = "noisier"
    seed: int = 0

    def __post_init__(self) -> None:
        check_whole("--samples", self.samples, 1, MOST_SAMPLES)
        check_whole("--mix-width", self.mix_width, 2, 1000)
        check_whole("--seed", self.seed, 0)
        for flag, position in (("--mix-at", self.mix_at), ("--change-at", self.change_at)):
            if position is not None:
                check_whole(flag, position, 0, self.samples - 1)

    def values(self) -> Floats:
        rng = np.random.default_rng(self.seed)
        match self.signal:
            case "analyser":
                x = signals.analyser(self.samples, rng)
            case "lorenz":
                x = signals.lorenz(self.samples)
            case "mackey-glass":
                x = signals.mackey_glass(self.samples)
            case "logistic":
                x = signals.logistic(self.samples, rng.uniform(0.1, 0.9))
            case _:
                raise UserError(f"there is no signal {self.signal!r}")
        if self.mix_at is not None:
            x[self.mix_at :] = signals.mixed(x, self.mix_width, rng)[self.mix_at :]
        if self.change_at is not None:
            x[self.change_at :] = signals.changed(x[self.change_at :], self.change, rng)
        return x


def paced(values: Floats, interval: float, rate: float | None) -> Iterator[tuple[Floats, Floats]]:
    """Times and values, `rate` a second or else all at once. No time lies in the future."""
    lead = len(values) * max(interval - (1 / rate if rate else 0), 0)
    first_time, began, done = float(int(time.time() - lead)), time.monotonic(), 0
    while done < len(values):
        due = int((time.monotonic() - began) * rate) + 1 if rate else len(values)
        stop = min(due, done + MOST_AT_ONCE, len(values))
        if stop > done:
            yield (first_time + np.arange(done, stop) * interval).round(6), values[done:stop]
        if stop == due < len(values):
            time.sleep(SHORTEST_PAUSE)
        done = stop


def csv_rows(times: Floats, values: Floats) -> str:
    whole = not (times % 1).any()
    moments = np.rint(times * 1e6).astype("datetime64[us]")
    stamps = np.datetime_as_string(moments, "s" if whole else "us", "UTC").tolist()
    return "".join(
        f"{stamp},{value!r}\n" for stamp, value in zip(stamps, values.tolist(), strict=True)
    )


def messages(times: Floats, values: Floats) -> Iterator[bytes]:
    for moment, value in zip(times.tolist(), values.tolist(), strict=True):
        yield msgspec.json.encode({"time": moment, "value": value})
