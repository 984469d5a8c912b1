"""Files for the speed benchmarks."""

import io
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.csv

from tauwatch.core import signals

START = 1_700_000_000


def csv_parts(rows, columns):
    """The header and the rows of a 10 Hz logger. Columns are in turn noisy, smooth and tied."""
    rng, step = np.random.default_rng(0), 997
    size = rows + step * columns
    kinds = (
        (420 + rng.normal(size=size)).round(4),
        signals.lorenz(size).round(5),
        (20 + 0.3 * rng.normal(size=size)).round(1),
    )
    data = {"time": pa.array(1000 * START + 100 * np.arange(rows), pa.timestamp("ms"))}
    data |= {f"c{n}": kinds[n % 3][step * n :][:rows] for n in range(columns)}
    options = pyarrow.csv.WriteOptions(include_header=False)
    pyarrow.csv.write_csv(pa.table(data), body := io.BytesIO(), options)
    return ",".join(data).encode() + b"\n", body.getbuffer()


def write_csv(path, rows, columns):
    with path.open("wb") as file:
        file.writelines(csv_parts(rows, columns))
    return path


# Each format's header, and its row for a number n, a time t and three values.
FORMATS = {
    "CSV": ("time,a,b,c\n", "{t:%F %T},{a},{b},{c}\n"),
    "Campbell TOA5": (
        '"TOA5","Moor","CR6","1001","OS","flux","1","fast"\n"TIMESTAMP","RECORD","a","b","c"\n'
        '"TS","RN","","",""\n"","","Smp","Smp","Smp"\n',
        '"{t:%F %T}",{n},{a},{b},{c}\n',
    ),
    "Picarro": (
        "DATE        TIME          FRAC_DAYS_SINCE_JAN1  EPOCH_TIME      CH4         CO2         "
        "H2O\n",
        "{t:%F}  {t:%T}.000  79.41666667           {t:%s}.000  {a:.4E}  {b:.4E}  {c:.4E}  \n",
    ),
    "HOBO": (
        '"Plot Title: Stream"\n"#","Date Time, GMT-05:00","a, °C (LGR S/N: 1)",'
        '"b, % (LGR S/N: 1)","c, V (LGR S/N: 1)","Stopped (LGR S/N: 1)"\n',
        "{n},{t:%m/%d/%y %I:%M:%S %p},{a},{b},{c}\n",
    ),
    "JSON Lines": ("", '{{"time":"{t:%FT%T}Z","a":{a},"b":{b},"c":{c}}}\n'),
    "Line protocol": ("", "air,site=moor a={a},b={b},c={c} {t:%s}000000000\n"),
}


def write_format(path, name, rows):
    header, line = FORMATS[name]
    values = np.random.default_rng(0).normal(400, size=(rows, 3)).round(4).tolist()
    lines = (
        line.format(n=n, t=datetime.fromtimestamp(START + n, UTC), a=a, b=b, c=c)
        for n, (a, b, c) in enumerate(values)
    )
    path.write_text(header + "".join(lines))
    return path
