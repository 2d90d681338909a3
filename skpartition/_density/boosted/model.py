"""The boosted density: a warp onto the unit cube, then a flow of partitions."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import qmc

from ..._parallel import row_chunks
from ..._partition.flow import Flow
from ..._persistence import require, require_array, stored
from ..._typing import Floats, Integers
from ..model import TrainingData
from ..recording import Recording, read_recording
from ..settings import OWN_PARAMETERS
from .stages import Learner
from .warp import CHUNK_ROWS, Warp

MAX_FEATURES = 2000  # time and memory grow with their square
# A box's mass is counted on independent Sobol' sequences, until their standard error
# is a quarter of the 1e-3 that is promised.
N_SEQUENCES = 12
MAX_STANDARD_ERROR = 2.5e-4
FIRST_POINTS = 2048
MARGINAL_POINTS = 2**15  # that a margin with no closed form is refitted to


@stored("boosted")
@dataclass(frozen=True, eq=False)
class BoostedModel:
    warp: Warp
    flow: Flow
    feature_importances: Floats

    chunk_rows = CHUNK_ROWS

    def __post_init__(self) -> None:
        d = len(self.warp.splines)
        require(self.flow.n_features == d, "the flow does not match the warp")
        require_array("feature_importances", self.feature_importances, np.float64, (d,))

    @property
    def n_features(self) -> int:
        return self.flow.n_features

    def log_density(self, X: Floats) -> Floats:
        if not self.flow.trees:
            return self.warp.log_density(X)
        U, log_density = self.warp.forward(X)
        self.flow.forward.push(U, log_density)
        return log_density

    def sample(self, n_samples: int, rng: np.random.Generator) -> Floats:
        X = np.empty((n_samples, self.n_features))
        for chunk in row_chunks(n_samples, CHUNK_ROWS):
            size = chunk.stop - chunk.start
            noise = rng.standard_normal((size, self.n_features))
            X[chunk] = self._rows_at(noise, rng.random((size, len(self.warp.mixtures))))
        return X

    def cdf(self, x: Floats) -> Floats:
        # One feature is never boosted: its margin has its own steps.
        low, high = self.warp.bounds[0]
        inside = self.warp.forward(np.clip(x, low, high)[:, None])[0][:, 0]
        return np.select([x <= low, x >= high], [0, 1], inside)

    def ppf(self, q: Floats) -> Floats:
        inside = self.warp.inverse(q[:, None].copy())[:, 0]
        return np.select([q == 0, q == 1], list(self.warp.bounds[0]), inside)

    def probability(self, lower: Floats, upper: Floats) -> float:
        if self.n_features == 1:
            return float(np.diff(self.cdf(np.r_[lower, upper]))[0])
        sequences = [self._sobol(seed) for seed in range(N_SEQUENCES)]
        hits, n_points = np.zeros(N_SEQUENCES), 0
        while True:
            more = n_points or FIRST_POINTS  # a power of two in all keeps the balance
            for number, sequence in enumerate(sequences):
                for _ in range(more // FIRST_POINTS):
                    X = self._next_rows(sequence, FIRST_POINTS)
                    hits[number] += ((lower <= X) & (upper >= X)).all(axis=1).sum()
            n_points += more
            shares = hits / n_points
            if shares.std(ddof=1) < MAX_STANDARD_ERROR * np.sqrt(N_SEQUENCES):
                return float(shares.mean())

    def marginal(self, features: Integers) -> "BoostedModel":
        if np.array_equal(features, np.arange(self.n_features)):
            return self
        warp = None if self.flow.trees else self.warp.margin(features.tolist())
        if warp is not None:
            shares = self.feature_importances[features]
            flow = Flow(len(features), [], [])
            return BoostedModel(warp, flow, shares / (shares.sum() or 1))
        X = self._next_rows(self._sobol(0), MARGINAL_POINTS)[:, features]
        return fit_to_draws(X, self.warp.bounds[features])

    def _sobol(self, seed: int) -> qmc.Sobol:
        return qmc.Sobol(self.n_features + len(self.warp.mixtures), bits=52, seed=seed)

    def _next_rows(self, sequence: qmc.Sobol, size: int) -> Floats:
        U, picks = np.hsplit(sequence.random(size), [self.n_features])
        return self._rows_at(ndtri(np.maximum(U, 2.0**-54)), picks.copy())

    def _rows_at(self, noise: Floats, picks: Floats) -> Floats:
        """Exact draws, from normal noise and a uniform pick for each mixture."""
        if not (self.flow.trees or self.warp.bounded):
            return self.warp.draw(noise, picks)
        U = ndtr(noise)
        self.flow.inverse.push(U, np.zeros(len(U)))
        return self.warp.inverse(U)


def fit_boosted(
    data: TrainingData,
    recording: Recording,
    *,
    max_partitions: int,
    learning_rate: float,
    rng: np.random.Generator,
    n_jobs: int | None = None,
    report: Callable[[str], None] = lambda message: None,
) -> BoostedModel:
    if data.X.shape[1] > MAX_FEATURES:
        raise ValueError(
            f"The boosted method is limited to {MAX_FEATURES} features; got "
            f"{data.X.shape[1]}. Reduce them first, as with PCA, or pass a bandwidth."
        )
    learner = Learner(max_partitions, learning_rate, rng, n_jobs, report)
    return BoostedModel(*learner.learn(data, recording))


def fit_to_draws(X: Floats, bounds: Floats) -> BoostedModel:
    """A default fit to another model's draws: a margin that has no closed form."""
    data = TrainingData(np.ascontiguousarray(X), np.ones(len(X)), bounds)
    recording, rng = read_recording(data, None), np.random.default_rng(0)
    return fit_boosted(data, recording, rng=rng, **OWN_PARAMETERS["boosted"])
