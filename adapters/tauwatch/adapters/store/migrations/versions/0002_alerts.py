"""Alerts, the outbox of notifications, and what is known of deliveries."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "alerts",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("feed", sa.Text, nullable=False),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("time", sa.Float),
        sa.Column("sample", sa.Integer, nullable=False),
        sa.Column("onset_time", sa.Float),
        sa.Column("onset_sample", sa.Integer, nullable=False),
        sa.Column("updated_sample", sa.Integer, nullable=False),
        sa.Column("end_time", sa.Float),
        sa.Column("end_sample", sa.Integer),
        sa.Column("end_message", sa.Text),
        sa.Column("recorded_time", sa.Float, nullable=False),
        sa.Column("changed_time", sa.Float, nullable=False),
        sa.Column("notified", sa.Boolean, nullable=False),
        sa.Column("ack_time", sa.Float),
        sa.Column("ack_by", sa.Text),
        sa.Column("ack_note", sa.Text),
        sa.Column("version", sa.Text),
        sa.Column("message", sa.Text, nullable=False),
        sa.Column("evidence", sa.JSON, nullable=False),
        sa.Column("settings", sa.JSON),
        sa.Column("excerpt", sa.JSON),
    )
    op.create_index("alerts_by_feed", "alerts", ["feed", "kind", "end_sample"])
    op.create_table(
        "outbox",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("endpoint", sa.Text, nullable=False),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("alert", sa.Text, sa.ForeignKey("alerts.id"), nullable=False),
        sa.Column("is_start", sa.Boolean, nullable=False),
        sa.Column("queued_time", sa.Float, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("outbox_by_alert", "outbox", ["alert"])
    op.create_table(
        "staleness",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
