"""One feed's comparison of methods, and the choice that follows from it."""

import dataclasses
from typing import Any

import numpy as np

from tauwatch.core.bins import Binner
from tauwatch.core.clock import Clock
from tauwatch.core.reducer import samples_of
from tauwatch.core.samples import Flags, Floats, Series
from tauwatch.core.sampling import Interval, compare_sampling, usual_sizes
from tauwatch.core.settings import FeedSettings
from tauwatch.monitor.replay.summary import Replay

SHARED_KEYS = (
    "feed",
    "unit",
    "samples",
    "missing",
    "breaks",
    "interval",
    "verdict",
    "mixing_scale",
)


class Study(Replay):
    """A replay that keeps every sample, since the size of a bin is known only at the end."""

    def __init__(
        self, name: str, settings: FeedSettings, size: int | None, method: str | None
    ) -> None:
        super().__init__(name, settings)
        self._apen = settings.apen_m, settings.apen_r
        self._size, self._method = size, method
        self._clock = Clock()
        self._values: list[Floats] = []
        self._breaks: list[Flags] = []
        self._times: list[Floats] = []

    def push(self, series: Series) -> None:
        super().push(series)
        values, breaks, times = samples_of(self._clock, series.times, series.values)
        self._values.append(values)
        self._breaks.append(breaks)
        self._times.append(
            times if series.times is not None else np.broadcast_to(np.nan, len(times))
        )

    def summary(self) -> dict[str, Any]:
        """As `--json` prints it, and under `bins` the reduced series, if there is a size."""
        found, (m, share) = super().summary(), self._apen
        values, breaks = _drained(self._values), _drained(self._breaks)
        scale = found["mixing_scale"]
        size = self._size or (scale if scale and scale > 1 else None)
        sizes = [*usual_sizes(found["samples"]), *filter(None, (scale, size))]
        comparison = compare_sampling(values, sizes, breaks=breaks, m=m, share=share)
        method = self._method or _default_method(comparison.at(size))
        timed = any(np.isfinite(times).any() for times in self._times)
        times = _drained(self._times) if timed else None
        least = comparison.least_complex
        return {key: found[key] for key in SHARED_KEYS} | {
            "length": comparison.length if comparison.intervals else None,
            "intervals": [dataclasses.asdict(each) for each in comparison.intervals],
            "least_complex": least
            and {"size": least.size, "method": least.best, "apen": least.apen[least.best]},
            "size": size,
            "method": method if size else None,
            "timed": timed,
            "bins": Binner(size, method).push(values, breaks, times) if size else None,
            "written": None,
        }


def _drained(pieces: list[Any]) -> Any:
    whole = np.concatenate(pieces)
    pieces.clear()
    return whole


def _default_method(compared: Interval | None) -> str:
    """Averaging uses every sample and keeps the mean, so it yields only to a clear winner."""
    return "average" if compared is None or "average" in compared.rivals else compared.best
