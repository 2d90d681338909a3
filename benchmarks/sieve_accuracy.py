"""The sieve beside mlpack's density estimation tree, at 20,000 rows."""

from functools import partial

import numpy as np

from skpartition import AdaptivePartitionDensity

from .common import duration, figure, markdown, seconds, shape, timed
from .density_cases import CASES, chain, clusters, simulated
from .density_peers import MLPACK_DET, density_tree

N_ROWS, N_FEATURES = 20_000, 5
SIEVE_CASES = {
    "3 clusters": partial(simulated, partial(clusters, 3, N_FEATURES), N_ROWS),
    "sine chain": partial(simulated, partial(chain, N_FEATURES), N_ROWS),
    "diamonds": CASES["diamonds"],
    "flights": CASES["flights"],
}


def report(quick):
    if not MLPACK_DET:
        return "Not measured: mlpack_det, from conda-forge, is not on the path."
    rows = []
    for name, case in list(SIEVE_CASES.items())[: 1 if quick else None]:
        draw = case(np.random.default_rng(0))
        train, spread = (
            X[:N_ROWS, :N_FEATURES].copy() for X in (draw.train, draw.spread)
        )
        fresh = draw.fresh[:, :N_FEATURES]
        inside = (fresh > spread.min(axis=0)) & (fresh < spread.max(axis=0))
        fresh = fresh[inside.all(axis=1)]
        peer, peer_time = timed(density_tree, spread)
        sieve = AdaptivePartitionDensity(method="sieve")
        our_time = seconds(sieve.fit, train)
        losses = (
            f"{-score(fresh).mean():.3f}" for score in (peer, sieve.score_samples)
        )
        times = duration(our_time), figure(peer_time / our_time)
        rows.append([name, shape(*train.shape), *losses, *times])
    return markdown(
        ["Case", "Rows", "mlpack", "Sieve", "Our fit", "mlpack / ours"], rows
    )
