"""Recognises messages that the broker sends again although they were committed."""

import struct
from array import array
from collections.abc import Mapping
from zlib import crc32

PAGE = 256  # entries
# An acknowledgement can go unseen only within the broker's window, so this is far more than that.
# It is also far short of 65,535, after which brokers use the same packet ids again.
PAGES = 64
KEY = "seen/1/"  # the 1 is the version of the layout
IN_STEP = 20  # so many packet ids in a row show that the broker numbers its messages
FARTHEST_SKIP = 60_000  # a longer one is a step back, as after a broker's crash
_ENTRY = struct.Struct("<HI")  # packet id, checksum of topic and payload


class Ledger:
    """The packet ids and checksums of a session's last QoS 1 messages, kept in pages."""

    def __init__(self, positions: Mapping[str, bytes]) -> None:
        self._checksums = array("L", [0]) * 65536  # both by packet id
        self._page_of = array("q", [-PAGES - 1]) * 65536
        self._changes: dict[str, bytes | None] = {}
        self._page, self._entries = 0, bytearray()
        self._next_id = self._in_step = self._skipped = 0
        numbers = (key.removeprefix(KEY) for key in positions if key.startswith(KEY))
        for page in sorted(map(int, numbers)):
            self._page, self._entries = page, bytearray(positions[f"{KEY}{page}"])
            for packet_id, checksum in _ENTRY.iter_unpack(self._entries):
                self._note(packet_id, checksum)
        self._changed, self._skipped = False, 0

    def is_new(self, packet_id: int, topic: bytes, payload: bytes, redelivered: int) -> bool:
        """Whether the message is to be kept, in which case it is noted."""
        checksum = crc32(payload, crc32(topic))
        if (
            redelivered
            and self._checksums[packet_id] == checksum
            and self._page - self._page_of[packet_id] <= PAGES
        ):
            return False
        if len(self._entries) >= PAGE * _ENTRY.size:
            self._changes[f"{KEY}{self._page}"] = bytes(self._entries)
            self._page, self._entries = self._page + 1, bytearray()
            if self._page > PAGES:
                self._changes[f"{KEY}{self._page - PAGES - 1}"] = None
        self._entries += _ENTRY.pack(packet_id, checksum)
        self._note(packet_id, checksum)
        self._changed = True
        return True

    def _note(self, packet_id: int, checksum: int) -> None:
        self._checksums[packet_id], self._page_of[packet_id] = checksum, self._page
        if packet_id == self._next_id:
            self._in_step += 1
        else:
            skip = (packet_id - self._next_id) % 65535
            if self._in_step >= IN_STEP and packet_id != 1 and skip < FARTHEST_SKIP:
                self._skipped += skip
            else:
                self._in_step = 0
        self._next_id = packet_id % 65535 + 1

    def take_skipped(self) -> int:
        """Messages that the broker numbered but never sent, as Mosquitto does with a full queue."""
        skipped, self._skipped = self._skipped, 0
        return skipped

    def take_changes(self) -> dict[str, bytes | None]:
        """The positions to commit with the messages noted since the last call."""
        changes, self._changes = self._changes, {}
        if self._changed:
            changes[f"{KEY}{self._page}"] = bytes(self._entries)
            self._changed = False
        return changes

    def stored(self) -> list[str]:
        """The keys of the positions that it holds."""
        last = self._page + bool(self._entries)
        return [f"{KEY}{page}" for page in range(max(self._page - PAGES, 0), last)]
