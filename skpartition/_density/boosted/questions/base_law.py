"""One number's law in each row under its mixture alone. Its CDF is the *level*."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import ndtr

from skpartition._typing import Floats, Integers

from .._gaps import Completer, Law
from ..spline import Spline
from .query import Query

N_CELLS = 18
REACH = 5.5  # the normal score of the outermost cells' edges
# A regression this many nats from its mixture has a peak that the cells could miss.
PINNING_DIVERGENCE, MAX_PINS = 0.7, 3
PEAK = np.array([-3.5, -1.2, 1.2, 3.5])  # its cells' edges, in deviations


@dataclass(frozen=True, eq=False)
class Base:
    """Each method takes and gives an array of (n_rows, any number)."""

    completers: list[Completer]
    choices: Integers  # which of them each row has
    spline: Spline
    support: Floats  # (low, high), by the model's bounds and the region
    jumps: Floats  # where a correction's classes meet, and at the region's holes
    peaks: Floats  # (n_rows, any): around where a later regression pins the number
    Z: Floats  # the rows' scores, with a gap for the number

    @classmethod
    def of(cls, query: Query, X: Floats, j: int) -> Self:
        X = query.on_own_laps(X)
        mixtures = query.warp.mixtures
        # In a tree of pairs it is the tightest link to a known value, if there is one.
        links = [mixtures[k] for k in query.warp.pairs if j in mixtures[k].columns]
        is_usable = [np.isnan(X[:, link.columns]).sum(axis=1) == 1 for link in links]
        choices = np.argmax([*is_usable, np.ones(len(X), dtype=bool)], axis=0)
        completers = [
            mixture.confined(query.region.allowed).completer_by(
                np.arange(query.n_features) == j
            )
            for mixture in [*links, next(m for m in mixtures if j in m.modelled)]
        ]
        spline = query.warp.splines[j]
        support = query.region.bounds[j].clip(*query.warp.bounds[j])
        jumps = [c.edges for c in query.warp.corrections if c.column == j]
        holes = np.ravel(query.region.holes.get(j, []))
        jumps = np.r_[spline.inverse(np.concatenate([[], *jumps])), holes].clip(
            *support
        )
        Z = query.warp.to_scores(X)[0]
        pins = [
            c.regression
            for c in query.warp.corrections
            if c.regression and query.warp.divergences[c.column] > PINNING_DIVERGENCE
        ]
        pins = sorted(
            (r for r in pins if r.sharpness(j)), key=lambda r: -r.sharpness(j)
        )
        peaks = np.hstack([Z[:, :0], *(r.solve(Z, j, PEAK) for r in pins[:MAX_PINS])])
        peaks = spline.inverse(np.nan_to_num(peaks).ravel()).reshape(peaks.shape)
        return cls(completers, choices, spline, support, jumps, peaks.clip(*support), Z)

    def edges(self) -> Floats:
        """Levels that are even in the normal score, and those of jumps and peaks."""
        fixed = np.tile(np.r_[self.support, self.jumps], (len(self.Z), 1))
        levels = self.levels(np.hstack([fixed, self.peaks]))
        shares = ndtr(np.linspace(-REACH, REACH, N_CELLS - 1))
        grid = levels[:, :1] + np.diff(levels[:, :2]) * shares
        return np.sort(np.hstack([levels, grid]), axis=1)

    def __getitem__(self, rows: slice | Integers) -> Self:
        return replace(
            self, choices=self.choices[rows], peaks=self.peaks[rows], Z=self.Z[rows]
        )

    def _ask(self, law: Law, values: Floats) -> Floats:
        answers = np.empty(values.shape)
        for k, completer in enumerate(self.completers):
            rows = self.choices == k
            answers[rows] = completer.ask(law, self.Z[rows], values[rows])
        return answers

    def levels(self, x: Floats) -> Floats:
        z = self.spline.forward(x.ravel())[0].reshape(x.shape)
        inside = self._ask(Law.CDF, z).clip(0, 1)
        return np.where(np.isinf(x), x > 0, inside)

    def values(self, levels: Floats) -> Floats:
        z = self._ask(Law.QUANTILE, levels)
        return self.spline.inverse(z.ravel()).reshape(z.shape)

    def log_density(self, x: Floats) -> Floats:
        z, log_slope = (a.reshape(x.shape) for a in self.spline.forward(x.ravel()))
        return self._ask(Law.LOG_PDF, z) + log_slope
