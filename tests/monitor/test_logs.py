import logging
import os
import re
import subprocess
import sys
import tracemalloc

from tauwatch.monitor.logs import RateLimited

SCRIPT = r"""
import logging
from tauwatch.monitor import logs
logs.setup()
log = logging.getLogger("tauwatch.x")
log.debug("unseen")
logging.getLogger("library").info("unseen")
log.info("started")
log.warning("bad key %s", "a\n<0>forged\x1b[2J\udcff")
try:
    raise ValueError("x\n<0>forged")
except ValueError:
    log.exception("failed")
"""


def logged(tmp_path, journal):
    with (tmp_path / "log").open("w") as file:
        status = os.fstat(file.fileno())
        stream = f"{status.st_dev}:{status.st_ino + (not journal)}"
        environment = os.environ | {"JOURNAL_STREAM": stream}
        subprocess.run([sys.executable, "-c", SCRIPT], stderr=file, env=environment, check=True)
    return (tmp_path / "log").read_text().splitlines()


def test_the_journal_gets_priorities_and_no_times(tmp_path):
    lines = logged(tmp_path, journal=True)
    assert lines[:3] == ["<6>started", r"<4>bad key a\n<0>forged\x1b[2J\udcff", "<3>failed"]
    assert "Traceback" in lines[3]
    assert all(line.startswith("<3>  | ") for line in lines[3:])


def test_a_terminal_gets_times_and_levels(tmp_path):
    lines = logged(tmp_path, journal=False)
    assert lines[0].endswith("INFO    started")
    assert all(re.match(r"[\d-]{10} [\d:]{8} (INFO|WARNING|ERROR) ", line) for line in lines)


def test_repeats_are_counted(caplog):
    now = [0]
    limited = RateLimited(logging.getLogger("tauwatch.x"), clock=lambda: now[0])
    for now[0] in range(62):
        limited.warning("a", "row %d", now[0])
    limited.warning("b", "100% other")
    assert caplog.messages == ["row 0", "row 60 (and 59 more like it)", "100% other"]


def test_endless_keys_take_bounded_memory_and_lines(caplog):
    now = [0]
    limited = RateLimited(logging.getLogger("tauwatch.x"), keys=10, clock=lambda: now[0])
    tracemalloc.start()
    for key in range(50_000):
        now[0] = key // 200
        limited.warning(key, "bad")
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert 40 <= len(caplog.records) <= 5 * 12
    assert held < 500_000
