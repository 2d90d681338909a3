"""Adaptive partition densities and warped wavelet regression for scikit-learn."""

try:
    from . import theory
    from ._density.estimator import AdaptivePartitionDensity
    from ._partition.partition import Partition, hellinger_distance
    from ._plot.density import DensityDisplay
    from ._plot.regression import RegressionDisplay
    from ._regression.classifier import WarpedWaveletClassifier
    from ._regression.estimator import WarpedWaveletRegressor
    from ._tools.imputer import DensityImputer
    from ._tools.outliers import DensityOutlierDetector
except ModuleNotFoundError as error:
    if not str(error.name).startswith("skpartition."):
        raise
    raise ImportError(
        f"skpartition was imported from {__path__[0]}, a source folder whose Cython "
        "modules are not built. Run `pip install -e .` in the clone, or start Python "
        "in another folder to use an installed copy."
    ) from error

__version__ = "0.3.0.dev0"

__all__ = [
    "AdaptivePartitionDensity",
    "DensityDisplay",
    "DensityImputer",
    "DensityOutlierDetector",
    "Partition",
    "RegressionDisplay",
    "WarpedWaveletClassifier",
    "WarpedWaveletRegressor",
    "hellinger_distance",
    "theory",
]
