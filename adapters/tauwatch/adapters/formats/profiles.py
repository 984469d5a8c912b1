"""File formats as data."""

import msgspec


class Profile(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """How one kind of table differs from a plain one."""

    name: str
    match: str = ""
