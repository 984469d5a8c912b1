"""The alerts that stand now, read back from the database so that only what is stored shows."""

import logging
from collections.abc import Mapping

from tauwatch.adapters.store import Database, StoreError, alerts
from tauwatch.adapters.store.alerts import Standing
from tauwatch.core.results import Kind
from tauwatch.monitor.logs import RateLimited

log = logging.getLogger(__name__)

MOST_READ_BY_NAME = 500


class AlertBoard:
    def __init__(self, database: Database) -> None:
        self.stale: Mapping[str, Standing] = {}  # by feed, as is the next
        self.last_change: Mapping[str, float] = {}
        self._database = database
        self._standing: dict[str, Standing] = {}  # by id
        self._touched: set[str | None] = {None}
        self._loaded = False
        self._log = RateLimited(log, keys=20)

    @property
    def current(self) -> bool:
        return not self._touched

    def touch(self, feed: str | None) -> None:
        """This feed's alerts may have changed. None stands for every feed."""
        self._touched.add(feed)

    def refresh(self) -> bool:
        """Read what was touched, log what is new, and say whether there was anything to read."""
        if self.current:
            return False
        try:
            # Touches are made inside write transactions, so inside this one none is uncommitted.
            with self._database.write() as connection:
                named = {feed for feed in self._touched if feed is not None}
                everything = None in self._touched or len(named) > MOST_READ_BY_NAME
                rows = alerts.standing(connection, None if everything else named)
                self._touched.clear()
        except StoreError as error:
            self._log.warning("store", "cannot read the alerts for now: %s", error)
            return False
        before = self._standing
        kept = () if everything else (a for a in before.values() if a.feed not in named)
        self._standing = {alert.id: alert for alert in (*kept, *rows)}
        self.stale = {a.feed: a for a in self._standing.values() if a.kind is Kind.STALE}
        self.last_change = {
            alert.feed: alert.recorded_time if alert.onset_time is None else alert.onset_time
            for alert in self._standing.values()
            if alert.kind is Kind.INSTRUMENT_CHANGE
        }
        if self._loaded:
            self._log_news(before)
        self._loaded = True
        return True

    def active(self, now: float, hold: float) -> frozenset[tuple[str, Kind]]:
        """A one-off is held from when it was found, as its own time may be long past."""
        return frozenset(
            (alert.feed, alert.kind)
            for alert in self._standing.values()
            if (alert.notified and abs(now - alert.recorded_time) < hold) or alert.kind.is_condition
        )

    def _log_news(self, before: Mapping[str, Standing]) -> None:
        for a in before.values():
            if a.id not in self._standing and a.kind.is_condition:
                self._log.info((a.id, "end"), "%s ended on %s (%s)", a.kind, a.feed, a.id)
        for a in self._standing.values():
            if a.id not in before:
                self._log.warning(a.id, "%s on %s (%s): %s", a.kind, a.feed, a.id, a.message)
