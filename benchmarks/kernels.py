"""The library's functions beside the fastest peer, which must give the same answer."""

import argparse

import antropy
import numpy as np
import ordpy
import polars as pl
import polars_ds as pds
from timing import best_seconds, machine, readable

from tauwatch import core
from tauwatch.core import signals

LONGEST_FOR_PEERS = 100_000
WINDOW, TAUS, PEER_STEP = 5000, range(1, 7), 100


def inputs(size):
    rng = np.random.default_rng(size)
    return {
        "noisy": rng.normal(size=size),
        "smooth": signals.lorenz(size),
        "tied": np.round(3 * rng.normal(size=size)),
    }


def row(work, size, kind, ours, peers, tolerance=1e-9):
    """`peers` maps a name to a function. Those that answer otherwise are marked with ≠."""
    own, cells = best_seconds(ours, 0.3), ["–", "–"]
    if peers:
        answers = {}
        seconds = {
            name: best_seconds(lambda name=name: answers.update({name: peers[name]()}), 0.3)
            for name in peers
        }
        fastest = min(seconds, key=seconds.get)
        agrees = np.allclose(answers[fastest], ours(), rtol=0, atol=tolerance)
        cells = [f"{fastest}{'' if agrees else ' ≠'}, {readable(seconds[fastest])}"]
        cells.append(f"{seconds[fastest] / own:.0f}×")
    print(f"| {work} | {size:,} | {kind} | {readable(own)} | {' | '.join(cells)} |", flush=True)


def templates(size, kind, x):
    frame = pl.DataFrame({"x": x})
    apen = {
        "antropy": lambda: antropy.app_entropy(x),
        "polars-ds": lambda: frame.select(
            pds.query_approx_entropy("x", 2, 0.2, parallel=False)
        ).item(),
    }
    sampen = {
        "antropy": lambda: antropy.sample_entropy(x),
        "polars-ds": lambda: frame.select(pds.query_sample_entropy("x", 0.2, 2)).item(),
    }
    timed = size <= LONGEST_FOR_PEERS
    # polars-ds takes the deviation with ddof 1, which moves r a little.
    row("ApEn", size, kind, lambda: core.approximate_entropy(x), apen if timed else {}, 5e-3)
    row("SampEn", size, kind, lambda: core.sample_entropy(x), sampen if timed else {}, 5e-3)


def patterns(size, kind, x):
    plain = {"antropy": lambda: antropy.perm_entropy(x, 4, normalize=True)}
    row("PE", size, kind, lambda: core.permutation_entropy(x), plain)
    if size <= LONGEST_FOR_PEERS and kind == "noisy":
        weighted = {"ordpy": lambda: ordpy.weighted_permutation_entropy(x, dx=4)}
        row("Weighted PE", size, kind, lambda: core.weighted_permutation_entropy(x), weighted)
        complexity = {"ordpy": lambda: ordpy.complexity_entropy(x, dx=4)[1]}
        row("Complexity", size, kind, lambda: core.statistical_complexity(x), complexity)


def sliding(size, kind, x):
    def ours():
        traces = core.entropy_traces(x)
        core.reversal(traces)
        return traces[::PEER_STEP]

    def theirs():
        windows = (x[at : at + WINDOW] for at in range(0, size - WINDOW + 1, PEER_STEP))
        return [[antropy.perm_entropy(w, 4, tau, normalize=True) for tau in TAUS] for w in windows]

    row("Six PE and R at every sample", size, kind, ours, {"antropy, every 100th": theirs})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="leave out the long template runs")
    longest = 5000 if parser.parse_args().quick else 1_000_000
    print(f"CPU time on {machine()}\n")
    print("| Work | Samples | Input | tauwatch | Fastest peer | Ratio |\n|---|--:|---|--:|--:|--:|")
    plan = (
        (templates, [size for size in (1000, 5000, 20_000, 100_000, 1_000_000) if size <= longest]),
        (patterns, (1000, 100_000, 10_000_000)),
        (sliding, (20_000, 200_000)),
    )
    for measure, sizes in plan:
        for size in sizes:
            for kind, x in inputs(size).items():
                measure(size, kind, x)


if __name__ == "__main__":
    main()
