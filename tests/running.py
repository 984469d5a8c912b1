"""A real daemon process, for tests to start, signal and scrape."""

import contextlib
import json
import os
import signal
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from support import TAUWATCH, free_port, tauwatch, wait_for

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Metrics:
    """One scrape. Names go without their `tauwatch_` prefix."""

    def __init__(self, text):
        families = text_string_to_metric_families(text)
        self.samples = [sample for family in families for sample in family.samples]

    def by(self, label, name, **labels):
        """The values of the series that have these labels, by another label."""
        return {
            sample.labels.get(label): sample.value
            for sample in self.samples
            if sample.name.removeprefix("tauwatch_") == name
            and all(sample.labels.get(key) == str(value) for key, value in labels.items())
        }

    def value(self, name, /, **labels):
        """None where there is no such series."""
        return self.by(None, name, **labels).get(None)


class Running:
    """`with Running(tmp_path, "--file", glob) as daemon:` starts it and waits until it is ready.

    It keeps its state in `folder/state` and its log in `folder/daemon.log`, over restarts too.
    `settings` is the text of a settings file. Further options go to `subprocess.Popen`.
    """

    command = ("run",)

    def __init__(self, folder, *arguments, settings=None, env=None, **options):
        self.folder = Path(folder)
        self.state, self.config = self.folder / "state", self.folder / "tauwatch.toml"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.process = None
        self._log = self.folder / "daemon.log"
        self._arguments = [*arguments, "--state", self.state, "--listen", f"127.0.0.1:{self.port}"]
        if settings is not None:
            self.config.write_text(settings)
            self._arguments.insert(0, self.config)
        outside = {key: value for key, value in os.environ.items() if key != "NOTIFY_SOCKET"}
        self._options = {"env": outside | (env or {}), **options}

    def start(self, wait=True):
        with self._log.open("a") as log:
            command = [*TAUWATCH, *self.command, *map(str, self._arguments)]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **self._options)
        if wait:
            self.wait_for(lambda: self.get("/-/ready")[0] == 200)
        return self

    def stop(self, number=signal.SIGTERM):
        """Gives the exit code."""
        self.process.send_signal(number)
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()

    def kill(self):
        self.stop(signal.SIGKILL)

    def reload(self, settings):
        self.config.write_text(settings)
        self.process.send_signal(signal.SIGHUP)

    def log(self):
        return self._log.read_text()

    def get(self, path):
        """Status and text; the status is None while nothing listens."""
        try:
            with _DIRECT.open(self.url + path, timeout=30) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            with error:
                return error.code, error.read().decode()
        except OSError:
            return None, ""

    def metrics(self):
        return Metrics(self.get("/metrics")[1])

    def value(self, name, /, **labels):
        return self.metrics().value(name, **labels)

    def alerts(self):
        done = tauwatch("alerts", "--state", self.state, "--json")
        assert done.returncode == 0, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    def wait_for(self, condition, seconds=180):
        """As `support.wait_for`, but it fails with the log, and at once if the daemon has ended."""

        def alive_and_true():
            assert self.process.poll() is None, "the daemon has ended"
            return condition()

        try:
            return wait_for(alive_and_true, seconds)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.log()}") from None

    def wait_for_samples(self, feed, count):
        self.wait_for(lambda: (self.value("samples_total", feed=feed) or 0) >= count)
        assert self.value("samples_total", feed=feed) == count

    def __enter__(self):
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.__exit__)
            self.start()
            on_failure.pop_all()
        return self

    def __exit__(self, *_):
        if self.process is not None:
            self.kill()
