"""The ways in which the database fails."""

import contextlib
import sqlite3
from collections.abc import Iterator

from sqlalchemy.exc import SQLAlchemyError

from tauwatch.core.errors import UserError

_REASONS = {
    sqlite3.SQLITE_BUSY: "locked",
    sqlite3.SQLITE_LOCKED: "locked",
    sqlite3.SQLITE_FULL: "full",
    sqlite3.SQLITE_CORRUPT: "damaged",
    sqlite3.SQLITE_NOTADB: "damaged",
    sqlite3.SQLITE_IOERR: "io",
    sqlite3.SQLITE_CANTOPEN: "io",
    sqlite3.SQLITE_READONLY: "io",
    sqlite3.SQLITE_PERM: "io",
    sqlite3.SQLITE_PROTOCOL: "io",
}


class StoreError(UserError):
    """The database could not be used, and the transaction left no trace."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason  # locked, full, damaged or io


def reason_for(error: Exception) -> str | None:
    """None where the fault is the statement's, not the database's."""
    cause = getattr(error, "orig", error)
    return _REASONS.get(getattr(cause, "sqlite_errorcode", 0) & 0xFF)


@contextlib.contextmanager
def reading(what: str) -> Iterator[None]:
    """SQLite does not notice a changed byte inside a value, but reading the value often does."""
    try:
        yield
    except (ValueError, TypeError, SQLAlchemyError, sqlite3.Error) as error:
        if reason_for(error):
            raise
        raise StoreError("damaged", f"the database is damaged in its {what}") from error
