"""The files in deploy/systemd and deploy/prometheus, judged by the programs that read them."""

import subprocess
import sys
from pathlib import Path

from support import ROOT, program
from tauwatch.adapters.web import HttpSettings

UNIT = ROOT / "deploy/systemd/tauwatch.service"


def run(name, *arguments):
    return subprocess.run([program(name), *arguments], capture_output=True, text=True)


def verify(tmp_path, text):
    here = str(Path(sys.executable).with_name("tauwatch"))
    unit = tmp_path / UNIT.name
    unit.write_text(text.replace("/opt/tauwatch/bin/tauwatch", here))
    return run("systemd-analyze", "verify", "--recursive-errors=no", unit)


def test_the_unit_is_valid(tmp_path):
    result = verify(tmp_path, UNIT.read_text())
    assert (result.returncode, result.stderr) == (0, "")
    assert verify(tmp_path, UNIT.read_text().replace("WatchdogSec", "Watchdog")).returncode


def test_its_exposure_is_at_most_two():
    result = run("systemd-analyze", "security", "--offline=true", "--threshold=20", UNIT)
    assert result.returncode == 0, result.stdout + result.stderr


def test_sysusers_makes_the_user_and_group_of_the_unit(tmp_path):
    (tmp_path / "etc").mkdir()
    users = UNIT.with_suffix(".sysusers")
    result = run("systemd-sysusers", "--dry-run", f"--root={tmp_path}", users)
    assert result.returncode == 0
    assert "Creating user 'tauwatch'" in result.stderr
    assert "Creating group 'tauwatch'" in result.stderr
    assert "User=tauwatch\nGroup=tauwatch\n" in UNIT.read_text()


def test_the_scrape_example_is_valid_and_names_the_default_address():
    example = ROOT / "deploy/prometheus/prometheus.yml"
    assert run("promtool", "check", "config", example).returncode == 0
    assert HttpSettings().listen in example.read_text()
