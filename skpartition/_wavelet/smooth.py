"""A rival prior: equally smooth everywhere in x, apart from the pilot's jumps.

It is a Gaussian process on a short sine basis, averaged over its length scale,
amplitude and smoothness by their evidence.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage, sparse, special

from .._typing import Floats
from .design import Interpolation

N_SINES = 40
MARGIN = 0.5  # the sines vanish this far beyond each end of [0, 1]
N_CELLS = 1024  # on which they are tabulated
N_LENGTHS = 8
AMPLITUDES = 10.0 ** np.arange(-2.5, 2)  # variances, relative to that of y
SLOPE_VARIANCE, SEGMENT_VARIANCE = 4.0, 2.0
PLAIN_ODDS = 0.37  # of a constant, and again of a line, against all curved priors
POSSIBLE_JUMP = 0.01  # gaps this likely to hold a jump are grouped into runs
LEAST_JUMP = 0.3  # and a run this likely gets one
NEGLIGIBLE_PRIOR = 0.02  # of the best one's evidence


@dataclass(frozen=True)
class SmoothFit:
    cells: Floats
    segments: Floats
    log_occam: float  # the evidence, less the log-likelihood of the fitted curve

    def __call__(self, unit_x: Floats, segment: Floats) -> Floats:
        on_cells, on_segments = _interpolations(unit_x, segment, len(self.segments))
        return on_cells(self.cells) + on_segments(self.segments)


def number_segments(jump: Floats) -> Floats:
    """Count the jumps up to each site, with fractions where one's place is unsure."""
    jump = np.append(0, jump[1:])
    runs, _ = ndimage.label(ndimage.maximum_filter1d(jump, 3) > POSSIBLE_JUMP)
    expected = np.bincount(runs, jump)
    counts = np.floor(expected + 1 - LEAST_JUMP)
    counts[0] = 0
    return np.cumsum(jump * (counts / np.maximum(expected, LEAST_JUMP))[runs])


def fit_smooth(
    unit_x: Floats, segment: Floats, y: Floats, weights: Floats
) -> SmoothFit:
    n_segments = max(round(segment[-1]) + 1, 2)
    basis, variances, log_priors = _priors()
    parts = _interpolations(unit_x, segment, n_segments)
    rows = sparse.hstack([part.matrix() for part in parts], format="csr")
    columns = np.zeros((N_CELLS + n_segments, basis.shape[1] + n_segments))
    columns[:N_CELLS, :-n_segments] = basis
    columns[N_CELLS:, -n_segments:] = np.eye(n_segments)
    gram = columns.T @ ((rows.T * weights) @ rows @ columns)
    pull = columns.T @ (rows.T @ (weights * y))
    scales = np.sqrt(
        np.pad(variances, ((0, 0), (0, n_segments)), constant_values=SEGMENT_VARIANCE)
    )

    evidence, means = _average_priors(gram, pull, scales, log_priors)
    fitted = columns @ means
    log_occam = evidence - means @ pull + means @ gram @ means / 2
    return SmoothFit(fitted[:N_CELLS], fitted[N_CELLS:], float(log_occam))


def _average_priors(
    gram: Floats, pull: Floats, scales: Floats, log_priors: Floats
) -> tuple[float, Floats]:
    """Log evidence, up to -y'Wy / 2, and posterior mean over diagonal priors."""
    size = len(pull)
    # Bordering each system by its right side makes one factorisation solve it too.
    bordered = np.pad(gram, (0, 1))
    bordered[-1, :-1] = bordered[:-1, -1] = pull
    bordered[-1, -1] = 1e200
    padded = np.pad(scales, ((0, 0), (0, 1)), constant_values=1)
    systems = padded[:, :, None] * bordered
    systems *= padded[:, None, :]
    diagonal = np.arange(size)
    # The relative part keeps the system positive when rounding outweighs the prior.
    systems[:, diagonal, diagonal] *= 1 + 1e-12
    systems[:, diagonal, diagonal] += 1
    factors = np.linalg.cholesky(systems)
    scores = log_priors + np.sum(
        factors[:, -1, :-1] ** 2 / 2 - np.log(factors[:, diagonal, diagonal]), axis=1
    )
    kept = scores >= scores.max() + np.log(NEGLIGIBLE_PRIOR)
    means = np.linalg.solve(systems[kept, :-1, :-1], systems[kept, :-1, -1:])[..., 0]
    return special.logsumexp(scores), special.softmax(scores[kept]) @ (
        means * scales[kept]
    )


def _interpolations(
    unit_x: Floats, segment: Floats, n_segments: int
) -> tuple[Interpolation, Interpolation]:
    return (
        Interpolation.at(unit_x * (N_CELLS - 1), N_CELLS),
        Interpolation.at(segment, n_segments),
    )


@cache
def _priors() -> tuple[Floats, Floats, Floats]:
    """The basis, each prior's variances on it, and each prior's log probability."""
    x = np.linspace(0, 1, N_CELLS)
    frequencies = np.pi * np.arange(1, N_SINES + 1) / (1 + 2 * MARGIN)
    basis = np.column_stack([np.sin(np.outer(x + MARGIN, frequencies)), x - 0.5])
    lengths = np.geomspace(0.5, 2.5 / frequencies[-1], N_LENGTHS)
    squares = np.outer(lengths, frequencies) ** 2
    # The squared exponential and a Matern spectrum. The cap avoids subnormals.
    spectra = np.vstack(
        [np.exp(-np.minimum(squares / 2, 60)), (1 + squares / 4) ** -2.5]
    )
    spectra /= spectra.sum(axis=1, keepdims=True)
    curved = np.multiply.outer(AMPLITUDES, spectra).reshape(-1, N_SINES)
    variances = np.pad(curved, ((0, 2), (0, 1)))
    variances[:-1, -1] = SLOPE_VARIANCE
    odds = np.append(np.full(len(curved), 1 / len(curved)), [PLAIN_ODDS] * 2)
    return basis, variances, np.log(odds / odds.sum())
