"""A rival prior: equally smooth everywhere in x, apart from the pilot's jumps.

It is a Gaussian process on a short sine basis, averaged over its length scale,
amplitude and smoothness by their evidence.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage, sparse, special
from scipy.linalg import lapack

from .._typing import Floats
from .design import Interpolation

N_SINES = 48
DEGREE, TERM_DECAY = 3, 0.3  # of the plain priors, and of their terms' variances
MARGIN = 0.5  # the sines vanish this far beyond each end of [0, 1]
N_CELLS = 1024  # on which they are tabulated
N_LENGTHS = 7
AMPLITUDES = np.geomspace(0.005, 20, 4)  # variances, relative to that of y
SLOPE_VARIANCE, SEGMENT_VARIANCE = 1.0, 1.0
PLAIN_ODDS = 0.37  # of each plain polynomial against all curved priors
POSSIBLE_JUMP = 0.02  # gaps this likely to hold a jump are grouped into runs
MOST_PRIORS = 8  # are averaged; the rest have almost no evidence


@dataclass(frozen=True)
class SmoothFit:
    cells: Floats
    segments: Floats
    variances: Floats  # of their sum, for each cell and segment
    log_occam: float  # the evidence, less the log-likelihood of the fitted curve

    def __call__(self, unit_x: Floats, segment: Floats) -> tuple[Floats, Floats]:
        """The curve and its variance."""
        on_cells, on_segments = _interpolations(unit_x, segment, len(self.segments))
        index, past = on_segments.index, on_segments.fraction
        variances = self.variances[on_cells.index, index + (past > 0.5)]
        variances += past * (1 - past) * np.diff(self.segments)[index] ** 2
        return on_cells(self.cells) + on_segments(self.segments), variances


def number_segments(jump: Floats, least: float) -> Floats:
    """Count the jumps up to each site, with fractions where one's place is unsure."""
    jump = np.append(0, jump[1:])
    runs, _ = ndimage.label(ndimage.maximum_filter1d(jump, 3) > POSSIBLE_JUMP)
    expected = np.bincount(runs, jump)
    counts = np.floor(expected + 1 - least)
    counts[0] = 0
    return np.cumsum(jump * (counts / np.maximum(expected, least))[runs])


def fit_smooth(
    unit_x: Floats, segment: Floats, y: Floats, weights: Floats
) -> SmoothFit:
    n_segments = max(round(segment[-1]) + 1, 2)
    basis, priors, log_priors = _priors()
    parts = _interpolations(unit_x, segment, n_segments)
    rows = sparse.hstack([part.matrix() for part in parts], format="csr")
    columns = np.zeros((N_CELLS + n_segments, basis.shape[1] + n_segments))
    columns[:N_CELLS, :-n_segments] = basis
    columns[N_CELLS:, -n_segments:] = np.eye(n_segments)
    gram = columns.T @ ((rows.T * weights) @ rows @ columns)
    pull = columns.T @ (rows.T @ (weights * y))
    scales = np.sqrt(
        np.pad(priors, ((0, 0), (0, n_segments)), constant_values=SEGMENT_VARIANCE)
    )

    evidence, means, covariance = _average_priors(gram, pull, scales, log_priors)
    fitted, spread = columns @ means, columns @ covariance
    own = np.einsum("ij,ij->i", spread, columns)
    variances = own[:N_CELLS, None] + 2 * spread[:N_CELLS, -n_segments:] + own[N_CELLS:]
    return SmoothFit(
        fitted[:N_CELLS],
        fitted[N_CELLS:],
        np.maximum(variances, 0),
        float(evidence - means @ pull + means @ gram @ means / 2),
    )


def _average_priors(
    gram: Floats, pull: Floats, scales: Floats, log_priors: Floats
) -> tuple[float, Floats, Floats]:
    """Log evidence up to -y'Wy / 2, mean and covariance, over diagonal priors."""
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
    kept = np.argsort(scores)[-MOST_PRIORS:]
    shares = special.softmax(scores[kept])
    roots = np.array(
        [lapack.dtrtri(factors[k, :-1, :-1], lower=1)[0] * scales[k] for k in kept]
    )
    means = np.einsum("ki,kij->kj", factors[kept, -1, :-1], roots)
    mean = shares @ means
    roots = np.concatenate([roots, (means - mean)[:, None]], axis=1)
    roots = (roots * np.sqrt(shares)[:, None, None]).reshape(-1, size)
    return special.logsumexp(scores), mean, roots.T @ roots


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
    polynomials = np.polynomial.legendre.legvander(2 * x - 1, DEGREE)[:, 1:]
    basis = np.hstack([polynomials, np.sin(np.outer(x + MARGIN, frequencies))])
    lengths = np.geomspace(0.5, 2.5 / frequencies[-1], N_LENGTHS)
    squares = np.outer(lengths, frequencies) ** 2
    # The squared exponential and a Matern spectrum. The cap avoids subnormals.
    spectra = np.vstack(
        [np.exp(-np.minimum(squares / 2, 60)), (1 + squares / 4) ** -2.5]
    )
    spectra /= spectra.sum(axis=1, keepdims=True)
    curved = np.multiply.outer(AMPLITUDES, spectra).reshape(-1, N_SINES)
    terms = SLOPE_VARIANCE * TERM_DECAY ** np.arange(DEGREE)
    plain = np.pad(np.tri(DEGREE + 1, DEGREE, -1) * terms, ((0, 0), (0, N_SINES)))
    curved = np.pad(curved, ((0, 0), (DEGREE, 0)))
    curved[:, 0] = SLOPE_VARIANCE
    variances = np.vstack([plain, curved])
    odds = np.append([PLAIN_ODDS] * len(plain), np.full(len(curved), 1 / len(curved)))
    return basis, variances, np.log(odds / odds.sum())
