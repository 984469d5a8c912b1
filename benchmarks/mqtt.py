"""CPU time for each MQTT message: the whole daemon, beside its peers.

    python benchmarks/mqtt.py [--exporter PATH-OF-mqtt-exporter]

Needs Linux and Mosquitto. Messages hold a time and one or three fields, and come at a steady rate.
"""

import argparse
import os
import random
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from broker import Broker
from support import TAUWATCH, free_port, wait_for

RATE = 10_000  # messages a second
BARE_PAHO = """
import sys, paho.mqtt.client as paho
client = paho.Client(paho.CallbackAPIVersion.VERSION2)
client.on_connect = lambda *_: client.subscribe("#", 1)
client.connect("127.0.0.1", int(sys.argv[1]))
client.loop_forever()
"""


def packets(count, topics, fields, qos, start):
    chance = random.Random(start)
    for index in range(start, start + count):
        topic = b"site/%d" % (index % topics)
        values = b"".join(b',"%c":%.4f' % (name, chance.gauss(400, 1)) for name in b"abc"[:fields])
        body = len(topic).to_bytes(2) + topic + (index % 65535 + 1).to_bytes(2) * qos
        body += b'{"ts":%d%s}' % (1_700_000_000 + index // topics, values)
        yield bytes([0x30 | qos << 1, len(body)]) + body


def publish(port, ready):
    """Writes packets that are already encoded, so that the sender takes little of the machine."""
    with socket.create_connection(("127.0.0.1", port)) as link:
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        link.sendall(b"\x10\x0c\0\x04MQTT\x04\x02\0\0\0\0")
        drain = threading.Thread(target=lambda: all(iter(lambda: link.recv(65536), b"")))
        drain.start()
        began = time.monotonic()
        for index in range(0, len(ready), 10):
            time.sleep(max(0, began + index / RATE - time.monotonic()))
            link.sendall(b"".join(ready[index : index + 10]))
        link.sendall(b"\xe0\0")
        drain.join()


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def settled(process):
    """The CPU time, once the process has nothing left to do."""
    before, now = -1, cpu_seconds(process)
    while now - before > 0.1:
        time.sleep(1.5)
        before, now = now, cpu_seconds(process)
    return now


def total(port, metric):
    with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/metrics") as page:
        return sum(map(float, re.findall(rf"^{metric}\S* (\S+)", page.read().decode(), re.M)))
    return 0


@contextmanager
def started(kind, broker, folder, port, exporter):
    environment = dict(os.environ)
    if kind == "paho":
        command = [sys.executable, "-c", BARE_PAHO, str(broker.port)]
    elif kind == "mqtt-exporter":
        command = [exporter]
        environment |= {"MQTT_ADDRESS": "127.0.0.1", "MQTT_PORT": str(broker.port)}
        environment |= {"PROMETHEUS_ADDRESS": "127.0.0.1", "PROMETHEUS_PORT": str(port)}
    else:
        settings = Path(folder, "tauwatch.toml")
        settings.write_text(f'[[mqtt]]\nurl = "{broker.url()}"\nprotocol = "{kind.split()[-1]}"\n')
        command = [*TAUWATCH, "run", settings, "--state", Path(folder, "state")]
        command += ["--listen", f"127.0.0.1:{port}"]
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: "New client" in broker.log.read_text(), 300)
            settled(process)
            yield process
        finally:
            process.kill()


def measure(kind, qos, topics, fields, arguments):
    count, warm_up, port = RATE * arguments.seconds, 6 * RATE, free_port()
    with (
        tempfile.TemporaryDirectory() as folder,
        Broker(folder) as broker,
        started(kind, broker, folder, port, arguments.exporter) as process,
    ):
        publish(broker.port, list(packets(warm_up, topics, fields, qos, 0)))
        ready = list(packets(count, topics, fields, qos, warm_up))
        before = settled(process)
        publish(broker.port, ready)
        spent = settled(process) - before
        if kind != "paho":
            own = kind != "mqtt-exporter"
            seen = total(port, "tauwatch_samples_total" if own else "mqtt_message_total")
            assert seen == (warm_up + count) * (fields if own else 1), f"{kind} saw {seen:,.0f}"
    load = f"QoS {qos}, {topics:,} topics × {fields}"
    print(f"{load:26} {kind:22} {spent / count * 1e6:6.1f} µs a message", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--exporter", help="mqtt-exporter, installed in an environment of its own")
    parser.add_argument("--seconds", type=int, default=8)
    arguments = parser.parse_args()
    if arguments.exporter:
        measure("mqtt-exporter", 0, 10, 3, arguments)
    measure("tauwatch, MQTT 5", 0, 10, 3, arguments)
    for kind in ("paho", "tauwatch, MQTT 5", "tauwatch, MQTT 3.1.1"):
        measure(kind, 1, 10, 3, arguments)
    measure("tauwatch, MQTT 5", 1, 10_000, 1, arguments)


if __name__ == "__main__":
    main()
