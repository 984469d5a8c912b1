"""MQTT messages at a steady rate. They are encoded beforehand, so the sender costs little."""

import socket
import threading
import time

BURST = 10  # messages in one write


def packets(messages, qos):
    """Each (topic, payload) as a PUBLISH packet of under 16 kB."""
    ready = []
    for index, (topic, payload) in enumerate(messages):
        body = len(topic).to_bytes(2) + topic + (index % 65535 + 1).to_bytes(2) * qos + payload
        high, low = divmod(len(body), 128)
        ready.append(bytes([0x30 | qos << 1, *((low | 128, high) if high else (low,))]) + body)
    return ready


def publish(port, ready, rate):
    with socket.create_connection(("127.0.0.1", port)) as link:
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        link.sendall(b"\x10\x0c\0\x04MQTT\x04\x02\0\0\0\0")
        drain = threading.Thread(target=lambda: all(iter(lambda: link.recv(65536), b"")))
        drain.start()
        began = time.monotonic()
        for index in range(0, len(ready), BURST):
            link.sendall(b"".join(ready[index : index + BURST]))
            time.sleep(max(0, began + (index + BURST) / rate - time.monotonic()))
        link.sendall(b"\xe0\0")
        drain.join()
