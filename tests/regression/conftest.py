import numpy as np
import pytest

from skpartition import WarpedWaveletRegressor


@pytest.fixture
def fit():
    """Fit one feature, given as a vector."""

    def fit(x, y, sample_weight=None, **options):
        return WarpedWaveletRegressor(**options).fit(x[:, None], y, sample_weight)

    return fit


@pytest.fixture
def error():
    """The RMSE of a one-feature model against the truth at x."""

    def error(model, x, truth):
        return np.sqrt(np.mean((model.predict(x[:, None]) - truth) ** 2))

    return error
