"""Self-describing records to rows: JSON in its common shapes, and Influx line protocol."""

from tauwatch.adapters.formats.records.block import Unreadable
from tauwatch.adapters.formats.records.buffer import Records
from tauwatch.adapters.formats.records.line_protocol import is_line_protocol
from tauwatch.adapters.formats.records.table import Table

__all__ = ["Records", "Table", "Unreadable", "is_line_protocol"]
