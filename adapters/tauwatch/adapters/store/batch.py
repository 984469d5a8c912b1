"""Samples of many feeds in three flat arrays, as they are queued and as they are journalled."""

import struct
from array import array
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from tauwatch.adapters.store.seal import Damaged, seal, unseal
from tauwatch.core.samples import Floats, Numbers

_COUNTS = struct.Struct("<II")
_ONE_RUN = struct.Struct("<IIII")


class Batch:
    """Numbers are only ever copied as bytes, so marked NaNs keep their bits.

    A run is some consecutive samples of one feed. It takes two numbers in `_runs`: twice the
    feed's id, plus one if the times are those of arrival; and how many samples there are.
    """

    __slots__ = ("_runs", "_times", "_values")

    def __init__(self) -> None:
        self._runs = array("I")
        self._times = array("d")
        self._values = array("d")

    def __len__(self) -> int:
        return len(self._values)

    @property
    def runs(self) -> int:
        return len(self._runs) // 2

    def add(self, feed: int, times: Numbers, values: Numbers, arrival: bool) -> None:
        if len(times) != len(values):
            raise ValueError(f"{len(times)} times for {len(values)} values")
        self._runs.fromlist([2 * feed + arrival, len(values)])
        if isinstance(times, list):
            self._times.fromlist(times)
        else:
            self._times.frombytes(_bytes_of(times))
        if isinstance(values, list):
            self._values.fromlist(values)
        else:
            self._values.frombytes(_bytes_of(values))

    def extend(self, other: "Batch") -> None:
        self._runs.extend(other._runs)
        self._times.extend(other._times)
        self._values.extend(other._values)

    def encode(self) -> bytes:
        counts = _COUNTS.pack(self.runs, len(self))
        return seal(counts, self._runs, self._times, self._values)

    def extend_encoded(self, data: bytes) -> None:
        """Append what `encode` gave, or raise `Damaged` and append nothing."""
        body = unseal(data)
        runs, samples = _COUNTS.unpack_from(body)
        times_at = _COUNTS.size + 8 * runs
        values_at = times_at + 8 * samples
        self._runs.frombytes(body[_COUNTS.size : times_at])
        self._times.frombytes(body[times_at:values_at])
        self._values.frombytes(body[values_at:])

    @staticmethod
    def one_run(data: bytes) -> tuple[Floats, Floats, bool]:
        """Times, values and arrival, from what `encode` gave of one run. Raises `Damaged`."""
        body = unseal(data)
        samples, rest = divmod(len(body) - _ONE_RUN.size, 16)
        runs, total, key, count = _ONE_RUN.unpack_from(body) if samples > 0 else (0, 0, 0, 0)
        if (rest, runs, total, count) != (0, 1, samples, samples):
            raise Damaged("it is not one run of samples")
        numbers = np.frombuffer(body, offset=_ONE_RUN.size).copy()
        return numbers[:samples], numbers[samples:], bool(key & 1)

    def feed_of_each_run(self) -> NDArray[np.uint32]:
        return np.frombuffer(self._runs, np.uint32)[::2] >> np.uint32(1)

    def by_feed(
        self, wanted: NDArray[np.bool_] | None = None
    ) -> Iterator[tuple[int, Floats, Floats, bool]]:
        """Feed id, times, values and arrival: each feed's wanted runs in order, joined up."""
        keys, ends, index = self._sorted(wanted)
        times, values = np.frombuffer(self._times)[index], np.frombuffer(self._values)[index]
        for key, (start, end) in zip(keys, pairwise([0, *ends]), strict=True):
            yield key >> 1, times[start:end], values[start:end], bool(key & 1)

    def _sorted(
        self, wanted: NDArray[np.bool_] | None
    ) -> tuple[list[int], list[int], NDArray[np.int32]]:
        """Each joined run's key and end, and the samples' places. A replay has a million runs."""
        keys, counts = np.frombuffer(self._runs, np.uint32).reshape(-1, 2).T
        starts = np.cumsum(counts, dtype=np.uint32) - counts
        if wanted is not None:
            keys, counts, starts = keys[wanted], counts[wanted], starts[wanted]
        if not len(keys):
            return [], [], np.zeros(0, np.int32)
        order = np.argsort(keys >> 1, kind="stable")
        keys, counts, starts = keys[order], counts[order].view("i"), starts[order].view("i")
        ends = np.cumsum(counts, dtype=np.int32)
        index = np.repeat(starts + counts - ends, counts) + np.arange(ends[-1], dtype=np.int32)
        last = np.append(keys[1:] != keys[:-1], True)
        return keys[last].tolist(), ends[last].tolist(), index


def _bytes_of(numbers: Floats) -> memoryview:
    return np.ascontiguousarray(numbers, np.float64).view(np.uint8).data
