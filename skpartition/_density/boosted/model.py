"""The boosted density: splines and mixtures, corrected by partitions."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import qmc

from ..._parallel import row_chunks
from ..._partition.flow import Flow
from ..._persistence import require, require_array, stored
from ..._typing import Floats, Integers, Mask
from ..model import TrainingData, is_in_box
from ..recording import Recording, read_recording
from ..settings import OWN_PARAMETERS
from .observations import observe
from .query import log_density_of_known
from .recorder import Recorder, fit_recorder
from .stages import Learner
from .warp import CHUNK_ROWS, Warp

UNSEEN_WEIGHT = 0.1  # observations, so less than any category that was seen
MAX_REDRAWS = 20  # of a row in which an exact sum would leave the data's range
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
    log_unseen: float = 0.0  # the log probability given to a category never seen
    recorder: Recorder | None = None  # None only in models saved in format 1

    chunk_rows = CHUNK_ROWS

    def __post_init__(self) -> None:
        d = len(self.warp.splines)
        require(self.flow.n_features == d, "the flow does not match the warp")
        sizes = self.warp.n_categories
        cuts_category = any(
            sizes[t.feature[t.feature >= 0]].any() for t in self.flow.trees
        )
        corrects_number = not all(sizes[c.column] for c in self.warp.corrections)
        require(
            not (cuts_category or (self.flow.trees and corrects_number)),
            "a flow and the corrections overlap",
        )
        require_array("feature_importances", self.feature_importances, np.float64, (d,))

    @property
    def n_features(self) -> int:
        return self.flow.n_features

    @cached_property
    def _labels(self) -> Integers:
        return np.flatnonzero(self.warp.n_categories)

    def log_density(self, X: Floats) -> Floats:
        """Gaps are summed out, as is an unseen category, at the cost of its rarity."""
        if not len(self._labels):
            return self._log_density_with_gaps(X)
        unseen = (self.warp.n_categories <= X) & (self.warp.n_categories > 0)
        scores = self._log_density_with_gaps(np.where(unseen, np.nan, X))
        return scores + self.log_unseen * unseen.sum(axis=1)

    def _log_density_with_gaps(self, X: Floats) -> Floats:
        if not math.isnan(X.min(initial=0)):
            return self._log_density_of_whole(X)
        gappy, scores = np.isnan(X).any(axis=1), np.empty(len(X))
        scores[gappy] = log_density_of_known(self.warp, self.flow, X[gappy])
        scores[~gappy] = self._log_density_of_whole(X[~gappy])
        return scores

    def _log_density_of_whole(self, X: Floats) -> Floats:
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

    def sample_as_recorded(self, n_samples: int, rng: np.random.Generator) -> Floats:
        X, pending = np.empty((n_samples, self.n_features)), np.arange(n_samples)
        if self.recorder is None:
            return self.sample(n_samples, rng)
        for _ in range(MAX_REDRAWS):
            X[pending], valid = self.recorder.record(self.sample(len(pending), rng))
            if not len(pending := pending[~valid]):
                break
        return X

    def cdf(self, x: Floats) -> Floats:
        # One feature is never boosted: its margin has its own steps.
        low, high = self.warp.bounds[0]
        inside = self.warp.forward(np.clip(x, low, high)[:, None])[0][:, 0]
        return np.select([x <= low, x >= high], [0, 1], inside)

    def ppf(self, q: Floats) -> Floats:
        inside = self.warp.inverse(q[:, None].copy())[:, 0]
        return np.select([q == 0, q == 1], list(self.warp.bounds[0]), inside)

    def probability(
        self, lower: Floats, upper: Floats, allowed: dict[int, Mask] | None = None
    ) -> float:
        allowed = allowed or {}
        if self.n_features == 1 and len(self._labels):
            codes = np.arange(self.warp.n_categories[0], dtype=float)[:, None]
            inside = is_in_box(codes, lower, upper, allowed)
            return float(np.exp(self.log_density(codes)) @ inside)
        if self.n_features == 1:
            return float(np.diff(self.cdf(np.r_[lower, upper]))[0])
        return self.share_of_draws(lambda X: is_in_box(X, lower, upper, allowed))

    def share_of_draws(self, is_inside: Callable[[Floats], Mask]) -> float:
        sequences = [self._sobol(seed) for seed in range(N_SEQUENCES)]
        hits, n_points = np.zeros(N_SEQUENCES), 0
        while True:
            more = n_points or FIRST_POINTS  # a power of two in all keeps the balance
            for number, sequence in enumerate(sequences):
                for _ in range(more // FIRST_POINTS):
                    X = self._next_rows(sequence, FIRST_POINTS, monotone=True)
                    hits[number] += is_inside(X).sum()
            n_points += more
            shares = hits / n_points
            if shares.std(ddof=1) < MAX_STANDARD_ERROR * np.sqrt(N_SEQUENCES):
                return float(shares.mean())

    def marginal(self, features: Integers) -> "BoostedModel":
        if np.array_equal(features, np.arange(self.n_features)):
            return self
        warp = None if self.flow.trees else self.warp.margin(features.tolist())
        if warp is None:
            X = self._even_draws[:, features]
            sizes = self.warp.n_categories[features]
            margin = fit_to_draws(X, self.warp.bounds[features], sizes)
        else:
            shares = self.feature_importances[features]
            flow = Flow(len(features), [], [])
            margin = BoostedModel(warp, flow, shares / (shares.sum() or 1))
        recorder = self.recorder and self.recorder.select(features)
        return replace(margin, log_unseen=self.log_unseen, recorder=recorder)

    @cached_property
    def _even_draws(self) -> Floats:
        """Kept, since a display asks for many marginals."""
        return self._next_rows(self._sobol(0), MARGINAL_POINTS, monotone=False)

    def _sobol(self, seed: int) -> qmc.Sobol:
        return qmc.Sobol(self.n_features + len(self.warp.mixtures), bits=52, seed=seed)

    def _next_rows(self, sequence: qmc.Sobol, size: int, monotone: bool) -> Floats:
        U, picks = np.hsplit(sequence.random(size), [self.n_features])
        return self._rows_at(ndtri(np.maximum(U, 2.0**-54)), picks.copy(), monotone)

    def _rows_at(self, noise: Floats, picks: Floats, monotone: bool = False) -> Floats:
        """Exact draws, from normal noise and a uniform pick for each mixture.

        A ``monotone`` map is slower, but it keeps Sobol' points even.
        """
        if self.flow.trees or self.warp.bounded or self.warp.corrections:
            U = ndtr(noise)
            self.flow.inverse.push(U, np.zeros(len(U)))
            X = self.warp.inverse(U, monotone or bool(self.flow.trees))
        else:
            X = self.warp.draw(noise, picks)
        if len(self._labels):
            X[:, self._labels] = X[:, self._labels].round()
        return X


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
    observations = observe(data, recording, rng)
    log_unseen = float(np.log(UNSEEN_WEIGHT / (observations.weights.sum() + 1)))
    warp, flow, importances = learner.learn(observations, data.bounds)
    recorder = fit_recorder(observations, warp, recording.steps)
    return BoostedModel(warp, flow, importances, log_unseen, recorder)


def fit_to_draws(X: Floats, bounds: Floats, n_categories: Integers) -> BoostedModel:
    """A default fit to another model's draws: a margin that has no closed form."""
    data = TrainingData(np.ascontiguousarray(X), np.ones(len(X)), bounds, n_categories)
    recording, rng = read_recording(data, None), np.random.default_rng(0)
    return fit_boosted(data, recording, rng=rng, **OWN_PARAMETERS["boosted"])
