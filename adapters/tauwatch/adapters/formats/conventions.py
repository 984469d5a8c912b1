"""What only the rows can show: whether the day or the month is first, and the decimal mark."""

import msgspec

from tauwatch.adapters.formats import stamps
from tauwatch.adapters.formats.cells import decimal_mark
from tauwatch.adapters.formats.rejects import quoted
from tauwatch.core.errors import UserError

ROWS_SEARCHED_FOR_A_MARK = 1000


class DateOrders(dict[int, bool | None]):
    """Whether the day came first in other files, by kind of table. None if they differ."""

    def learn(self, kind: int, day_first: bool) -> None:
        self[kind] = day_first if self.get(kind, day_first) == day_first else None


class Conventions(msgspec.Struct, kw_only=True):
    """Each is settled by the first row that shows it. Until then, a doubtful row must wait."""

    day_first: bool | None = None
    marks: str | None = None
    rows_without_mark: int = 0
    date_doubt: str = ""
    mark_doubt: str = ""
    taken_for_point: str = ""  # 1.234 does not wait, so a decimal comma after it is an error

    @property
    def doubt(self) -> str:
        return self.date_doubt or self.mark_doubt

    def adopt(self, ahead: "Conventions") -> None:
        """Settle doubts by what was found further on in the same file."""
        if self.date_doubt and ahead.day_first is not None:
            self.day_first, self.date_doubt = ahead.day_first, ""
        if self.mark_doubt and ahead.marks is not None:
            self.marks, self.mark_doubt = ahead.marks, ""

    def see_date(self, text: str, line: int, elsewhere: bool | None) -> None:
        order = stamps.order(text)
        if order in ("day", "month"):
            self.day_first, self.date_doubt = order == "day", ""
        elif order and elsewhere is not None:
            self.day_first, self.date_doubt = elsewhere, ""
        elif order and not self.date_doubt:
            self.date_doubt = (
                f"line {line}: the date in {quoted(text)} could have the day or the month first; "
                f"set day_first to true or false, or give the flag --day-first or --month-first"
            )

    def see_numbers(self, cells: list[str], delimiter: str, line: int) -> None:
        shown = {decimal_mark(cell): cell for cell in cells}
        # Semicolons are chosen to leave commas for decimals, and commas leave only points.
        point = "." in shown or (delimiter == "," and ".?" in shown and "," not in shown)
        comma = "," in shown or (delimiter == ";" and ",?" in shown)
        if comma and not point and self.taken_for_point:
            raise UserError(self.taken_for_point)
        if point or comma:
            self.marks = "." * point + "," * (comma or delimiter == ";")
            self.mark_doubt = ""
        elif ",?" in shown:
            self.mark_doubt = self.mark_doubt or _mark_doubt(shown[",?"], line)
        elif not self.mark_doubt:
            if ".?" in shown and not self.taken_for_point:
                self.taken_for_point = _mark_doubt(shown[".?"], line)
            self.rows_without_mark += 1
            if self.rows_without_mark >= ROWS_SEARCHED_FOR_A_MARK:
                self.marks = ""


def _mark_doubt(cell: str, line: int) -> str:
    return (
        f"line {line}: the mark in {quoted(cell)} could be for decimals or for thousands; "
        f'set decimal to "," or ".", or give the flag --decimal'
    )
