"""A new database from what can be read of a damaged one.

It is built beside the old one, and takes its place only once it is whole and checked. So a kill
or a full disk leaves one or the other.
"""

import contextlib
import shutil
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import Connection

from tauwatch.adapters.store import positions, schema, soundness
from tauwatch.adapters.store.database import Database, driver_of
from tauwatch.adapters.store.errors import StoreError
from tauwatch.adapters.store.folder import FILE_NAME, make_file, make_folder, place_for_damage, sync
from tauwatch.adapters.store.wreck import Row, Wreck

_DRAFT, _READY = f"{FILE_NAME}.draft", f"{FILE_NAME}.salvaged"
_SPARE_FEED_IDS = 100_000


@dataclass(slots=True)
class Tally:
    """By table."""

    kept: Counter[str] = field(default_factory=Counter)
    rows_lost: Counter[str] = field(default_factory=Counter)
    pages_lost: Counter[str] = field(default_factory=Counter)
    values_lost: Counter[str] = field(default_factory=Counter)

    def has_gaps(self, table: str) -> bool:
        return bool(self.rows_lost[table] or self.pages_lost[table])

    def __str__(self) -> str:
        kept = ", ".join(f"{table} {count:,}" for table, count in (+self.kept).items())
        units = {"row": self.rows_lost, "page": self.pages_lost, "value": self.values_lost}
        lost = ", ".join(
            f"{count:,} {unit}{'s' * (count > 1)} of {table}"
            for unit, counts in units.items()
            for table, count in (+counts).items()
        )
        return f"Rows recovered: {kept or 'none'}. Not recovered: {lost or 'nothing'}"


def salvage(folder: Path, carry_on: Callable[[], None] = lambda: None) -> Tally:
    """Make the new database ready for `take_over`. `carry_on` is called often, and may raise."""
    draft, log = folder / _DRAFT, folder / f"{FILE_NAME}-wal"
    with contextlib.ExitStack() as closing:
        wreck = Wreck(
            closing.enter_context((folder / FILE_NAME).open("rb")),
            closing.enter_context(log.open("rb")) if log.exists() else None,
        )
        shutil.rmtree(draft, ignore_errors=True)
        closing.callback(shutil.rmtree, draft, ignore_errors=True)
        # Or each try would fill the disk that the loggers may be writing to.
        needed = (wreck.pages - len(wreck.free or ())) * wreck.page_size
        if shutil.disk_usage(folder).free < needed:
            raise StoreError("full", f"mending {folder / FILE_NAME} takes {needed:,} free bytes")
        make_folder(draft)
        make_file(draft / FILE_NAME)
        with Database(draft, read_only=False, patience=0, foreign_keys=False) as database:
            with database.write() as connection:
                tally = _fill(connection, wreck, folder / FILE_NAME, carry_on)
            soundness.check(database)
        database.path.rename(folder / _READY)
        sync(folder)
    return tally


def take_over(folder: Path) -> Path | None:
    """Put a database that is ready in place, even after a kill. Says where the old one went."""
    if not (folder / _READY).exists():
        return None
    shutil.rmtree(folder / _DRAFT, ignore_errors=True)
    place = place_for_damage(folder)
    for suffix in ("-wal", "-shm", ""):
        with contextlib.suppress(FileNotFoundError):
            (folder / f"{FILE_NAME}{suffix}").rename(place / f"{FILE_NAME}{suffix}")
    sync(folder)  # the old log must never meet the new database
    (folder / _READY).rename(folder / FILE_NAME)
    sync(folder)
    return place


def _fill(connection: Connection, wreck: Wreck, path: Path, carry_on: Callable[[], None]) -> Tally:
    driver, tally = driver_of(connection), Tally()
    listed = (row.values for row in _rows(wreck, 1) if len(row.values) == 5)
    roots = {name: root for _, name, _, root, _ in listed if isinstance(root, int)}
    # The rows go into the tables of their own version, and are upgraded there.
    driver.execute("SAVEPOINT empty")
    schema.migrate(connection, "head")
    if wreck.user_version != schema.fingerprint(connection):
        root = roots.get(schema.VERSIONS, soundness.tables(connection)[schema.VERSIONS])
        found = next((row.values[0] for row in _rows(wreck, root) if row.values), None)
        if isinstance(found, str) and len(found) == 4 and found.isascii() and found.isdigit():
            driver.execute("ROLLBACK TO empty")
            schema.migrate(connection, schema.known(found, path))

    # Where the list of tables is lost, they most likely begin where a new database's do.
    fresh = soundness.tables(connection)
    del fresh[schema.VERSIONS]
    names = {table: [c.name for c in soundness.columns(connection, table)] for table in fresh}
    leaves = {table: list(wreck.leaves(roots.get(table, root))) for table, root in fresh.items()}
    _adopt_strays(wreck, leaves, {table: len(each) for table, each in names.items()})
    for table in sorted(leaves, key=lambda table: table != "sqlite_sequence"):  # inserts add to it
        driver.execute(f"DELETE FROM {table}")
        tally.pages_lost[table] = leaves[table].count(None)
        for leaf in filter(None, leaves[table]):
            carry_on()
            for row in wreck.rows(leaf):
                stored = row and _insert(connection, table, names[table], row)
                (tally.kept if stored else tally.rows_lost)[table] += 1
    schema.migrate(connection, "head")
    _weed(connection, tally)
    _reconcile(connection, tally)
    del tally.kept["sqlite_sequence"]
    return tally


def _rows(wreck: Wreck, root: int) -> Iterator[Row]:
    return (row for leaf in wreck.leaves(root) if leaf for row in wreck.rows(leaf) if row)


def _adopt_strays(
    wreck: Wreck, leaves: dict[str, list[int | None]], widths: dict[str, int]
) -> None:
    """The pages below a lost branch go to the one broken table that their rows fit."""
    broken = [table for table in leaves if None in leaves[table]]
    reached = {leaf for each in (*leaves.values(), wreck.leaves(1)) for leaf in each if leaf}
    for leaf in wreck.strays(reached) if broken else ():
        found = {len(row.values) for row in wreck.rows(leaf) if row}
        if len(fitting := [table for table in broken if {widths[table]} == found]) == 1:
            leaves[fitting[0]].append(leaf)


def _insert(connection: Connection, table: str, names: list[str], row: Row) -> bool:
    """A column that a migration added may be absent, and one that is the rowid holds NULL."""
    if len(row.values) > len(names):
        return False
    given = {name: v for name, v in zip(names, row.values, strict=False) if v is not None}
    listed = "".join(f'"{name}", ' for name in given)
    statement = f"INSERT OR IGNORE INTO {table} ({listed}rowid) VALUES ({'?, ' * len(given)}?)"
    return driver_of(connection).execute(statement, (*given.values(), row.id)).rowcount == 1


def _weed(connection: Connection, tally: Tally) -> None:
    """A row is worth keeping without one of its JSON values, but not without any other."""
    driver = driver_of(connection)

    def drop(table: str, row: int) -> None:
        gone = driver.execute(f"DELETE FROM {table} WHERE rowid = ?", (row,)).rowcount
        tally.kept[table] -= gone
        tally.rows_lost[table] += gone

    for table, row, column in list(soundness.flaws(connection)):
        if column.type == "JSON":
            statement = f'UPDATE {table} SET "{column.name}" = ? WHERE rowid = ?'
            driver.execute(statement, ("{}" if column.required else None, row))
            tally.values_lost[table] += 1
        else:
            drop(table, row)
    while orphans := driver.execute("PRAGMA foreign_key_check").fetchall():
        for table, row, *_ in orphans:
            drop(table, row)


def _reconcile(connection: Connection, tally: Tally) -> None:
    """Make up for lost rows that others depend on."""
    run = driver_of(connection).execute
    if run("SELECT count(*) FROM progress").fetchone() != (1,):
        run("DELETE FROM progress")
        run(
            "INSERT INTO progress (id, recorded_through, runtime) VALUES (1,"
            " (SELECT coalesce(max(through), 0) FROM snapshots),"
            " (SELECT coalesce(max(seen), 0) FROM feeds))"
        )
    if tally.has_gaps("sqlite_sequence"):  # the journal may name feeds that are gone
        run("DELETE FROM sqlite_sequence WHERE name = 'feeds'")
        last = f"coalesce(max(id), 0) + {_SPARE_FEED_IDS}"
        run(f"INSERT INTO sqlite_sequence SELECT 'feeds', {last} FROM feeds")
    if tally.has_gaps("snapshots"):  # an empty one is a damaged one, so its open alerts end
        run("DELETE FROM charts WHERE feed NOT IN (SELECT feed FROM snapshots)")
        run(
            "INSERT OR IGNORE INTO snapshots (feed, through, samples, missing, data)"
            " SELECT feeds.id, recorded_through, 0, 0, x'' FROM feeds, progress"
        )
    if tally.has_gaps("positions"):
        for (source,) in run("SELECT DISTINCT source FROM feeds").fetchall():
            positions.update(connection, source, {positions.SOME_LOST: b""})
