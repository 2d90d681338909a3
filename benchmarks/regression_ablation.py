"""What each part of the default regressor buys, found by leaving it out.

python -m benchmarks.regression_ablation SEED [part of a name ...]
"""

import sys
import warnings
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import islice
from unittest import mock

import numpy as np
import pywt
from scipy import stats

from skpartition import WarpedWaveletRegressor
from skpartition._regression import interactions
from skpartition._regression.noise import Noise
from skpartition._regression.terms.smooth import smooth_term
from skpartition._regression.terms.steady import fit_steady

from . import regression_needs as needs
from .regression_cases import GROUPS, Simulation, doppler, errors, heavisine
from .regression_draws import draw_problems
from .regression_needs import counts, curve, drawn, table
from .regression_peers import ours

N_DRAWS, N_OWN_DRAWS, N_TABLES = 4, 20, 40
FLOOR = 0.02  # of y's deviation, or in nats, lest a table that x decides rule the mean
CURVES = {
    "Signals": ["Rough", "Smooth", "More signals"],
    "128 rows": ["128 rows"],
    "Awkward noise": ["Varying noise", "Heavy tails", "Ties"],
    "Real curves": ["Real", "Series", "More tables"],
}


def nothing(*_):
    return None


def unwarped(x):
    return (x - x[0]) / np.ptp(x)


def hopeless_steady(*arguments):
    return fit_steady(*arguments)._replace(log_evidence=-1e9, freedom=0)


def one_by_one(gains, n_found, n_pairs):
    return sum(gain > interactions._price(n_found, n_pairs) for gain in gains)


def refit_without_a_floor(noise, *arguments, refit=Noise.refit):
    refit(noise, *arguments)
    noise.least = 0.0


def corner(X):
    return 3.0 * (X[:, 0] > 0.3) * (X[:, 1] > 0.6)


# For each part: its own kind of data, and what to patch in skpartition._regression
OF_CURVES = {
    "Wavelets": (curve(needs.chirp, 1024, 0.15), {"terms.detail.CHOOSING_COST": 1e9}),
    "The short wavelet": (
        curve(needs.cusps, 1024, 0.15),
        {"terms.detail.SHORT": np.array(pywt.Wavelet("sym8").filter_bank[:2])},
    ),
    "Change points": (
        needs.many_steps(1024, 6, 0.15),
        {"terms.steps.PLACING": 1e9, "terms.even.EXPECTED": 1e-300},
    ),
    "Trials of change points": (
        curve(heavisine, 1024, 0.75),
        {"terms.even.TRIAL_FREEDOM": np.inf},
    ),
    "The state-space smoother": (
        needs.walk,
        {"terms.detail.fit_steady": hopeless_steady, "terms.detail.DECISIVE": np.inf},
    ),
    "Its oscillator": (
        curve(lambda x: np.sin(700 * x), 600, 0.5, True),
        {"terms.steady._strongest_frequency": lambda *_: 1e-4},
    ),
    "A periodic residual": (
        curve(lambda x: 9 * needs.cusps(x) + np.sin(1200 * x) / 6, 1024, 0.15, True),
        {"terms.detail.CLEAR_HUM": 1e9},
    ),
    "The warp": (needs.chirp_on_a_long_tail, {"terms.curve.estimate_cdf": unwarped}),
    "A log-like scale for x": (
        needs.long_tail,
        {"terms.straighten.CLEAR_GAIN": np.inf},
    ),
    "Narrowing a hole in x": (
        needs.two_far_groups,
        {"terms.straighten.WIDEST_GAP": 1e9},
    ),
    "Winsorising for the priors": (needs.spiky, {"terms.sites.ORDINARY": 1e9}),
    "A site out of reach": (needs.peak_in_a_hole, {"terms.sites.NEIGHBOURING": 1e9}),
    "A site among swings": (
        table(lambda X: np.sin(60 * X[:, 0]), 60, 1, "random", 0.01),
        {"terms.sites.LOCAL": 0},
    ),
    "Peaks with shoulders": (
        curve(needs.cusps, 150, 0.15),
        {"terms.sites._have_shoulders": nothing},
    ),
    "Peaks that ties vouch for": (
        needs.crowded_peaks,
        {"terms.sites.VOUCHING": np.inf},
    ),
    "Spikes on both sides": (needs.cusps_among_spikes, {"terms.sites.LONE": 1e9}),
    "Noise from neighbours": (
        curve(doppler, 1024, 0.04),
        {"noise.Noise.start_from": nothing},
    ),
    "Misfit beside small counts": (
        drawn(counts, lambda X: 3.0 * (X[:, 0] > 0.6), 300, 1),
        {"noise.DISCRETE_MISFIT": 1e-3},
    ),
    "No shape from an overfit": (
        curve(needs.cusps, 60, 0.01),
        {"noise.MOST_FOLLOWED": np.inf},
    ),
}
OF_TABLES = {
    "Varying noise": (
        drawn(needs.proportional, lambda X: 3 * np.sum(X - 0.5, axis=1), 400, 4),
        {"noise_shape.NoiseShape.refit": lambda _, z, *__: z},
    ),
    "Noise that follows the sum": (
        drawn(needs.proportional, lambda X: 3 * np.sum(X - 0.5, axis=1), 400, 4),
        {"noise_shape.smooth_term": lambda sums, *rest: smooth_term(0 * sums, *rest)},
    ),
    "Less weight in the tails": (needs.heavy_tails, {"outliers.weigh_tails": nothing}),
    "A floor on the noise of counts": (
        drawn(needs.rare_lumps, lambda X: 0.1 * X[:, 0] ** 4, 1500, 6),
        {"noise.Noise.refit": refit_without_a_floor},
    ),
    "Labels that x decides": (
        needs.copied_flag,
        {"noise.DECIDED": 1.0},
    ),
    "The choice of link": (
        drawn(needs.factors, lambda X: np.exp(6 * X.mean(axis=1)), 200, 3),
        {"learn.CLEAR": np.inf},
    ),
    "Detail must be likely": (
        needs.surface_over_clusters,
        {"terms.curve.LEAST_SHARE_TOGETHER": 0.05},
    ),
    "Pairs": (table(needs.all_pairs(0.3), 300, 5), {"learn.add_pairs": nothing}),
    "Weak pairs pay together": (
        table(needs.all_pairs(0.06), 400, 6),
        {"interactions._count_paying": one_by_one},
    ),
    "Pairs make more likely": (
        table(needs.all_pairs(0.07), 400, 6),
        {"interactions.COMMON": 0},
    ),
    "More searches for pairs": (
        table(needs.all_pairs(0.3), 300, 5),
        {"interactions.MOST_STAGES": 1},
    ),
    "Tame bends for pairs": (
        table(lambda X: 3 * np.exp(-(X[:, :2] ** 2).sum(axis=1)), 400, 5),
        {"terms.curve.TAME": 5},
    ),
    "Change points within pairs": (
        table(corner, 1000, 3, "random"),
        {"interactions.STRONG": np.inf},
    ),
}


def rmse(mean, truth):
    return np.sqrt(np.mean((mean - truth) ** 2))


def own_error(draw, seed):
    draws = (draw(np.random.default_rng([seed, k])) for k in range(N_OWN_DRAWS))
    return sum(
        rmse(WarpedWaveletRegressor().fit(X, y).predict(queries), truth)
        for X, y, queries, truth in draws
    )


def curve_error(titles, seed):
    cases = [
        replace(case, seed=seed) if isinstance(case, Simulation) else case
        for title in titles
        for case in GROUPS[title]
    ]
    return stats.gmean(np.concatenate([errors(ours, case, N_DRAWS) for case in cases]))


def table_error(problems, labels):
    losses = []
    for _, X, y, queries, truth in problems:
        mean = WarpedWaveletRegressor().fit(X, y).predict(queries)
        losses.append(
            -np.log(np.abs(1 - truth - mean).clip(1e-6)).mean()
            if labels
            else rmse(mean, truth) / y.std()
        )
    return stats.gmean(np.add(losses, FLOOR))


def ablate(parts, columns, seed):
    """Print the error without each part, over the error with it."""
    if not parts:
        return
    whole = np.array([measure() for measure in columns.values()])
    print("\n| Without | Its own case |", " | ".join(columns), "|")
    print("|---" * (len(columns) + 2) + "|")
    for name, (draw, patches) in parts.items():
        own = own_error(draw, seed)
        with ExitStack() as stack:
            for target, replacement in patches.items():
                stack.enter_context(
                    mock.patch(f"skpartition._regression.{target}", replacement)
                )
            ratios = [own_error(draw, seed) / own]
            ratios += list([measure() for measure in columns.values()] / whole)
        print(f"| {name} |", " | ".join(f"{r:.2f}" for r in ratios), "|", flush=True)


def main(seed: int, words: list[str]) -> None:
    def chosen(parts):
        return {
            n: part for n, part in parts.items() if any(w in n for w in words or [""])
        }

    curves = {
        name: partial(curve_error, titles, seed) for name, titles in CURVES.items()
    }
    tables = {
        name: partial(
            table_error, list(islice(draw_problems(seed, labels), N_TABLES)), labels
        )
        for name, labels in (("Tables", False), ("Labels", True))
    }
    ablate(chosen(OF_CURVES), curves, seed)
    ablate(chosen(OF_TABLES), tables, seed)


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):  # of levels spelt in two ways
        main(int(sys.argv[1]), sys.argv[2:])
