"""What the speed benchmarks share: timing a call, and tables that mark each missed target."""

import platform
import sys
import time
from pathlib import Path

MISSED = []


def best_seconds(work, budget=1.0):
    """The least CPU time of at least two runs, since the first may compile."""
    times, spent = [], 0.0
    while len(times) < 2 or (spent < budget and len(times) < 200):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
        spent += times[-1] if len(times) > 1 else 0
    return min(times)


def machine():
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return f"{len(names)} × {names[0]}" if names else platform.machine()


def readable(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 1e-9:.3g} ns"


def table(title, *columns):
    print(f"\n### {title}\n\n| {' | '.join(columns)} | Target |")
    print("|---" * (len(columns) + 1) + "|", flush=True)


def row(*cells, target="", met=True):
    if not met:
        MISSED.append(cells[0])
        target += ": **missed**"
    print(f"| {' | '.join(cells)} | {target} |", flush=True)


def run(*parts):
    """Run the parts that the command line names, or all. Exits with 1 if a target is missed."""
    by_name = {part.__name__: part for part in parts}
    if unknown := set(sys.argv[1:]) - set(by_name):
        sys.exit(f"there is no part {unknown.pop()!r}; choose from {', '.join(by_name)}")
    for name in sys.argv[1:] or by_name:
        by_name[name]()
    sys.exit(f"\nMissed: {'; '.join(MISSED)}" if MISSED else 0)
