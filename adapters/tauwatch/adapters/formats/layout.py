"""What the lines above a table's rows say about it."""

import re
from collections import Counter
from dataclasses import dataclass

import msgspec

from tauwatch.adapters.formats import profiles
from tauwatch.adapters.formats.profiles import Profile

_UNIT_IN_NAME = re.compile(r".+[(\[]([^()\[\]]+)[)\]]")


@dataclass(frozen=True, slots=True)
class Header:
    format: str
    columns: tuple[str, ...]  # every column, feed or not
    units: dict[str, str]
    instrument: str = ""  # serial number and table
    notes: tuple[str, ...] = ()  # what a person should know about how the file was read


class Layout(msgspec.Struct, kw_only=True):
    """Facts of the file alone, so that a saved one still holds under other settings."""

    format: str
    delimiter: str
    written: list[str]  # the name of each column as written; empty where it has none
    first_row: list[str]
    units: list[str]
    instrument: str

    @property
    def named(self) -> bool:
        return any(self.written)

    def names(self) -> list[str]:
        return distinct_names(self.written)


def distinct_names(written: list[str]) -> list[str]:
    """Unnamed columns are numbered, and so are the second and later of one name."""
    if written == [""]:
        return ["value"]
    taken, seen, names = set(written), Counter[str](), []
    for place, name in enumerate(written, 1):
        stem = fresh = name or f"column_{place}"
        if not name or seen[name]:
            while fresh in taken:
                seen[stem] = max(seen[stem], 1) + 1
                fresh = f"{stem}_{seen[stem]}"
        seen[stem] = max(seen[stem], 1)
        taken.add(fresh)
        names.append(fresh)
    return names


def instrument_of(profile: Profile, head: str) -> str:
    found = profiles.search(profile.instrument, head)
    return " ".join(filter(None, found.groups() or [found[0]])) if found else ""


def units_of(profile: Profile, head: str, names: list[str], units_row: list[str]) -> list[str]:
    """Each column's unit: from the row of units, or a line of the head, or its own name."""
    stated = {}
    if profile.stated_unit:
        for found in re.finditer(profile.stated_unit, head, re.MULTILINE):
            stated[(found["column"] or "").lower()] = (found["unit"] or "").strip()
    row = [re.sub(r"^[(\[](.*)[)\]]$", r"\1", unit) for unit in units_row] + [""] * len(names)
    return [
        unit or stated.get(name.lower()) or _unit_in_name(profile, name)
        for name, unit in zip(names, row, strict=False)
    ]


def _unit_in_name(profile: Profile, name: str) -> str:
    for pattern, unit in profile.units.items():
        if found := profiles.names(pattern, name):
            return found.expand(unit)
    found = _UNIT_IN_NAME.fullmatch(name)
    return found[1].strip() if found and ":" not in found[1] else ""
