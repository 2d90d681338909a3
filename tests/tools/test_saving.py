"""Running this file writes the fixture of a new format version."""

import pickle
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

from skpartition import DensityImputer, DensityOutlierDetector
from skpartition._persistence import FORMAT_VERSION

FIXTURES = sorted(Path(__file__).parent.glob("format_*.pkl"))


def answers(imputer, detector, X):
    return np.c_[imputer.transform(X), detector.decision_function(X)]


def test_every_released_format_still_loads():
    for path in FIXTURES:
        *arguments, expected = pickle.loads(path.read_bytes())
        assert_allclose(answers(*arguments), expected, atol=1e-6)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 2)) @ [[1, 0.8], [0, 0.6]]
    X[rng.random(X.shape) < 0.1] = np.nan
    saved = DensityImputer().fit(X[:50]), DensityOutlierDetector().fit(X[:50]), X[40:]
    with Path(__file__).with_name(f"format_{FORMAT_VERSION}.pkl").open("xb") as file:
        pickle.dump((*saved, answers(*saved)), file)
