"""An open file's bytes, by offset, whether or not it is gzipped."""

import errno
import gzip
import os
import stat
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Self

WINDOW = 512  # bytes that are compared to recognise a place in a file


class Stamp(NamedTuple):
    """While this stays the same, so does the file."""

    inode: int
    size: int
    modified_ns: int
    changed_ns: int

    @classmethod
    def of(cls, status: os.stat_result) -> Self:
        return cls(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)

    @property
    def modified(self) -> float:
        return self.modified_ns / 1e9


class Content:
    """Raises OSError for whatever keeps the bytes from being read."""

    def __init__(self, path: Path) -> None:
        # Without O_NONBLOCK, a FIFO put in the file's place would hang the thread.
        self._file = open(  # noqa: SIM115
            path, "rb", 0, opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)
        )
        try:
            status = os.fstat(self._file.fileno())
            if not stat.S_ISREG(status.st_mode):
                raise OSError(errno.EINVAL, "not a regular file")
            head = os.pread(self._file.fileno(), 16, 0)
        except OSError:
            self._file.close()
            raise
        self.packed = head.startswith(b"\x1f\x8b")
        self._start = self._past_hole() if head == bytes(16) else 0
        self.stamp = Stamp.of(status)  # as it was when opened
        self.cut_short = False  # a gzip stream was found to lack its end
        self._stream = gzip.GzipFile(fileobj=self._file) if self.packed else None
        self._behind = b""  # the last bytes unpacked, since going back means starting again

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._file.close()

    def stamp_now(self) -> Stamp:
        return Stamp.of(os.fstat(self._file.fileno()))

    def read(self, offset: int, count: int) -> bytes:
        """Fewer bytes than asked for mean that the file ends there, for now."""
        if self._stream is None:
            return os.pread(self._file.fileno(), count, self._start + offset)
        back = self._stream.tell() - offset
        if back > len(self._behind):
            self._stream.seek(0)
            self._behind, back = b"", -offset
        known = self._behind[-back:] if back > 0 else b""
        for _ in self._unpack(self._stream, -back):
            pass
        return b"".join([known, *self._unpack(self._stream, count - len(known))])[:count]

    def before(self, offset: int) -> bytes:
        """The window that ends at the offset; it is short if the file is."""
        return self.read(max(offset - WINDOW, 0), min(offset, WINDOW))

    def size(self) -> int:
        if self._stream is None:
            return self.stamp_now().size - self._start
        for _ in self._unpack(self._stream, 1 << 62):
            pass
        return self._stream.tell()

    def _past_hole(self) -> int:
        """A program that writes on after its file is truncated leaves NULs where the rows were."""
        try:
            start = os.lseek(self._file.fileno(), 0, os.SEEK_DATA)
            block = os.pread(self._file.fileno(), 1 << 20, start)
        except OSError:
            return 0
        return start + len(block) - len(block.lstrip(b"\0"))

    def _unpack(self, stream: gzip.GzipFile, count: int) -> Iterator[bytes]:
        try:
            while count > 0 and (data := stream.read1(min(count, 1 << 20))):
                count -= len(data)
                self._behind = (self._behind + data[-WINDOW:])[-WINDOW:]
                yield data
        except EOFError:
            self.cut_short = True
        except zlib.error as error:
            raise gzip.BadGzipFile(f"damaged gzip data ({error})") from None
