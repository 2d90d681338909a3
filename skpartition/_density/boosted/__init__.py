"""The boosted model: partitions, boosted on a learned warp."""

from .atoms import Atoms
from .cycles import emptiest_turn, unroll
from .learning.fit import fit_boosted
from .learning.sketch import sketch
from .model import BoostedModel
from .questions.filling import drawn_rows, expected_rows, map_completions
from .questions.laws import Laws
from .questions.region import Region
from .questions.view import View
from .questions.wrapped import WrappedLaws

__all__ = [
    "Atoms",
    "BoostedModel",
    "Laws",
    "Region",
    "View",
    "WrappedLaws",
    "drawn_rows",
    "emptiest_turn",
    "expected_rows",
    "fit_boosted",
    "map_completions",
    "sketch",
    "unroll",
]
