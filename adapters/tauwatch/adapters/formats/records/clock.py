"""The times of one source's records."""

import math
import re
from datetime import UTC, datetime

from tauwatch.adapters.formats import times
from tauwatch.adapters.formats.records.block import NUMBER, Unreadable, quoted
from tauwatch.adapters.formats.settings import ReadSettings

TIME_OF_DAY = re.compile(r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?")
YEAR = 365 * 86400


class Clock:
    def __init__(self, settings: ReadSettings) -> None:
        named = settings.time_column
        self.columns = (named,) if isinstance(named, str) else named  # None: found by their names
        self.off = self.columns == ("none",)
        self.zone = UTC if settings.timezone is None else times.zone(settings.timezone)
        self.previous = -math.inf  # tells which of autumn's repeated hours is meant
        self._format = settings.time_format

    def seconds(self, value: object) -> float | None:
        """None where the value tells no date: a count since power-on, or a clock not yet set."""
        if type(value) is not str:
            return times.to_seconds(value)
        value = value.strip()
        found = self._formatted(value) if self._format else None
        if found is None:
            found = times.to_seconds(value, self.zone, self.previous)
        if found is None:
            if not value or NUMBER.fullmatch(value) or TIME_OF_DAY.fullmatch(value):
                return None
            raise Unreadable(
                "bad_time",
                f"the time {quoted(value)} is neither ISO 8601 nor an epoch count; "
                'set time_format, or time_column = "none"',
            )
        if -86400 < found < YEAR:
            return None
        self.previous = found
        return found

    def read(self, value: object) -> float | list[float] | None:
        return self.each(value) if type(value) is list else self.seconds(value)

    def hinted(self, value: object) -> float | list[float] | None:
        """As `read`, for what may well be no time at all."""
        try:
            return self.read(value)
        except Unreadable:
            return None

    def best(self, values: list[object]) -> float | list[float] | None:
        """Of several: an epoch count, else a full date and time, else the two apart."""
        texts = [each for each in values if type(each) is str and not NUMBER.fullmatch(each)]
        counts = [each for each in values if each not in texts]
        days = [text for text in texts if ":" not in text]
        hours = [text for text in texts if TIME_OF_DAY.fullmatch(text)]
        if days and hours:
            texts = [f"{days[0]} {hours[0]}", *(text for text in texts if text not in days)]
        texts.sort(key=len, reverse=True)
        for value in [*counts, *texts]:
            if (time := self.hinted(value)) is not None:
                return time
        return self.read(texts[0]) if texts else None

    def each(self, values: list[object]) -> list[float] | None:
        found = [seconds for value in values if (seconds := self.seconds(value)) is not None]
        return found if 0 < len(found) == len(values) else None

    def _formatted(self, text: str) -> float | None:
        try:
            moment = datetime.strptime(text, self._format or "")
            if moment.tzinfo:
                return moment.timestamp()
            return times.local_seconds(moment, self.zone, self.previous)
        except (ValueError, OverflowError):
            return None
