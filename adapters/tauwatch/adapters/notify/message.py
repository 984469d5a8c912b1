"""The words of a notification."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tauwatch.core.alert import Alert, when
from tauwatch.core.results import Kind
from tauwatch.core.text import printable

LISTED = 10  # alerts that one message tells in full
LONGEST_NAME = 200
_PLAIN_NAME = re.compile(r"[\w ./:*-]{1,80}")
# Where chat services would see a mention or a link, even in plain text.
_CHAT_MARKUP = re.compile(r"@(?=\S)|<(?=[!#]|\w+:)|\](?=\()")


@dataclass(frozen=True, slots=True)
class Message:
    title: str
    body: str
    good_news: bool = False


@dataclass(frozen=True, slots=True)
class Notice:
    """An alert as it now stands."""

    alert: Alert
    is_new: bool  # False where its start was told before, and only its end is news


def compose(notices: Sequence[Notice], counts: Mapping[tuple[Kind, bool], int]) -> Message:
    """One message, however many alerts.

    `counts` covers them all, by kind and whether they are new; `notices` holds those to list.
    """
    total = sum(counts.values())
    tally = ", ".join(
        f"{count:,} {_words(kind)}{'' if is_new else ' ended'}"
        for (kind, is_new), count in sorted(counts.items(), key=lambda item: -item[1])
    )
    parts = [_paragraph(notice) for notice in notices]
    if total == 1:
        title = _headline(notices[0], _for_title(notices[0].alert.feed))
        parts.append(f"Details: tauwatch alerts show {notices[0].alert.id}")
    else:
        sources = {notice.alert.source or "" for notice in notices}
        one_source = len(sources) == 1 and total == len(notices)
        title = f"{total:,} alerts" + (f" from {_for_title(*sources)}" if one_source else "")
        parts.insert(0, f"{tally}.")
        if total > len(notices):
            parts.append(f"And {total - len(notices):,} more.")
        parts.append("All of them: tauwatch alerts")
    good_news = not any(is_new for _, is_new in counts)
    if good_news and total > 1:
        title += " ended"
    return Message(f"tauwatch: {title}", "\n\n".join(parts), good_news)


def _paragraph(notice: Notice) -> str:
    alert = notice.alert
    lines = [f"{_headline(notice, alert.feed[:LONGEST_NAME])} ({alert.id})"]
    if notice.is_new:
        lines += [alert.message, f"Began: {when(alert.onset_time, alert.onset_sample)}"]
    if alert.end_sample is not None:
        lines.append(f"Ended: {when(alert.end_time, alert.end_sample)}. {alert.end_message}")
    # A zero-width space leaves the look of the text as it is.
    return "\n".join(_CHAT_MARKUP.sub("\\g<0>\u200b", printable(line)) for line in lines)


def _headline(notice: Notice, feed: str) -> str:
    return f"{_words(notice.alert.kind)}{'' if notice.is_new else ' ended'} on {feed}"


def _for_title(name: str) -> str:
    """Some services put the title into markup unescaped, so only a plain name goes there."""
    return name if _PLAIN_NAME.fullmatch(name) else "an instrument"


def _words(kind: Kind) -> str:
    return kind.replace("_", " ")
