"""Dates and durations in a given unit, and on a time zone's clock."""

from datetime import UTC, tzinfo

import numpy as np

from .._typing import Floats

TIME_KINDS = {"M": "date", "m": "duration"}
CALENDAR_UNITS = ("Y", "M")  # these have no fixed length
RESOLUTIONS = ("us", "ms", "s", "m", "h", "D", "M", "Y")


def in_unit(times: np.ndarray, unit: str) -> Floats:
    """Dates or durations as floats, which cannot overflow as a finer integer can."""
    kind = times.dtype.kind
    if unit in CALENDAR_UNITS:
        times = times.astype(f"{kind}8[{unit}]")
    elif np.datetime_data(times.dtype)[0] in CALENDAR_UNITS:
        times = times.astype(f"{kind}8[D]")
    own = np.ones((), times.dtype.str.replace("M8", "m8"))
    wanted = np.ones((), f"m8[{unit}]")
    counts = times.astype(np.float64)
    return counts * (own / wanted) if own >= wanted else counts / (wanted / own)


def utc_offsets(instants: np.ndarray, zone: tzinfo) -> np.ndarray:
    """How far the zone's clock is ahead of UTC at each instant, given in UTC."""
    # Clocks change on a quarter of an hour, so one look-up serves each quarter.
    quarters, places = np.unique(instants.astype("M8[15m]"), return_inverse=True)
    times = as_objects(quarters, is_zoned=True)
    offsets = [time.astimezone(zone).utcoffset() for time in times]
    return np.array(offsets, "m8[s]")[places]


def from_clock(readings: np.ndarray, zone: tzinfo) -> np.ndarray:
    """The instants, in UTC, at which the zone's clock shows these readings."""
    roughly = readings - utc_offsets(readings, zone)
    return readings - utc_offsets(roughly, zone)


def find_resolution(times: np.ndarray, zone: tzinfo | None) -> tuple[str, int]:
    """The coarsest unit in which all are whole, or none; and a row that needs it."""
    found = ""
    for unit in RESOLUTIONS[: None if times.dtype.kind == "M" else -2]:
        if zone and unit == "h":  # every clock agrees on the shorter units
            times = times + utc_offsets(times, zone)
        if (is_finer := _floor(times, unit) != times).any():
            return found, int(is_finer.argmax())
        found = unit
    return found, 0


def rounded(times: np.ndarray, unit: str, zone: tzinfo | None) -> np.ndarray:
    """To the nearest whole unit. Days begin at midnight on the zone's clock."""
    offsets = utc_offsets(times, zone) if zone else np.zeros((), "m8[D]")
    half = np.ones((), f"m8[{unit}]").astype(times.dtype.str.replace("M8", "m8")) // 2
    readings = _floor(times + offsets + half, unit)
    # A clock may show an hour twice, so shorter units keep their own offset.
    is_daily = unit in ("D", *CALENDAR_UNITS)
    return from_clock(readings, zone) if zone and is_daily else readings - offsets


def _floor(times: np.ndarray, unit: str) -> np.ndarray:
    coarse = np.dtype(f"{times.dtype.kind}8[{unit}]")
    is_whole = np.can_cast(times.dtype, coarse)  # and a finer unit might overflow
    return times if is_whole else times.astype(coarse).astype(times.dtype)


def as_objects(times: np.ndarray, is_zoned: bool | None = False) -> np.ndarray:
    """Python's own dates and durations, which go no finer than a microsecond."""
    if np.datetime_data(times.dtype)[0] != "D":
        times = times.astype(f"{times.dtype.kind}8[us]")
    if is_zoned:
        return np.fromiter((t.replace(tzinfo=UTC) for t in times.tolist()), object)
    return times.astype(object)
