"""Telling systemd how the service is, as sd_notify(3) describes. Does nothing outside systemd."""

import logging
import math
import os
import socket
import time

log = logging.getLogger(__name__)

PINGS_PER_TIMEOUT = 4


class Systemd:
    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._ping_every = _watchdog_seconds() / PINGS_PER_TIMEOUT
        self._pinged = -math.inf
        self._status = ""
        self._failing = False

    def ready(self) -> None:
        """Started, or done with a reload, whether or not that succeeded."""
        self._send("READY=1")

    def reloading(self) -> None:
        self._send(f"RELOADING=1\nMONOTONIC_USEC={time.monotonic_ns() // 1000}")

    def stopping(self) -> None:
        self._send("STOPPING=1")

    def status(self, text: str) -> None:
        """The line that `systemctl status` shows."""
        if text != self._status:
            self._status = text
            self._send("STATUS=" + " ".join(text.replace("\0", " ").split())[:500])

    def progress(self) -> None:
        """Call whenever the work moves on. It feeds the watchdog, no more often than needed."""
        now = time.monotonic()
        if self._ping_every and now - self._pinged >= self._ping_every:
            self._pinged = now
            self._send("WATCHDOG=1")

    def _send(self, message: str) -> None:
        if not self._address:
            return
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                sender.settimeout(1)
                sender.sendto(message.encode(errors="replace"), self._address)
        except OSError as error:
            if not self._failing:
                log.warning("cannot notify systemd: %s", error)
            self._failing = True
        else:
            self._failing = False


def _watchdog_seconds() -> float:
    """0 where there is no watchdog, or it is meant for another process."""
    ours = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
    microseconds = os.environ.get("WATCHDOG_USEC", "")
    return int(microseconds) / 1e6 if ours and microseconds.isdecimal() else 0.0
