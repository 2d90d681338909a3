"""Regression by shrinkage of warped wavelets. Start reading at estimator.py."""
