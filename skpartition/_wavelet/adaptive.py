"""The default fit of one column: a pilot, wavelet shrinkage, and smoother rivals."""

import numpy as np
from scipy import special

from .._typing import Floats
from .curve import Estimate
from .design import Design
from .pilot import fit_pilot
from .rivals import Candidate, smooth_rivals, steady_rivals
from .sample import Sample
from .settings import Settings
from .shrink import shrink
from .skew import restore_mean
from .table import Table

TEMPERATURE = 3.0  # no prior is the truth, so Bayes factors overstate the case
FEW_TIES = 0.1  # per site; more measure the noise directly
OVERSHOOT = 0.25  # of the range of y, that the curve may pass beyond it


def fit_adaptive(
    design: Design,
    sample: Sample,
    table: Table,
    known: float | None,
    settings: Settings,
) -> Estimate:
    """``known`` is the noise level, if it is not to be estimated."""
    pilot = fit_pilot(design.t, sample, known, settings.varying)
    wavelets = shrink(pilot, settings.taps, design.at_knots)
    noise_in_doubt = known is None and sample.freedom.sum() < FEW_TIES * len(design.x)
    candidates = [
        Candidate(0.0, wavelets, pilot.variance(design.at_knots)),
        *smooth_rivals(design, pilot),
        *steady_rivals(design, pilot, noise_in_doubt),
    ]
    estimate = restore_mean(average(candidates, pilot.level), design, sample, table)

    low, high = sample.rows.min(), sample.rows.max()
    # The mean of labels or counts lies among them, but a peak may fall between sites.
    margin = 0 if table.is_discrete else OVERSHOOT * (high - low)
    return estimate._replace(values=estimate.values.clip(low - margin, high + margin))


def average(fits: list[Candidate], level: Floats) -> Estimate:
    """Weight each fit by its evidence. Where they disagree, the band widens."""
    shares = special.softmax([fit.log_odds / TEMPERATURE for fit in fits])
    values = np.average([fit.values for fit in fits], axis=0, weights=shares)
    errors = [fit.variances + (fit.values - values) ** 2 for fit in fits]
    variances = np.average(errors, axis=0, weights=shares)
    noise_scale = shares @ [fit.noise_scale for fit in fits]
    return Estimate(values, variances, level * noise_scale)
