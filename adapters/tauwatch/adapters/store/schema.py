"""Which version the database has, and the way from an old one to this."""

from pathlib import Path

from sqlalchemy import Connection, inspect

from tauwatch.adapters.store.errors import reading
from tauwatch.core.errors import UserError

MIGRATIONS = Path(__file__).with_name("migrations")


def upgrade(connection: Connection, path: Path) -> None:
    """Run the missing migrations, all inside the caller's transaction."""
    if _is_current(connection, path):
        return
    from alembic import command  # slow to import, and seldom needed
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")


def require_current(connection: Connection, path: Path) -> None:
    if not _is_current(connection, path):
        raise UserError(f"{path} is from an older tauwatch. `tauwatch run` upgrades it.")


def _is_current(connection: Connection, path: Path) -> bool:
    if not inspect(connection).has_table("alembic_version"):
        return False
    with reading("version"):
        query = "SELECT version_num FROM alembic_version"
        found = f"{int(connection.exec_driver_sql(query).scalar_one()):04}"
    # A migration's file is named after its revision.
    known = sorted(file.name[:4] for file in MIGRATIONS.glob("versions/[0-9]*.py"))
    if found not in known:
        raise UserError(
            f"{path} was written by a newer tauwatch (its schema is {found}; this one knows up "
            f"to {known[-1]}). Install that version again, or restore a backup from before it."
        )
    return found == known[-1]
