"""Journal rows may hold a table's times once, and a position's checksum covers its name.

Older rows read as they are. The new version keeps an older tauwatch from misreading the new ones.
"""

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    """No table changes."""
