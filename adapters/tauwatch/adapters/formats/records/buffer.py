"""Gathers decoded records into tables."""

import json
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest

import msgspec

from tauwatch.adapters.formats.records import campbell, line_protocol, senml
from tauwatch.adapters.formats.records.block import Block, Unreadable, check_names, too_deep
from tauwatch.adapters.formats.records.clock import Clock
from tauwatch.adapters.formats.records.nested import Arrays, Nested
from tauwatch.adapters.formats.settings import ReadSettings
from tauwatch.core.samples import ABSENT, Numbers, Rows

MOST_TOPICS = 20_000  # whose last time is remembered
HALF_HOUR = 1800  # a topic's first time is taken to be no older than this, if that is in doubt
SPARSEST = 4  # a table is at most this many times wider than any of its records

_decode_json = msgspec.json.Decoder().decode
_UNQUOTED = re.compile(r'"(?:[^"\\]++|\\.)*+"?|(-?\b(?:nan|inf)\b)', re.IGNORECASE)
_NEXT_RECORD = re.compile(r"\}[ \r]*+\n\s*+\{")


@dataclass(slots=True)
class Table:
    topic: str
    rows: Rows
    arrived: list[float] | None  # for each row, where the rows carry no time


class _Run:
    """Consecutive records of one series, which become one table."""

    __slots__ = ("names", "narrowest", "rows", "text", "timed", "times", "topic", "units")

    def __init__(self, topic: str, first: Block) -> None:
        self.topic = topic
        self.names = first.names
        self.narrowest = len(first.names)
        self.timed = first.times is not None
        self.units = first.units or {}
        self.text: dict[str, list[str]] = {name: [] for name in first.text or ()}
        self.rows: list[Sequence[float]] = []
        self.times: list[float] = []

    def add(self, block: Block, arrived: float) -> bool:
        """False if the block does not belong in this table."""
        if self.timed is (block.times is None):
            return False
        text = block.text
        if (text or self.text) and self.text.keys() != (text or {}).keys():
            return False
        if block.names == self.names:
            self.rows += block.rows
        elif not self._widen(block):
            return False
        self.times += block.times or [arrived] * len(block.rows)
        if text:
            for name, cells in self.text.items():
                cells += [text[name]] * len(block.rows)
        return True

    def _widen(self, block: Block) -> bool:
        narrowest = min(self.narrowest, len(block.names))
        if len(block.rows) > 1 or len(self.names) > SPARSEST * narrowest:
            return False
        names = tuple(dict.fromkeys(self.names + block.names))
        if len(names) > SPARSEST * narrowest:
            return False
        self.names, self.narrowest = names, narrowest
        self.units = self.units | (block.units or {})
        values = dict(zip(block.names, block.rows[0], strict=True))
        self.rows.append([values.get(name, ABSENT) for name in names])
        return True

    def table(self) -> Table:
        cells = map(list, zip_longest(*self.rows, fillvalue=ABSENT))
        columns: dict[str, Numbers] = dict(zip(self.names, cells, strict=True))
        rows = Rows(self.times if self.timed else None, columns, self.text, self.units)
        return Table(self.topic, rows, None if self.timed else self.times)


class Records:
    """Decodes records one by one, and gives them as tables.

    The `add` methods return whether the record held a number, and raise `Unreadable` for one that
    is bad. Nothing of that is kept, except the rest of a document with an `unclear_list`.
    """

    def __init__(
        self,
        settings: ReadSettings,
        text_columns: Sequence[str] = (),
        *,
        arrays: Arrays = None,
        keep_metadata: bool = False,
    ) -> None:
        self.clock = Clock(settings)
        self.previous: dict[str, float] = {}  # each topic's last time, in a zone that is set
        self._text_columns = tuple(text_columns)
        self._nested = Nested(self.clock, self._text_columns, arrays, keep_metadata)
        self._open: dict[str | tuple[str, str], _Run] = {}
        self._tables: list[_Run | Table] = []

    def add_json(self, data: bytes | str, topic: str = "", arrived: float = -math.inf) -> bool:
        try:
            document = _decode_json(data)
        except (ValueError, RecursionError):
            document = _decode_loosely(data)
        if self.clock.zoned:
            self.turn_to(topic, arrived)
        if type(document) is list and senml.is_senml(document):
            return self.add(senml.blocks(document, self._text_columns), topic, arrived)
        if type(document) is dict and campbell.is_campbell(document):
            blocks = campbell.blocks(document, self.clock, self._text_columns)
            return self.add(blocks, topic, arrived)
        found = self.add(self._nested.blocks(document), topic, arrived)
        if self._nested.unclear:
            raise self._nested.unclear
        return found

    def add_line_protocol(self, text: str, topic: str = "", arrived: float = -math.inf) -> bool:
        lines = (line.strip() for line in text.split("\n"))
        blocks = (
            line_protocol.block(line, self.clock, self._text_columns)
            for line in lines
            if line and line[0] != "#"
        )
        return self.add([block for block in blocks if block], topic, arrived)

    def turn_to(self, topic: str, arrived: float) -> None:
        """Have the clock read local times as this topic's next ones."""
        self.clock.previous = self.previous.get(topic, arrived - HALF_HOUR)

    def add(self, blocks: list[Block], topic: str, arrived: float) -> bool:
        if len(blocks) > 1:
            check_names(set().union(*{block.names for block in blocks}))
        for block in blocks:
            key = (topic, block.series) if block.series else topic
            run = self._open.get(key)
            if run is None or not run.add(block, arrived):
                run = self._open[key] = _Run(topic, block)
                run.add(block, arrived)
                self._tables.append(run)
        if self.clock.zoned and blocks and blocks[-1].times:
            if len(self.previous) > MOST_TOPICS:
                self.previous.clear()
            self.previous[topic] = blocks[-1].times[-1]
        return bool(blocks)

    def add_rows(self, rows: Rows, topic: str, arrived: float) -> None:
        """A table that was read by other means, in its place among the rest."""
        self._open.pop(topic, None)
        count = len(next(iter(rows.columns.values())))
        self._tables.append(Table(topic, rows, [arrived] * count if rows.times is None else None))

    def take(self) -> list[Table]:
        """All that was added since the last call, in order for each column."""
        tables = [each.table() if isinstance(each, _Run) else each for each in self._tables]
        self._open, self._tables = {}, []
        return tables


def _decode_loosely(data: bytes | str) -> object:
    """Strict JSON lacks the NaN of Python, the nan of C, and records one to a line."""
    try:
        text = data if isinstance(data, str) else data.decode()
        text, joins = _NEXT_RECORD.subn("},{", text)
        text = f"[{text}]" if joins else text
        with suppress(json.JSONDecodeError):
            return json.loads(text)
        return json.loads(_UNQUOTED.sub(lambda found: "NaN" if found[1] else found[0], text))
    except RecursionError:
        raise too_deep() from None
    except UnicodeError:
        raise Unreadable("bad_encoding", "it is not UTF-8 text") from None
    except ValueError as error:
        raise Unreadable("bad_json", f"it is not JSON: {error}") from None
