"""Find how the data was recorded, so that a fit can learn the quantity behind it.

A likelihood rewards a spike on a repeated value without limit, and held-out rows
share the repeats. So the adaptive methods first need to know why values repeat.
"""

from .groups import RowGroups
from .rows import Recording, copies_of, kish_size, read_recording, snap_near_copies
from .values import CHANCE_TIES, MAX_COPIES, Tally, constant_step

__all__ = [
    "CHANCE_TIES",
    "MAX_COPIES",
    "Recording",
    "RowGroups",
    "Tally",
    "constant_step",
    "copies_of",
    "kish_size",
    "read_recording",
    "snap_near_copies",
]
