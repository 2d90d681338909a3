"""Fit each number's regression on the earlier columns, and keep those that pay."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from scipy import linalg, sparse
from scipy.special import expit

from skpartition._parallel import ordered_map
from skpartition._typing import Floats

from ...correction import Correction
from ...regression import Regression
from ...warp import Warp
from ..margins.candidates import Candidates
from ..observations import Observations
from .scored import Scored
from .terms import LOCAL_RIDGE, TREND_RIDGE, Terms, category_terms, number_terms

# Of one regression, whose cost grows with their square. Its largest category is apart.
MAX_TERMS = 200
# Rows times terms. More would hardly move a sum of effects.
TRIAL_VALUES, FINAL_VALUES = 250_000, 2_400_000
JUDGING_ROWS = 3000
NOISE_SCALES = np.array([0.5, 1.0, 3.0])  # of the normals that the noise starts with
NOISE_STEPS, REWEIGHINGS = 8, 3
MIN_DEVIATION = 1e-4
SHARES = expit(np.linspace(-3, 7, 31))


class Problem:
    """One number, and the terms of the earlier columns, on the rows that have it.

    The ``grouping`` is a category with a random effect for each level. Its block of the
    normal equations is diagonal and is eliminated, so it may have any number of levels.
    """

    def __init__(
        self,
        rows: Scored,
        terms: list[Terms],
        features: list[int],
        grouping: tuple[int, int] | None,
        n_values: int,
    ) -> None:
        j, self.features, self.terms = features[0], features, terms
        self.grouping = grouping[0] if grouping else None
        self.n_levels = grouping[1] if grouping else 1
        self.ridges = np.hstack([TREND_RIDGE, *(own.ridges for own in terms[1:])])
        used = rows.n_held + np.flatnonzero(rows.known[rows.n_held :, j])
        used = used[: n_values // max(len(self.ridges), 40)]
        self.z, self.weights = rows.Z[used, j], rows.weights_of(j)[used]
        parts = map(
            Terms.at, terms[1:], rows.Z[np.ix_(used, features[1:])].T, strict=True
        )
        self.design = np.vstack([np.ones(len(used)), *parts])
        codes = rows.Z[used, self.grouping] if grouping else np.zeros(len(used))
        self.codes = codes.round().astype(np.intp)
        self.members = sparse.eye_array(self.n_levels, format="csc")[:, self.codes]

    def fit(self, n_reweighings: int) -> Regression:
        """Least squares, for the curve whose errors are likeliest. Then rows that the
        noise's wide normals explain are weighed less.
        """
        curves, weights, ridge = self.terms[0].curves, self.weights, LOCAL_RIDGE
        targets = np.array([np.interp(self.z, *curve) for curve in curves])
        solutions, effects, fitted = self._solve(targets, weights, ridge)
        spreads = np.abs(targets - fitted) @ weights / weights.sum() + MIN_DEVIATION
        slopes = [self._mean_log_slope(curve) for curve in curves]
        best = np.argmax(slopes - np.log(spreads))
        target, fit = targets[best], (solutions[best], effects[best], fitted[best])
        noise = np.array([np.ones(3), np.zeros(3), spreads[best] * NOISE_SCALES])
        for step in range(n_reweighings + 1):
            counts = self.members @ weights
            edf = np.sum(counts / (counts + ridge))
            # The errors are widened to those of rows that were not fitted.
            errors = (1 + (len(self.ridges) + edf) / len(target)) * (target - fit[2])
            noise, shares = _fit_noise(noise, errors, self.weights)
            if step < n_reweighings:
                precisions = shares / noise[2, :, None] ** 2
                total = precisions.sum(axis=0)
                offsets = noise[1] @ precisions / total
                weights = self.weights * total / total.mean()
                ridge = edf / (total.mean() * (fit[1] @ fit[1]) + 1e-9)
                solved = self._solve((target - offsets)[None], weights, ridge)
                fit = solved[0][0], solved[1][0], solved[2][0]
        features, others = self._effects(*fit[:2])
        return Regression(features, [curves[best], *others], noise, 1.0)

    def _mean_log_slope(self, curve: Floats) -> float:
        runs, rises = np.diff(curve)
        slopes = (rises / runs)[np.searchsorted(curve[0, 1:-1], self.z)]
        return float(np.average(np.log(slopes), weights=self.weights))

    def _solve(
        self, targets: Floats, weights: Floats, ridge: float
    ) -> tuple[Floats, Floats, Floats]:
        """For each target: the coefficients, the levels' effects, and the fit."""
        members, rooted = self.members * weights, self.design * np.sqrt(weights)
        counts = members.sum(axis=1)[:, None] + ridge
        cross, means = members @ self.design.T, members @ targets.T / counts
        gram = rooted @ rooted.T
        gram += np.diag(self.ridges + 1e-10 * gram.diagonal())
        gram -= cross.T @ (cross / counts)
        right = self.design @ (targets * weights).T - cross.T @ means
        solutions = linalg.cho_solve(linalg.cho_factor(gram), right)
        effects = (means - cross @ solutions / counts).T
        return solutions.T, effects, solutions.T @ self.design + effects[:, self.codes]

    def _effects(
        self, solution: Floats, effects: Floats
    ) -> tuple[list[int], list[Floats]]:
        intercept, *parts = np.split(
            solution, np.cumsum([1, *map(len, self.terms[1:])])
        )
        features, curves = (
            self.features.copy(),
            [
                np.array([own.knots, part @ own.values])
                for own, part in zip(self.terms[1:], parts, strict=False)
            ],
        )
        if self.grouping is None:
            intercept = intercept + effects
        else:
            features.append(self.grouping)
            curves.append(np.array([np.arange(self.n_levels + 1), np.r_[effects, 0]]))
        curves[0][1] += intercept
        return features, curves


def _fit_noise(noise: Floats, errors: Floats, weights: Floats) -> tuple[Floats, Floats]:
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
        deviations = np.sqrt((squares + deviations**2) / masses).clip(MIN_DEVIATION)
    return np.array([masses / masses.sum(), means, deviations])[:, :, 0].copy(), shares


@dataclass(frozen=True, eq=False)
class Regressor:
    rows: Scored
    data: Observations
    candidates: list[Candidates]
    stand_in: Warp
    n_jobs: int | None
    report: Callable[[str], None]

    def learn(
        self, predictors: dict[int, list[int]]
    ) -> dict[int, tuple[Regression, float]]:
        """Those that pay, and their gains. Predictors come strongest first."""
        terms = cache(self._terms)

        def fit(n_values: int, n_reweighings: int, j: int) -> Regression:
            sizes = self.stand_in.n_categories
            grouping = max(predictors[j], key=lambda k: sizes[k])
            levels = (grouping, sizes[grouping]) if sizes[grouping] else None
            usable = [
                k
                for k in predictors[j]
                if sizes[k] <= MAX_TERMS and not (levels and k == grouping)
            ]
            totals = np.cumsum([len(terms(k)) for k in usable])
            features = [j, *usable[: np.searchsorted(totals, MAX_TERMS, "right")]]
            own = list(map(terms, features))
            return Problem(self.rows, own, features, levels, n_values).fit(
                n_reweighings
            )

        numbers = [j for j in predictors if not self.stand_in.n_categories[j]]
        numbers = [j for j in numbers if terms(j).curves]
        trials = ordered_map(partial(fit, TRIAL_VALUES, 0), numbers, self.n_jobs)
        numbers = [law.features[0] for law, gain in self._judged(trials) if gain > 0]
        laws = ordered_map(
            partial(fit, FINAL_VALUES, REWEIGHINGS), numbers, self.n_jobs
        )
        kept = {}
        for law, gain in self._judged(laws):
            if gain > self.rows.chance_gain(j := law.features[0]):
                self.report(f"feature {j}: a regression gains {gain:.3f} nats a row")
                kept[j] = law, gain
        return kept

    def _terms(self, j: int) -> Terms:
        feature, spline = self.data.features[j], self.stand_in.splines[j]
        if feature.n_categories:
            return category_terms(feature.n_categories)
        return number_terms(feature, spline, self.candidates[j], self.rows.Z[:, j])

    def _judged(self, laws: list[Regression]) -> list[tuple[Regression, float]]:
        """Each with its best share on the held-out rows, and its gain there."""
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
            weights = self.rows.weights[held][known]
            # One row more for the mixture alone keeps its share from reaching 0.
            best = np.argmax(blends @ weights + np.log1p(-SHARES))
            gain = float(np.average(blends[best], weights=weights))
            results.append((replace(law, share=float(SHARES[best])), gain))
        return results
