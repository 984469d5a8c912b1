"""The compose file and what it mounts. No container is started."""

import json
import os
import re
import shutil
import subprocess
import tomllib

import pytest
import yaml

from broker import Broker
from prometheus import Prometheus
from running import Running
from support import ROOT, program, tauwatch

FOLDER = ROOT / "deploy/compose"
PASSWORD = "chosen by the keeper"


def configure(password):
    docker = [shutil.which("docker"), "compose"]
    plugged_in = (
        docker[0] and not subprocess.run([*docker, "version"], capture_output=True).returncode
    )
    compose = docker if plugged_in else [program("docker-compose")]
    return subprocess.run(
        [*compose, "--env-file", os.devnull, "--profile", "demo", "config", "--format", "json"],
        cwd=FOLDER,
        env=os.environ | {"TAUWATCH_PASSWORD": password},
        capture_output=True,
        text=True,
    )


@pytest.fixture(scope="module")
def services():
    done = configure(PASSWORD)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


def mounts(service):
    """The file or folder here, by its path in the container."""
    binds = (each for each in service.get("volumes", ()) if each["type"] == "bind")
    return {each["target"]: ROOT / each["source"] for each in binds}


def test_nothing_starts_without_a_password():
    done = configure("")
    assert done.returncode
    assert "choose a password" in done.stderr


def test_ports_are_on_loopback_and_mounts_exist(services):
    assert {port["host_ip"] for s in services.values() for port in s.get("ports", ())} == {
        "127.0.0.1"
    }
    assert all(path.exists() for each in services.values() for path in mounts(each).values())


def test_grafana_finds_its_dashboards_and_has_the_password(services):
    files, environment = mounts(services["grafana"]), services["grafana"]["environment"]
    provided = yaml.safe_load(
        (files["/etc/grafana/provisioning/dashboards"] / "tauwatch.yml").read_text()
    )
    folder, home = environment["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"].rsplit("/", 1)
    assert provided["providers"][0]["options"]["path"] == folder
    assert (files[folder] / home).exists()
    assert environment["GF_SECURITY_ADMIN_PASSWORD"] == PASSWORD


def test_the_image_is_not_roots_and_gets_all_that_the_package_is_built_from():
    assert re.findall(r"^USER (\d+)", (ROOT / "Dockerfile").read_text(), re.MULTILINE) == ["9873"]
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = project["tool"]["hatch"]["build"]["targets"]["wheel"]["only-include"]
    let_in = re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert set(let_in) == {*needed, "pyproject.toml", project["project"]["readme"], "LICENSE"}


def test_the_mounted_settings_carry_the_instrument_to_prometheus(services, tmp_path):
    """Each goes to its real program, with loopback addresses and local paths put in."""
    broker = Broker(tmp_path)
    address = f"127.0.0.1:{broker.port}"
    conf = mounts(services["mosquitto"])["/mosquitto/config/mosquitto.conf"].read_text()
    conf = conf.replace("listener 1883", f"listener {broker.port} 127.0.0.1")
    assert f"listener {broker.port} " in conf
    (broker.folder / "mosquitto.conf").write_text(conf.replace("/mosquitto/data", str(tmp_path)))

    settings = mounts(services["tauwatch"])["/etc/tauwatch/tauwatch.toml"].read_text()
    settings = settings.replace("mosquitto:1883", address)
    assert address in settings
    daemon = Running(tmp_path, settings=settings, env=services["tauwatch"]["environment"])

    files = mounts(services["prometheus"])
    config = yaml.safe_load(files["/etc/prometheus/prometheus.yml"].read_text())
    config["rule_files"] = [str(files[path]) for path in config["rule_files"]]
    login = config["scrape_configs"][0]["basic_auth"]
    assert login["password_file"] == services["prometheus"]["secrets"][0]["target"]
    (tmp_path / "secret").write_text(PASSWORD)
    login["password_file"] = str(tmp_path / "secret")

    command = [
        word.replace("mosquitto:1883", address) for word in services["instrument"]["command"]
    ]
    assert address in " ".join(command)
    with broker, Prometheus(tmp_path, daemon, config=config) as prometheus:
        try:
            daemon.start(wait=False).wait_for(lambda: prometheus.query("tauwatch_source_up == 1"))
            assert daemon.get("/metrics")[0] == 401
            done = tauwatch(*command, "--samples", 60_000, "--rate", 1e6, "--interval", 0.01)
            assert done.returncode == 0, done.stderr
            told = {"TauwatchMixingOnset", "TauwatchInstrumentChange"}
            daemon.wait_for(lambda: told <= set(prometheus.by("alertname", "ALERTS")))
        finally:
            daemon.kill()
