"""Draw the pictures of the regression guide.

python -m benchmarks.regression_pictures
"""

import matplotlib.pyplot as plt
from sklearn.datasets import load_diabetes

from skpartition import RegressionDisplay, WarpedWaveletRegressor

from .common import IMAGES
from .regression_cases import Table

SERIES = [
    (Table("MASS", "mcycle", "times", "accel"), "Time (ms)", "Head acceleration (g)"),
    (Table("datasets", "Nile", "time", "value"), "Year", "Flow of the Nile"),
]


def main() -> None:
    figure, axes = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
    for ax, (table, x_name, y_name) in zip(axes, SERIES, strict=True):
        frame = table.load().set_axis([x_name, y_name], axis=1)
        X, y = frame[[x_name]], frame[y_name]
        RegressionDisplay.from_estimator(WarpedWaveletRegressor().fit(X, y), X, y, ax)
    figure.savefig(IMAGES / "regression-curves.png", dpi=90)

    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    X = X[["age", "bmi", "bp", "s5"]]
    display = RegressionDisplay.from_estimator(WarpedWaveletRegressor().fit(X, y), X, y)
    display.figure_.savefig(IMAGES / "regression-additive.png", dpi=90)


if __name__ == "__main__":
    main()
