"""The wheel, away from the checkout, where nothing can be written."""

import json
import os
import subprocess
import sys
import sysconfig
import zipfile

import pytest

from support import ROOT, free_port, wait_for


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    [wheel] = folder.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(folder / "site")
    # File modes do not bind root, but no one can make a folder where a file is.
    for package in [path for path in (folder / "site").rglob("*") if path.is_dir()]:
        (package / "__pycache__").touch()
    return folder / "site"


def test_the_wheel_holds_every_file_of_the_packages(site):
    for top in ("core", "adapters", "monitor"):
        for file in (ROOT / top).rglob("*.*"):
            if "__pycache__" not in file.parts:
                assert (site / file.relative_to(ROOT / top)).exists(), file


def test_the_daemon_runs_with_no_home_and_no_cache(site, tmp_path):
    # Without site-packages' .pth files, the checkout cannot be reached.
    command = [sys.executable, "-S", "-m", "tauwatch.monitor"]
    path = os.pathsep.join([str(site), sysconfig.get_path("purelib")])
    options = {"env": {"PYTHONPATH": path, "HOME": os.devnull}, "cwd": tmp_path}
    simulate = ["simulate", "--out", "a.csv", "--mix-at", "0", "--samples", "12000"]
    subprocess.run([*command, *simulate], check=True, **options)
    run = ["run", "--file", "a.csv", "--state", "state", "--listen", f"127.0.0.1:{free_port()}"]
    with subprocess.Popen([*command, *run], **options) as daemon:

        def alerts():
            assert daemon.poll() is None
            listing = [*command, "alerts", "--json", "--state", "state"]
            return subprocess.run(listing, capture_output=True, **options).stdout

        try:
            assert json.loads(wait_for(alerts, 400))["kind"] == "mixing_onset"
        finally:
            daemon.terminate()
    assert daemon.returncode == 0
    assert not list(site.rglob("*.nbi"))
