"""Fit each number's regression on the earlier columns, and keep those that pay."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from skpartition._parallel import ordered_map
from skpartition._typing import Floats

from ...correction import Correction
from ...regression import Regression
from ...warp import Warp
from .scored import Scored
from .terms import TREND_RIDGE, Terms

MAX_TERMS = 200  # in one regression, whose cost grows with their square
TRIAL_ROWS, FINAL_ROWS = 2500, 12_000  # more would hardly move a sum of effects
JUDGING_ROWS = 3000
TRIAL_GAIN = 0.005  # nats an observation, for a trial to be fitted in full
MIN_GAIN = 0.012
NOISE_SCALES = np.array([0.5, 1.0, 3.0])  # of the normals that the noise starts with
NOISE_STEPS, REWEIGHINGS = 8, 2
MIN_DEVIATION = 1e-4
# The query draws from the mixtures, and would miss a law much narrower than theirs.
NARROWEST = 0.2
SHARES = np.linspace(0.05, 0.97, 24)  # so no row loses over 3.5 nats by a regression


class Problem:
    """One number, and the terms of the earlier columns, on the rows that have it."""

    def __init__(
        self, rows: Scored, terms: dict[int, Terms], features: list[int], n_rows: int
    ) -> None:
        j, self.features, self.terms = features[0], features, terms
        used = rows.n_held + np.flatnonzero(rows.known[rows.n_held :, j])[:n_rows]
        self.z, self.weights = rows.Z[used, j], rows.weights_of(j)[used]
        parts = [terms[k].at(rows.Z[used, k]) for k in features[1:]]
        self.design = np.vstack([np.ones(len(used)), *parts])
        self.ridges = np.hstack([TREND_RIDGE, *(terms[k].ridges for k in features[1:])])

    def fit(self, least: float, n_reweighings: int) -> Regression:
        """Least squares, for the curve whose errors are likeliest. Then rows that the
        noise's wide normals explain are weighed less.
        """
        curves = self.terms[self.features[0]].curves
        targets = np.array([np.interp(self.z, *curve) for curve in curves])
        solutions = self._solve(targets, self.weights)
        spreads = np.abs(targets - solutions @ self.design) @ self.weights
        spreads = spreads / self.weights.sum() + least
        slopes = [self._mean_log_slope(curve) for curve in curves]
        best = np.argmax(slopes - np.log(spreads))
        target, solution = targets[best], solutions[best]
        noise = np.array([np.ones(3), np.zeros(3), spreads[best] * NOISE_SCALES])
        widening = 1 + len(solution) / len(target)  # as for rows that were not fitted
        for step in range(n_reweighings + 1):
            errors = widening * (target - solution @ self.design)
            noise, shares = _fit_noise(noise, errors, self.weights, least)
            if step < n_reweighings:
                precisions = shares / noise[2, :, None] ** 2
                total = precisions.sum(axis=0)
                offsets = noise[1] @ precisions / total
                weights = self.weights * total / total.mean()
                solution = self._solve((target - offsets)[None], weights)[0]
        return Regression(
            self.features, [curves[best], *self._effects(solution)], noise, 1.0
        )

    def _mean_log_slope(self, curve: Floats) -> float:
        runs, rises = np.diff(curve)
        slopes = (rises / runs)[np.searchsorted(curve[0, 1:-1], self.z)]
        return float(np.average(np.log(slopes), weights=self.weights))

    def _solve(self, targets: Floats, weights: Floats) -> Floats:
        rooted = self.design * np.sqrt(weights)
        gram = rooted @ rooted.T
        gram += np.diag(self.ridges + 1e-10 * gram.diagonal())
        right = self.design @ (targets * weights).T
        return linalg.cho_solve(linalg.cho_factor(gram), right).T

    def _effects(self, solution: Floats) -> list[Floats]:
        terms = [self.terms[k] for k in self.features[1:]]
        intercept, *parts = np.split(solution, np.cumsum([1, *map(len, terms[:-1])]))
        return [
            np.array([own.knots, part @ own.values + intercept / len(terms)])
            for own, part in zip(terms, parts, strict=True)
        ]


def _fit_noise(
    noise: Floats, errors: Floats, weights: Floats, least: float
) -> tuple[Floats, Floats]:
    """A few steps of EM, and each normal's share of each row."""
    masses, means, deviations = noise[:, :, None]
    for _ in range(NOISE_STEPS):
        squares = np.minimum(((errors - means) / deviations) ** 2, 200)
        shares = masses / deviations * np.exp(-0.5 * squares)
        shares /= shares.sum(axis=0)
        weighted = shares * weights
        # One observation holds each normal where it is, so that none collapses.
        masses = weighted.sum(axis=1, keepdims=True) + 1
        means = (weighted @ errors[:, None]) / masses
        squares = (weighted * (errors - means) ** 2).sum(axis=1, keepdims=True)
        deviations = np.maximum(np.sqrt((squares + deviations**2) / masses), least)
    return np.array([masses / masses.sum(), means, deviations])[:, :, 0].copy(), shares


@dataclass(frozen=True, eq=False)
class Regressor:
    rows: Scored
    terms: dict[int, Terms]
    stand_in: Warp
    n_jobs: int | None
    report: Callable[[str], None]

    def learn(
        self, predictors: dict[int, list[int]]
    ) -> dict[int, tuple[Regression, float]]:
        """Those that pay, and their gains. Predictors come strongest first."""
        lists = [[j, *self._affordable(own)] for j, own in predictors.items()]
        lists = [own for own in lists if len(own) > 1 and self.terms[own[0]].curves]

        def try_out(features: list[int]) -> Regression:
            return self._problem(features, TRIAL_ROWS).fit(MIN_DEVIATION, 0)

        def finish(trial: tuple[Regression, float, float]) -> Regression:
            law, _, denser = trial
            mixtures_deviation = denser / (law.noise[0] @ (1 / law.noise[2]))
            least = max(NARROWEST * mixtures_deviation, MIN_DEVIATION)
            return self._problem(law.features, FINAL_ROWS).fit(least, REWEIGHINGS)

        trials = self._judged(ordered_map(try_out, lists, self.n_jobs))
        trials = [trial for trial in trials if trial[1] > TRIAL_GAIN]
        kept = {}
        for law, gain, _ in self._judged(ordered_map(finish, trials, self.n_jobs)):
            if gain > max(MIN_GAIN, self.rows.chance_gain(j := law.features[0])):
                self.report(f"feature {j}: a regression gains {gain:.3f} nats a row")
                kept[j] = law, gain
        return kept

    def _problem(self, features: list[int], n_rows: int) -> Problem:
        return Problem(self.rows, self.terms, features, n_rows)

    def _affordable(self, predictors: list[int]) -> list[int]:
        usable = [k for k in predictors if k in self.terms]
        sizes = np.cumsum([len(self.terms[k]) for k in usable])
        return usable[: np.searchsorted(sizes, MAX_TERMS, "right")]

    def _judged(self, laws: list[Regression]) -> list[tuple[Regression, float, float]]:
        """Each with its best share on the held-out rows, and its gain there; and how
        many times denser than the mixtures it typically is.
        """
        if not laws:
            return []
        held = slice(min(self.rows.n_held, JUDGING_ROWS))
        trial = [
            Correction(law.features[0], np.empty(0), regression=law) for law in laws
        ]
        Z, wanted = self.rows.Z[held], self.rows.known[held]
        ratios = replace(self.stand_in, corrections=trial).log_ratios(Z, wanted)
        ratios -= self.stand_in.log_ratios(Z, wanted).clip(-1e300)
        results = []
        for law in laws:
            known = self.rows.known[held, law.features[0]]
            own = ratios[known, law.features[0]].clip(-50, 50)
            blends = np.log1p(SHARES[:, None] * np.expm1(own))
            gains = np.average(blends, axis=1, weights=self.rows.weights[held][known])
            law = replace(law, share=float(SHARES[gains.argmax()]))
            results.append((law, gains.max(), float(np.exp(np.median(own)))))
        return results
