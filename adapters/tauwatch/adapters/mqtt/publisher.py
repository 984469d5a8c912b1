"""Publishes to one topic at QoS 1."""

import secrets
from threading import Condition
from typing import Any, Self

import paho.mqtt.client as paho
from paho.mqtt.reasoncodes import ReasonCode

from tauwatch.adapters.mqtt.address import parse_url
from tauwatch.adapters.mqtt.endpoint import Endpoint, explain
from tauwatch.core.errors import UserError

IN_FLIGHT = 20  # what Mosquitto allows


class Publisher:
    """A context manager: entering connects, and leaving waits until the broker has everything.

    Any failure is a UserError. It does not reconnect, since that could send a message twice.
    """

    def __init__(self, to: str | Endpoint) -> None:
        """`to` is a URL that ends in the topic, or an endpoint with such an address."""
        self._endpoint = Endpoint(parse_url(to)) if isinstance(to, str) else to
        self.topic = self._endpoint.address.topic
        if not self.topic or "#" in self.topic or "+" in self.topic:
            raise UserError("the URL must end in a topic to publish to, without + or #")
        self._changed = Condition()
        self._unconfirmed = 1  # the login, then messages
        self._failure: str | None = None
        name = f"tauwatchpub{secrets.token_hex(6)}"
        client = self._endpoint.client(paho.Client, name, self._endpoint.version or "3.1.1", True)
        client.on_connect = client.on_publish = self._on_answer
        client.on_disconnect = lambda *_: self._fail("it closed the connection")
        self._client = client

    def __enter__(self) -> Self:
        address = self._endpoint.address
        try:
            self._client.connect(address.host, address.port, self._endpoint.keepalive)
        except OSError as error:
            raise UserError(f"cannot connect to {address}: {explain(error)}") from None
        self._client.loop_start()
        self._wait_until(0)
        return self

    def publish(self, payload: bytes | str, topic: str | None = None) -> None:
        """Waits while too many messages are unconfirmed."""
        self._wait_until(IN_FLIGHT - 1)
        with self._changed:
            self._unconfirmed += 1
        self._client.publish(topic or self.topic, payload, qos=1)

    def flush(self) -> None:
        """Waits until the broker has everything."""
        self._wait_until(0)

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is None:
            self._wait_until(0)
        self._close()

    def _wait_until(self, unconfirmed: int) -> None:
        with self._changed:
            settled = self._changed.wait_for(
                lambda: self._failure or self._unconfirmed <= unconfirmed, self._endpoint.keepalive
            )
            failure = self._failure if settled else "it did not answer"
        if failure:
            self._close()
            raise UserError(f"cannot publish to {self._endpoint.address}: {failure}")

    def _close(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def _on_answer(self, _: Any, __: Any, ___: Any, code: ReasonCode, ____: Any) -> None:
        if code.is_failure:
            self._fail(f"it refused: {code}")
        with self._changed:
            self._unconfirmed -= 1
            self._changed.notify()

    def _fail(self, why: str) -> None:
        with self._changed:
            self._failure = self._failure or why
            self._changed.notify()
