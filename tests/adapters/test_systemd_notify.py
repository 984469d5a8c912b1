import os
import socket
import uuid

import pytest

from support import wait_for
from tauwatch.adapters.systemd import Systemd


@pytest.fixture(params=["path", "abstract"])
def heard(request, tmp_path, monkeypatch):
    """Gives what a socket in systemd's place has received since it was last asked."""
    monkeypatch.chdir(tmp_path)  # a socket's path has to be short
    monkeypatch.delenv("WATCHDOG_USEC", raising=False)
    monkeypatch.delenv("WATCHDOG_PID", raising=False)
    address = "notify" if request.param == "path" else f"@{uuid.uuid4()}"
    monkeypatch.setenv("NOTIFY_SOCKET", address)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as receiver:
        receiver.bind(address.replace("@", "\0"))
        receiver.setblocking(False)

        def heard():
            try:
                return [receiver.recv(4096).decode(), *heard()]
            except BlockingIOError:
                return []

        yield heard


def test_a_life(heard):
    systemd = Systemd()
    systemd.ready()
    systemd.progress()
    for _ in range(2):
        systemd.status("3 feeds\nSTOPPING=1")
    systemd.reloading()
    systemd.stopping()
    ready, status, reloading, stopping = heard()
    assert (ready, status, stopping) == ("READY=1", "STATUS=3 feeds STOPPING=1", "STOPPING=1")
    assert reloading.startswith("RELOADING=1\nMONOTONIC_USEC=")


def test_progress_feeds_the_watchdog_sparingly(heard, monkeypatch):
    monkeypatch.setenv("WATCHDOG_USEC", "600000000")
    monkeypatch.setenv("WATCHDOG_PID", str(os.getpid()))
    systemd = Systemd()
    assert heard() == []
    for _ in range(1000):
        systemd.progress()
    assert heard() == ["WATCHDOG=1"]


def test_the_watchdog_is_fed_again(heard, monkeypatch):
    monkeypatch.setenv("WATCHDOG_USEC", "100000")
    systemd = Systemd()
    for _ in range(3):
        assert wait_for(lambda: systemd.progress() or heard()) == ["WATCHDOG=1"]


def test_the_watchdog_of_another_process_is_left_alone(heard, monkeypatch):
    monkeypatch.setenv("WATCHDOG_USEC", "100000")
    monkeypatch.setenv("WATCHDOG_PID", str(os.getpid() + 1))
    Systemd().progress()
    assert heard() == []


def test_a_missing_socket_is_logged_once_and_no_socket_never(tmp_path, monkeypatch, caplog):
    monkeypatch.delenv("NOTIFY_SOCKET", raising=False)
    Systemd().ready()
    assert not caplog.records
    monkeypatch.setenv("NOTIFY_SOCKET", str(tmp_path / "gone"))
    systemd = Systemd()
    systemd.ready()
    systemd.stopping()
    assert len(caplog.records) == 1
