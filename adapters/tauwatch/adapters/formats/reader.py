"""One file's bytes, in pieces cut anywhere, to rows."""

import csv
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from tauwatch.adapters.formats import times
from tauwatch.adapters.formats.profiles import Profile
from tauwatch.adapters.formats.settings import ReadSettings
from tauwatch.core.samples import BLANK, Numbers, Reject, Rows

Batch = tuple[list[Rows], list[Reject]]


@dataclass(frozen=True, slots=True)
class Header:
    format: str
    columns: tuple[str, ...]  # every column, feed or not
    units: dict[str, str]
    instrument: str = ""  # serial number and table
    notes: tuple[str, ...] = ()  # what a person should know about how the file was read


def _number(cell: str) -> float:
    try:
        return float(cell) if cell else BLANK
    except ValueError:
        return math.nan


class Reader:
    def __init__(
        self,
        settings: ReadSettings,
        profiles: Sequence[Profile] = (),
        text_columns: Sequence[str] = (),
    ) -> None:
        self._text_columns = text_columns
        self._rest = b""
        self._head: list[list[str]] = []

    @property
    def header(self) -> Header | None:
        head = self._head
        if head and head[0][0] != "TOA5":
            return Header("table", tuple(head[0]), {})
        if len(head) < 4:
            return None
        units = dict(zip(head[1], head[2], strict=False))
        return Header("campbell-toa5", tuple(head[1]), units, f"{head[0][3]} {head[0][-1]}")

    def read(self, data: bytes) -> Batch:
        whole, _, self._rest = (self._rest + data).rpartition(b"\n")
        rows = [row for row in csv.reader(whole.decode(errors="replace").splitlines()) if row]
        while rows and self.header is None:
            self._head.append(rows.pop(0))
        if not rows or (header := self.header) is None:
            return [], []
        good = [row for row in rows if len(row) == len(header.columns)]
        bad = len(rows) - len(good)
        cells = dict(zip(header.columns, zip(*good, strict=True), strict=False))
        stamps = next((cells[name] for name in cells if times.is_time_name(name)), None)
        columns: dict[str, Numbers] = {
            name: np.array([_number(cell) for cell in column])
            for name, column in cells.items()
            if not times.is_bookkeeping(name)
        }
        found = Rows(
            stamps and np.array([times.to_seconds(stamp) for stamp in stamps], float),  # type: ignore[arg-type]
            columns,
            {name: list(cells[name]) for name in self._text_columns if name in cells},
            header.units,
        )
        return [found] if good else [], [Reject("cell_count", "wrong width", bad)] if bad else []

    def finish(self) -> Batch:
        return self.read(b"\n")

    def save(self) -> bytes:
        return msgspec.msgpack.encode((self._rest, self._head))

    def restore(self, state: bytes) -> None:
        """Go on, in this new reader, from where the saved one was."""
        self._rest, self._head = msgspec.msgpack.decode(state)


def read_file(
    path: Path,
    settings: ReadSettings,
    profiles: Sequence[Profile] = (),
    text_columns: Sequence[str] = (),
    columns: Sequence[str] | None = None,
    progress: Callable[[int], None] | None = None,
) -> Iterator[Batch]:
    """`progress` is given the count of the file's bytes read since it was last called."""
    if path.suffix == ".npy":
        yield [Rows(None, {"value": np.load(path).astype(np.float64)})], []
        return
    reader = Reader(settings, profiles, text_columns)
    yield reader.read(path.read_bytes())
    yield reader.finish()
