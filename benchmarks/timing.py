"""Times tauwatch and its peers in one run, on CPU time, and prints the ratios."""

import platform
import time
from pathlib import Path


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
