"""Influx line protocol: `measurement,tag=value field=1.5,other=2i 1700000000000000000`."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import compress, repeat
from typing import Any

from tauwatch.adapters.formats.records.block import (
    FEWEST_ALIKE,
    NUMBER,
    Block,
    Known,
    Unreadable,
    check_names,
    join,
)
from tauwatch.adapters.formats.records.clock import Clock
from tauwatch.adapters.formats.rejects import quoted
from tauwatch.adapters.formats.times import is_bookkeeping

# Possessive throughout, so that the time is linear in any line.
_KEY = r"(?:[^\\,= ]++|\\.)++"
_TEXT = r'"(?:[^\\"]++|\\.)*+"'
_VALUE = rf'{_TEXT}|[^", =]++'
_TIME = r"-?[0-9]{1,19}+"
_HEAD = re.compile(rf"(?P<measurement>(?:[^\\, ]++|\\.)++)(?P<tags>(?:,{_KEY}={_KEY})*+)")
_LINE = re.compile(
    rf"{_HEAD.pattern} ++"
    rf"(?P<fields>{_KEY}=(?:{_VALUE})(?:,{_KEY}=(?:{_VALUE}))*+)(?: ++(?P<time>{_TIME}))?"
)
_TAG = re.compile(rf",({_KEY})=({_KEY})")
_FIELD = re.compile(rf"({_KEY})=({_VALUE})")
_FIELD_NUMBER = re.compile(rf"((?ai:{NUMBER.pattern}))[iu]?")
_ESCAPE = re.compile(r'\\([,= "\\])')
_BOOLEANS = {"t": "true", "true": "true", "f": "false", "false": "false"}


def is_line_protocol(line: str) -> bool:
    """`T=21.5 H=40` is valid too, but would make a new feed of each temperature."""
    parts = _LINE.fullmatch(line.strip())
    return parts is not None and "=" not in parts["measurement"]


def block(line: str, clock: Clock, text_columns: tuple[str, ...]) -> Block | None:
    """The line's numbers, named `MEASUREMENT/TAG=VALUE/FIELD`, if it has any."""
    parts = _LINE.fullmatch(line)
    if parts is None:
        raise Unreadable("bad_line_protocol", f"{quoted(line)} is not line protocol")
    check_names((line[: parts.end("tags")],))
    series, tags = _series(parts["measurement"], parts["tags"])
    text = {key: tags[key] for key in text_columns if key in tags}
    fields = {}
    for escaped, value in _FIELD.findall(parts["fields"]):
        key = _unescaped(escaped)
        if digits := _FIELD_NUMBER.fullmatch(value):
            if key in text_columns:
                text[key] = digits[1]
            else:
                fields[key] = float(digits[1])
        elif value[0] != '"' and value.lower() not in _BOOLEANS:
            raise Unreadable("bad_line_protocol", f"{quoted(value)} is not a field's value")
        elif key in text_columns:
            text[key] = _BOOLEANS.get(value.lower()) or _unescaped(value[1:-1])
    check_names(fields)
    feeds = [key for key in fields if not is_bookkeeping(key)]
    if not feeds:
        return None
    names = tuple(series + key for key in feeds)
    times = clock.each([int(parts["time"])]) if parts["time"] and not clock.off else None
    return Block(names, [(fields[key],) for key in feeds], times, text, None, series)


def ahead(lines: Sequence[str], clock: Clock, text_columns: tuple[str, ...]) -> list[Known]:
    """One block for all the lines of a series where they are alike; None for the other lines."""
    found: list[Known] = [None] * len(lines)
    if len(lines) < FEWEST_ALIKE:
        return found
    heads: dict[str, list[int]] = defaultdict(list)
    for place, line in enumerate(lines):
        head = line.partition(" ")[0]
        heads[whole[0] if "\\" in head and (whole := _HEAD.match(line)) else head].append(place)
    if max(map(len, heads.values())) < FEWEST_ALIKE:
        return found
    series = [_series(*parts.groups())[0] for parts in map(_HEAD.fullmatch, heads) if parts]
    if len(set(series)) < len(series):
        return found  # one series in two spellings, whose lines must stay in order
    for head, places in heads.items():
        if len(places) >= FEWEST_ALIKE:
            alike = _alike([lines[place] for place in places], len(head), clock, text_columns)
            if alike:
                join(found, places, alike)
    return found


def _alike(
    lines: list[str], head: int, clock: Clock, text_columns: tuple[str, ...]
) -> Block | None:
    """The first line's block, with the rows of all, if they differ from it only in their values."""
    parts = _LINE.fullmatch(lines[0])
    if parts is None:
        return None
    fields = _FIELD.findall(parts["fields"])
    keys = [_unescaped(key) for key, _ in fields]
    if len(set(keys)) < len(keys) or not set(keys).isdisjoint(text_columns):
        return None
    kinds = tuple((key, bool(_FIELD_NUMBER.fullmatch(value))) for key, value in fields)
    rows: list[Any] = list(map(_pattern(kinds, bool(parts["time"])).fullmatch, lines, repeat(head)))
    if None in rows:
        return None
    *columns, stamps = zip(*map(re.Match.groups, rows), strict=True)
    times = clock.column(list(map(int, stamps))) if parts["time"] and not clock.off else None
    if parts["time"] and not clock.off and not times:
        return None
    with suppress(Unreadable):
        if first := block(lines[0], clock, text_columns):
            numeric = compress(keys, (is_number for _, is_number in kinds))
            cells = {first.series + key: each for key, each in zip(numeric, columns, strict=True)}
            first.columns = [list(map(float, cells[name])) for name in first.names]
            first.times = times
            return first
    return None


@lru_cache(maxsize=256)
def _pattern(fields: tuple[tuple[str, bool], ...], timed: bool) -> re.Pattern[str]:
    """What follows the tags, for keys that hold numbers or do not. Its last group is the time."""
    other = rf"(?:{_TEXT}|(?ai:{'|'.join(_BOOLEANS)}))"
    cells = (f"{re.escape(key)}={_FIELD_NUMBER.pattern if x else other}" for key, x in fields)
    return re.compile(" ++" + ",".join(cells) + (f" ++({_TIME})" if timed else "()"))


@lru_cache(maxsize=1024)
def _series(measurement: str, tags: str) -> tuple[str, dict[str, str]]:
    pairs = sorted((_unescaped(key), _unescaped(value)) for key, value in _TAG.findall(tags))
    return "/".join([_unescaped(measurement), *map("=".join, pairs), ""]), dict(pairs)


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(r"\1", text) if "\\" in text else text
