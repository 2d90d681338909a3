"""Adaptive partition densities and warped wavelet regression for scikit-learn."""

from importlib import import_module
from importlib.util import find_spec

__version__ = "0.1.0"

for _name, _module in {
    "Partition": "._partition.partition",
    "hellinger_distance": "._partition.partition",
    "AdaptivePartitionDensity": "._density.estimator",
    "WarpedWaveletRegressor": "._wavelet.estimator",
    "DensityDisplay": "._plot.density",
    "RegressionDisplay": "._plot.regression",
}.items():
    if find_spec(_module.rpartition(".")[0], __name__) and find_spec(_module, __name__):
        globals()[_name] = getattr(import_module(_module, __name__), _name)
if find_spec(".theory", __name__):
    import_module(".theory", __name__)
