"""The times of a block of rows, in seconds since 1970."""

import math
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache

import msgspec
import numpy as np

from tauwatch.adapters.formats import stamps, times
from tauwatch.adapters.formats.blocks import Block
from tauwatch.adapters.formats.cells import Spelling
from tauwatch.adapters.formats.dialects import UNCLEAR_ZONE
from tauwatch.adapters.formats.stamps import DAY, MICROS
from tauwatch.adapters.formats.time_columns import Part, TimeColumns
from tauwatch.core.samples import Flags, Floats

_NUMBERS = Spelling()
_READABLE = (-3e10, 3.2e10)  # about the years 1000 to 3000
_UNITS = {
    "hour": (3600, 24),
    "minute": (60, 60),
    "second": (1, 61),
    "millisecond": (1e-3, 1e3),
    "nanosecond": (1e-9, 1e9),
}
_ZONE_STEP = 900  # offsets change on a quarter of an hour


class Recent(msgspec.Struct, kw_only=True):
    """The last time read and the step to it, which tell the two halves of a repeated hour apart."""

    time: float = math.nan
    step: float = math.nan


def read_times(block: Block, plan: TimeColumns, day_first: bool | None, recent: Recent) -> Floats:
    """NaN for a row whose time cannot be read."""
    with np.errstate(all="ignore"):
        seconds, in_utc = _as_written(block, plan, day_first)
        for column, part in plan.added.items():
            seconds += _seconds_in(block.numbers(column, _NUMBERS), part)
        seconds[~((seconds > _READABLE[0]) & (seconds < _READABLE[1]))] = math.nan
    zone = times.zone(plan.zone or "UTC")
    return seconds if zone is UTC else _from_local(seconds, in_utc, zone, recent)


def _seconds_in(count: Floats, part: Part) -> Floats:
    if part in _UNITS:
        unit, most = _UNITS[part]
        return np.where((count >= 0) & (count <= most), count * unit, math.nan)
    if part == "hhmm":
        return _seconds_in(count // 100, "hour") + _seconds_in(count % 100, "minute")
    return _seconds_in(count // 100, "hhmm") + _seconds_in(count % 100, "second")


def _as_written(
    block: Block, plan: TimeColumns, day_first: bool | None
) -> tuple[Floats, Flags | bool]:
    if plan.kind == "text":
        return _from_text(block, plan, day_first)
    count = block.numbers(plan.columns[0], _NUMBERS)
    if plan.kind == "epoch":
        return _from_epoch(count), True
    if plan.kind in times.COUNTS:
        origin, unit = times.COUNTS[plan.kind]
        wall = (count - origin) * unit
        return np.where(count > 0, wall if unit == 1 else np.round(wall, 3), math.nan), False
    rest = [block.numbers(column, _NUMBERS) for column in plan.columns[1:]]
    if plan.kind == "month":
        rest.append(np.ones_like(count))
    return _from_calendar(count, rest[0] if len(rest) > 1 else None, rest[-1]), False


def _from_text(
    block: Block, plan: TimeColumns, day_first: bool | None
) -> tuple[Floats, Flags | bool]:
    if plan.pattern is None and (quick := block.micros(plan.columns, day_first)):
        return quick[0] / MICROS, quick[1]
    texts = block.text(plan.columns)
    if plan.zone is None and UNCLEAR_ZONE.search("\n".join(texts)):
        texts = ["" if UNCLEAR_ZONE.search(text) else text for text in texts]
    if plan.pattern is None:
        found = [stamps.parse(text, day_first) for text in texts]
    else:
        found = [stamps.parse_as(text, plan.pattern) for text in texts]
    micros, in_utc = zip(*(stamp or (math.nan, False) for stamp in found), strict=True)
    return np.array(micros, np.float64) / MICROS, np.array(in_utc)


def _from_epoch(count: Floats) -> Floats:
    seconds = np.full(len(count), math.nan)
    for ticks in times.TICKS_PER_SECOND:
        within = (count >= times.EPOCH_RANGE[0] * ticks) & (count < times.EPOCH_RANGE[1] * ticks)
        np.divide(count, ticks, out=seconds, where=within)
        if within.all():
            break
    return seconds


def _from_calendar(year: Floats, month: Floats | None, day: Floats) -> Floats:
    """Without a month, `day` is the day of the year and may have a fraction."""
    year = np.where(year < 69, year + 2000, np.where(year < 100, year + 1900, year))
    first = np.ones_like(year) if month is None else month
    good = (year >= 1000) & (year < 3000) & (year % 1 == 0) & np.isin(first, range(1, 13))
    months = np.where(good, (year - 1970) * 12 + first - 1, 0).astype(np.int64)
    start, end = (
        (months + ahead).astype("datetime64[M]").astype("datetime64[D]").astype(np.float64)
        for ahead in (0, 12 if month is None else 1)
    )
    good &= (day >= 1) & (start + day - 1 < end)
    return np.where(good, (start + day - 1) * DAY, math.nan)


@lru_cache(maxsize=256)
def _offsets(zone: tzinfo, quarter: float) -> tuple[float, float]:
    """Seconds ahead of UTC: the two differ where clocks skip or repeat this quarter of an hour."""
    wall = datetime(1970, 1, 1) + timedelta(seconds=quarter * _ZONE_STEP)
    first, second = (zone.utcoffset(wall.replace(fold=fold)) or timedelta() for fold in (0, 1))
    return first.total_seconds(), second.total_seconds()


def _from_local(wall: Floats, in_utc: Flags | bool, zone: tzinfo, recent: Recent) -> Floats:
    readable = ~np.isnan(wall)
    if not readable.any():
        return wall
    quarters, which = np.unique(wall[readable] // _ZONE_STEP, return_inverse=True)
    offsets = np.array([_offsets(zone, quarter) for quarter in quarters.tolist()])[which]
    offsets[np.broadcast_to(in_utc, wall.shape)[readable]] = 0
    before = [recent.time - recent.step, recent.time]
    seconds = np.concatenate([before, wall[readable] - offsets[:, 0]])
    repeat = offsets[:, 0] - offsets[:, 1]
    for row in np.flatnonzero(repeat > 0).tolist():
        earlier, previous, first = seconds[row : row + 3].tolist()
        seconds[row + 2] = times.pick_repeated(
            first, first + repeat[row], previous, previous - earlier
        )
    recent.time, recent.step = float(seconds[-1]), float(seconds[-1] - seconds[-2])
    wall[readable] = seconds[2:]
    return wall
