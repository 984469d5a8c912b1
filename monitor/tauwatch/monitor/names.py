"""Names from outside: making them safe, and matching them against users' patterns."""

import hashlib
import re

from tauwatch.core.text import printable

LONGEST_NAME = 250


def safe_name(name: str) -> str:
    """A name fit for a label, a database and a terminal. Long names stay distinct."""
    shown = printable(name[: LONGEST_NAME + 1])
    if len(shown) <= LONGEST_NAME:
        return shown
    digest = hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:12]
    return f"{shown[: LONGEST_NAME - len(digest) - 1]}~{digest}"


def matches(pattern: str, name: str) -> bool:
    """Only `*` and `?` are wild, because instruments name columns like `[CH4]d_ppm`."""
    first, *rest = (re.escape(part).replace(r"\?", ".") for part in pattern.split("*"))
    # Atomic groups keep the time linear, however many stars there are.
    middle = "".join(f"(?>.*?{part})" for part in rest[:-1])
    last = f".*{rest[-1]}" if rest else ""
    return re.fullmatch(first + middle + last, name, re.DOTALL) is not None
