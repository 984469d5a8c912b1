"""Generated series for property tests: noisy, smooth or tied, with or without gaps."""

import numpy as np
from hypothesis import strategies as st


def make(kind, size, seed, missing=0.0):
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=size)
    x = {
        "noise": noise,
        "walk": noise.cumsum(),
        "wave": np.sin(np.arange(size) / 9) + 0.01 * noise,
        "tied": noise.round(),
        "periodic": (np.arange(size) % 3).astype(float),
        "constant": np.full(size, 7.25),
    }[kind]
    gaps = rng.random(size) < missing
    x[gaps] = rng.choice([np.nan, np.inf, -np.inf], gaps.sum())
    return x


def series(shortest, longest):
    return st.builds(
        make,
        st.sampled_from(["noise", "walk", "wave", "tied", "periodic", "constant"]),
        st.integers(shortest, longest),
        st.integers(0, 1000),
        st.sampled_from([0.0, 0.0, 0.002, 0.16, 0.5]),
    )
