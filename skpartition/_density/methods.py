"""Hand the training data, and the parameters that it reads, to the chosen method."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._typing import Floats
from .._validation import check_generator
from .blocks import BlockedRows
from .boosted import fit_boosted, unroll
from .equal_area import EqualAreaModel, check_on_sphere, onto_map
from .kernel import fit_kernel
from .model import DensityModel, TrainingData
from .recording import read_recording, snap_near_copies
from .settings import OWN_PARAMETERS, check_resolution
from .sieve.fit import fit_sieve


def fit_model(
    method: str,
    params: dict[str, Any],
    data: TrainingData,
    periods: Floats,
    blocks: BlockedRows | None,
) -> tuple[DensityModel, Floats]:
    """The fitted model, and the resolution that it took the features to have."""
    n_rows, n_features = data.X.shape
    steps = check_resolution(params["resolution"], n_features, method)
    own = {name: params[name] for name in OWN_PARAMETERS[method]}
    report = _reporter(params["verbose"])
    report(f"fitting the {method} model to {n_rows} rows")
    if method == "kernel":
        own |= {name: params[name] for name in ("metric", "atol", "rtol", "leaf_size")}
        return fit_kernel(data, **own), np.zeros(n_features)

    rng = check_generator(params["random_state"])
    cycles = None
    if periods.any():
        data, cycles, step = unroll(data, periods, rng)
        blocks = blocks and blocks.then(step)
    recording = read_recording(data, steps)
    if steps is None and method == "boosted":
        X = snap_near_copies(data.X, recording)
        if X is not data.X:
            data = replace(data, X=X)
            recording = read_recording(data, steps)
    resolution, cylinder = recording.resolution, None
    if params["metric"] == "haversine":
        check_on_sphere(data.X)
        cylinder, data, step = onto_map(data, recording.steps, rng)
        exact = np.zeros(2)
        recording = replace(recording, steps=exact, resolution=exact)
        blocks = blocks and blocks.then(step)

    model: DensityModel
    own |= {"rng": rng, "n_jobs": params["n_jobs"]}
    if method == "boosted":
        model = fit_boosted(data, recording, cycles, blocks, report=report, **own)
    else:
        own["recount"] = blocks.total if blocks else None
        model = fit_sieve(data, recording.resolution, recording.n_effective, **own)
    return EqualAreaModel(cylinder, model) if cylinder else model, resolution


def _reporter(verbose: int) -> Callable[[str], None]:
    if verbose:
        return partial(print, "[AdaptivePartitionDensity]", flush=True)
    return lambda message: None
