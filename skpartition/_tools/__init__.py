"""Thin estimators on the density: an imputer and an outlier detector."""
