"""Where a feature's values lie along an axis: its unit, and any logarithm."""

from dataclasses import dataclass

import numpy as np
lazy from matplotlib.dates import date2num

from .._columns import Column
from .._typing import Floats

SECONDS = {"days": 86400, "h": 3600, "min": 60, "s": 1, "ms": 1e-3, "µs": 1e-6}
FEWEST_UNITS = 5  # that a duration's axis spans, in the unit chosen for it
LINEAR_SHARE = 0.02  # of the values other than 0, which a log axis through 0 squeezes


@dataclass(frozen=True)
class Ruler:
    """Turns the model's values into places, which are even on the page.

    A density is drawn per unit of place, so that areas are probabilities.
    """

    scale: str = "linear"  # matplotlib's name for it: or "log", or "asinh"
    size: float = 1.0  # of one of the model's units, in those of the axis
    origin: float = 0.0
    linear_width: float = 1.0  # about 0, of an asinh scale
    unit: str = ""  # of a duration; or "date"

    def place(self, values: Floats) -> Floats:
        x = self.origin + self.size * values
        if self.scale == "log":
            return np.log10(np.where(x > 0, x, np.nan))
        if self.scale == "asinh":
            return np.arcsinh(x / self.linear_width) / np.log(10)
        return x

    def on_axis(self, places: Floats) -> Floats:
        """In matplotlib's data coordinates."""
        if self.scale == "asinh":
            return self.linear_width * np.sinh(places * np.log(10))
        return 10.0**places if self.scale == "log" else places

    def value(self, places: Floats) -> Floats:
        return (self.on_axis(places) - self.origin) / self.size

    def slope(self, places: Floats) -> Floats:
        """The derivative of ``value``."""
        if self.scale == "linear":
            return np.full(len(places), 1 / self.size)
        width = self.linear_width if self.scale == "asinh" else 0
        return np.hypot(self.on_axis(places), width) * np.log(10) / self.size


def make_ruler(column: Column, draws: Floats, is_log: bool) -> Ruler:
    if is_log and (column.kind in ("category", "date") or column.period):
        raise ValueError(
            f"log_scale takes numbers and durations, but {column.label!r} is a "
            f"{'cycle' if column.period else column.kind}."
        )
    size, unit = 1.0, ""
    if column.unit:
        seconds = _seconds_in(column.unit)
        if column.kind == "date" and not column.period:
            origin = float(date2num(np.datetime64(0, "s")))
            return Ruler(size=seconds / SECONDS["days"], origin=origin, unit="date")
        reach = seconds * np.abs(draws).max()
        unit = next((u for u, s in SECONDS.items() if reach >= FEWEST_UNITS * s), "µs")
        size = seconds / SECONDS[unit]
    if not is_log or not draws.any():
        return Ruler(size=size, unit=unit)
    if draws.min() > 0:
        return Ruler("log", size, unit=unit)
    width = size * np.quantile(np.abs(draws[draws != 0]), LINEAR_SHARE)
    return Ruler("asinh", size, linear_width=float(width), unit=unit)


def _seconds_in(unit: str) -> float:
    one = np.ones((), f"m8[{unit}]")
    # Months and years have only a mean length, which the cast gives.
    return float(one.astype("m8[s]").astype(float) or one / np.timedelta64(1, "s"))
