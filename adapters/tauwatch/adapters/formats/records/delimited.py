"""Rows of delimited text without a header, and bare numbers."""

import csv
import re

from tauwatch.adapters.formats.records.block import (
    NUMBER,
    Block,
    Unreadable,
    check_names,
    number,
    quoted,
)
from tauwatch.adapters.formats.records.clock import TIME_OF_DAY, Clock
from tauwatch.adapters.formats.settings import ReadSettings
from tauwatch.adapters.formats.times import is_bookkeeping, is_time_name
from tauwatch.core.samples import ABSENT, BLANK

_DECIMAL_COMMA = re.compile(r"[+-]?[0-9]+,[0-9]+")
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(?![\d.])")


class Delimited:
    def __init__(
        self,
        settings: ReadSettings,
        columns: tuple[str, ...],
        clock: Clock,
        text_columns: tuple[str, ...],
    ) -> None:
        self._settings = settings
        self._columns = columns
        self._clock = clock
        self._text_columns = text_columns

    def is_row(self, line: str) -> bool:
        """Whether the line holds values, and is neither a header nor a remark."""
        cells = self._cells(line)
        if self._columns:
            return cells != list(self._columns)
        if len(cells) > 1 and self._delimiter(line) == " ":
            return all(map(_is_value, cells))
        return _is_value(cells[0]) or (len(cells) > 1 and all(map(_is_value, cells[1:])))

    def blocks(self, lines: list[str]) -> list[Block]:
        rows = [self._cells(line) for line in lines]
        names = self._columns or self._numbered(rows[0])
        for line, cells in zip(lines, rows, strict=True):
            if len(cells) != len(names):
                why = f"{quoted(line)} has {len(cells)} cells, not {len(names)}"
                raise Unreadable("cell_count", why)
        timed = [name for name in names if is_time_name(name)]
        if self._clock.columns is not None:
            timed = [name for name in self._clock.columns if name in names]
        feeds = [name for name in names if not (is_bookkeeping(name) or name in timed)]
        found = []
        for cells in rows:
            row = dict(zip(names, cells, strict=True))
            values = {name: number(row[name]) if row[name] else BLANK for name in feeds}
            values = {name: value for name, value in values.items() if value is not ABSENT}
            if values:
                time = self._clock.best([row[name] for name in timed])
                times = [time] if isinstance(time, float) else None
                text = {name: row[name] for name in self._text_columns if name in row}
                found.append(Block(tuple(values), [list(values.values())], times, text))
        return found

    def _numbered(self, cells: list[str]) -> tuple[str, ...]:
        """A lone value takes the topic's name; several are told apart by their places."""
        times = []
        if len(cells) > 1 and self._clock.columns is None:
            if _DATE.match(cells[0]):
                times = ["date", "time"] if TIME_OF_DAY.fullmatch(cells[1]) else ["time"]
            elif self._clock.hinted(cells[0]) and not self._clock.hinted(cells[1]):
                times = ["time"]
        if len(cells) == len(times) + 1:
            return (*times, "")
        return (*times, *(f"column{place + 1}" for place in range(len(times), len(cells))))

    def _delimiter(self, line: str) -> str:
        marks = "\t;" if self._settings.decimal == "," else "\t;,"
        return self._settings.delimiter or next((mark for mark in marks if mark in line), " ")

    def _cells(self, line: str) -> list[str]:
        settings, delimiter = self._settings, self._delimiter(line)
        told = self._columns or settings.delimiter or settings.decimal
        if not told and _DECIMAL_COMMA.fullmatch(line):
            raise Unreadable(
                "unclear_comma",
                f'{quoted(line)} may be one number or two; set decimal = "," or delimiter = ","',
            )
        try:
            cells = (
                line.split() if delimiter == " " else next(csv.reader([line], delimiter=delimiter))
            )
        except csv.Error as error:
            raise Unreadable("bad_csv", f"it is not CSV: {error}") from None
        check_names(cells)
        cells = [cell.strip() for cell in cells]
        if delimiter != "," and settings.decimal != "." and "," in line:
            cells = [_with_point(cell) for cell in cells]
        return cells


def _with_point(cell: str) -> str:
    return cell.replace(",", ".") if NUMBER.fullmatch(cell.replace(",", ".")) else cell


def _is_value(cell: str) -> bool:
    return any(each.match(cell) for each in (_DATE, TIME_OF_DAY)) or bool(NUMBER.fullmatch(cell))
