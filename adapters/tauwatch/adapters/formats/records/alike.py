"""Many JSON objects of one shape, a column at a time.

Only the speed differs from `Nested`, to which anything irregular is left.
"""

from collections.abc import Callable, Sequence
from itertools import chain, repeat
from typing import Any

from tauwatch.adapters.formats.records import campbell, keys
from tauwatch.adapters.formats.records.block import (
    DEEPEST,
    FEWEST_ALIKE,
    Block,
    Object,
    Time,
    Unreadable,
    check_names,
    number,
    numbers,
)
from tauwatch.adapters.formats.records.clock import Clock
from tauwatch.adapters.formats.records.keys import Shape
from tauwatch.core.samples import ABSENT


class _Unlike(Exception):
    """These must be read one by one."""


class Alike:
    def __init__(
        self,
        clock: Clock,
        shapes: keys.Shapes,
        text_columns: tuple[str, ...],
        time_of: Callable[[Object, Shape], Time],
    ) -> None:
        self._clock, self._shapes = clock, shapes
        self._text_columns, self._time_of = text_columns, time_of

    def block(self, objects: Sequence[Object], path: str = "", depth: int = 1) -> Block | None:
        """A row for each object, if each gives just that, with the same fields."""
        if len(objects) < FEWEST_ALIKE or not campbell.KEYS.isdisjoint(objects[0]):
            return None
        fields: dict[str, list[float]] = {}
        try:
            times = self._collect(objects, path, depth, fields, timed=False)
            check_names(fields)
            wanted = self._text_columns
            text = _columns([keys.text_of(each, wanted) for each in objects]) if wanted else None
        except (_Unlike, Unreadable):
            return None
        return Block(tuple(fields), list(fields.values()), times, text) if fields else None

    def _collect(
        self,
        objects: Sequence[Object],
        path: str,
        depth: int,
        fields: dict[str, list[float]],
        timed: bool,
    ) -> list[float] | None:
        """Add their numbers to `fields`, and give their times unless an outer object has them."""
        first, shape = objects[0], self._shapes.of(path, objects[0])
        lists = (first[key] for key in (*shape.times, *shape.keys) if type(first[key]) is list)
        if any(_samples(each[:1]) for each in lists):
            raise _Unlike  # before any work is spent on them
        columns = _columns(objects)
        if shape.dated or (shape.step and list in map(type, chain(*columns.values()))):
            raise _Unlike
        hinted = {key: self._hinted(columns[key]) for key in shape.hints}
        times = None if timed else self._times(objects, columns, shape, hinted)
        timed = timed or times is not None
        for key, name in zip(shape.keys, shape.names, strict=True):
            if hinted.get(key):
                continue
            kinds = set(map(type, values := columns[key]))
            if kinds == {dict} and depth < DEEPEST and name:
                if self._collect(values, f"{name}/", depth + 1, fields, timed):
                    raise _Unlike
            elif kinds == {list} and depth < DEEPEST and name:
                if _samples(list(chain.from_iterable(values))):
                    raise _Unlike
            elif samples := _samples(values, kinds):
                if name in fields:
                    raise _Unlike
                fields[name] = samples
        return times

    def _times(
        self,
        objects: Sequence[Object],
        columns: dict[str, list[Any]],
        shape: Shape,
        hinted: dict[str, list[float] | None],
    ) -> list[float] | None:
        named = self._clock.columns or shape.times
        if self._clock.off or not (named or shape.heads):
            return next(filter(None, hinted.values()), None)
        quick = self._clock.column(columns.get(named[0], [])) if len(named) == 1 else None
        return quick or self._one_by_one(self._time_of, objects, repeat(shape))

    def _hinted(self, values: list[Any]) -> list[float] | None:
        if self._clock.zoned and not {int, float}.issuperset(map(type, values)):
            raise _Unlike
        return self._clock.column(values) or self._one_by_one(self._clock.hinted, values)

    def _one_by_one(self, read: Callable[..., Time], *arguments: Any) -> list[float] | None:
        """The times, or None if none has one. A local time may depend on the records before it."""
        clock, previous = self._clock, self._clock.previous
        try:
            times: list[Any] = list(map(read, *arguments))
        finally:
            clock.previous = previous
        kinds = set(map(type, times))
        if kinds == {type(None)}:
            return None
        if kinds != {float} or clock.zoned:
            raise _Unlike
        return times


def _columns(objects: Sequence[Object]) -> dict[str, list[Any]]:
    names = list(objects[0])
    if list(chain.from_iterable(objects)) != names * len(objects):
        raise _Unlike
    cells = list(chain.from_iterable(map(dict.values, objects)))
    return {name: cells[place :: len(names)] for place, name in enumerate(names)}


def _samples(values: list[Any], kinds: set[type] | None = None) -> list[float] | None:
    """Of values that are all samples, or None if none is."""
    if kinds and kinds <= {str, bool} and all(number(each) is ABSENT for each in set(values)):
        return None  # text mostly repeats
    samples = numbers(values, ABSENT, kinds)
    if samples is values:
        return samples
    absent = samples.count(ABSENT)
    if 0 < absent < len(values) or not {dict, list}.isdisjoint(map(type, values)):
        raise _Unlike
    return None if absent else samples
