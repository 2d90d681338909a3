"""The classifier beside its peers, on real tables that a seed draws.

``python -m benchmarks.regression_labels 7`` takes another seed, and lists every table.
"""

import sys
import time
import warnings
from itertools import islice

import numpy as np
from interpret.glassbox import ExplainableBoostingClassifier
from scipy import stats
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from skpartition import WarpedWaveletClassifier

from .common import duration, figure, markdown
from .regression_draws import draw_problems

SEED, N_TABLES, QUICK_TABLES = 2028, 30, 1


def logistic_regression():
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    encoder = make_column_transformer(
        (numbers, make_column_selector(dtype_include=float)),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    return make_pipeline(encoder, LogisticRegression(max_iter=1000))


def measure(model, problem):
    """The held-out log loss, and the processor time of the fit."""
    start = time.process_time()
    model.fit(problem.X, problem.y)
    seconds = time.process_time() - start
    chances = model.predict_proba(problem.queries)
    return log_loss(problem.truth, chances, labels=[0, 1]), seconds


def report(quick, seed=SEED, show=lambda *figures: None):
    models = {
        "Ours": WarpedWaveletClassifier(),
        "Logistic regression": logistic_regression(),
        "Boosting": HistGradientBoostingClassifier(random_state=0),
        "EBM": ExplainableBoostingClassifier(outer_bags=4, n_jobs=1),
    }
    results = []
    for problem in islice(
        draw_problems(seed, True), QUICK_TABLES if quick else N_TABLES
    ):
        with warnings.catch_warnings(action="ignore"):  # EBM warns of missing values
            results.append([measure(model, problem) for model in models.values()])
        show(problem.name, problem.X.shape, np.round(results[-1], 3).tolist())
    losses, seconds = np.transpose(results)  # each is (n_models, n_tables)
    rows = [
        [
            name,
            f"{losses[k].mean():.3f}",
            f"{np.sum(losses[0] < losses[k])} of {len(results)}" if k else "",
            duration(stats.gmean(seconds[k])),
            figure(stats.gmean(seconds[k] / seconds[0])),
        ]
        for k, name in enumerate(models)
    ]
    return markdown(["Model", "Mean log loss", "We win", "Fit", "Fit / ours"], rows)


if __name__ == "__main__":
    print(report(False, *map(int, sys.argv[1:2]), show=print))
