"""MQTT through paho: a subscriber that loses nothing, and a publisher. Payloads stay bytes."""

from tauwatch.adapters.mqtt.address import Address, parse_url
from tauwatch.adapters.mqtt.endpoint import Endpoint, Tls
from tauwatch.adapters.mqtt.publisher import Publisher
from tauwatch.adapters.mqtt.subscriber import Batch, Subscriber

__all__ = ["Address", "Batch", "Endpoint", "Publisher", "Subscriber", "Tls", "parse_url"]
