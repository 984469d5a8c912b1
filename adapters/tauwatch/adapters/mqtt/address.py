"""Broker URLs. An error never quotes one, because it may hold a password."""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote

from tauwatch.core.errors import UserError

PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}
FORM = "mqtt://[USER:PASSWORD@]HOST[:PORT]/TOPIC"

_PLACE = re.compile(
    r"(?:\[([0-9a-f:.]+(?:%\w+)?)\]|([\w-]{1,63}(?:\.[\w-]{1,63})*\.?))(?::([0-9]{1,5}))?"
)
_WILDCARDS = {"%23": "#", "%2B": "+", "%2b": "+"}


@dataclass(frozen=True, slots=True)
class Address:
    scheme: str
    host: str
    port: int
    topic: str = ""
    username: str | None = None
    password: str | None = field(default=None, repr=False)

    def __str__(self) -> str:
        """The broker alone."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.scheme}://{host}:{self.port}"

    @property
    def secure(self) -> bool:
        return self.scheme in ("mqtts", "wss")


def parse_url(url: str) -> Address:
    """What follows the host is the topic or filter, with `#`, `+` and `?` as they are."""
    scheme, _, rest = url.strip().partition("://")
    scheme = scheme.lower()
    if scheme not in PORTS:
        raise UserError(f"url must start with mqtt://, mqtts://, ws:// or wss://, as in {FORM}")
    authority, _, topic = rest.partition("/")
    login, at, place = authority.rpartition("@")
    found = _PLACE.fullmatch(place.lower())
    # A slash in a password would turn its first half into a port and show the rest as a topic.
    cut_password = not at and ":" in place and "@" in topic.partition("/")[0]
    if found is None or cut_password or not 0 < int(found[3] or 1) < 65536:
        raise UserError(
            f"url has no valid host and port; it must read {FORM}, with %2F for a / in the password"
        )
    username, colon, password = login.partition(":")
    return Address(
        scheme,
        found[1] or found[2],
        int(found[3] or PORTS[scheme]),
        "/".join(_WILDCARDS.get(level, level) for level in topic.split("/")),
        unquote(username) or None,
        unquote(password) if colon else None,
    )
