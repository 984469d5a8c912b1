"""What following files costs, without the rest of the daemon: python benchmarks/following.py"""

import statistics
import tempfile
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from os import utime
from pathlib import Path
from threading import Event, Thread

from tauwatch.core.samples import Rows
from tauwatch.monitor.file_source import FileSource, FileSourceSettings
from tauwatch.monitor.selection import Selection, SelectionSettings

FILES = 10_000
START = 1_600_000_000


def lines(start, stop):
    return "".join(f"{n},{n % 997 / 7:.4f},{n % 89 / 3:.3f},{n % 13}\n" for n in range(start, stop))


class Daemon:
    def __init__(self, folder):
        self.folder, self.positions, self.rows, self.delivered = folder, {}, 0, Event()

    def deliver(self, delivery):
        self.positions.update(delivery.positions)
        self.rows += sum(len(each.values) for each in delivery.series) // 3
        self.delivered.set()

    @contextmanager
    def running(self):
        source, stop = FileSource(FileSourceSettings(path=str(self.folder))), Event()
        thread = Thread(target=source.run, args=(dict(self.positions), self.deliver, stop))
        thread.start()
        try:
            yield source
        finally:
            stop.set()
            thread.join()


def cpu_until(condition):
    began = time.process_time()
    while not condition():
        time.sleep(0.1)
    return time.process_time() - began


def old_files(folder):
    for hour in range(FILES):
        start = START + 3600 * hour
        path = folder / f"gas_{datetime.fromtimestamp(start, UTC):%Y-%m-%d_%H%M}.csv"
        path.write_text("time,a,b,c\n" + lines(start, start + 20))
        utime(path, (start, start))
    daemon = Daemon(folder)
    with daemon.running():
        seconds = cpu_until(lambda: daemon.rows == FILES * 20)
    print(f"first reading of {FILES:,} files: {seconds:.1f} s")
    print(f"positions: {sum(map(len, daemon.positions.values())) / FILES:.0f} bytes a file")
    with daemon.running() as source:
        print(f"restart: {cpu_until(lambda: source.health().up):.1f} s")
        time.sleep(5)
        began = time.process_time()
        time.sleep(60)
        print(f"idle: {(time.process_time() - began) / 60:.2%} of a core")
        delays = []
        for number in range(start + 20, start + 60):
            time.sleep(number % 7 / 30)
            daemon.delivered.clear()
            with path.open("a") as file:
                file.write(lines(number, number + 1))
            began = time.monotonic()
            daemon.delivered.wait()
            delays.append(time.monotonic() - began)
        print(
            f"write to delivery: median {statistics.median(delays):.2f} s, most {max(delays):.2f} s"
        )


def backlog(folder, rows=3_000_000):
    (folder / "big.csv").write_text("time,a,b,c\n" + lines(START, START + rows))
    daemon = Daemon(folder)
    with daemon.running():
        print(f"backlog: {rows / cpu_until(lambda: daemon.rows == rows):,.0f} rows a CPU-second")


def selecting(calls=200_000):
    rows, selection = (
        Rows([0.0], {"a": [1.0], "b": [2.0], "c": [3.0]}),
        Selection(SelectionSettings()),
    )
    began = time.process_time()
    for _ in range(calls):
        selection.apply("topic", rows, 0.0)
    print(f"selection of one row of three: {(time.process_time() - began) / calls * 1e6:.1f} µs")


if __name__ == "__main__":
    for measure in (old_files, backlog):
        with tempfile.TemporaryDirectory() as name:
            measure(Path(name))
    selecting()
