"""Freezes what this version stores, for every later version to open.

After a change to anything stored, run `python tests/stored_state.py tests/stored/NAME.tar.xz`.
Archives that have been released are never made again.
"""

import json
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np

from alerting import Webhook
from broker import Broker
from rig import eventful
from running import Running
from support import tauwatch

SNAPSHOT_AT, KILLED_AT = 4603, 5207  # rows; both lie within a spell of mixing, and within a bin
MESSAGES = 30
SETTINGS = """
file = [{{ path = "lab.csv", name = "lab" }}]
mqtt = [{{ url = "{broker}", name = "hub" }}]
analysis = {{ window = 500, apen_window = 100 }}
feeds = [{{ match = "lab/b", patterns = "shape.json" }}]
derived = [{{ match = "lab/a", size = 10, publish = "mqtt://127.0.0.1:1/reduced" }}]
notify = [{{ url = "{hook}", name = "hook" }}]
alerts = {{ stale_seconds = 3600, gather_seconds = 0 }}
"""


def configured(folder, broker, hook):
    settings = SETTINGS.format(broker=broker.url("plant/#"), hook=hook.url)
    return Running(folder, settings=settings)


def write_rows(folder, count):
    """The start of the next row comes too, as a logger may leave it."""
    lines = (folder / "all.csv").read_text().splitlines(keepends=True)
    wanted = "".join(lines[: count + 1]) + "".join(lines[count + 1 : count + 2])[:5]
    with (folder / "lab.csv").open("a") as file:
        file.write(wanted[file.tell() :])


def freeze(folder, target):
    times, first = eventful(0)
    table = np.column_stack([times, first, eventful(1)[1]])[:10_000]
    np.savetxt(folder / "all.csv", table, "%d,%.3f,%.3f", header="time,a,b", comments="")
    (folder / "shape.json").write_text('{"values": [-1, 1, 0]}')
    (folder / "broker").mkdir()
    write_rows(folder, SNAPSHOT_AT)
    with Broker(folder / "broker") as broker, Webhook() as hook:
        hook.status = 503  # so that the outbox stays full
        with configured(folder, broker, hook) as daemon:
            daemon.wait_for_samples("lab/a", SNAPSHOT_AT)
            daemon.stop()
            daemon.start()
            write_rows(folder, KILLED_AT)
            broker.publish("plant/flow", *map(str, range(MESSAGES)))
            daemon.wait_for_samples("lab/a", KILLED_AT)
            daemon.wait_for_samples("plant/flow", MESSAGES)
    acknowledge = ["ack", daemon.alerts()[0]["id"], "--note", "Flushed the inlet."]
    tauwatch("alerts", *acknowledge, "--state", daemon.state, env={"SUDO_USER": "keeper"})
    (folder / "alerts.json").write_text(json.dumps(daemon.alerts()))
    with tarfile.open(target, "w:xz") as archive:
        for name in ("state", "all.csv", "lab.csv", "shape.json", "alerts.json"):
            archive.add(folder / name, name)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        freeze(Path(scratch), sys.argv[1])
