"""The density estimator and its three models."""
