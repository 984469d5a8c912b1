"""Rows read straight from the pages of a damaged database, since SQLite stops at the first fault.

The layout is that of https://www.sqlite.org/fileformat2.html. Nothing here writes.
"""

import contextlib
import itertools
import math
import os
import struct
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple, TypeAlias

Value: TypeAlias = int | float | str | bytes | None

_BRANCH, _LEAF = b"\x05", b"\x0d"
_USUAL_PAGE = 4096
_UNREADABLE = (ValueError, IndexError, struct.error)


class Row(NamedTuple):
    id: int
    values: list[Value]


class Wreck:
    def __init__(self, file: BinaryIO, log: BinaryIO | None) -> None:
        self._file, self._log = file, log
        size = int.from_bytes(_read(file, 16, 2))
        self.page_size = size if size >= 512 and size.bit_count() == 1 else _USUAL_PAGE
        self._logged = self._committed(log) if log else {}
        self.pages = max([_size(file) // self.page_size, *self._logged])
        self.user_version = int.from_bytes(self._page(1)[60:64])
        self.free = self._free_pages()  # None if that is not known

    def leaves(self, root: int) -> Iterator[int | None]:
        """A table's pages of rows, with None wherever one, or a whole branch, is missing."""
        seen, ahead = set(self.free or ()), [(root, -math.inf, math.inf)]
        while ahead:
            number, low, high = ahead.pop()
            try:
                if number in seen:
                    raise ValueError
                seen.add(number)
                page, start, cells = self._cells(number)
                if self._hides_cells(page, start, cells):
                    yield None
                if page.startswith(_BRANCH, start):
                    keys = [low, *(_varint(page, at + 4)[0] for at in cells), high]
                    below = (int.from_bytes(page[at : at + 4]) for at in (*cells, start + 8))
                    ahead += reversed(list(zip(below, keys, keys[1:], strict=False)))
                    continue
                # A changed pointer may lead into another table.
                ids = (_varint(page, _varint(page, at)[1])[0] for at in cells)
                yield number if number == root or any(low < n <= high for n in ids) else None
            except _UNREADABLE:
                yield None

    def strays(self, reached: set[int]) -> list[int]:
        """Pages of rows that nothing leads to. Free ones look the same, but hold deleted rows."""
        if self.free is None:
            return []
        others = set(range(2, self.pages + 1)) - reached - self.free
        return [number for number in sorted(others) if self._page(number).startswith(_LEAF)]

    def rows(self, leaf: int) -> Iterator[Row | None]:
        """None for each that cannot be read. Where a long value breaks off, zeros fill it up."""
        with contextlib.suppress(*_UNREADABLE):
            page, _, cells = self._cells(leaf)
            for at in cells:
                try:
                    size, at = _varint(page, at)
                    number, at = _varint(page, at)
                    yield Row(number, _values(self._payload(page, at, size)))
                except _UNREADABLE:
                    yield None

    def _cells(self, number: int) -> tuple[bytes, int, tuple[int, ...]]:
        page, start = self._page(number), 100 if number == 1 else 0
        kind, count = struct.unpack_from(">c2xH", page, start)
        if kind not in (_BRANCH, _LEAF):
            raise ValueError
        return page, start, struct.unpack_from(f">{count}H", page, start + 8 + 4 * (kind != _LEAF))

    def _hides_cells(self, page: bytes, start: int, cells: tuple[int, ...]) -> bool:
        """Whether some bytes are neither free nor in a cell, as when the count has changed."""
        try:
            gap, top, known = struct.unpack_from(">H2xHB", page, start + 1)
            while gap and known < self.page_size:
                gap, size = struct.unpack_from(">HH", page, gap)
                known += max(size, 4)
            for at in cells:
                if page.startswith(_BRANCH, start):
                    known += _varint(page, at + 4)[1] - at
                else:
                    size, after = _varint(page, at)
                    known += _varint(page, after)[1] - at + self._local(size)
                    known += 4 * (self._local(size) < size)
        except _UNREADABLE:
            return False  # which reading the cells shows
        return bool(top + known < self.page_size)

    def _local(self, size: int) -> int:
        """How many bytes of a row are on its own page."""
        most, least = self.page_size - 35, (self.page_size - 12) * 32 // 255 - 23
        here = size if size <= most else least + (size - least) % (self.page_size - 4)
        return here if here <= most else least

    def _payload(self, page: bytes, at: int, size: int) -> bytes:
        room = self.page_size
        if not 0 <= size <= min(self.pages * room, 10**9):
            raise ValueError
        here = self._local(size)
        parts, link = [page[at : at + here]], page[at + here : at + here + 4]
        for _ in range(math.ceil((size - here) / (room - 4))):
            page = self._page(int.from_bytes(link))
            link = page[:4]
            parts.append(page[4:])
        return b"".join(parts)[:size].ljust(size, b"\0")

    def _page(self, number: int) -> bytes:
        if self._log and number in self._logged:
            return _read(self._log, self._logged[number], self.page_size)
        return _read(self._file, (number - 1) * self.page_size, self.page_size)

    def _committed(self, log: BinaryIO) -> dict[int, int]:
        """Where the write-ahead log has the latest version of each page."""
        salt, done, pending = _read(log, 16, 8), {}, {}
        for at in itertools.count(32, 24 + self.page_size):
            if at + 24 + self.page_size > _size(log) or (head := _read(log, at, 24))[8:16] != salt:
                break
            pending[int.from_bytes(head[:4])] = at + 24
            if any(head[4:8]):
                done.update(pending)
                pending.clear()
        return done

    def _free_pages(self) -> set[int] | None:
        free: set[int] = set()
        try:
            trunk, total = struct.unpack_from(">II", self._page(1), 32)
            while trunk and trunk not in free:
                free.add(trunk)
                page = self._page(trunk)
                trunk, count = struct.unpack_from(">II", page)
                free.update(struct.unpack_from(f">{count}I", page, 8))
        except struct.error:
            return None
        return free if len(free) == total and self._page(1).startswith(b"SQLite") else None


def _size(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size


def _read(file: BinaryIO, at: int, size: int) -> bytes:
    try:
        return os.pread(file.fileno(), size, at)
    except OSError:  # a bad sector, or a page number of 0
        return b""


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """The number, and where it ends. None that tauwatch stores takes the full nine bytes."""
    number = 0
    for end in range(at, at + 8):
        number = number << 7 | data[end] & 0x7F
        if data[end] < 0x80:
            return number, end + 1
    raise ValueError


def _values(record: bytes) -> list[Value]:
    head, at = _varint(record, 0)
    values, end = list[Value](), head
    while at < head:
        kind, at = _varint(record, at)
        start = end
        end += (0, 1, 2, 3, 4, 6, 8, 8, 0, 0)[kind] if kind < 12 else (kind - 12) // 2
        raw = record[start:end]
        if kind >= 12:
            values.append(raw.decode(errors="replace") if kind % 2 else raw)
        elif kind == 7:
            values.append(struct.unpack(">d", raw)[0])
        else:
            values.append({0: None, 8: 0, 9: 1}.get(kind, int.from_bytes(raw, signed=True)))
    if end != len(record):
        raise ValueError
    return values
