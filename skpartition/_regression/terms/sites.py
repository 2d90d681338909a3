"""What a smoother is told: a response and its precision at each distinct x."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..._typing import Floats, Mask
from ..outliers import MEDIAN_SIZE, robust_deviation
from ..wavelets.design import Design, sum_by

WINDOW = 7  # sites whose median and spread say what is ordinary
ORDINARY = 3.0  # deviations
LOCAL = 2.0  # local deviations, which are ordinary too
CROWD = 5  # rows, which can vouch for a site
TIP = 4.0  # deviations
VOUCHING = 12.0  # deviations, by which two crowded sites must stand out to vouch
CLEAR_SHOULDERS = 1.5  # standard errors
HIGH_SHOULDERS = 0.3  # deviations on average, so that chance among many tips fails
LONE = 0.15  # of the lone spikes on one side, that may lie on the other
STRAY = 1.1  # and so many more, so that one alone proves nothing
# A site is out of its neighbours' reach beyond both this many mean gaps, and this share
# of the range.
NEIGHBOURING, NEIGHBOURING_SHARE = 2.0, 0.01


@dataclass(frozen=True)
class Sites:
    """A prior is learnt from ``calm`` and ``nominal``, and the curve then from ``y``
    and ``precision``. One row is no evidence of detail, so ``calm`` has its spikes cut
    down. And a prior that was learnt without the rows that disagree with the fit could
    never come to explain them, so ``nominal`` distrusts none."""

    y: Floats
    precision: Floats
    calm: Floats
    nominal: Floats
    trend: Floats  # a smooth curve near y
    t: Floats  # the warped sites

    def less(self, curve: Floats) -> Sites:
        y, calm, trend = self.y - curve, self.calm - curve, self.trend - curve
        return Sites(y, self.precision, calm, self.nominal, trend, self.t)

    def log_likelihood(self, curve: Floats | float) -> float:
        """Of the calm response, up to a constant."""
        return float(-self.nominal @ (self.calm - curve) ** 2 / 2)


def gather(
    residuals: Floats,
    precision: Floats,
    nominal: Floats,
    curve: Floats,
    trend: Floats,
    design: Design,
    is_labels: bool,
) -> Sites:
    """Rows' residuals about ``curve`` as sites, less the rows past the last.

    The first three are of shape (n_rows,), and ``curve`` and ``trend`` (n_sites,).
    """
    site, n = design.site, len(curve)
    total, nominal_total = sum_by(site, precision)[:n], sum_by(site, nominal)[:n]
    mean = calm = sum_by(site, precision * residuals)[:n] / total
    is_crowded = np.bincount(site)[:n] >= CROWD
    if is_crowded.any():
        limits = ORDINARY / np.sqrt(nominal)
        misses = (residuals - np.append(calm, 0)[site]).clip(-limits, limits)
        calm = calm + sum_by(site, nominal * misses)[:n] / nominal_total
    y, calm = curve + mean, curve + calm
    if n >= WINDOW and not is_crowded.all():
        gaps = np.diff(design.stretched)
        room = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
        noise = np.maximum(
            room / max(NEIGHBOURING, NEIGHBOURING_SHARE * n), 1
        ) / np.sqrt(nominal_total)
        excess, spreads = _standing_out(calm)
        limits = np.maximum(ORDINARY * noise, LOCAL * spreads)
        is_peak = _peaks(calm, excess, nominal_total, gaps, is_crowded)
        is_peak &= not is_labels  # a rare event stands out, but one label is no peak
        # What the smooth curve explains is no spike, however far from its neighbours.
        is_kept = is_crowded | is_peak | (np.abs(calm - trend) < noise)
        calm = calm - (excess - excess.clip(-limits, limits)) * ~is_kept
        total = np.where(is_peak, np.maximum(total, nominal_total), total)
    return Sites(y, total, calm, nominal_total, trend, design.t)


def _standing_out(y: Floats) -> tuple[Floats, Floats]:
    """y less its running median, and the robust deviation about that."""
    padded = np.concatenate([y[WINDOW // 2 : 0 : -1], y, y[-2 : -2 - WINDOW // 2 : -1]])
    windows = sliding_window_view(padded, WINDOW)
    medians = np.sort(windows)[:, WINDOW // 2]
    deviations = windows - medians[:, None]
    sizes = np.sort(np.abs(deviations))
    spreads = sizes[:, WINDOW // 2] / MEDIAN_SIZE
    return y - medians, spreads


def _peaks(
    y: Floats,
    excess: Floats,
    precision: Floats,
    gaps: Floats,
    is_crowded: Mask,
) -> Mask:
    """The sites that stand out as the tips of narrow peaks, and not as noise."""
    changes = np.diff(y) / np.sqrt(1 / precision[1:] + 1 / precision[:-1])
    quiet = min(robust_deviation(changes), 1) or 1.0
    z = excess * np.sqrt(precision) / quiet
    tips = np.sign(z) * (np.abs(z) > TIP)
    # Peaks that crowds vouch for make the others credible.
    is_vouched = np.sum(np.abs(z[is_crowded]) > VOUCHING) > 1
    if not (is_vouched or _have_shoulders(tips, z, gaps)):
        return np.zeros(len(y), bool)
    # Lone spikes on both sides are noise, whatever else is a peak.
    lean = np.sign(z) * np.convolve(z, [1, 0, 1], "same")
    is_lone = lean < TIP
    counts = [np.sum(is_lone & (tips == side)) for side in (-1, 1)]
    return (tips != 0) & ~(is_lone & (min(counts) > STRAY + LONE * max(counts)))


def _have_shoulders(tips: Floats, z: Floats, gaps: Floats) -> bool:
    """The neighbours of a peak's tip lean its way. Those of a wild value do not."""
    z = z.clip(-TIP, TIP)
    z = (z - z.mean()) / max(z.std(), 1)  # skewed noise leans that way everywhere
    nearness = 2 / (1 + gaps)  # a narrow peak shows only in the nearest
    shoulders = nearness @ (tips[1:] * z[:-1] + tips[:-1] * z[1:])
    count = nearness**2 @ (tips[1:] ** 2 + tips[:-1] ** 2)
    return bool(
        shoulders > max(CLEAR_SHOULDERS * np.sqrt(count), HIGH_SHOULDERS * count)
    )
