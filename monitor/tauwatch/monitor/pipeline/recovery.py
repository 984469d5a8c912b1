"""Bringing every feed back: its snapshot, and then the journal."""

from collections.abc import Callable

from sqlalchemy import Connection

from tauwatch.adapters.store import feeds, journal, snapshots
from tauwatch.adapters.store.feeds import Progress
from tauwatch.adapters.store.seal import Damaged
from tauwatch.core import saving
from tauwatch.core.errors import UserError
from tauwatch.core.feed import Feed
from tauwatch.monitor.pipeline.analysis import Analysis
from tauwatch.monitor.pipeline.faults import Faults


def recover(
    connection: Connection,
    progress: Progress,
    analysis: Analysis,
    faults: Faults,
    carry_on: Callable[[], None],
) -> int:
    """Gives the last journal row there ever was. `carry_on` is called often, and may raise."""
    records = {record.id: (record, seen) for record, seen in feeds.load(connection)}
    saved_through, afresh = {}, set()
    for snapshot in snapshots.each(connection):
        carry_on()
        record, seen = records[snapshot.feed]
        saved_through[record.id] = snapshot.through
        try:
            analysis.put(record, restore(snapshot.data), seen)
        except Damaged as error:
            kept = faults.keep(f"feed-{record.id}.snapshot", _bytes(snapshot.data))
            message = "%s warms up again: its snapshot is damaged (%s), and is %s"
            faults.note("snapshot_damaged", message, record.name, error, kept)
            feed = Feed(record.first_settings, samples=snapshot.samples, missing=snapshot.missing)
            analysis.replace(analysis.put(record, feed, seen), feed, "its snapshot was damaged")
            afresh.add(record.id)
    for record, seen in records.values():
        analysis.put(record, None, seen)

    def on_damage(row: int, data: bytes) -> None:
        kept = faults.keep(f"journal-{row}.row", _bytes(data))
        faults.note("journal_damaged", "one commit's samples are damaged, and are %s", kept)

    told = progress.recorded_through
    last = max(told, journal.last_row(connection))
    for rows, untold in ((range(told + 1), afresh), (range(told + 1, last + 1), None)):
        for stretch in journal.replay(connection, rows, saved_through, on_damage):
            carry_on()
            analysis.push(stretch, progress.runtime, untold)
    return last


def restore(data: bytes) -> Feed:
    arrays = snapshots.decode(data)
    if arrays["version"].item() > saving.VERSION:
        raise UserError(
            "the database holds feeds from a newer tauwatch; install that version again"
        )
    try:
        return Feed.restore(arrays)
    except UserError as error:
        raise Damaged(error) from None


def _bytes(stored: object) -> bytes:
    """Damage can change even a value's type."""
    return stored if isinstance(stored, bytes) else repr(stored).encode()
