"""Colours that follow the current matplotlib style, light or dark."""

from typing import Any

lazy from matplotlib.colors import LinearSegmentedColormap, to_hex

NEUTRAL = "0.5"  # shows on a light ground and on a dark one


def colour_of(k: int) -> str:
    """Fixed now, since a line would look up "C0" in whatever style it is saved in."""
    return to_hex(f"C{k}")


def diverging(ax: Any) -> Any:
    """A map from blue to red, through the axes' own background."""
    colours = ["#2b7bba", ax.get_facecolor()[:3], "#d6403a"]
    return LinearSegmentedColormap.from_list("effect", colours)
