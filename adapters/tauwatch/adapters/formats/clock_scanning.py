"""A kernel that reads the usual times of day as `stamps.parse` would, and declines all others."""

from typing import Any

import numpy as np

from tauwatch.adapters.formats.scanning import Bounds, Bytes
from tauwatch.core.jit import kernel
from tauwatch.core.samples import Floats

SPACE, PLUS, COMMA, MINUS, POINT, ZERO, COLON = b" +,-.0:"
LETTER_A, LETTER_C, LETTER_M, LETTER_P, LETTER_T, LETTER_U, LETTER_Z = b"ACMPTUZ"
_SHORTEST_DATE, _LONGEST_FRACTION = 6, 20
_NO_NUMBER, _UNUSUAL = 100, -1
_signed: Any = np.int64
_PLACES = np.array([100_000, 10_000, 1000, 100, 10, 1, 0])


@kernel
def _byte(data: Bytes, at: int, stop: int) -> Any:
    return np.int64(data[np.uint64(at)]) if at < stop else 0


@kernel
def _is_digit(byte: int) -> Any:
    return np.uint64(byte - ZERO) < np.uint64(10)


@kernel
def _two_digits(data: Bytes, at: int, stop: int) -> Any:
    tens, ones = _byte(data, at, stop), _byte(data, at + 1, stop)
    return 10 * (tens - ZERO) + ones - ZERO if _is_digit(tens) & _is_digit(ones) else _NO_NUMBER


@kernel
def _fraction(data: Bytes, start: int, stop: int) -> tuple[int, int]:
    """Its microseconds, and where it stops."""
    at, micros = start, 0
    while _is_digit(_byte(data, at, stop)):
        micros += (_byte(data, at, stop) - ZERO) * _PLACES[np.uint64(min(at - start, 6))]
        at += 1
    return micros, at if 0 < at - start <= _LONGEST_FRACTION else _UNUSUAL


@kernel
def _ending(data: Bytes, start: int, stop: int, hours: int) -> tuple[int, bool, int]:
    """Of AM, PM or a zone: the minutes that it adds, whether it gives UTC, and where it stops."""
    at = start + (_byte(data, start, stop) == SPACE)
    first, second = _byte(data, at, stop), _byte(data, at + 1, stop)
    if first in (LETTER_A, LETTER_P) and second == LETTER_M and hours <= 12:
        return 720 * ((first == LETTER_P) - hours // 12), False, at + 2
    if first == LETTER_Z:
        return 0, True, at + 1
    if first == LETTER_U and second == LETTER_T and _byte(data, at + 2, stop) == LETTER_C:
        return 0, True, at + 3
    east_hours, east_minutes, end = _two_digits(data, at + 1, stop), 0, at + 3
    if end < stop:
        end += _byte(data, end, stop) == COLON
        east_minutes, end = _two_digits(data, end, stop), end + 2
    if first not in (PLUS, MINUS) or east_hours > 23 or east_minutes > 59:
        return 0, False, _UNUSUAL
    return (60 * east_hours + east_minutes) * (-1 if first == PLUS else 1), True, end


@kernel
def clocks(data: Bytes, cells: Bounds, dates: Bounds, micros: Floats) -> int:
    """Fill in the bounds of each cell's date, and the time since its midnight.

    Returns how many are in UTC, or -1 if any is unusual. A cell without a colon is all date.
    """
    in_utc = 0
    for row in range(len(cells)):
        start, stop = _signed(cells[row, 0]), _signed(cells[row, 1])
        colon = start + _SHORTEST_DATE + 2
        while colon < stop and _byte(data, colon, stop) != COLON:
            colon += 1
        dates[row, 0], dates[row, 1], micros[row] = start, stop, 0
        if colon >= stop:
            continue
        hours, gap = _two_digits(data, colon - 2, stop), colon - 3
        if hours == _NO_NUMBER and _is_digit(_byte(data, colon - 1, stop)):
            hours, gap = _byte(data, colon - 1, stop) - ZERO, colon - 2
        between = _byte(data, gap, stop)
        if between != SPACE and not (between == LETTER_T and _is_digit(_byte(data, gap - 1, stop))):
            return _UNUSUAL
        minutes, at = _two_digits(data, colon + 1, stop), colon + 3
        seconds = fraction = added = 0
        if _byte(data, at, stop) == COLON:
            seconds, at = _two_digits(data, at + 1, stop), at + 3
            if _byte(data, at, stop) == POINT or _byte(data, at, stop) == COMMA:
                fraction, at = _fraction(data, at + 1, stop)
        if _UNUSUAL < at < stop:
            added, zoned, at = _ending(data, at, stop, hours)
            in_utc += zoned
        if at != stop or hours > 23 or minutes > 59 or seconds > 59:
            return _UNUSUAL
        dates[row, 1] = gap
        micros[row] = ((60 * hours + minutes + added) * 60 + seconds) * 1_000_000 + fraction
    return in_utc
