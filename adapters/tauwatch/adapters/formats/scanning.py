"""Kernels that cut lines into cells and read the plain numbers, in one pass over the bytes.

They give what `cells.split` and `float` would, or else decline. The bytes end in a line feed, which
stops every scan.
"""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from tauwatch.core.jit import kernel
from tauwatch.core.samples import Flags, Floats

Bytes = NDArray[np.uint8]
Address = int  # of the first of some Bytes
Bounds = NDArray[np.uint32]  # where each cell starts and stops, without its quotes and padding

TAB, LINE_FEED, SPACE, QUOTE, PLUS, COMMA, MINUS, POINT, ZERO, LETTER_E = b'\t\n "+,-.0e'
MARK_BITS = {".": 1, ",": 2}

_MOST_DIGITS = np.uint64(10**18)  # from here, one more digit may not fit in a word
_EXACT_TENS = np.array([float(10**power) for power in range(23)])
_FARTHEST = 280  # of the powers of ten; nearer ones can neither overflow nor lose digits
_HALF, _LOW_HALF = np.uint64(32), np.uint64(2**32 - 1)
# Each power of ten is its leading 62 or 63 bits, times a power of two.
_POWERS = range(-_FARTHEST, _FARTHEST + 1)
_TWOS = np.array([math.ceil(power * math.log2(10)) - 63 + (not power) for power in _POWERS])
_LEADING = np.array(
    [
        int(Fraction(10) ** power / Fraction(2) ** two)
        for power, two in zip(_POWERS, _TWOS.tolist(), strict=True)
    ],
    np.uint64,
)


@intrinsic  # type: ignore[untyped-decorator]
def _byte(_: Any, data: Any, at: Any) -> Any:
    """By address: to hand an array to a kernel costs more than to read a number."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start = builder.inttoptr(values[0], ir.IntType(8).as_pointer())
        return builder.zext(builder.load(builder.gep(start, [values[1]])), ir.IntType(64))

    return types.int64(types.uintp, types.int64), build


@kernel
def _rounded(digits: Any, power: int) -> float:
    """digits × 10^power, or NaN if it is too near the middle between two doubles to tell."""
    if abs(power) > _FARTHEST:
        return math.nan
    shift = 64 - math.frexp(float(digits))[1]
    one, other = digits << np.uint64(shift % 64), _LEADING[power + _FARTHEST]
    least = (one >> _HALF) * (other >> _HALF)
    least += (one >> _HALF) * (other & _LOW_HALF) >> _HALF
    least += (one & _LOW_HALF) * (other >> _HALF) >> _HALF
    # Under 4 is lost by the product and the power, and under 8 by digits that did not fit.
    most = least + np.uint64(4 if digits < _MOST_DIGITS else 12)
    if float(least) != float(most):
        return math.nan
    return math.ldexp(float(least), _TWOS[power + _FARTHEST] + 64 - shift)


@kernel
def _digits(data: Address, at: int, digits: Any) -> tuple[Any, int, int]:
    """With those that follow appended; where they stop; and how many did not fit."""
    dropped = 0
    while ZERO <= _byte(data, at) < ZERO + 10:
        if digits < _MOST_DIGITS:
            digits = digits * np.uint64(10) + np.uint64(_byte(data, at) - ZERO)
        else:
            dropped += 1
        at += 1
    return digits, at, dropped


@kernel
def _number(data: Address, at: int, comma_too: bool) -> tuple[float, int, int]:
    """The number that starts here or NaN, where it stops, and the bit of its decimal mark."""
    sign = _byte(data, at)
    start = at + ((sign == MINUS) | (sign == PLUS))
    digits, at, power = _digits(data, start, np.uint64(0))
    count, mark = at - start, 0
    if _byte(data, at) == POINT or (comma_too and _byte(data, at) == COMMA):
        mark, start = 1 + (_byte(data, at) == COMMA), at + 1
        digits, at, dropped = _digits(data, start, digits)
        count, power = count + at - start, power - (at - start - dropped)
    if not count:
        return math.nan, at, 0
    if _byte(data, at) | 32 == LETTER_E:
        way = _byte(data, at + 1)
        start = at + 1 + ((way == MINUS) | (way == PLUS))
        exponent, at, _ = _digits(data, start, np.uint64(0))
        if not 0 < at - start < 5:
            return math.nan, at, 0
        power += -np.int64(exponent) if way == MINUS else np.int64(exponent)  # type: ignore[assignment]
    if digits >> np.uint64(53) or abs(power) >= len(_EXACT_TENS):
        value = _rounded(digits, power) if digits else 0.0
    elif power <= 0:  # both are exact, so the one rounding is right
        value = float(np.int64(digits)) / _EXACT_TENS[np.uint64(-power)]
    else:
        value = float(np.int64(digits)) * _EXACT_TENS[np.uint64(power)]
    return value * (1 - 2 * (sign == MINUS)), at, mark


@kernel
def _is_padding(byte: int) -> bool:
    return (byte == SPACE) | (byte == TAB)


@kernel
def _ends_cell(byte: int, delimiter: int) -> bool:
    return (byte == delimiter) | (byte == LINE_FEED) | ((delimiter == SPACE) & (byte == TAB))


@kernel
def cut(
    text: Bytes, delimiter: int, bounds: Bounds, values: Floats, marks: Bytes, lines: Bounds
) -> int:
    """Fill in each column's cells, numbers and marks, and each row's line. Skips empty lines.

    A value is NaN unless its cell is plainly a number. Returns the count of rows, or 0 if a line
    has another width or unusual quotes. A space as the delimiter stands for any run of padding.
    """
    data, width = text.ctypes.data, len(values)
    at, row, line = 0, np.uint64(0), -1
    while at < len(text):
        line += 1
        if _byte(data, at) == LINE_FEED:
            at += 1
            continue
        if row == len(lines):
            return 0
        for column in range(np.uint64(width)):
            quoted = False
            if _byte(data, at) <= QUOTE:
                while _byte(data, at) == SPACE:
                    at += 1
                quoted = _byte(data, at) == QUOTE
                at += quoted
                while _is_padding(_byte(data, at)) and (
                    quoted or delimiter == SPACE or _byte(data, at) != delimiter
                ):
                    at += 1
            start = at
            value, at, mark = _number(data, at, quoted or delimiter != COMMA)
            stop = at
            if quoted or not _ends_cell(_byte(data, at), delimiter):
                number_stop = at
                while _byte(data, at) != LINE_FEED:
                    if _byte(data, at) == QUOTE:
                        if _byte(data, at + 1) != QUOTE:
                            if quoted:
                                break
                        elif quoted:
                            at += 1
                        else:
                            return 0  # elsewhere, two quotes are taken to stand for one
                    elif not quoted and _ends_cell(_byte(data, at), delimiter):
                        break
                    at += 1
                stop = at
                while stop > start and _is_padding(_byte(data, stop - 1)):
                    stop -= 1
                if stop != number_stop:
                    value, mark = math.nan, 0
                if quoted:
                    if _byte(data, at) != QUOTE:
                        return 0
                    at += 1
                    while _is_padding(_byte(data, at)) and _byte(data, at) != delimiter:
                        at += 1
                    if not _ends_cell(_byte(data, at), delimiter):
                        return 0
            bounds[column, row, 0], bounds[column, row, 1], values[column, row] = start, stop, value
            marks[column] |= mark
            if delimiter == SPACE:
                while _is_padding(_byte(data, at)):
                    at += 1
            ended = _byte(data, at) == LINE_FEED
            if ended != (np.int64(column) == width - 1):
                return 0
            at += ended | (delimiter != SPACE)
        lines[row] = line
        row += np.uint64(1)
    return np.int64(row)  # type: ignore[return-value]


@kernel
def joined(data: Bytes, columns: Bounds) -> tuple[Bytes, Bounds]:
    """A line for each row, of its cells in these columns with spaces between; and its bounds."""
    width, rows, size = columns.shape[0], columns.shape[1], 0
    for column in range(width):
        for row in range(rows):
            size += columns[column, row, 1] - columns[column, row, 0] + 1
    text, bounds, at = np.empty(size, np.uint8), np.empty((rows, 2), np.uint32), 0
    for row in range(rows):
        bounds[row, 0] = at
        for column in range(width):
            for source in range(columns[column, row, 0], columns[column, row, 1]):
                text[np.uint64(at)] = data[source]
                at += 1
            text[at] = SPACE if column < width - 1 else LINE_FEED
            at += 1
        bounds[row, 1] = at - 1
    return text, bounds


@kernel
def begin_with(data: Bytes, cells: Bounds, wanted: Flags) -> Flags:
    """Whether each cell's first byte is wanted."""
    found = np.empty(len(cells), np.bool_)
    for row in range(len(cells)):
        found[row] = wanted[data[cells[row, 0]]] & (cells[row, 1] > cells[row, 0])
    return found


@kernel
def runs(data: Bytes, cells: Bounds) -> NDArray[np.int64]:
    """The first of each run of equal cells, and lastly the count of cells."""
    firsts, count, before, length = np.empty(len(cells) + 1, np.int64), 0, 0, -1
    for row in range(len(cells)):
        start: Any = np.int64(cells[row, 0])
        same = cells[row, 1] - start == length
        at = 0
        while same and at < length:
            same = data[np.uint64(start + at)] == data[np.uint64(before + at)]
            at += 1
        if not same:
            firsts[count], count, before, length = row, count + 1, start, cells[row, 1] - start
    firsts[count] = len(cells)
    return firsts[: count + 1]
