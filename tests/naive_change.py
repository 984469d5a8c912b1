"""Slow, plain twins of the change detector's kernels. They do not import the product."""

import numpy as np

FILTERS = np.array([[1, -4, 6, -4, 1], [1, -2, 0, 2, -1], [1, 0, -2, 0, 1], [1, 2, 0, -2, -1]])


def block_row(values, breaks):
    """The four bands, the step, the ties and the smallest step; None for too few runs."""
    starts = [
        i
        for i in range(len(values) - 4)
        if np.isfinite(values[i : i + 5]).all() and not breaks[i + 1 : i + 5].any()
    ]
    every_run = np.array([values[i : i + 5] for i in starts]).reshape(-1, 5)
    travel = np.abs(np.diff(every_run)).sum(axis=1)
    limit = np.inf
    for _ in range(4):
        runs, moved = every_run[travel <= limit], travel[travel <= limit]
        if np.count_nonzero(moved) < 8 or len(runs) < 0.05 * (len(values) - 1):
            return None
        limit = 10 * moved[moved > 0].mean()
        if moved.max() <= limit:
            break
    steps = np.abs(np.diff(runs))[:, 1:3]
    bands = np.abs(runs @ FILTERS.T).mean(axis=0) / np.linalg.norm(FILTERS, axis=1)
    return [
        *np.log(bands + 1e-3 * steps.mean()),
        np.log(steps.mean()),
        np.arcsin(np.sqrt(np.mean(steps == 0))),
        np.log(steps[steps > 0].min()),
    ]


def best_score(rows):
    """The highest score of any span that ends with the rows, and its direction."""
    longest = min(19, len(rows) - 8)
    old = rows[:-longest]
    ordinary = np.abs(old - old.mean(axis=0)) <= 3.5 * np.hypot(old.std(axis=0), 0.01)
    rows = np.vstack((old[ordinary.all(axis=1)], rows[-longest:]))
    scores = [(0.0, None)]
    for span in range(10, longest + 1):
        before, after = rows[:-span], rows[-span:]
        shift = after.mean(axis=0) - before.mean(axis=0)
        if np.abs(shift).max() < 0.15:
            continue
        scatter = (np.cov(before.T, ddof=0) + np.cov(after.T, ddof=0)) / 2 + 1e-4 * np.eye(6)
        direction = np.linalg.solve(scatter, shift)
        direction /= np.sqrt(direction @ scatter @ direction)
        before, after = before @ direction, after @ direction
        held = min(np.sort(after)[span // 6], after[-1])
        usual = max(before.mean(), np.median(before[-3:]))
        scores.append(((held - usual) * span / 19 / (1 + (12 / len(before)) ** 2), direction))
    return max(scores, key=lambda pair: pair[0])


def first_shift(rows, seen, threshold):
    for end in range(max(seen + 1, 18), len(rows) + 1):
        score, direction = best_score(rows[max(0, end - 180) : end])
        if score > threshold:
            along = rows[max(0, end - 38) : end] @ direction
            spans = range(5, min(20, len(along) - 3) + 1)
            fits = {
                n: (along[-n:].mean() - along[:-n].mean()) * np.sqrt(n * (len(along) - n))
                for n in spans
            }
            return end, end - max(fits, key=fits.get), score
    return 0, 0, 0.0
