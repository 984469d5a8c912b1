import contextlib
import json

import numpy as np
import paho.mqtt.client as paho

from broker import Broker
from running import Running
from support import wait_for
from tauwatch.core.sampling import resample

START = 1_700_000_000
VALUES = np.random.default_rng(0).normal(size=3000).round(4)


def settings(source, destination):
    return f"""
        [[mqtt]]
        url = "{source.url("#")}"
        [[derived]]
        match = "*"
        size = 10
        publish = "{destination.url("site/reduced")}"
    """


def send(broker, first, stop):
    rows = ({"ts": START + i, "co2 #1": VALUES[i]} for i in range(first, stop))
    broker.publish("site/gas", *map(json.dumps, rows))


@contextlib.contextmanager
def listening(broker):
    """Yields the list of (topic, message) that come."""
    heard, subscribed = [], []
    client = paho.Client(paho.CallbackAPIVersion.VERSION2, "listener", clean_session=False)
    client.on_subscribe = lambda *_: subscribed.append(True)
    client.on_message = lambda _, __, each: heard.append((each.topic, json.loads(each.payload)))
    client.connect("127.0.0.1", broker.plain_port)
    client.subscribe("site/reduced/#", qos=1)
    client.loop_start()
    try:
        wait_for(lambda: subscribed)
        yield heard
    finally:
        client.disconnect()
        client.loop_stop()


def pairs(heard):
    return [(message["time"], message["value"]) for _, message in heard]


def expected(stop):
    return list(zip(range(START, START + stop, 10), resample(VALUES[:stop], 10), strict=True))


def test_published_under_its_own_subscription_through_kills(tmp_path):
    with (
        Broker(tmp_path) as broker,
        listening(broker) as heard,
        Running(tmp_path, settings=settings(broker, broker)) as daemon,
    ):
        send(broker, 0, 1005)
        daemon.wait_for_samples("site/gas/co2 #1", 1005)
        daemon.kill()  # with half a bin open
        daemon.start()
        send(broker, 1005, 2003)
        daemon.kill()  # wherever it has got to
        daemon.start()
        send(broker, 2003, 3000)
        daemon.wait_for(lambda: len(set(pairs(heard))) >= 300)
        broker.publish("last", "1")  # comes after all that the daemon has published
        daemon.wait_for_samples("last", 1)
        samples = daemon.metrics().by("feed", "samples_total")
    assert samples == {"site/gas/co2 #1": 3000, "site/gas/co2 #1:average10": 300, "last": 1}
    assert list(dict.fromkeys(pairs(heard))) == expected(3000)
    assert {topic for topic, _ in heard} == {"site/reduced/site/gas/co2 %231:average10"}


def test_a_dead_broker_stalls_nothing_and_misses_nothing(tmp_path):
    feed = "site/gas/co2 #1:average10"
    with Broker(tmp_path) as source, Broker(tmp_path, persistence=True) as destination:
        with listening(destination):
            pass  # the broker now keeps what comes for the listener
        destination.stop()
        with Running(tmp_path, settings=settings(source, destination)) as daemon:
            send(source, 0, 1000)
            daemon.wait_for_samples(feed, 100)
            daemon.wait_for(lambda: daemon.value("faults_total", kind="publish_failed"))
            daemon.kill()
            destination.start()
            daemon.start()
            with listening(destination) as heard:
                daemon.wait_for(lambda: len(heard) >= 100)
                assert daemon.stop() == 0
                daemon.start()
                send(source, 1000, 2000)
                daemon.wait_for(lambda: len(heard) >= 200)
                assert pairs(heard) == expected(2000)  # a clean stop repeats nothing

                destination.freeze()
                send(source, 2000, 3000)
                daemon.wait_for_samples(feed, 300)
                assert daemon.stop() == 0
                destination.thaw()
                daemon.start()
                daemon.wait_for(lambda: len(set(pairs(heard))) >= 300)
            assert list(dict.fromkeys(pairs(heard))) == expected(3000)
