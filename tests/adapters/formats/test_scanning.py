"""The kernels of large blocks give what Python gives, or decline."""

import math
import random
from decimal import Decimal

import numpy as np
import pytest

from tables import read
from tauwatch.adapters.formats import cells, large_blocks, scanning, stamps
from tauwatch.adapters.formats.large_blocks import LargeBlock


def block_of(lines, delimiter=";", width=1):
    data = np.frombuffer("".join(f"{line}\n" for line in lines).encode(), np.uint8)
    bounds, values = np.empty((width, len(lines), 2), np.uint32), np.empty((width, len(lines)))
    marks, numbers = np.zeros(width, np.uint8), np.empty(len(lines), np.uint32)
    rows = scanning.cut(data, ord(delimiter), bounds, values, marks, numbers)
    return (LargeBlock(data, bounds, values, marks, range(rows)) if rows else None), values


def bits(values):
    return np.asarray(values, np.float64).view(np.int64).tolist()


@pytest.mark.parametrize("style", ["", ".3f", ".6g", ".15g", ".18e", ".25E", ".22f"])
def test_numbers_are_rounded_as_python_rounds_them(style):
    rng = np.random.default_rng(0)
    reach = 5 if "f" in style else 250
    numbers = rng.normal(size=20_000) * 10.0 ** rng.integers(-reach, reach, 20_000)
    lines = [format(each, style) for each in numbers.tolist()]
    block, values = block_of(lines)
    assert bits(block.numbers(0, cells.Spelling())) == bits(list(map(float, lines)))
    assert np.isnan(values).mean() < 0.05


def test_numbers_beside_the_middle_between_two_doubles():
    rng, lines = random.Random(0), []
    for _ in range(5000):
        low = math.ldexp(rng.uniform(1, 2), rng.choice([53, 60, rng.randint(-1070, 1020)]))
        middle = (Decimal(low) + Decimal(math.nextafter(low, math.inf))) / 2
        lines += [f"{middle:.{digits}e}" for digits in (15, 16, 17, 18, 19, 26)]
    lines += ["1e23", "9007199254740993", "18446744073709551616", "-0", "0e999", "1e-400", "1e309"]
    assert bits(block_of(lines)[0].numbers(0, cells.Spelling())) == bits(list(map(float, lines)))


@pytest.mark.parametrize("delimiter", ",;\t")
def test_lines_are_cut_and_read_as_python_does(delimiter):
    rng, accepted = random.Random(0), 0
    scraps = [*' \t""",.-+e0°', "1", "234", "NA", delimiter, delimiter]
    for _ in range(8000):
        line = "".join(rng.choices(scraps, k=rng.randint(1, 8)))
        expected = cells.split(line, delimiter)
        assert block_of([line], delimiter, len(expected) + 1)[0] is None
        if block := block_of([line], delimiter, len(expected))[0]:
            accepted += 1
            spelling = cells.Spelling(rng.choice(["", ".", ",", ".,"]))
            for column, cell in enumerate(expected):
                assert block.text([column]) == [cell], line
                assert bits(block.numbers(column, spelling)) == bits([spelling.number(cell)]), line
    assert accepted > 5000


def test_stamps_are_read_as_python_does():
    rng, accepted = random.Random(0), 0
    parts = (
        ["2024-02-29", "2023-02-29", "1/2/24", "20240229", "5 Mar 2024", "1969-12-31", "2024"],
        [" ", " ", "T", "  ", ", ", "_", ""],
        ["0", "07", "12", "13", "23", "24", "123", ""],
        [":00", ":59", ":59", ":60", ":5", ""],
        [":00", ":59", ":59", ":60", ":", ""],
        ["", "", ".5", ",123456789", ".", "." + "1" * 21],
        ["", "", "Z", " AM", "PM", " UTC", "+02", " -05:30", "+0100", "+24", "+1", "+01:", " CET"],
    )
    for _ in range(20_000):
        stamp = "".join(map(rng.choice, parts))
        if found := block_of([stamp])[0].micros([0], True):
            accepted += 1
            assert (found[0][0], found[1]) == stamps.parse(stamp.strip(), True), stamp
    assert accepted > 500


def test_compiling_ahead_leaves_nothing_to_compile():
    large_blocks.compile_kernels()
    read("date,time,x,note\n" + "2024-01-31,12:00:00.5,1.5,ok\n2024-01-31,12:00:01,NA,\n" * 2000)
    kernels = scanning.cut, scanning.joined, scanning.runs, scanning.begin_with, large_blocks.clocks
    assert [len(each.signatures) for each in kernels] == [1] * len(kernels)
