"""The regressor's error beside tuned peers, all measured in the same run."""

import warnings

import numpy as np
from scipy import stats

from .common import markdown
from .regression_cases import GROUPS, errors
from .regression_peers import PEERS, ours

CAPTION = """\
RMSE relative to that of the peer that did best on each case, as a geometric mean over
the cases. A pair is at the training x / at fresh x; real tables are cross-validated.
Below 1 beats every peer."""


def ratios(case, n_draws: int) -> np.ndarray:
    """One row for our regressor, then one for each peer."""
    with warnings.catch_warnings(action="ignore"):  # the peers warn of short signals
        peers = np.array([errors(peer, case, n_draws) for peer in PEERS.values()])
    return np.vstack([errors(ours, case, n_draws), peers]) / peers.min(axis=0)


def cell(values: np.ndarray) -> str:
    return " / ".join(f"{value:.2f}" for value in values)


def report(quick: bool) -> str:
    """A Markdown table. A quick one has a third of the cases, with one draw each."""
    rows = []
    for title, cases in GROUPS.items():
        cases = cases[::3] if quick else cases
        measured = np.array([ratios(case, 1 if quick else 4) for case in cases])
        worst = measured[:, 0].prod(axis=1).argmax()
        rows.append(
            [
                f"{title} ({len(cases)})",
                *map(cell, stats.gmean(measured)),
                f"{cases[worst].name}, {cell(measured[worst, 0])}",
            ]
        )
    header = ["Cases", "skpartition", *PEERS, "Our worst case"]
    return f"{CAPTION}\n\n{markdown(header, rows)}"
