"""How often the irreversibility test rejects reversible noise at p < 0.05. It takes a minute."""

import numpy as np
from scipy.signal import lfilter

from tauwatch.core import irreversibility

SIZES, TRIALS, SETTLING = (100, 1000, 5000), 1000, 2000
rng = np.random.default_rng(1)


def ar1(coefficient, size):
    return lfilter([1], [1, -coefficient], rng.normal(size=size + SETTLING))[SETTLING:]


def with_gaps(x):
    return np.where(rng.random(len(x)) < 0.05, np.nan, x)


NOISES = {
    **{f"AR(1), {a}": lambda size, a=a: ar1(a, size) for a in (-0.9, 0, 0.5, 0.9, 0.99)},
    "Exponential of AR(1), 0.8": lambda size: np.exp(ar1(0.8, size)),
    "AR(1), 0.9, rounded": lambda size: ar1(0.9, size).round(),
    "AR(1), 0.7, with 5% missing": lambda size: with_gaps(ar1(0.7, size)),
}

if __name__ == "__main__":
    print("Samples:", *SIZES)
    for name, noise in NOISES.items():
        p_values = [[irreversibility(noise(n)).p_value for _ in range(TRIALS)] for n in SIZES]
        print(f"{name}:", *(f"{share:.1%}" for share in np.less(p_values, 0.05).mean(axis=1)))
