"""A logger dies while the webhook is down, and then the daemon is killed."""

from alerting import Webhook
from running import Running


def test_the_keeper_hears_of_it_once_and_of_its_return(tmp_path):
    path = tmp_path / "lab.csv"
    path.write_text("co2,h2o,flag\n" + "".join(f"{i % 7},{i % 5},0\n" for i in range(50)))
    with Webhook() as hook:
        hook.status = 503
        settings = f"""
            file = [{{ path = "{path}", name = "lab" }}]
            notify = [{{ url = "{hook.url}" }}]
            alerts = {{ stale_seconds = 2, gather_seconds = 0 }}
        """
        with Running(tmp_path, settings=settings) as daemon:
            daemon.wait_for(lambda: daemon.value("notification_failures_total", endpoint="json"))
            daemon.kill()
            hook.status = 200
            daemon.start()
            assert daemon.value("feed_state", feed="lab/flag", state="stale") == 1
            daemon.wait_for(lambda: hook.messages)
            with path.open("a") as file:
                file.write("1,2,0\n")
            daemon.wait_for(lambda: len(hook.messages) > 1)
            first, second = daemon.alerts()[:2]
    titles = [message["title"] for message in hook.messages[:2]]
    assert titles == ["tauwatch: 2 alerts from lab", "tauwatch: 2 alerts from lab ended"]
    assert {first["feed"], second["feed"]} == {"lab/co2", "lab/h2o"}
    assert (first["kind"], first["sample"], first["end_sample"]) == ("stale", 50, 51)
    assert "s3cret" not in daemon.log()
