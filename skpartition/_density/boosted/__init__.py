"""The boosted model: partitions, boosted on a learned warp."""

from .model import MARGINAL_POINTS, BoostedModel, fit_boosted, fit_to_draws

__all__ = ["MARGINAL_POINTS", "BoostedModel", "fit_boosted", "fit_to_draws"]
