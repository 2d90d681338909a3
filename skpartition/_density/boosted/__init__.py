"""The boosted model: partitions, boosted on a learned warp."""

from .model import fit_boosted

__all__ = ["fit_boosted"]
