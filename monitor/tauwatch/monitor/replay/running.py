"""Works through jobs on all cores, and prints each result in the order given."""

import contextlib
import json
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

from tauwatch.core import jit
from tauwatch.core.text import printable
from tauwatch.monitor.replay.printing import print_record
from tauwatch.monitor.replay.records import Job, analyse

LONG_WORK_BYTES = 20_000_000


class _Abandoned(Exception):
    """Nobody waits for the result any more."""


def run(jobs: Sequence[Job], as_json: bool) -> bool:
    """Says whether all went well."""
    console, failed, abandoned = Console(highlight=False), False, threading.Event()
    if not console.is_terminal:
        console.width = 200
    cores = os.cpu_count() or 1
    with (
        jit.announcing(lambda: _tell("compiling the numerical kernels; later runs skip this")),
        _progress(jobs) as advance,
        ThreadPoolExecutor(cores) as feed_workers,
        ThreadPoolExecutor(cores) as readers,
        contextlib.ExitStack() as leaving,
    ):
        leaving.callback(abandoned.set)  # so that Ctrl-C does not wait for a long file

        def progress(count: int) -> None:
            if abandoned.is_set():
                raise _Abandoned
            advance(count)

        for outcome in readers.map(lambda job: analyse(job, feed_workers, progress), jobs):
            if as_json:
                for feed in outcome.feeds:
                    print(json.dumps(feed, allow_nan=False), flush=True)
            elif outcome.feeds:
                print_record(outcome.feeds, console)
            for line in (*outcome.notes, *outcome.errors):
                _tell(line)
            failed |= bool(outcome.errors)
    return not failed


def _tell(line: str) -> None:
    print(f"tauwatch: {printable(line)}", file=sys.stderr)


@contextlib.contextmanager
def _progress(jobs: Sequence[Job]) -> Iterator[Callable[[int], None]]:
    total = sum(path.stat().st_size for job in jobs for path in job.paths if path.is_file())
    if total < LONG_WORK_BYTES or not sys.stderr.isatty():
        yield lambda count: None
        return
    columns = "Analysing", BarColumn(), DownloadColumn(), TimeRemainingColumn()
    console, above_bar = Console(stderr=True, soft_wrap=True), sys.stdout.isatty()
    with Progress(*columns, console=console, transient=True, redirect_stdout=above_bar) as bar:
        task = bar.add_task("", total=total)
        yield lambda count: bar.advance(task, count)
