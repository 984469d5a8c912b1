"""What every decoder gives, the limits that they share, and single cells."""

import math
import re
from collections.abc import Collection, Sequence

import msgspec

from tauwatch.core.samples import ABSENT, BLANK

MOST_FIELDS = 2000
DEEPEST = 16
LONGEST_NAME = 1000

NUMBER = re.compile(
    r"[+-]?+(?:(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:e[+-]?+[0-9]++)?+|nan|inf(?:inity)?+)",
    re.IGNORECASE | re.ASCII,
)


class Unreadable(ValueError):
    """A record that gives no rows. `reason` is fit for a metric label."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


class Block(msgspec.Struct, gc=False):
    """Rows with the same fields. Most messages give one block of one row."""

    names: tuple[str, ...]
    rows: Sequence[Sequence[float]]
    times: list[float] | None
    text: dict[str, str] | None = None  # the same for every row
    units: dict[str, str] | None = None
    series: str = ""  # blocks of different series share no name


def check_names(names: Collection[str], path: str = "") -> None:
    if len(names) > MOST_FIELDS:
        raise too_many_fields()
    if len(path) + max(map(len, names), default=0) > LONGEST_NAME:
        raise Unreadable("long_name", f"a field's name has over {LONGEST_NAME:,} characters")


def too_many_fields() -> Unreadable:
    return Unreadable("too_many_fields", f"it has over {MOST_FIELDS:,} fields")


def too_deep() -> Unreadable:
    return Unreadable("too_deep", f"it is nested over {DEEPEST} levels deep")


def number(value: object, otherwise: float = ABSENT) -> float:
    """The sample in a number, a number in quotes or a null; `otherwise` for all else."""
    if type(value) is float:
        return value
    if type(value) is int:
        try:
            return float(value)
        except OverflowError:
            return math.nan
    if value is None:
        return BLANK
    if type(value) is str and NUMBER.fullmatch(value := value.strip()):
        return float(value)
    return otherwise


def is_unit(text: str) -> bool:
    return 0 < len(text) <= 100 and text.isprintable()


def as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
