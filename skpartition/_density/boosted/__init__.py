"""The boosted model: partitions, boosted on a learned warp."""

from .cycles import emptiest_turn, unroll
from .filling import drawn_rows, expected_rows
from .laws import Laws
from .model import BoostedModel, fit_boosted
from .region import Region
from .sketch import sketch
from .view import View
from .wrapped import WrappedLaws

__all__ = [
    "BoostedModel",
    "Laws",
    "Region",
    "View",
    "WrappedLaws",
    "drawn_rows",
    "emptiest_turn",
    "expected_rows",
    "fit_boosted",
    "sketch",
    "unroll",
]
