"""Alerts in a terminal. All that comes from outside is `Text`, which Rich reads no markup in."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from tauwatch.core.alert import Alert, when
from tauwatch.core.results import Excerpt
from tauwatch.core.text import printable

_BARS = "▁▂▃▄▅▆▇█"
_SKETCH_WIDTH = 60


def print_table(alerts: Sequence[Alert]) -> None:
    console = Console()
    if not console.is_terminal:
        console.width = 10_000  # one line an alert, for grep
    fixed = [Column(name, no_wrap=True) for name in ("ID", "Time", "Kind", "State")]
    table = Table(*fixed, Column("Feed", overflow="fold"), box=None, pad_edge=False)
    if wide := console.width >= 120:
        table.add_column("Message", overflow="fold")
    for alert in alerts:
        cells = [alert.id, when(alert.time, alert.sample), alert.kind, _state(alert), alert.feed]
        cells += [alert.message] if wide else []
        table.add_row(*map(_text, cells), style=None if alert.open else "dim")
    _print(console, table)


def print_alert(alert: Alert) -> None:
    rows = [
        ("Alert", f"{alert.id}, {alert.kind}, {_state(alert)}"),
        ("Feed", alert.feed),
        ("Source", alert.source or ""),
        ("Message", alert.message),
        ("Began", _position(alert.onset_time, alert.onset_sample)),
        ("Raised", _position(alert.time, alert.sample)),
    ]
    if alert.end_sample is not None:
        rows.append(
            ("Ended", f"{_position(alert.end_time, alert.end_sample)}. {alert.end_message}")
        )
    if alert.ack_time is not None:
        rows.append(("Acknowledged", f"{when(alert.ack_time, 0)} by {alert.ack_by}"))
    rows += _block("Note", (alert.ack_note or "").splitlines())
    rows += _block("Evidence", [f"{key}: {_plain(v)}" for key, v in alert.evidence.items()])
    rows += _block("Samples", _sketch(alert.excerpt, alert.onset_sample) if alert.excerpt else [])
    rows.append(("Raised by", f"tauwatch {alert.version} with {_plain(alert.settings)}"))
    table = Table.grid(Column(style="bold", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for row in rows:
        table.add_row(*map(_text, row))
    _print(Console(), table)


def _print(console: Console, table: Table) -> None:
    """Without the spaces that pad each line out."""
    with console.capture() as capture:
        console.print(table)
    for line in capture.get().splitlines():
        print(line.rstrip().encode(console.encoding, "replace").decode(console.encoding))


def _text(text: str) -> Text:
    return Text(printable(text))


def _state(alert: Alert) -> str:
    if alert.end_sample is not None:
        return "ended"
    if alert.ack_time is None:
        return "open"
    return "open, acked" if alert.open else "acked"


def _position(time: float | None, sample: int) -> str:
    return when(time, sample) + ("" if time is None else f", sample {sample:,}")


def _block(title: str, lines: Sequence[str]) -> list[tuple[str, str]]:
    return [("" if index else title, line) for index, line in enumerate(lines)]


def _plain(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_plain(item)}" for key, item in value.items())
    if isinstance(value, list):
        return f"[{', '.join(map(_plain, value))}]"
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1e4 else f"{value:.7g}"
    return "unknown" if value is None else str(value)


def _sketch(excerpt: Excerpt, onset: int) -> list[str]:
    """How far the signal moves from one sample to the next, which is what most alerts are about."""
    values, first = excerpt.values, excerpt.first_sample
    size = -(-len(values) // _SKETCH_WIDTH) or 1
    moves = [_mean_step(values[start : start + size + 1]) for start in range(0, len(values), size)]
    top = max((move for move in moves if move is not None), default=0.0)
    bars = "".join("·" if m is None else _BARS[round(m / top * 7) if top else 0] for m in moves)
    lines = [f"{len(values):,} from sample {first:,} (--json has them). Size of their steps:", bars]
    if 0 <= onset - first < len(values):
        lines.append(" " * ((onset - first) // size) + "^")
    return lines


def _mean_step(values: Sequence[float | None]) -> float | None:
    """In quarters, so that the largest values cannot overflow."""
    steps = [abs(b / 4 - a / 4) for a, b in pairwise(values) if a is not None and b is not None]
    return sum(step / len(steps) for step in steps) if steps else None
