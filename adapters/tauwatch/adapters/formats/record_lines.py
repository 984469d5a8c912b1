"""Files of self-describing records, one to a line."""

import math
import re
from collections.abc import Collection, Sequence

from tauwatch.adapters.formats.profiles import JSON_LINES, LINE_PROTOCOL
from tauwatch.adapters.formats.records import Records, Unreadable, is_line_protocol
from tauwatch.adapters.formats.rejects import Rejects
from tauwatch.adapters.formats.settings import ReadSettings
from tauwatch.core.errors import UserError
from tauwatch.core.samples import Rows

_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*"')
_TAGGED_OR_TIMED = re.compile(r"^[^ ,]+,| \d{10,19}\s*$")
_SPREAD_JSON = re.compile(r"\s*(?:\[\s*\{?|\{)\s*")


def record_format(line: str, first: bool) -> str | None:
    """The format of the file in which this line comes before any row, if it is a record."""
    if first and _SPREAD_JSON.fullmatch(line):
        raise UserError("the file is JSON over several lines; write it with one record a line")
    if _JSON.match(line):
        return JSON_LINES
    # A title such as `Run gain=2` is valid line protocol too, so ask for a tag or a time.
    telling = not line.startswith("#") and _TAGGED_OR_TIMED.search(line)
    return LINE_PROTOCOL if telling and is_line_protocol(line) else None


class RecordLines:
    def __init__(
        self,
        kind: str,
        settings: ReadSettings,
        text_columns: Sequence[str],
        wanted: Collection[str] | None,
    ) -> None:
        self._records = records = Records(settings, text_columns)
        self._add = records.add_json if kind == JSON_LINES else records.add_line_protocol
        self._wanted = wanted
        self.columns: dict[str, str] = {}  # those of the latest records, with their units

    def read(
        self, text: str, first_line: int, previous: float, rejects: Rejects
    ) -> tuple[list[Rows], float]:
        """The rows, and the time to pass as `previous` next."""
        self._records.previous = {} if math.isnan(previous) else {"": previous}
        for number, line in enumerate(text.split("\n"), first_line):
            if (line := line.strip()) and line[0] != "#":
                try:
                    self._add(line)
                except Unreadable as error:
                    rejects.add(error.reason, number, str(error))
        found = [table.rows for table in self._records.take()]
        if found:
            self.columns = {
                name: rows.units.get(name, "") for rows in found for name in rows.columns
            }
        if self._wanted is not None:
            for rows in found:
                rows.columns = {
                    name: rows.columns[name] for name in rows.columns if name in self._wanted
                }
        return [rows for rows in found if rows.columns], self._records.previous.get("", math.nan)
