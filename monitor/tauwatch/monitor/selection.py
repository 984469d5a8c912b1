"""Which rows and columns of a source become feeds, and under what names."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice
from typing import TypeAlias, TypeVar

import msgspec
import numpy as np

from tauwatch.core.errors import UserError
from tauwatch.core.samples import ABSENT_BITS, BLANK, Numbers, Reject, Rows, Series, Tally
from tauwatch.core.settings import check_whole
from tauwatch.monitor.names import matches, safe_name

Cell: TypeAlias = str | bool | int | float
T = TypeVar("T")

# Roughly the bytes that remembered names may take; several times what 10,000 feeds need.
MEMORY = 20_000_000
ENTRY_COST = 400
SHORTEST_STRETCH = 20  # rows; shorter ones are devices that take turns, with no gap between
PADDED = re.compile(r"[+-]?\d{1,15}(?:[.,]0+|(?:[.,]\d{1,30})?[eE][+-]\d{1,3})")


def _each(value: T | tuple[T, ...]) -> tuple[T, ...]:
    return value if isinstance(value, tuple) else (value,)


class SelectionSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """Patterns, and the keys of `rename`, stand for a column's name or a feed's whole name."""

    include: str | tuple[str, ...] = ()
    exclude: str | tuple[str, ...] = ()
    rename: dict[str, str] = {}
    fill: float | tuple[float, ...] | dict[str, float | tuple[float, ...]] = ()
    valid: dict[str, tuple[float, float]] = {}
    where: dict[str, Cell | tuple[Cell, ...]] = {}
    split_by: str | None = None
    split_limit: int = 1000

    def __post_init__(self) -> None:
        check_whole("split_limit", self.split_limit, 1, 100_000)
        if self.split_by == "":
            raise UserError("split_by must name a column")
        for new, count in Counter(self.rename.values()).items():
            if not new.strip():
                raise UserError("rename gives an empty name; use exclude to leave a column out")
            if count > 1:
                raise UserError(f"rename gives {count} columns the one name {new!r}")
        for pattern, (low, high) in self.valid.items():
            if not low < high:
                raise UserError(f"valid for {pattern!r} must be [low, high], not [{low}, {high}]")
        for column, values in self.where.items():
            if values == ():
                raise UserError(f"where gives no value for {column!r}, so no row would be kept")


@dataclass(frozen=True, slots=True)
class _Plan:
    """What becomes of one column."""

    feed: str
    fill: tuple[float, ...] = ()
    low: float = -math.inf
    high: float = math.inf
    screened: bool = False
    clash: bool = False

    def screen(self, values: Numbers) -> Numbers:
        """Fill values and values out of range become missing. Marked NaNs keep their bits."""
        fill, low, high = self.fill, self.low, self.high
        if isinstance(values, list):
            return [math.nan if x < low or x > high or x in fill else x for x in values]
        return np.where((values < low) | (values > high) | np.isin(values, fill), np.nan, values)


class Selection:
    """Turns one source's rows into series. Call `take_rejects` after a batch of `apply`."""

    def __init__(self, settings: SelectionSettings) -> None:
        self._settings = settings
        split = () if settings.split_by is None else (settings.split_by,)
        self.text_columns: tuple[str, ...] = tuple(dict.fromkeys((*settings.where, *split)))
        fill = settings.fill
        self._fill = fill if isinstance(fill, dict) else {"*": fill}
        self._plans: dict[str, dict[str, _Plan | None]] = {}
        self._owners: dict[str, tuple[str, str]] = {}
        self._remembered = 0
        self._groups: set[str] = set()
        self._used: set[tuple[str, str]] = set()
        self._runs: dict[str, tuple[str, int]] = {}  # the group of each last row, and its run
        self._rejects = Tally()

    def apply(self, prefix: str, rows: Rows, arrived: Numbers | float | None) -> list[Series]:
        """Feeds are `PREFIX[/SPLIT VALUE][/COLUMN]`. `arrived` stands in for missing times."""
        times = rows.times
        arrival = times is None and arrived is not None
        first = next(iter(rows.columns.values()), ())
        count = len(first)
        if not count:
            return []
        if times is None:
            if isinstance(arrived, float | int):
                times = [arrived] * count if isinstance(first, list) else np.full(count, arrived)
            else:
                times = arrived
        if not self.text_columns:
            return self._series(prefix, rows, times, arrival, None)
        series = []
        groups = self._group(prefix, rows, count)
        untimed_table = rows.times is None and not isinstance(first, list)
        gaps = self._gaps(prefix, groups, count) if untimed_table else {}
        for group in groups | gaps:
            kept, blank = groups.get(group, []), gaps.get(group, [])
            some = None if len(kept) == count else sorted(kept + blank)
            name = f"{prefix}/{group}" if group else prefix
            series += self._series(name, rows, times, arrival, some, blank)
        return series

    def take_rejects(self) -> list[Reject]:
        """What was left out, unasked, since the last call."""
        return self._rejects.take()

    def unused(self) -> list[str]:
        """A sentence for each pattern or name that has matched nothing: it may be misspelt."""
        settings = self._settings
        given: dict[str, Iterable[str]] = {
            "include": _each(settings.include),
            "exclude": _each(settings.exclude),
            "rename": settings.rename,
            "fill": settings.fill if isinstance(settings.fill, dict) else (),
            "valid": settings.valid,
        }
        return [
            f"{key}: {pattern!r} matches no column or feed"
            for key, patterns in given.items()
            for pattern in patterns
            if (key, pattern) not in self._used
        ]

    def _series(
        self,
        prefix: str,
        rows: Rows,
        times: Numbers | None,
        arrival: bool,
        kept: list[int] | None,
        blank: Sequence[int] = (),
    ) -> list[Series]:
        if self._remembered > MEMORY:
            self._plans.clear()
            self._owners.clear()
            self._remembered = 0
        plans = self._plans.get(prefix)
        if plans is None:
            plans = self._plans[prefix] = {}
        index = None if kept is None else np.array(kept)
        if index is not None and times is not None:
            times = np.asarray(times)[index]
        series = []
        for column, values in rows.columns.items():
            try:
                plan = plans[column]
            except KeyError:
                plan = plans[column] = self._plan(prefix, column)
            if plan is None:
                continue
            if plan.clash:
                detail = f"another column is named {plan.feed!r} too; rename or exclude one"
                self._reject("name_clash", f"{prefix}/{column}", detail, len(kept or values))
                continue
            if index is not None:
                values = np.asarray(values, np.float64)[index]
                if blank:
                    values[np.searchsorted(index, blank)] = BLANK
                if (values.view(np.int64) == ABSENT_BITS).all():
                    continue  # a field that only the other rows have
            if plan.screened:
                values = plan.screen(values)
            unit = rows.units.get(column, "")
            series.append(Series(plan.feed, times, values, arrival, unit and safe_name(unit)))
        return series

    def _plan(self, prefix: str, column: str) -> _Plan | None:
        self._remembered += ENTRY_COST + len(prefix) + len(column)
        settings = self._settings
        whole = f"{prefix}/{column}" if column else prefix
        old = next((name for name in (whole, column) if name in settings.rename), None)
        names = [whole, column]
        feed = whole
        if old is not None:
            self._used.add(("rename", old))
            new = settings.rename[old]
            feed = new if old == whole else f"{prefix}/{new}"
            names += [feed, new]

        def matching(key: str, patterns: Iterable[str]) -> list[str]:
            found = [each for each in patterns if any(matches(each, name) for name in names)]
            self._used.update((key, each) for each in found)
            return found

        included = matching("include", _each(settings.include)) or not settings.include
        excluded = matching("exclude", _each(settings.exclude))
        fill = tuple(x for each in matching("fill", self._fill) for x in _each(self._fill[each]))
        ranges = [settings.valid[each] for each in matching("valid", settings.valid)]
        if excluded or not included or column in self.text_columns:
            return None
        feed = safe_name(feed)
        # A name that `rename` gives belongs to the renamed column, whichever comes first.
        taken = old is None and not {whole, column}.isdisjoint(settings.rename.values())
        if taken or self._owners.setdefault(feed, (prefix, column)) != (prefix, column):
            return _Plan(feed, clash=True)
        low = max((low for low, _ in ranges), default=-math.inf)
        high = min((high for _, high in ranges), default=math.inf)
        return _Plan(feed, fill, low, high, screened=bool(fill or ranges))

    def _group(self, prefix: str, rows: Rows, count: int) -> dict[str, list[int]]:
        """The rows that `where` keeps, by the value that they are split by."""
        for column in self.text_columns:
            if column not in rows.text:
                first = "unknown_column" not in self._rejects  # only its detail is kept
                detail = lacks_column(column, {**rows.text, **rows.columns}) if first else ""
                self._reject("unknown_column", prefix, detail, count)
                return {}
        kept: Iterable[int] = range(count)
        for column, wanted in self._settings.where.items():
            cells = rows.text[column]
            values = wanted if isinstance(wanted, tuple) else (wanted,)
            good = {cell for cell in set(cells) if any(_equal(cell, each) for each in values)}
            kept = [row for row in kept if cells[row] in good]
        if self._settings.split_by is None:
            return {"": list(kept)} if kept else {}
        return dict(self._split(prefix, rows.text[self._settings.split_by], kept))

    def _gaps(self, prefix: str, groups: dict[str, list[int]], count: int) -> dict[str, list[int]]:
        """For each group, the rows after its stretches. Without times, nothing shows a gap."""
        last, run = self._runs.pop(prefix, ("", 0))
        gaps = {}
        for group, kept in (({last: []} if run else {}) | groups).items():
            rows = np.array([*range(-run if group == last else 0, 0), *kept])
            ends = np.flatnonzero(np.diff(rows, append=count + 1) != 1)
            lengths, after = np.diff(ends, prepend=-1), rows[ends] + 1
            gaps[group] = after[(lengths >= SHORTEST_STRETCH) & (after < count)].tolist()
            if after[-1] == count:
                self._runs[prefix] = group, min(int(lengths[-1]), SHORTEST_STRETCH)
        return {group: rows for group, rows in gaps.items() if rows}

    def _split(
        self, prefix: str, cells: list[str], kept: Iterable[int]
    ) -> Iterator[tuple[str, list[int]]]:
        settings = self._settings
        spelling = {cell: safe_name(_spelt(cell)) for cell in set(cells)}
        groups: dict[str, list[int]] = {}
        for row in kept:
            groups.setdefault(spelling[cells[row]], []).append(row)
        for group, members in groups.items():
            if not group:
                self._reject("no_split_value", prefix, f"no {settings.split_by!r}", len(members))
            elif group in self._groups or len(self._groups) < settings.split_limit:
                self._groups.add(group)
                yield group, members
            else:
                detail = f"{settings.split_by!r} has over {settings.split_limit:,} values"
                self._reject("too_many_values", prefix, f"{detail} (split_limit)", len(members))

    def _reject(self, reason: str, place: str, detail: str, count: int) -> None:
        self._rejects.add(reason, f"{safe_name(place)}: {detail}", count)


def lacks_column(column: str, known: Collection[str]) -> str:
    close = [each for each in known if each.casefold() == column.casefold()]
    close = close or get_close_matches(column, [each[:100] for each in islice(known, 200)], 1)
    hint = f"did you mean {close[0]!r}?" if close else f"found {safe_name(', '.join(known))}"
    return f"where or split_by names {column!r}, but there is no such column; {hint}"


def _spelt(cell: str) -> str:
    """One spelling for `2`, `2.0` and `2.000E+00`. Ids like `007`, `1.10` and `1E5` stay."""
    cell = cell.strip()
    return f"{float(cell.replace(',', '.')):.15g}" if PADDED.fullmatch(cell) else cell


def _equal(cell: str, wanted: Cell) -> bool:
    cell = _spelt(cell)
    if isinstance(wanted, str):
        return cell == _spelt(wanted)
    if cell.lower() in ("false", "true"):
        return wanted == (cell.lower() == "true")
    try:
        return wanted == (int(cell) if cell.isdecimal() else float(cell.replace(",", ".")))
    except ValueError:
        return False
