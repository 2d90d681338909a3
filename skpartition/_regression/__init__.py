"""The regressor: a model that owns the likelihood, and terms that smooth."""
