"""Influx line protocol: `measurement,tag=value field=1.5,other=2i 1700000000000000000`."""

import re
from functools import lru_cache

from tauwatch.adapters.formats.records.block import NUMBER, Block, Unreadable, check_names
from tauwatch.adapters.formats.records.clock import Clock
from tauwatch.adapters.formats.rejects import quoted
from tauwatch.adapters.formats.times import is_bookkeeping

# Possessive throughout, so that the time is linear in any line.
_KEY = r"(?:[^\\,= ]++|\\.)++"
_VALUE = r'"(?:[^\\"]++|\\.)*+"|[^", =]++'
_LINE = re.compile(
    rf"(?P<measurement>(?:[^\\, ]++|\\.)++)(?P<tags>(?:,{_KEY}={_KEY})*+) ++"
    rf"(?P<fields>{_KEY}=(?:{_VALUE})(?:,{_KEY}=(?:{_VALUE}))*+)(?: ++(?P<time>-?[0-9]{{1,19}}+))?"
)
_TAG = re.compile(rf",({_KEY})=({_KEY})")
_FIELD = re.compile(rf"({_KEY})=({_VALUE})")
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
        digits = value[:-1] if value[-1] in "iu" else value
        if NUMBER.fullmatch(digits):
            if key in text_columns:
                text[key] = digits
            else:
                fields[key] = float(digits)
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
    return Block(names, ([fields[key] for key in feeds],), times, text, None, series)


@lru_cache(maxsize=1024)
def _series(measurement: str, tags: str) -> tuple[str, dict[str, str]]:
    pairs = sorted((_unescaped(key), _unescaped(value)) for key, value in _TAG.findall(tags))
    return "/".join([_unescaped(measurement), *map("=".join, pairs), ""]), dict(pairs)


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(r"\1", text) if "\\" in text else text
