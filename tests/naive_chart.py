"""A slow twin of the kernel that merges a chart's points."""

from itertools import pairwise

import numpy as np


def merged(points, edges):
    """Points are (position, time, last time, low, high, gap)."""
    steps = [0, *(abs(b[1] - a[2]) for a, b in pairwise(points))]
    moves = [i for i, step in enumerate(steps) if step > 0]
    gaps = {i for i, point in enumerate(points) if point[5]}
    for n, i in enumerate(moves):
        beside = [steps[j] for j in moves[max(n - 1, 0) : n + 2] if j != i]
        if beside and steps[i] > 20 * max(beside):
            gaps.add(i)
    parts = []
    for start, stop in zip(edges, [*edges[1:], np.inf], strict=True):
        inside = [i for i, point in enumerate(points) if start <= point[0] < stop]
        total = sum(steps[i] for i in inside[1:]) + sum(
            abs(points[i][2] - points[i][1]) for i in inside
        )
        wide = [n for n, i in enumerate(inside) if n and i in gaps and steps[i] > total / 2]
        parts += [part for part in np.split(np.array(inside), wide) if len(part)]
    return [
        (
            *points[part[0]][:2],
            points[part[-1]][2],
            min((points[i][3] for i in part if not np.isnan(points[i][3])), default=np.nan),
            max((points[i][4] for i in part if not np.isnan(points[i][4])), default=np.nan),
            part[0] in gaps,
        )
        for part in parts
    ]
