"""Writes series as a table that both a spreadsheet and the readers here take as it is meant."""

from collections.abc import Mapping
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tauwatch.core.samples import Floats
from tauwatch.core.text import printable

ROWS_AT_ONCE = 1 << 18


def write_csv(file: BinaryIO, places: Floats, timed: bool, columns: Mapping[str, Floats]) -> None:
    """`places` are seconds since 1970 if `timed`, and else sample numbers. NaN is an empty cell."""
    names = ["time" if timed else "index", *map(_as_text, columns)]
    file.write(",".join(names).encode() + b"\n")
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    unit = _coarsest_unit(places) if timed else ""
    for start in range(0, len(places), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        first = _iso_times(places[rows], unit) if timed else places[rows].astype(np.int64)
        values = (pa.array(column[rows], from_pandas=True) for column in columns.values())
        pyarrow.csv.write_csv(pa.table([first, *values], names), file, options)


def _as_text(name: str) -> str:
    """A spreadsheet would run a cell that starts like a formula, even in quotes."""
    name = printable(name)
    if name.lstrip().startswith(("=", "+", "-", "@")):
        name = f"'{name}"
    # Where the separator is a semicolon, each one starts a cell.
    name = name.replace(";", ";'").replace('"', '""')
    return f'"{name}"'


def _coarsest_unit(seconds: Floats) -> str:
    fractions = _ticks(seconds % 1, "us")
    return "us" if (fractions % 1000).any() else "ms" if (fractions % 10**6).any() else "s"


def _ticks(seconds: Floats, unit: str) -> "np.ndarray[tuple[int], np.dtype[np.int64]]":
    per_second = {"s": 1, "ms": 10**3, "us": 10**6}[unit]
    return np.rint(np.nan_to_num(seconds) * per_second).astype(np.int64)


def _iso_times(seconds: Floats, unit: str) -> pa.Array:
    text = pa.array(_ticks(seconds, unit), pa.timestamp(unit), mask=np.isnan(seconds))
    text = pc.binary_replace_slice(text.cast(pa.string()), 10, 11, "T")
    return pc.binary_join_element_wise(text, "Z", "")
