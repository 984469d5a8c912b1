"""Many regular lines at once, through kernels. Importing Numba takes a while, so do that late."""

import math
import re
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from tauwatch.adapters.formats import scanning, stamps
from tauwatch.adapters.formats.cells import SPACES, Spelling
from tauwatch.adapters.formats.clock_scanning import clocks
from tauwatch.adapters.formats.scanning import MARK_BITS, Bounds, Bytes
from tauwatch.adapters.formats.table import NUMERALS, SIGNATURE, Table
from tauwatch.core.samples import Flags, Floats

_FULL_LINE = re.compile(r"[^\n]+")
_SPACE_TO_PYTHON_ALONE = "\v\f\x1c\x1d\x1e\x1f"


class LargeBlock:
    def __init__(
        self, data: Bytes, bounds: Bounds, values: Floats, marks: Bytes, lines: Sequence[int]
    ) -> None:
        self.lines = lines
        self._data, self._bounds, self._values, self._marks = data, bounds, values, marks

    def _cells(self, column: int) -> Bounds:
        return self._bounds[column, : len(self.lines)]

    def begins_with(self, column: int, characters: str) -> Flags:
        """Whether each cell begins with one of these ASCII characters."""
        wanted = np.zeros(256, np.bool_)
        wanted[list(characters.encode())] = True
        return scanning.begin_with(self._data, self._cells(column), wanted)

    def is_empty(self, column: int) -> bool:
        starts, stops = self._cells(column).T
        return np.array_equal(starts, stops)

    def text(self, columns: Sequence[int]) -> list[str]:
        return _texts(self._data, np.stack([self._cells(each) for each in columns]))

    def cell(self, row: int, column: int) -> str:
        return _texts(self._data, self._cells(column)[None, row : row + 1])[0]

    def numbers(self, column: int, spelling: Spelling) -> Floats:
        """The kernel has read the cells that are plainly numbers, and `spelling` reads the rest."""
        cells = self._cells(column)
        if int(self._marks[column]) & ~sum(MARK_BITS[mark] for mark in spelling.marks or "."):
            return _each_distinct(self._data, cells, spelling.number)  # it may group thousands
        values: Floats = self._values[column, : len(cells)].copy()
        if math.isnan(values.min()):
            odd = np.flatnonzero(np.isnan(values))
            values[odd] = _each_distinct(self._data, cells.take(odd, axis=0), spelling.number)
        return values

    def micros(self, columns: Sequence[int], day_first: bool | None) -> tuple[Floats, bool] | None:
        data, cells = self._data, self._cells(columns[0])
        if len(columns) > 1:
            data, cells = scanning.joined(data, np.stack([self._cells(each) for each in columns]))
            data.flags.writeable = False  # like the block's own, so kernels are compiled once
        dates, micros = np.empty_like(cells), np.empty(len(cells))
        in_utc = clocks(data, cells, dates, micros)
        if in_utc not in (0, len(cells)):
            return None
        try:
            micros += _each_distinct(data, dates, lambda date: _midnight(date, day_first))
        except _NoDate:
            return None
        return micros, bool(in_utc)


class _NoDate(Exception):
    pass


@lru_cache(maxsize=1 << 16)  # a table of stations may go through a century of days for each
def _midnight(date: str, day_first: bool | None) -> float:
    if stamps.is_date_alone(date) and (stamp := stamps.parse(date, day_first)):
        return stamp[0]
    raise _NoDate


def _texts(data: Bytes, columns: Bounds) -> list[str]:
    text = scanning.joined(data, columns)[0].tobytes().decode()
    return text.replace('""', '"').split("\n")[:-1]


def _each_distinct(data: Bytes, cells: Bounds, read: Callable[[str], float]) -> Floats:
    firsts = scanning.runs(data, cells)
    texts = _texts(data, cells.take(firsts[:-1], axis=0)[None])
    distinct = {text: read(text) for text in set(texts)}
    values = np.fromiter(map(distinct.__getitem__, texts), np.float64, len(texts))
    return values.repeat(firsts[1:] - firsts[:-1])


def regular_block(text: str, first_line: int, count: int, table: Table) -> LargeBlock | None:
    """The block, if each of its `count` lines is empty or a row of the table, and equally wide."""
    first = table.split(line[0]) if (line := _FULL_LINE.search(text)) else []
    if not first or not table.has_width(first) or _may_have_comment(text, table):
        return None
    block = _cut(text, first_line, count, table.layout.delimiter, len(first), len(table.names))
    if block is None or not all(map(block.is_empty, range(len(table.names), len(first)))):
        return None
    plain = block.begins_with(table.witness, NUMERALS)
    if table.witness:
        plain &= ~block.begins_with(0, table.never_begins)
    if not plain.all():
        lines = text.split("\n")
        doubtful = (lines[block.lines[row] - first_line] for row in np.flatnonzero(~plain).tolist())
        if not all(table.is_row(line, table.split(line)) for line in doubtful):
            return None
    return block


def _cut(
    text: str, first_line: int, count: int, delimiter: str, width: int, columns: int
) -> LargeBlock | None:
    """`width` is how many cells each line has, and `columns` how many the table has."""
    if delimiter == SPACES and (
        not text.isascii() or any(odd in text for odd in '"' + _SPACE_TO_PYTHON_ALONE)
    ):
        return None
    data = np.frombuffer(text.encode(), np.uint8)
    shape = max(width, columns), min(count, len(data) // width)
    bounds, values = np.empty((*shape, 2), np.uint32), np.empty(shape)
    bounds[width:], values[width:] = 0, math.nan  # the columns that these rows leave out
    marks, lines = np.zeros(shape[0], np.uint8), np.empty(shape[1], np.uint32)
    rows = scanning.cut(data, ord(delimiter), bounds, values[:width], marks, lines)
    if not rows:
        return None
    numbers: Sequence[int] = range(first_line, first_line + count)
    if rows < count:  # Python's csv module, on Windows, often doubles every line end
        numbers = (lines[:rows].astype(np.int64) + first_line).tolist()
    return LargeBlock(data, bounds, values, marks, numbers)


def _may_have_comment(text: str, table: Table) -> bool:
    return any(
        mark[0] in text and (text.startswith(mark) or "\n" + mark in text)
        for mark in table.profile.comments
    ) or ("G" in text and SIGNATURE in text)


def compile_kernels() -> None:
    """Compile, or load from the cache, all that reading a large block needs."""
    block = _cut("2024-01-31 12:00,1\n", 1, 1, ",", 2, 2)
    assert block is not None
    block.begins_with(0, NUMERALS)
    block.micros([0], None)
