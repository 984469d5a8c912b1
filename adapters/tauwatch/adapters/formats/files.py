"""Whole files, streamed in time order."""

import gzip
import tempfile
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain
from pathlib import Path

import msgspec
import numpy as np

from tauwatch.adapters.formats import arrays
from tauwatch.adapters.formats.conventions import DateOrders
from tauwatch.adapters.formats.layout import Header
from tauwatch.adapters.formats.profiles import Profile
from tauwatch.adapters.formats.reader import Batch, Reader
from tauwatch.adapters.formats.settings import ReadSettings
from tauwatch.adapters.formats.state import Pile
from tauwatch.core.errors import UserError
from tauwatch.core.samples import Numbers, Reject, Rows

PIECE = 1 << 20  # bytes
# Each column costs some calls in each piece, so a wide file's pieces are larger.
LINES_IN_PIECE, LARGEST_PIECE = 65_536, 6 << 20
MOST_EXPANSION = 300  # of gzip, beyond the first pieces; tables of numbers reach about 20
_PIECES_OF_ANY_EXPANSION = 64


def read_file(
    path: Path,
    settings: ReadSettings,
    profiles: Sequence[Profile] = (),
    text_columns: Sequence[str] = (),
    columns: Collection[str] | None = None,
    progress: Callable[[int], None] | None = None,
    describe: Callable[[Header], None] | None = None,
    orders: DateOrders | None = None,
) -> Iterator[Batch]:
    """Stream a text file, compressed or not, or an array. Errors do not name the file.

    `columns` limits the feeds. `progress` is given the count of the file's bytes read since it was
    last called. `describe` is given the header once the file has been read.
    """
    path, progress = Path(path), progress or (lambda count: None)
    try:
        if path.is_file() and _is_array(path):
            for rows, size in arrays.read_array(path, columns):
                progress(size)
                yield [rows], []
            return
        reader = _FileReader(path, settings, profiles, text_columns, columns, orders)
        yield from _in_time_order(reader.batches(progress))
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"the gzip file is damaged or cut short: {error}") from None
    except OSError as error:
        raise UserError(f"the file cannot be read: {error.strerror or error}") from None
    if describe and reader.header:
        describe(reader.header)


def _is_array(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(arrays.SIGNATURE)) == arrays.SIGNATURE


def _pieces(path: Path, progress: Callable[[int], None]) -> Iterator[bytes]:
    with path.open("rb") as file:
        packed = file.peek(2).startswith(b"\x1f\x8b")
        source = gzip.GzipFile(fileobj=file) if packed else file
        given, consumed, size = 0, 0, PIECE
        while piece := source.read(size):
            given += len(piece)
            if len(end := piece[-32_768:]) < len(piece):
                line = len(end) // max(end.count(b"\n"), 1)
                size = min(max(PIECE, LINES_IN_PIECE * line), LARGEST_PIECE)
            position = file.tell() if file.seekable() else given
            if given > _PIECES_OF_ANY_EXPANSION * PIECE + MOST_EXPANSION * position:
                raise UserError(f"the gzip file expands more than {MOST_EXPANSION} times")
            progress(position - consumed)
            consumed = position
            yield piece


class _Scout(Reader):
    """Reads on, keeping nothing, until a row settles the doubt."""

    def _cannot_hold_more(self) -> None:
        self._state.held = Pile()


class _FileReader(Reader):
    """With the whole file at hand, the row that settles a doubt may lie any distance ahead."""

    def __init__(
        self,
        path: Path,
        settings: ReadSettings,
        profiles: Sequence[Profile],
        text_columns: Sequence[str],
        columns: Collection[str] | None,
        orders: DateOrders | None,
    ) -> None:
        super().__init__(settings, profiles, text_columns, columns, orders)
        self._path = path

    def batches(self, progress: Callable[[int], None]) -> Iterator[Batch]:
        found, first_rejects = False, list[Reject]()
        for piece in chain(_pieces(self._path, progress), [None]):
            rows, rejects = self.finish() if piece is None else self.read(piece)
            found, first_rejects = found or bool(rows), first_rejects or rejects
            yield rows, rejects
        if not found and (self.header is None or self._wanted is None):
            raise UserError(self._why_no_rows(first_rejects))

    def _why_no_rows(self, rejects: list[Reject]) -> str:
        if not self._state.lines.count:
            return "the file is empty"
        if any(reject.reason == "nul_bytes" for reject in rejects):
            return 'the file is binary; if it is UTF-16 without a mark, set encoding = "utf-16-le"'
        reasons = [*(each.detail for each in rejects), *(self.header.notes if self.header else ())]
        return "; ".join(["the file has no rows of numbers", *reasons])

    def _cannot_hold_more(self) -> None:
        if self._path.is_file():  # a pipe cannot be read twice
            scout = _Scout(self._settings, self._profiles, columns=())
            for piece in chain(_pieces(self._path, lambda count: None), [b"\n"]):
                scout.read(piece)
                self._state.memory.conventions.adopt(scout._state.memory.conventions)
                if not self.waiting:
                    self._release()
                    return
        super()._cannot_hold_more()


def is_newest_first(first_rows: list[Rows]) -> bool:
    """Whether most of the steps between their times go back."""
    stamps = [rows.times for rows in first_rows if rows.times is not None]
    return bool(stamps and np.sign(np.diff(np.concatenate(stamps))).sum() < 0)


def _in_time_order(batches: Iterator[Batch]) -> Iterator[Batch]:
    for batch in batches:
        if not batch[0]:
            yield batch
        elif is_newest_first(batch[0]):
            yield from _reversed(chain([batch], batches))
        else:
            yield batch
            yield from batches


class _Spooled(msgspec.Struct, array_like=True):
    times: bytes | None
    columns: dict[str, bytes]
    text: dict[str, list[str]]
    units: dict[str, str]


def _reversed(batches: Iterator[Batch]) -> Iterator[Batch]:
    """By way of a temporary file, as the rows may not fit in memory."""

    def backwards(values: Numbers) -> bytes:
        return np.asarray(values, np.float64)[::-1].tobytes()

    with tempfile.TemporaryFile() as spool:
        places = []
        for found, rejects in batches:
            for rows in found:
                spooled = _Spooled(
                    None if rows.times is None else backwards(rows.times),
                    {name: backwards(values) for name, values in rows.columns.items()},
                    {name: cells[::-1] for name, cells in rows.text.items()},
                    rows.units,
                )
                places.append((spool.tell(), spool.write(msgspec.msgpack.encode(spooled))))
            yield [], rejects
        for start, size in reversed(places):
            spool.seek(start)
            spooled = msgspec.msgpack.decode(spool.read(size), type=_Spooled)
            times = None if spooled.times is None else np.frombuffer(spooled.times).copy()
            columns: dict[str, Numbers] = {
                name: np.frombuffer(data).copy() for name, data in spooled.columns.items()
            }
            yield [Rows(times, columns, spooled.text, spooled.units)], []
