"""The limits, ticks and name of one axis of a DensityDisplay."""

from typing import Any

import numpy as np
lazy from matplotlib import dates, ticker

from .density_scales import Scale

LONGEST_LABEL, ROOM_FOR_LABELS = 14, 20  # characters; more in a row are slanted
MOST_TICKED_LEVELS = 6  # of a number; more take ordinary ticks
STEPS = [1, 2, 5, 10]  # between ticks
THOUSANDS = (2e3, 1e8)  # spans that a small panel marks as 3k or 2M, to save room
MOST_DECADES = 4  # that have a tick each


def set_scale(axis: Any, scale: Scale, is_small: bool) -> None:
    ax, side, ruler = axis.axes, axis.axis_name, scale.ruler
    low, high = ruler.on_axis(scale.limits)
    if ruler.scale != "linear":
        options = {"linear_width": ruler.linear_width} if ruler.scale == "asinh" else {}
        getattr(ax, f"set_{side}scale")(ruler.scale, **options)
        axis.set_major_formatter(ticker.FuncFormatter(_short_number))
        axis.set_minor_locator(ticker.NullLocator())
    if scale.labels is not None:
        _name_levels(axis, scale)
    elif ruler.unit == "date":
        axis.axis_date()
        axis.set_major_locator(dates.AutoDateLocator(minticks=2, maxticks=5))
        axis.set_major_formatter(dates.ConciseDateFormatter(axis.get_major_locator()))
    elif not scale.is_smooth and _levels_have_room(scale):
        axis.set_ticks(ruler.on_axis(scale.atom_places))
    elif ruler.scale != "linear" and len(ticks := _round_numbers(scale)) > 1:
        axis.set_ticks(ticks)
    elif scale.column.period and scale.is_smooth:
        axis.set_ticks(np.linspace(low, high, 5))
    else:
        is_whole = not scale.is_smooth and not (scale.atom_places % 1).any()
        n_bins: Any = 4 if is_small else "auto"
        axis.set_major_locator(
            ticker.MaxNLocator(n_bins, steps=STEPS, integer=is_whole, min_n_ticks=3)
        )
        if is_small and THOUSANDS[0] < high - low < THOUSANDS[1]:
            axis.set_major_formatter(ticker.FuncFormatter(_short_number))
    ax.set(**{f"{side}lim": (low, high)})


def axis_name(name: str, scale: Scale) -> str:
    n_shown, n_categories = len(scale.atoms.values), len(scale.column.categories)
    if n_shown < n_categories:
        return f"{name} (top {n_shown} of {n_categories})"
    return name if scale.ruler.unit in ("", "date") else f"{name} ({scale.ruler.unit})"


def level_names(scale: Scale) -> list[str]:
    if scale.labels is not None:
        return scale.labels
    if scale.ruler.unit == "date":
        dates = scale.atoms.values.astype(f"M8[{scale.column.unit}]")
        return np.datetime_as_string(dates, "auto").tolist()
    return [f"{x:g}" for x in scale.ruler.on_axis(scale.atom_places)]


def _name_levels(axis: Any, scale: Scale) -> None:
    labels = [
        text if len(text) <= LONGEST_LABEL else text[: LONGEST_LABEL - 1] + "…"
        for text in level_names(scale)
    ]
    style: dict[str, Any] = {"fontsize": "xx-small" if len(labels) > 10 else "small"}
    if max(map(len, labels)) * len(labels) > ROOM_FOR_LABELS and axis.axis_name == "x":
        angle = 90 if len(labels) > 10 else 40
        style |= {"rotation": angle, "ha": "right", "va": "center"}
        style |= {"rotation_mode": "anchor"}
    places = scale.ruler.on_axis(scale.atom_places)
    axis.set_ticks(places, labels, parse_math=False, **style)


def _levels_have_room(scale: Scale) -> bool:
    places = scale.atom_places
    nearest = np.diff(places).min(initial=np.inf)
    return bool(nearest * MOST_TICKED_LEVELS > np.ptp(places))


def _round_numbers(scale: Scale) -> list[float]:
    """Ticks for a log axis: powers of ten, with 3 times each if they are too few."""
    ruler = scale.ruler
    low, high = ruler.on_axis(scale.limits)
    least = low if ruler.scale == "log" else 2 * ruler.linear_width
    powers = np.arange(np.floor(np.log10(least)), np.log10(max(high, -low)))
    decades = np.ptp(scale.limits)
    sizes = 10.0 ** powers[:: -int(np.ceil(decades / MOST_DECADES))]
    sizes = np.r_[sizes, 3 * sizes] if decades < MOST_DECADES / 1.5 else sizes
    ticks = np.r_[0, sizes[sizes >= least], -sizes[sizes >= least]]
    return sorted(ticks[(low <= ticks) & (ticks <= high)])


def _short_number(x: float, position: int | None) -> str:
    for size, suffix in (1e6, "M"), (1e3, "k"):
        if size <= abs(x) < 1e3 * size:
            return f"{x / size:g}{suffix}"
    return f"{x:g}"
