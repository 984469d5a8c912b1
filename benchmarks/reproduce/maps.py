"""Many short series of each chaotic map, a series a row."""

import numpy as np

SETTLING = 100
STEPS = {
    "logistic": lambda x, y: (4 * x * (1 - x), y),
    "Arnold cat": lambda x, y: ((x + y) % 1, (x + 2 * y) % 1),
    "cubic": lambda x, y: (3 * x * (1 - x * x), y),
    "Gauss": lambda x, y: (1 / x % 1, y),
    "Hénon": lambda x, y: (1 + y - 1.4 * x * x, 0.3 * x),
}


def orbits(name, count, length, rng):
    """Starts that leave the attractor, or that rounding takes to a fixed point, are passed over."""
    x, y = rng.uniform(0.01, 0.3, (2, 2 * count))
    columns = []
    with np.errstate(all="ignore"):
        for _ in range(SETTLING + length):
            x, y = STEPS[name](x, y)
            columns.append(x)
    rows = np.column_stack(columns[SETTLING:])
    return rows[(np.abs(rows) < 10).all(axis=1) & (rows[:, -1] != rows[:, -2])][:count]
