"""The trails of one source, indexed, with a record of which have changed."""

from collections.abc import Mapping
from heapq import nsmallest
from pathlib import Path

from tauwatch.adapters.tail.trail import Trail

# Content that comes back within this time is not read again.
REMEMBER_FOR = 30 * 86400.0
MOST_REMEMBERED = 10_000
EXPIRE_EVERY = 3600.0
MOST_ALIKE = 50


class Ledger:
    def __init__(self, positions: Mapping[str, bytes]) -> None:
        self.trails: dict[str, Trail] = {}
        self.at: dict[Path, Trail] = {}
        self.current: set[Trail] = set()  # begun, and not superseded
        self.unread: set[Trail] = set()  # begun, and may hold more
        self._by_digest: dict[bytes, list[Trail]] = {}
        self._changed: dict[str, Trail | None] = {}
        self._expire_at = 0.0
        for key, position in positions.items():
            self.add(Trail.decode(key, position))
        self._changed.clear()

    def add(self, trail: Trail) -> None:
        self.trails[trail.key] = trail
        self._by_digest.setdefault(trail.bookmark.digest, []).append(trail)
        if trail.path:
            self.at[trail.path] = trail
        self.update(trail)

    def beginning_with(self, digest: bytes, inode: int) -> list[Trail]:
        """The likeliest to be the file with this inode, since any number may begin alike."""
        return nsmallest(
            MOST_ALIKE,
            reversed(self._by_digest.get(digest, ())),
            lambda trail: (trail.stamp.inode != inode, bool(trail.path), -trail.bookmark.offset),
        )

    def update(
        self, trail: Trail, *, unread: bool | None = None, superseded: bool | None = None
    ) -> None:
        trail.unread = trail.unread if unread is None else unread
        trail.superseded = trail.superseded if superseded is None else superseded
        if trail.notes:
            self._changed[trail.key] = trail
            (self.unread.add if trail.unread else self.unread.discard)(trail)
            (self.current.discard if trail.superseded else self.current.add)(trail)

    def move(self, trail: Trail, path: Path | None, now: float) -> None:
        if trail.path:
            del self.at[trail.path]
        if path:
            self.at[path] = trail
        trail.path, trail.missed = path, 0.0 if path else now
        self.update(trail)

    def drop(self, trail: Trail) -> None:
        del self.trails[trail.key]
        self.unread.discard(trail)
        alike = self._by_digest[trail.bookmark.digest]
        alike.remove(trail)
        if not alike:
            del self._by_digest[trail.bookmark.digest]
        if trail.notes:
            self._changed[trail.key] = None

    def expire(self, now: float) -> None:
        """Forget files long gone, but never an instrument's last: it holds the feeds' name."""
        if now < self._expire_at:
            return
        self._expire_at = now + EXPIRE_EVERY
        gone = [trail for trail in self.trails.values() if trail.path is None and trail.superseded]
        gone.sort(key=lambda trail: -trail.missed)
        for rank, trail in enumerate(gone):
            if now - trail.missed > (REMEMBER_FOR if rank < MOST_REMEMBERED else EXPIRE_EVERY):
                self.drop(trail)

    def take_positions(self) -> dict[str, bytes | None]:
        changed, self._changed = self._changed, {}
        return {key: trail.encode() if trail else None for key, trail in changed.items()}
