"""Any JSON: nested objects, lists of records, and lists of samples."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Literal, TypeAlias

from tauwatch.adapters.formats.records import keys
from tauwatch.adapters.formats.records.alike import Alike
from tauwatch.adapters.formats.records.block import (
    DEEPEST,
    MOST_FIELDS,
    Block,
    Object,
    Time,
    Unreadable,
    as_text,
    check_names,
    number,
    numbers,
    too_deep,
    too_many_fields,
)
from tauwatch.adapters.formats.records.clock import Clock
from tauwatch.adapters.formats.records.keys import Shape
from tauwatch.adapters.formats.rejects import quoted
from tauwatch.core.samples import ABSENT

Arrays: TypeAlias = Literal["samples", "channels"] | None

SHORTEST_BATCH = 10  # a shorter list of numbers may as well be three phases or axes


@dataclass(slots=True)
class _Record:
    """The values that share a time."""

    time: Time
    text: dict[str, str]
    step: float | None = None  # between the samples of its lists; 0 if given but unclear
    fields: dict[str, float] = field(default_factory=dict)

    def at(self, time: Time) -> "_Record":
        return _Record(time, self.text, self.step)

    def times(self, count: int) -> list[float] | None:
        """Those of a list of samples. The time of a whole batch is not that of each sample."""
        if isinstance(self.time, list):
            return self.time if len(self.time) == count else None
        if self.time is None or not (self.step or count == 1):
            return None
        start, step = self.time, self.step or 0
        return [start + index * step for index in range(count)]


class Nested:
    def __init__(
        self, clock: Clock, text_columns: tuple[str, ...], arrays: Arrays, keep_metadata: bool
    ) -> None:
        self._clock = clock
        self._text_columns = text_columns
        self._arrays = arrays
        self._shapes = keys.Shapes(clock, text_columns, keep_metadata)
        self.alike = Alike(clock, self._shapes, text_columns, self._time)
        self._blocks: list[Block] = []
        self.unclear: Unreadable | None = None  # why a part of the last document was left out

    def blocks(self, document: object) -> list[Block]:
        self.unclear = None
        self._blocks = []
        if type(document) is dict:
            shape = self._shapes.of("", document)
            self._record(document, "", shape, self._time(document, shape), None, 1)
        else:
            record = _Record(None, {})
            self._value(document, "", record, 0)
            self._close(record)
        return self._blocks

    def _record(
        self, holder: Object, path: str, shape: Shape, time: Time, outer: _Record | None, depth: int
    ) -> None:
        """An object that is a row of its own."""
        text = outer.text if outer else {}
        if self._text_columns:
            text = text | keys.text_of(holder, self._text_columns)
        if shape.keys and not shape.hints and not isinstance(time, list):
            # A time and plain numbers are by far the commonest record, and need none of the rest.
            row = []
            for key in shape.keys:
                value = holder[key]
                if type(value) is not float and (value := number(value)) is ABSENT:
                    break
                row.append((value,))
            else:
                self._blocks.append(Block(shape.names, row, None if time is None else [time], text))
                return
        record = _Record(time, text)
        self._members(holder, path, shape, record, depth)
        self._close(record)

    def _members(
        self, holder: Object, path: str, shape: Shape, record: _Record, depth: int
    ) -> None:
        if shape.dated:
            for stamp in sorted(holder):
                inner = record.at(self._clock.seconds(stamp))
                self._value(holder[stamp], path.removesuffix("/"), inner, depth)
                self._close(inner)
        skipped = [key for key in shape.hints if self._clock.hinted(holder[key]) is not None]
        if shape.step and shape.step not in skipped and list in map(type, holder.values()):
            record.step = keys.spacing(shape.step, number(holder[shape.step]))
            skipped.append(shape.step)
        for key, name in zip(shape.keys, shape.names, strict=True):
            if key not in skipped:
                self._value(holder[key], name, record, depth)

    def _value(self, value: Any, name: str, record: _Record, depth: int) -> None:
        if type(value) is not dict and type(value) is not list:
            if (sample := number(value)) is not ABSENT:
                if name in record.fields:
                    raise Unreadable("name_clash", f"two fields are named {quoted(name)}")
                if len(record.fields) == MOST_FIELDS:
                    raise too_many_fields()
                record.fields[name] = sample
        elif depth >= DEEPEST:
            raise too_deep()
        elif type(value) is dict:
            shape = self._shapes.of(_inside(name), value)
            # An inner time counts only where there is no outer one: it may be a calibration's.
            time = self._time(value, shape) if record.time is None else None
            inner = record if time is None else record.at(time)
            self._members(value, _inside(name), shape, inner, depth + 1)
            if inner is not record:
                self._close(inner)
        elif type(value) is list:
            self._list(value, name, record, depth + 1)

    def _list(self, value: list[Any], name: str, record: _Record, depth: int) -> None:
        kinds = set(map(type, value))
        if kinds == {dict}:
            self._objects(value, name, record, depth)
        elif kinds == {list}:
            self._rows(value, name, record)
        elif not name and self._starts_with_time(value):
            self._rows([value], name, record)
        elif dict in kinds or list in kinds:
            self._leave_out(name, "mixes kinds of entry")
        elif float in kinds or any(x is not None and number(x) is not ABSENT for x in value):
            self._numbers(value, kinds, name, record, depth)

    def _objects(self, objects: list[Object], name: str, record: _Record, depth: int) -> None:
        batch = _is_batch(name)
        path = _inside(name.rpartition("/")[0] if batch else name)
        check_names(set().union(*objects), path)
        stamps: Sequence[Time]
        if alike := self.alike.block(objects, path, depth + 1):
            shapes = [self._shapes.of(path, objects[0])] * len(objects)
            stamps = alike.times or [None] * len(objects)
            self._time(objects[-1], shapes[0])  # for the clock to go on from
        else:
            shapes = [self._shapes.of(path, each) for each in objects]
            stamps = list(map(self._time, objects, shapes))
        order = _oldest_first(stamps)
        labels = keys.labels_of(objects[0])
        if not set(labels).isdisjoint(self._text_columns):
            labels = []  # split_by or where tells them apart
        numeric = [key for key in shapes[0].keys if number(objects[0][key]) is not ABSENT]
        value = "v" if set(numeric) - set(shapes[0].hints) == {"v"} else "value"  # or else volts
        if labels and all(value in each and type(each.get(labels[0])) is str for each in objects):
            for index in order:
                each = objects[index]
                inner = record.at(record.time if stamps[index] is None else stamps[index])
                inner.text = record.text | keys.text_of(each, self._text_columns)
                check_names((each[labels[0]],), path)
                self._value(each[value], path + each[labels[0]], inner, depth + 1)
                self._close(inner)
        elif not (batch or stamps[0] is not None or self._arrays == "samples"):
            self._channels(objects, name, record, depth)
        elif label := _mixed_by(labels, objects, stamps):
            self._leave_out(name, f'holds several series; set split_by = "{label}"')
        elif alike and (alike.times or record.time is None):
            alike.text = {**record.text, **(alike.text or {})}
            self._blocks.append(alike if order.step > 0 else alike.backwards())
        else:
            spread = record.times(len(objects))
            for index in order:
                time = spread[index] if stamps[index] is None and spread else stamps[index]
                self._record(objects[index], path, shapes[index], time, record, depth + 1)

    def _numbers(
        self, values: list[Any], kinds: set[type], name: str, record: _Record, depth: int
    ) -> None:
        if isinstance(record.time, list) and len(record.time) != len(values):
            self._leave_out(name, f"has {len(values)} values for {len(record.time)} times")
        elif not isinstance(record.time, list) and (
            self._arrays == "channels" or (not self._arrays and keys.CHANNELS.search(name))
        ):
            self._channels(values, name, record, depth)
        elif self._holds_samples(name, record, len(values)):
            self._add(
                (name,), [numbers(values, math.nan, kinds)], record.times(len(values)), record
            )
        else:
            self._leave_out(
                name, 'may hold samples or channels; set arrays = "samples" or "channels"'
            )

    def _rows(self, rows: list[list[Any]], name: str, record: _Record) -> None:
        """A list of lists, each of which may start with its time."""
        width = len(rows[0])
        if width > MOST_FIELDS:
            raise too_many_fields()
        if len(set(map(len, rows))) > 1:
            self._leave_out(name, "has rows of unequal length")
            return
        first = int(self._starts_with_time(rows[0]))
        if not (first or self._holds_samples(name, record, len(rows))):
            self._leave_out(name, 'may not hold samples; if it does, set arrays = "samples"')
            return
        columns = list(map(list, zip(*rows, strict=True)))
        times = self._clock.each(columns[0]) if first else record.times(len(rows))
        names = tuple(f"{_inside(name)}{index}" for index in range(first, width))
        values = list(map(numbers, columns[first:]))
        if any(value is not ABSENT for column in values for value in column):
            self._add((name,) if len(names) == 1 else names, values, times, record)

    def _holds_samples(self, name: str, record: _Record, count: int) -> bool:
        told = self._arrays == "samples" or record.step is not None or isinstance(record.time, list)
        return told or _is_batch(name) or count == 1 or count >= SHORTEST_BATCH

    def _channels(self, values: list[Any], name: str, record: _Record, depth: int) -> None:
        for index, value in enumerate(values):
            self._value(value, f"{_inside(name)}{index}", record, depth)

    def _starts_with_time(self, row: list[Any]) -> bool:
        hinted = self._clock.hinted
        return len(row) > 1 and type(hinted(row[0])) is float and hinted(row[1]) is None

    def _time(self, holder: Object, shape: Shape) -> Time:
        clock = self._clock
        if clock.columns is not None:
            parts = [] if clock.off else [keys.find(holder, name) for name in clock.columns]
            if not parts or None in parts:
                return None
            return clock.read(parts[0] if len(parts) == 1 else " ".join(map(as_text, parts)))
        if len(shape.times) == 1:
            return clock.read(holder[shape.times[0]])
        if shape.times:
            return clock.best([holder[key] for key in shape.times])
        for key in shape.hints:
            if (time := clock.hinted(holder[key])) is not None:
                return time
        for key in shape.heads:
            if type(head := holder[key]) is dict:
                found = [head[each] for each in self._shapes.of(f"{key}/", head).times]
                return clock.best(found)
        return None

    def _close(self, record: _Record) -> None:
        if record.fields:
            time = max(record.time) if isinstance(record.time, list) else record.time
            times = None if time is None else [time]
            self._add(tuple(record.fields), list(zip(record.fields.values())), times, record)

    def _add(
        self,
        names: tuple[str, ...],
        columns: Sequence[Sequence[float]],
        times: list[float] | None,
        record: _Record,
    ) -> None:
        check_names(names)
        block = Block(names, columns, times, record.text)
        if len(columns[0]) > 1:
            block.apart = True
            if times and _oldest_first(times).step < 0:
                block = block.backwards()
        self._blocks.append(block)

    def _leave_out(self, name: str, why: str) -> None:
        self.unclear = Unreadable("unclear_list", f"the list {quoted(name or '[…]')} {why}")


def _inside(name: str) -> str:
    return f"{name}/" if name else ""


def _is_batch(name: str) -> bool:
    return not name or name.rpartition("/")[2].lower() in keys.BATCH


def _oldest_first(times: Sequence[Time]) -> range:
    falling = len(times) > 1 and all(
        isinstance(one, float) and isinstance(next_one, float) and one > next_one
        for one, next_one in pairwise(times)
    )
    return range(len(times))[:: -1 if falling else 1]


def _is_serial(ids: set[str]) -> bool:
    """Whether these are numbers or random ids, as records have, and not the names of sensors."""
    return all(re.fullmatch(r"\d+|[\da-f-]{20,}", each) for each in ids)


def _mixed_by(labels: list[str], objects: list[Object], stamps: Sequence[Time]) -> str | None:
    """The key that shows the objects to be of several sensors. An id may just count records."""
    for label in labels:
        values = {str(each.get(label)) for each in objects}
        counts = label == "id" and len(values) == len(objects) == len(set(map(str, stamps)))
        if len(values) > 1 and not (counts and _is_serial(values)):
            return label
    return None
