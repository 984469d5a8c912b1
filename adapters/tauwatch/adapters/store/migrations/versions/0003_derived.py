"""Derived feeds: their open bins, and the values that wait to be published."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "open_bins",
        sa.Column("feed", sa.Text, primary_key=True),
        sa.Column("state", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "unpublished",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("destination", sa.Text, nullable=False, index=True),
        sa.Column("feed", sa.Text, nullable=False),
        sa.Column("time", sa.Float),
        sa.Column("value", sa.Float),
        sqlite_autoincrement=True,
    )
