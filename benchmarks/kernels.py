"""The library's functions beside the fastest peer. Every peer must give the same answer."""

import math
import time

import antropy
import numpy as np
import ordpy
import polars as pl
import polars_ds as pds
from timing import best_seconds, machine, readable, row, run, table

from tauwatch import core
from tauwatch.core import signals

COLUMNS = "Work", "Samples", "Input", "tauwatch", "Fastest peer", "Ratio"
LONGEST_FOR_PEERS = 100_000
BUDGET = 0.2  # seconds for the repeats of one call
WINDOW, TAUS, PEER_STEP = 5000, range(1, 7), 100


def inputs(size):
    rng = np.random.default_rng(size)
    return {
        "noisy": rng.normal(size=size),
        "smooth": signals.lorenz(size),
        "tied": np.round(3 * rng.normal(size=size)),
    }


def timed(work, warm):
    """The CPU time and the answer. A slow call is not repeated if it has nothing left to load."""
    began = time.process_time()
    answer = work()
    seconds = time.process_time() - began
    return seconds if warm and seconds > 1 else best_seconds(work, BUDGET), answer


def compare(work, size, kind, ours, peers, least_ratio=0, leeway=None):
    """`peers` maps a name to a function, and `leeway` to how far it may be off by design."""
    warm = size >= LONGEST_FOR_PEERS  # shorter series have gone before
    own, expected = timed(ours, warm=False)
    cells = work, f"{size:,}", kind, readable(own)
    if not peers:
        row(*cells, "–", "–")
        return
    seconds, targets = {}, [f"{least_ratio}×"] if least_ratio else []
    agreed = True
    for name, peer in peers.items():
        seconds[name], answer = timed(peer, warm)
        if not np.allclose(answer, expected, rtol=0, atol=(leeway or {}).get(name, 1e-9)):
            agreed = False
            targets.append(f"the answer of {name}")
    fastest = min(seconds, key=seconds.get)
    ratio = seconds[fastest] / own
    cells += f"{fastest}, {readable(seconds[fastest])}", f"{ratio:.0f}×"
    row(*cells, target=", and ".join(targets), met=agreed and ratio >= least_ratio)


def compare_templates(kind, x):
    size, frame = len(x), pl.DataFrame({"x": x})
    share = 0.2 * math.sqrt(1 - 1 / size)  # polars-ds takes the deviation with ddof 1
    apen = {
        "antropy": lambda: antropy.app_entropy(x),
        "polars-ds": lambda: frame.select(
            pds.query_approx_entropy("x", 2, share, parallel=False)
        ).item(),
    }
    sampen = {
        "antropy": lambda: antropy.sample_entropy(x),
        "polars-ds": lambda: frame.select(pds.query_sample_entropy("x", share, 2)).item(),
    }
    if size > LONGEST_FOR_PEERS:
        apen = sampen = {}
    least = 30 if size >= 5000 else 0
    compare("ApEn", size, kind, lambda: core.approximate_entropy(x), apen, least)
    leeway = {"polars-ds": 10 / size}  # it strays from the definition by a few parts in `size`
    compare("SampEn", size, kind, lambda: core.sample_entropy(x), sampen, least, leeway)


def compare_patterns(kind, x):
    size, plain = len(x), {"antropy": lambda: antropy.perm_entropy(x, 4, normalize=True)}
    compare("PE", size, kind, lambda: core.permutation_entropy(x), plain, 3)
    if size <= LONGEST_FOR_PEERS and kind == "noisy":
        weighted = {"ordpy": lambda: ordpy.weighted_permutation_entropy(x, dx=4)}
        compare("Weighted PE", size, kind, lambda: core.weighted_permutation_entropy(x), weighted)
        complexity = {"ordpy": lambda: ordpy.complexity_entropy(x, dx=4)[1]}
        compare("Complexity", size, kind, lambda: core.statistical_complexity(x), complexity)


def compare_traces(kind, x):
    def ours():
        found = core.entropy_traces(x)
        core.reversal(found)
        return found[::PEER_STEP]

    def theirs():
        windows = (x[at : at + WINDOW] for at in range(0, len(x) - WINDOW + 1, PEER_STEP))
        return [[antropy.perm_entropy(w, 4, tau, normalize=True) for tau in TAUS] for w in windows]

    peers = {"antropy, every 100th": theirs}
    compare("Six PE and R at every sample", len(x), kind, ours, peers, 40)


def tabulate(title, measure, sizes):
    table(title, *COLUMNS)
    for size in sizes:
        for kind, x in inputs(size).items():
            measure(kind, x)


def templates():
    tabulate("ApEn and SampEn", compare_templates, (1000, 5000, 20_000, 100_000, 1_000_000))


def patterns():
    tabulate("Ordinal patterns", compare_patterns, (1000, 100_000, 10_000_000))


def traces():
    tabulate("Traces", compare_traces, (20_000, 200_000))


if __name__ == "__main__":
    print(f"CPU time on {machine()}")
    run(templates, patterns, traces)
