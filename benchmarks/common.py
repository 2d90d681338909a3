"""Timing, tables and figures, for every study."""

import time
from pathlib import Path

IMAGES = Path(__file__).parents[1] / "doc" / "images"


def timed(function, *args):
    """The result of one call, and its seconds."""
    start = time.perf_counter()
    return function(*args), time.perf_counter() - start


def seconds(function, *args, budget=0.3):
    """The best time of as many calls as fit the budget."""
    best = spent = timed(function, *args)[1]
    while spent < budget:
        last = timed(function, *args)[1]
        best, spent = min(best, last), spent + last
    return best


def duration(value):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)):
        if value >= size or unit == "ns":
            return f"{figure(value / size)} {unit}"


def figure(value):
    """Two or three significant figures."""
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def shape(n_rows, n_features):
    return f"{n_rows:,} by {n_features}"


def markdown(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
