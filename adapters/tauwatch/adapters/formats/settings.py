"""What a user can say about how files are read."""

import codecs
from typing import Literal

import msgspec

from tauwatch.adapters.formats.times import zone
from tauwatch.core.errors import UserError


class ReadSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """Whatever is left out is found from the file."""

    format: str | None = None  # the name of a profile
    timezone: str | None = None  # of times that name none
    day_first: bool | None = None
    encoding: str | None = None
    delimiter: str | None = None  # " " stands for any run of spaces and tabs
    decimal: Literal[".", ","] | None = None
    time_column: str | tuple[str, ...] | None = None  # several are joined; "none" for no times
    time_format: str | None = None  # as for strptime

    def __post_init__(self) -> None:
        if self.timezone is not None:
            zone(self.timezone)
        if self.encoding is not None:
            try:
                codecs.lookup(self.encoding)
            except LookupError:
                raise UserError(f"encoding {self.encoding!r} is not known") from None
