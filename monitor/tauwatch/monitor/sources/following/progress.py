"""What is kept about each file beside its bytes: whose it is, and what its rows came to."""

import zlib
from dataclasses import dataclass

import msgspec
import numpy as np

from tauwatch.adapters.tail import Trail
from tauwatch.core.samples import Rows


class Progress(msgspec.Struct, omit_defaults=True):
    """Stored inside the file's position. New fields need defaults."""

    instrument: str  # its part of the feeds' names; empty for a source's only one
    founder: bytes  # the path of the instrument's first file
    serial: str
    columns: int  # a checksum of their names
    timed: bool
    inode: int  # when it was begun
    first: float  # the time of the first row; without times, of the first look
    last: float
    rows: int = 0
    widest_step: float = 0.0
    tied: int = 0  # how many rows at the end share the last time
    last_row: int = 0  # a checksum of its values
    skip: int = 0  # rows to come that have been delivered already
    open_end: bool = False  # the bytes so far stop within a line
    finished: bool = False  # and that line has been taken as it stood
    reader: bytes = b""
    doubt: str = ""  # why the reader holds rows back
    date_order: tuple[int, bool] | None = None  # for the source's other files to go by

    @property
    def step(self) -> float | None:
        return abs(self.last - self.first) / (self.rows - 1) if self.rows > 1 else None

    def admit(self, rows: Rows) -> Rows:
        """Take note of the rows, and return those that are no repeats."""
        count = length(rows)
        if rows.times is not None and count:
            times = np.asarray(rows.times)
            steps = np.diff(times, prepend=self.last if self.rows else times[0])
            self.widest_step = max(self.widest_step, float(steps.max()))
            moves = np.flatnonzero(steps)
            self.tied = count - int(moves[-1]) if len(moves) else self.tied + count
            self.last, self.last_row = float(times[-1]), row_checksum(rows, count - 1)
        self.rows += count
        skip = min(self.skip, count)
        if not skip:
            return rows
        self.skip -= skip
        return Rows(
            None if rows.times is None else rows.times[skip:],
            {name: values[skip:] for name, values in rows.columns.items()},
            {name: cells[skip:] for name, cells in rows.text.items()},
            rows.units,
        )


@dataclass(eq=False, slots=True)
class Followed:
    trail: Trail
    progress: Progress


def length(rows: Rows) -> int:
    return len(next(iter(rows.columns.values()), ()))


def row_checksum(rows: Rows, index: int) -> int:
    """The same however the columns are ordered, and whichever empty ones are there."""
    values = np.array([column[index] for column in rows.columns.values()])
    return zlib.crc32(np.sort(values[np.isfinite(values)]).tobytes())
