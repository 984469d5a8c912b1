"""From an instrument to its keeper, through every real program on the way."""

import json
import subprocess

from alerting import Webhook
from broker import Broker
from prometheus import Alertmanager, Prometheus
from running import Running
from support import program, tauwatch, wait_for


def test_a_planted_change_reaches_the_webhook(tmp_path):
    with (
        Webhook() as hook,
        Alertmanager(tmp_path, f"http://127.0.0.1:{hook.server_port}/") as alertmanager,
        Broker(tmp_path) as broker,
        Running(tmp_path, "--mqtt", broker.url("lab/#")) as daemon,
        Prometheus(tmp_path, daemon, alertmanager=alertmanager),
    ):
        steady = ("--mqtt", broker.url("lab/steady"), "--seed", 1)
        changed = ("--mqtt", broker.url("lab/changed"), "--change-at", 16_000)
        for options in (steady, changed):
            done = tauwatch("simulate", "--samples", 22_000, *options)
            assert done.returncode == 0, done.stderr

        def told():
            alerts = [alert for message in hook.messages for alert in message["alerts"]]
            return {alert["labels"]["alertname"]: alert for alert in alerts}

        alert = daemon.wait_for(lambda: told().get("TauwatchInstrumentChange"))
    assert (alert["status"], alert["labels"]["severity"]) == ("firing", "warning")
    assert "lab/changed/value" in alert["annotations"]["summary"]
    assert alert["annotations"]["runbook_url"].endswith("#tauwatchinstrumentchange")
    assert "lab/steady" not in str(hook.messages)


def test_the_example_holds_back_only_what_another_alert_explains(tmp_path):
    alerts = [
        ("TauwatchDown", "down", ""),
        ("TauwatchFeedStuck", "down", "a"),
        ("TauwatchSourceDown", "up", "a"),
        ("TauwatchSourceSilent", "up", "a"),
        ("TauwatchFeedStuck", "up", "a"),
        ("TauwatchSourceSilent", "up", "b"),
    ]
    with (
        Webhook() as hook,
        Alertmanager(tmp_path, f"http://127.0.0.1:{hook.server_port}/") as alertmanager,
    ):
        for name, instance, source in alerts:
            add = [
                program("amtool"),
                f"--alertmanager.url=http://{alertmanager.address}",
                "alert",
                "add",
            ]
            subprocess.run([*add, name, f"instance={instance}", f'source="{source}"'], check=True)

        def held_back():
            found = json.loads(alertmanager.get("/api/v2/alerts", active="false"))
            return {
                (a["labels"]["alertname"], a["labels"]["instance"], a["labels"].get("source"))
                for a in found
            }

        wait_for(lambda: len(held_back()) >= 2)
        assert held_back() == {alerts[1], alerts[3]}
