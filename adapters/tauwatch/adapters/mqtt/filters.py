"""Topic filters, and how to subscribe so that no message comes twice."""

import re
from collections.abc import Iterable
from itertools import zip_longest

from tauwatch.core.errors import UserError

MOST_FILTERS = 200


def check(topic_filter: str) -> None:
    levels = topic_filter.split("/")
    if levels[0] in ("$share", "$queue"):
        raise UserError(
            f"{levels[0]} subscriptions deal a topic's messages out among clients, and a feed "
            "needs every sample; give each daemon topics of its own"
        )
    if not topic_filter.isprintable() or not 0 < len(topic_filter) <= 1000:
        raise UserError("a topic filter must have 1 to 1,000 printable characters")
    if "#" in levels[:-1] or any(len(level) > 1 and {*level} & {"#", "+"} for level in levels):
        raise UserError(
            "in a topic filter, + stands alone between slashes and # alone at the end, "
            "as in site/+/gas/#"
        )


def pattern(filters: Iterable[str]) -> re.Pattern[str]:
    """What matches, in full, the topics that any of the filters takes in."""
    return re.compile("|".join(map(_pattern, filters)), re.DOTALL)


def _pattern(topic_filter: str) -> str:
    wild = {"+": "[^/]*+", "#": ".*"}
    levels = (wild.get(level) or re.escape(level) for level in topic_filter.split("/"))
    start = r"(?!\$)" if topic_filter[0] in wild else ""
    return start + "/".join(levels).replace("/.*", "(?:/.*)?")


def cover(first: str, second: str) -> str | None:
    """The narrowest filter that takes in both, or None if no topic matches both."""
    if "$" in (first[0], second[0]) and first[0] != second[0]:
        return None  # a leading wildcard does not match $SYS and the like
    levels: list[str] = []
    for one, other in zip_longest(first.split("/"), second.split("/")):
        if "#" in (one, other):
            return "/".join([*levels, "#"])
        if one != other and (None in (one, other) or "+" not in (one, other)):
            return None
        levels.append(one if one == other else "+")
    return "/".join(levels)


def disjoint(filters: Iterable[str]) -> list[str]:
    """Filters that take in all of these, and of which no two overlap."""
    kept: list[str] = []
    waiting = list(filters)
    while waiting:
        new = waiting.pop()
        for old in kept:
            if wider := cover(old, new):
                kept.remove(old)
                waiting.append(wider)
                break
        else:
            kept.append(new)
    return sorted(kept)
