"""From an instrument to its keeper, through every real program on the way."""

from alerting import Webhook
from broker import Broker
from prometheus import Alertmanager, Prometheus
from running import Running
from support import tauwatch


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
