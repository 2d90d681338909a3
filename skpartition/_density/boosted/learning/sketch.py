"""A quick stand-in for a view of a few features, for pictures.

Each score of a view may take hundreds of draws, and a picture needs thousands of
scores. So one small mixture is fitted to the view's draws, on the model's own splines.
"""

import numpy as np

from skpartition._partition.flow import Flow

from ...model import DensityModel
from ..model import BoostedModel
from ..questions.view import View
from ..warp import Warp
from .mixtures.components import Rows
from .mixtures.em import growing_mixtures
from .mixtures.ensemble import pooled, to_mixture

MAX_COMPONENTS = 32
PARAMETER_COST = 2.0  # nats; idle components would only add ripples


def sketch(model: DensityModel) -> DensityModel:
    """Boxes stay as they are, since their scores are cheap and a mixture blurs them."""
    if not isinstance(model, View) or model.n_features == 1:
        return model
    joint, kept = model.joint, model.kept
    if joint.flow.trees or not model.needs_draws:
        return model
    X, weights = model.weighted_draws
    X = joint.query.on_own_laps(X)
    sizes = joint.warp.n_categories[kept]
    block = np.argsort(sizes == 0, kind="stable")
    Z = joint.warp.to_scores(X)[0][:, kept[block]]
    rows = Rows.of(Z, weights + 1e-300, sizes[sizes > 0])
    fits = growing_mixtures(rows, MAX_COMPONENTS, np.random.default_rng(0))
    cost = PARAMETER_COST / weights.sum()
    components = max(fits, key=lambda fit: fit[1] - cost * fit[0].n_parameters)[0]
    mixture = to_mixture(
        pooled([(components, 1.0)]), block.tolist(), sizes[block] > 0, 0
    )
    splines = [joint.warp.splines[j] for j in kept]
    bounds = (model.region.bounds.T.clip(*joint.warp.bounds.T)).T[kept]
    cycles = joint.cycles and joint.cycles.select(kept)
    if cycles:
        bounds[cycles.periods > 0] = -np.inf, np.inf
    warp = Warp(splines, [mixture], np.ascontiguousarray(bounds))
    flow = Flow(len(kept), [], [])
    return BoostedModel(warp, flow, model.feature_importances, cycles=cycles)
