"""Adaptive partition densities and warped wavelet regression for scikit-learn."""

__version__ = "0.1.0"
