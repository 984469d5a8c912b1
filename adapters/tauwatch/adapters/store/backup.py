"""A copy of the database at one moment, made while the daemon goes on."""

import contextlib
import sqlite3
import tempfile
import time
from pathlib import Path

from tauwatch.adapters.store.database import Database, driver_of
from tauwatch.adapters.store.folder import FILE_MODE, sync
from tauwatch.core.errors import UserError


def back_up(state: Path, target: Path) -> Path:
    """The copy appears only once it is whole and checked, and never replaces a file."""
    database = Database.open(state, any_version=True)  # as before an upgrade
    try:
        if target.is_dir():
            target /= time.strftime("tauwatch-%Y%m%dT%H%M%SZ.db", time.gmtime())
        if target.exists():
            raise UserError(f"{target} exists, and a backup never replaces a file")
        with tempfile.TemporaryDirectory(prefix=".tauwatch-", dir=target.parent) as scratch:
            draft = Path(scratch, "draft")
            _copy(database, draft)
            draft.chmod(FILE_MODE)
            draft.rename(target)
        sync(target.parent)
    except OSError as error:
        raise UserError(f"cannot write {target}: {error.strerror}") from None
    except sqlite3.Error as error:
        raise UserError(f"cannot copy {database.path} to {target}: {error}") from None
    return target


def _copy(database: Database, draft: Path) -> None:
    with database.engine.connect() as source, contextlib.closing(sqlite3.connect(draft)) as copy:
        driver_of(source).backup(copy)
        copy.execute("PRAGMA journal_mode = DELETE")  # one file, which opens on any share
        (verdict,) = copy.execute("PRAGMA quick_check(1)").fetchone()
        if verdict != "ok":
            raise UserError(f"{database.path} is damaged, so no backup was made: {verdict}")
