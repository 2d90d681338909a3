"""What each stage of the boosted density adds, case by case."""

import numpy as np

from skpartition import AdaptivePartitionDensity

from .common import markdown
from .density_cases import CASES, QUICK, draws


def losses(draw):
    margins = sum(
        AdaptivePartitionDensity().fit(train[:, None]).score_samples(fresh[:, None])
        for train, fresh in zip(draw.train.T, draw.fresh.T, strict=True)
    )
    warp, full = (
        AdaptivePartitionDensity(**params).fit(draw.train).score_samples(draw.fresh)
        for params in ({"max_partitions": 0}, {})
    )
    return [draw.loss(scores) for scores in (margins, warp, full)]


def report(quick):
    rows = []
    for name in QUICK if quick else CASES:
        margins, warp, full = np.mean([losses(d) for d in draws(name, quick)], axis=0)
        rows.append([name, *(f"{v:.3f}" for v in (margins, warp, full, warp - full))])
    header = ["Case", "Margins alone", "Warp alone", "With corrections", "Their gain"]
    return markdown(header, rows)
