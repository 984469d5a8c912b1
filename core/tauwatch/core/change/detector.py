"""One feed's watch for a lasting shift in its noise level."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tauwatch.core.samples import Flags, Floats
from tauwatch.core.settings import FeedSettings

HISTORY, RECENT = 40, 10  # blocks


@dataclass(frozen=True, slots=True)
class Change:
    """An abrupt and lasting change. Positions count the samples given so far."""

    sample: int
    onset_sample: int
    message: str
    evidence: dict[str, Any]


class ChangeDetector:
    """Compares the noise level of the latest blocks with that of the blocks before."""

    def __init__(self, settings: FeedSettings) -> None:
        self._block = settings.block
        self._levels = np.empty(0)
        self._sample = 0

    def update(self, values: Floats, breaks: Flags) -> list[Change]:
        """Take whole blocks. `breaks[i]` says that a break lies just before sample i."""
        changes = []
        for block, broken in zip(
            values.reshape(-1, self._block), breaks.reshape(-1, self._block), strict=True
        ):
            self._sample += self._block
            steps = np.abs(np.diff(block))[~broken[1:]]
            steps = steps[np.isfinite(steps)]
            if not steps.any():
                continue
            self._levels = np.append(self._levels, np.log(steps.mean()))[-HISTORY:]
            if len(self._levels) < 3 * RECENT:
                continue
            before, after = self._levels[:-RECENT], self._levels[-RECENT:]
            shifts = after - np.median(before)
            if max(shifts.min(), -shifts.max()) > 6 * before.std():
                kind = "noisier" if shifts[0] > 0 else "quieter"
                onset = self._sample - RECENT * self._block
                message = f"The signal became {kind}. Check the instrument."
                changes.append(Change(self._sample, onset, message, {"kinds": [kind]}))
                self._levels = after
        return changes

    def save(self) -> dict[str, np.ndarray]:
        return {"levels": self._levels.copy(), "sample": np.array([self._sample])}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._levels = np.array(arrays["levels"])
        self._sample = int(arrays["sample"][0])
