import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(
    params=[{}, {"method": "sieve"}, {"bandwidth": 0.3}],
    ids=["boosted", "sieve", "kernel"],
)
def method(request):
    """The parameters that choose each density method in turn."""
    return request.param


@pytest.fixture
def checkerboard():
    """Uniform on the even squares of a 4 by 4 board, which calls for partitions."""

    def draw(rng, n):
        column = rng.integers(0, 4, n)
        row = 2 * rng.integers(0, 2, n) + column % 2
        return np.column_stack([column, row]) + rng.random((n, 2))

    return draw


@pytest.fixture
def chain():
    """Each column is a noisy curve of the last, which calls for linked mixtures."""

    def draw(rng, n, d=4):
        X = rng.standard_normal((n, d))
        for j in range(1, d):
            X[:, j] = np.sin(2 * X[:, j - 1]) + 0.2 * X[:, j]
        return X

    return draw
