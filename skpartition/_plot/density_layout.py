"""Which axes each panel of a DensityDisplay takes."""

from itertools import combinations
from typing import Any

import numpy as np

from .optional import import_pyplot

PANEL_INCHES = 1.9


def layout(n_features: int) -> dict[tuple[int, int], list[int]]:
    """The features that each (row, column) shows, the horizontal one first."""
    if n_features <= 2:
        return {(0, 0): list(range(n_features))}
    curves = {(j, j): [j] for j in range(n_features)}
    return curves | {(i, j): [j, i] for j, i in combinations(range(n_features), 2)}


def arrange(ax: Any, n_features: int) -> tuple[Any, np.ndarray, bool]:
    """The legend's axes, each panel's, and whether those stand in a triangle."""
    plt, places = import_pyplot(), sorted(layout(n_features))
    side = n_features if n_features > 2 else 1
    if ax is None:
        inches = PANEL_INCHES * side
        size = (inches + 0.5, inches) if side > 1 else (5.2, 3.0 + 0.6 * n_features)
        ax = plt.figure(figsize=size, layout="constrained").add_subplot()
    given, axes = np.array(ax, dtype=object), np.full((side, side), None)
    is_square = side > 1 and given.shape == axes.shape
    used = np.array([given[at] for at in places]) if is_square else given.ravel()
    if len(used) not in (1, len(places)) or not all(
        isinstance(part, plt.Axes) for part in used
    ):
        square = f", a {side} by {side} array of them" if side > 1 else ""
        kinds = ", ".join(sorted({type(part).__name__ for part in given.flat}))
        raise ValueError(
            f"ax must be one matplotlib Axes{square}, or one for each of the "
            f"{len(places)} panel(s); got {given.size} of type {kinds}."
        )
    host, is_divided = used[0], len(used) < len(places)
    if is_divided:
        used = _divide(host, side, places)
    elif is_square:
        spare = [part for part in given[np.triu_indices(side, 1)] if part is not None]
        for part in spare:
            part.set_axis_off()
        host = given[0, -1] or host
    axes[tuple(zip(*places, strict=True))] = used
    return host, axes, is_divided or is_square


def _divide(ax: Any, side: int, places: list[tuple[int, int]]) -> np.ndarray:
    """Axes at some places of a square grid, in the space of ``ax``."""
    if ax.get_subplotspec() is None:
        raise ValueError("For more than two features, ax must be a subplot.")
    ax.set_axis_off()
    grid = ax.get_subplotspec().subgridspec(side, side)
    return np.array([ax.figure.add_subplot(grid[at]) for at in places])


def strip_inner_labels(ax: Any, row: int, column: int, side: int) -> None:
    if row < side - 1:
        ax.set_xlabel("")
        ax.tick_params(labelbottom=False)
        ax.xaxis.get_offset_text().set_visible(False)
    if column > 0:
        ax.set_ylabel("")
        ax.tick_params(labelleft=False)
        ax.yaxis.get_offset_text().set_visible(False)
    if row == column:  # each has a vertical scale of its own
        ax.set(yticks=[], ylabel="")
        ax.spines["left"].set_visible(False)
