"""Smoother priors that compete with the wavelets, each with its log Bayes factor."""

from typing import NamedTuple

import numpy as np
from scipy import special

from .._typing import Floats
from . import outliers
from .design import Design
from .pilot import Pilot
from .smooth import fit_smooth, number_segments

JUMP_CUTS = (0.5, 0.04)  # the probabilities of a sure jump and of a doubtful one
MOST_JUMPS = 24  # with more, the curve is not one that the smooth prior suits
HOPELESS = -30.0  # log odds that no variant of a rival could make up
JUMP_COST = 1.1  # a blurred step fits a little better than any sharp one would
# The pilot's evidence stands in for the wavelets'. These corrections, in nats, are for
# their gain over it, and for the regime shares that it tuned and a steady fit did not.
SMOOTH_CREDIT, STEADY_CREDIT = -2.0, 4.0
NOISE_SCALES = (1.0, 0.4, 0.12, 0.02)  # of the pilot's noise variance


class Candidate(NamedTuple):
    log_odds: float  # against the wavelet fit
    values: Floats  # at the knots
    variances: Floats
    noise_scale: float = 1.0


def steady_rivals(
    design: Design, pilot: Pilot, noise_in_doubt: bool
) -> list[Candidate]:
    """Steady fits. A fast oscillation passes for noise, so less noise is tried too."""
    rivals: list[Candidate] = []
    for scale in NOISE_SCALES if noise_in_doubt else NOISE_SCALES[:1]:
        steady, at_knots = pilot.steady(scale), design.at_knots
        gain = steady.evidence - pilot.evidence + STEADY_CREDIT
        rivals.append(
            Candidate(gain, steady.curve(at_knots), steady.variance(at_knots), scale)
        )
        if gain < HOPELESS:
            break
    return rivals


def smooth_rivals(design: Design, pilot: Pilot) -> list[Candidate]:
    """The smooth fit with the pilot's sure jumps, and with its doubtful ones too."""
    rivals, tried = [], set()
    for least in JUMP_CUTS:
        segment = number_segments(pilot.posterior.jump, least)
        n_jumps = round(segment[-1])
        if n_jumps <= MOST_JUMPS and n_jumps not in tried:
            tried.add(n_jumps)
            rivals.append(_smooth_rival(design, pilot, segment))
            if rivals[-1].log_odds < HOPELESS:
                break
    return rivals


def _smooth_rival(design: Design, pilot: Pilot, segment: Floats) -> Candidate:
    at_knots = design.at_knots
    fit = fit_smooth(design.unit_x, segment, pilot.y, pilot.weights)
    curve, variances = fit(at_knots(design.unit_x), at_knots(segment))
    squares = (pilot.y - curve[design.site_knots]) ** 2
    likelihoods = outliers.likelihood(
        squares, pilot.noise, np.zeros(1), pilot.outlier_rates
    )
    placing = special.rel_entr(np.diff(segment), pilot.jump_rate).sum()
    evidence = np.log(likelihoods).sum() + fit.log_occam - JUMP_COST * placing
    gain = evidence - pilot.evidence + SMOOTH_CREDIT
    return Candidate(float(gain), curve, variances)
