"""For each part of the default regressor, simulated data of the kind that it is for.

Each draws training rows, their y, and queries with their true mean.
"""

from itertools import combinations

import numpy as np
from scipy import stats


def table(signal, n, d, law="normal", noise=0.5):
    """Draws training rows, their y, and fresh rows with their true mean."""

    def draw(rng):
        X, fresh = (getattr(rng, law)(size=(size, d)) for size in (n, 2000))
        return X, rng.normal(signal(X), noise), fresh, signal(fresh)

    return draw


def all_pairs(size):
    return lambda X: size * sum(a * b for a, b in combinations(X.T, 2))


def two_far_groups(rng):
    X = rng.random((300, 2))
    X[:, 0] += 50 * (rng.random(300) < 0.5)
    truth = np.sin(8 * (X[:, 0] % 50))
    return X, rng.normal(truth, 0.5), X, truth


def many_steps(n, count, noise):
    edges = np.linspace(0, 1, count + 2)[1:-1] ** 1.3
    return table(lambda X: np.searchsorted(edges, X[:, 0]) % 2, n, 1, "random", noise)


def heavy_tails(rng):
    X = rng.random((1000, 1))
    truth = np.sin(12 * X[:, 0]) + 0.7 * (X[:, 0] > 0.3)
    return X, truth + 0.12 * rng.standard_t(2, 1000), X, truth


def chirp(x):
    return np.sin(2 / (x + 0.03))


def chirp_on_a_long_tail(rng):
    u = rng.random((400, 1))
    X, truth = stats.lognorm(2).ppf(u), chirp(u[:, 0])
    return X, rng.normal(truth, 0.15), X, truth


def peak_in_a_hole(rng):
    x = np.r_[rng.uniform(0, 0.4, 60), 0.5, rng.uniform(0.6, 1, 60)]
    truth = np.exp(-(((x - 0.5) / 0.07) ** 2))
    return x[:, None], rng.normal(truth, 0.05), x[:, None], truth


def cusps(x):
    tips = np.linspace(0.1, 0.9, 9) ** 2
    return np.sum(4 / (1 + np.abs(x[:, None] - tips) / 0.01) ** 4, axis=1)


def cusps_among_spikes(rng):
    x = rng.random(500)
    noise = rng.normal(0, 0.1, 500) + rng.choice([-3, 0, 3], 500, p=[0.02, 0.96, 0.02])
    return x[:, None], cusps(x) + noise, x[:, None], cusps(x)


def surface_over_clusters(rng):
    centres = rng.random((25, 2))
    X, fresh = rng.normal(centres[rng.integers(0, 25, (2, 800))], 0.02)
    truth, fresh_truth = (np.sin(9 * Z[:, 0]) * np.cos(7 * Z[:, 1]) for Z in (X, fresh))
    return X, rng.normal(truth, 0.1), fresh, fresh_truth


def copied_flag(rng):
    X = rng.integers(0, 2, (60, 2))
    return X, X[:, 0], X, X[:, 0]


def drawn(law, signal, n, d):
    """As ``table`` on a uniform design, where ``law`` draws y from its mean."""

    def draw(rng):
        X, fresh = rng.random((n, d)), rng.random((500, d))
        return X, law(rng, signal(X)), fresh, signal(fresh)

    return draw


def counts(rng, mean):
    return rng.poisson(mean)


def rare_lumps(rng, mean):
    return rng.poisson(mean / 5) * rng.geometric(0.2, len(mean))


def factors(rng, mean):
    return mean * rng.lognormal(-0.125, 0.5, len(mean))


def proportional(rng, mean):
    return rng.normal(mean, 0.03 + 0.3 * np.abs(mean))


def curve(signal, n, noise, is_even=False):
    def draw(rng):
        x = np.arange(n) / n if is_even else rng.random(n)
        return x[:, None], rng.normal(signal(x), noise), x[:, None], signal(x)

    return draw


def walk(rng):
    X, truth = np.arange(600.0)[:, None], np.cumsum(rng.normal(size=600))
    return X, rng.normal(truth), X, truth


def spiky(rng):
    X = rng.random((1000, 1))
    truth = 1.0 * (X[:, 0] > 0.5)
    return X, rng.normal(truth + 5 * (rng.random(1000) < 0.02), 0.1), X, truth + 0.1


def long_tail(rng):
    X = rng.lognormal(0, 2, (300, 1))
    truth = np.sin(np.log(X[:, 0]))
    return X, rng.normal(truth, 0.15), X, truth


def crowded_peaks(rng):
    x = np.delete(np.repeat(np.arange(100.0), 10), np.s_[500:509])
    X = np.arange(100.0)[:, None]
    return x[:, None], rng.normal(5 * (x % 20 == 10), 0.2), X, 5 * (X[:, 0] % 20 == 10)
