"""Shows a source's preview to a person. Names and details go in as Text, never as markup."""

from collections.abc import Iterable

import numpy as np
from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from tauwatch.core.samples import Reject, Series, Tally, filled
from tauwatch.core.text import printable
from tauwatch.monitor.sources.preview import Preview

MOST_FEEDS = 200
MOST_LINES = 10
EXAMPLES = 3
# Rows are left out for these reasons because of a setting, not because of a fault in the rows.
SETTING_FAULTS = ("name_clash", "too_many_values", "unknown_column")


def problems_of(preview: Preview) -> list[str]:
    """Some bad rows are a fact of life. More bad rows than good ones need looking into."""
    problems = list(preview.problems)
    reasons = {reject.reason for reject in preview.rejects}
    if faults := sorted(reasons.intersection(SETTING_FAULTS)):
        problems.append(f"the settings leave data out: {', '.join(faults)}")
    elif sum(reject.count for reject in preview.rejects) > _rows(preview.series):
        problems.append("more is rejected than is read")
    return problems


def show(console: Console, name: str, preview: Preview, problems: list[str]) -> None:
    feeds = _by_feed(preview.series)
    about = [preview.format, f"{len(feeds):,} {'feed' if len(feeds) == 1 else 'feeds'}"]
    console.print(Text.assemble((printable(name), "bold"), f": {', '.join(filter(None, about))}"))
    if feeds:
        console.print(Padding(_feed_table(feeds), (0, 0, 0, 2), expand=False))
    more = [f"{len(feeds) - MOST_FEEDS:,} more feeds"] if len(feeds) > MOST_FEEDS else []
    _lines(console, "note", "dim", more + preview.notes)
    _lines(console, "rejected", "yellow", _rejected(preview.rejects))
    _lines(console, "problem", "bold red", problems)
    console.print()


def _by_feed(series: Iterable[Series]) -> dict[str, list[Series]]:
    feeds: dict[str, list[Series]] = {}
    for each in series:
        feeds.setdefault(each.feed, []).append(each)
    return {
        feed: parts for feed, parts in feeds.items() if any(filled(x.values).any() for x in parts)
    }


def _rows(series: list[Series]) -> int:
    counts = (sum(len(each.values) for each in parts) for parts in _by_feed(series).values())
    return max(counts, default=0)


def _feed_table(feeds: dict[str, list[Series]]) -> Table:
    table = Table(
        *(Column(title, overflow="fold") for title in ("Feed", "Unit", "Every")),
        *(Column(title, justify="right", no_wrap=True) for title in ("Valid", "Missing")),
        *(Column(title, overflow="fold") for title in ("From (UTC)", "First values")),
        box=None,
        pad_edge=False,
    )
    for feed in list(feeds)[:MOST_FEEDS]:
        table.add_row(*(Text(printable(cell)) for cell in (feed, *_describe(feeds[feed]))))
    return table


def _describe(parts: list[Series]) -> list[str]:
    values = np.concatenate([each.values for each in parts])
    times = np.concatenate([each.times for each in parts if each.times is not None])
    sampled = filled(values)
    valid = values[np.isfinite(values)]
    own_times = not parts[0].arrival
    return [
        parts[-1].unit,
        _cadence(times[sampled]) if own_times else "no times",
        f"{len(valid):,}",
        f"{int(sampled.sum()) - len(valid):,}",
        str(np.datetime64(int(times[0]), "s")).replace("T", " ") if own_times else "",
        " ".join(f"{value:.7g}" for value in valid[:EXAMPLES]),
    ]


def _cadence(times: np.ndarray) -> str:
    """The usual step. Rows that share a coarse stamp share its step."""
    steps = np.diff(times)
    forward = steps[steps > 0]
    if not len(forward):
        return ""
    rows_a_stamp = np.median(np.diff(np.flatnonzero(steps), prepend=-1))
    seconds = float(np.median(forward) / rows_a_stamp)
    size, unit = next(
        (each for each in ((86400, "d"), (3600, "h"), (60, "min")) if seconds >= each[0]), (1, "s")
    )
    return f"{seconds / size:.3g} {unit}"


def _rejected(rejects: list[Reject]) -> list[str]:
    tally = Tally()
    for reject in rejects:
        tally.add(reject.reason, reject.detail, reject.count)
    return [f"{each.count:,} × {each.reason}: {each.detail}" for each in tally.take()]


def _lines(console: Console, label: str, style: str, lines: list[str]) -> None:
    if len(lines) > MOST_LINES:
        lines = [*lines[:MOST_LINES], f"and {len(lines) - MOST_LINES:,} more"]
    for line in lines:
        console.print(Text.assemble((f"  {label}: ", style), printable(line)), soft_wrap=True)
