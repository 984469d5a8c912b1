"""Times φ and learning beside the contop package, in the peers' environment: `make bench`.

Both sides get the same data, warm, on one core. Each side's pattern is judged by SciPy's
Kolmogorov–Smirnov statistic on contop's own φ. Exits with 1 if a target is missed.
"""

import os
import time

os.environ["NUMBA_NUM_THREADS"] = "1"

import numpy as np
from contop.core import transformTS
from contop.optimisation import optimiseRandom
from scipy.stats import ks_2samp
from timing import readable, row, run, table

from tauwatch.core import learn_pattern, pattern_distance, signals

TARGET = 2
SEEDS = range(5)


def timed(function, *arguments, **options):
    start = time.process_time()
    result = function(*arguments, **options)
    return time.process_time() - start, result


def distances():
    table("φ, for each sample", "Pattern", "tauwatch", "contop", "Ratio")
    rng = np.random.default_rng(0)
    x = rng.normal(size=1_000_000)
    for length in (3, 4, 7):
        pattern = rng.permutation(np.linspace(-1, 1, length))
        np.testing.assert_allclose(pattern_distance(x, pattern), transformTS(x, pattern), atol=1e-9)
        runs = [
            [timed(f, x, pattern)[0] for f in (pattern_distance, transformTS)] for _ in range(15)
        ]
        ours, theirs = np.min(runs, axis=0) / len(x)
        cells = f"Length {length}", readable(ours), readable(theirs), f"{theirs / ours:.1f}×"
        row(*cells, target=f"{TARGET}×", met=theirs >= TARGET * ours)


def cases(rng):
    short = signals.logistic(24_000, 0.3).reshape(-1, 24)
    yield "1,000 logistic series of 24 and shuffles", short, rng.permuted(short, axis=1), 3
    x = signals.logistic(5000, 0.3) + rng.normal(0, 0.1, 5000)
    yield "5,000 noisy logistic samples and reversal", x, x[::-1].copy(), 4
    x = signals.analyser(20_000, rng)
    yield "20,000 analyser samples and smoothed", x, signals.lagged(x, 0.3), 5
    x = rng.normal(size=1000)
    yield "500 samples of white and of red noise", x[:500], signals.lagged(x[500:], 0.5), 4


def statistic(classes, pattern):
    def values(x):
        if x.ndim == 1:
            return transformTS(x, pattern)
        return [transformTS(each, pattern).mean() for each in x]

    return ks_2samp(*map(values, classes), method="asymp").statistic


def learning():
    table("Learning: statistic and time", "Classes", "Length", "tauwatch", "contop", "Ratio")
    for name, *classes, length in cases(np.random.default_rng(0)):
        many = classes[0].ndim == 2
        given = [list(x) if many else x for x in classes]
        on, aggregation = ("mean", "mean") if many else ("distribution", "flattened")
        runs = []
        for seed in (0, *SEEDS):  # the first run warms both up
            np.random.seed(seed)  # noqa: NPY002  (contop takes no generator)
            theirs, found = timed(optimiseRandom, *given, embDim=length, aggregation=aggregation)
            ours, learnt = timed(
                learn_pattern, *classes, length=length, on=on, held_out=0, seed=seed
            )
            patterns = np.array(learnt.pattern.values), found[0]
            runs.append((ours, theirs, *(statistic(classes, each) for each in patterns)))
        ours, theirs, our_statistic, their_statistic = np.median(runs[1:], axis=0)
        row(
            name,
            str(length),
            f"{our_statistic:.3f} in {readable(ours)}",
            f"{their_statistic:.3f} in {readable(theirs)}",
            f"{theirs / ours:.1f}×",
            target=f"{TARGET}×, and no worse",
            met=theirs >= TARGET * ours and our_statistic >= their_statistic,
        )


if __name__ == "__main__":
    run(distances, learning)
