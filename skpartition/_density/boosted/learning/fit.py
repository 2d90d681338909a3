"""From training data to a boosted model."""

from collections.abc import Callable

import numpy as np

from ...blocks import BlockedRows
from ...model import TrainingData
from ...recording import Recording
from ..cycles import Cycles
from ..model import BoostedModel
from .observations import observe
from .records import fit_recorder
from .stages import Learner

UNSEEN_WEIGHT = 0.1  # observations, so less than any category that was seen
MAX_FEATURES = 2000  # time and memory grow with their square


def fit_boosted(
    data: TrainingData,
    recording: Recording,
    cycles: Cycles | None = None,
    blocks: BlockedRows | None = None,
    *,
    max_partitions: int,
    learning_rate: float,
    rng: np.random.Generator,
    n_jobs: int | None = None,
    report: Callable[[str], None] = lambda message: None,
) -> BoostedModel:
    """``blocks`` has all the rows, if ``data`` is only a sample of them."""
    if data.X.shape[1] > MAX_FEATURES:
        raise ValueError(
            f"The boosted method is limited to {MAX_FEATURES} features; got "
            f"{data.X.shape[1]}. Reduce them first, as with PCA, or pass a bandwidth."
        )
    observations = observe(data, recording, rng, blocks.sampled_share if blocks else 1)
    blocks = blocks or BlockedRows(data.X, data.weights)
    learner = Learner(blocks, max_partitions, learning_rate, rng, n_jobs, report)
    log_unseen = float(np.log(UNSEEN_WEIGHT / (observations.weights.sum() + 1)))
    warp, flow, importances = learner.learn(observations, data.bounds)
    recorder = fit_recorder(
        observations, recording.steps, warp.order, max_partitions > 0, rng
    )
    return BoostedModel(warp, flow, importances, log_unseen, recorder, cycles)
