"""How the log variance of the noise changes with the columns and the fitted sum."""

import numpy as np

from .._typing import Floats
from .joint import solve_and_learn
from .spread import SHAPE_RANGE
from .terms.priors import Prior
from .terms.smooth import coarsen, smooth_term
from .terms.term import Term, normal_equations, share_out

# Squares are noisy, so the variance gets far fewer bends than the mean.
BENDS_ALONE, BENDS_TOGETHER, BENDS_OF_SUM = 10, 2, 4
MOST_STEPS, LONGEST_STEP, SHORT_STEP = 3, 2.0, 0.15  # the last two in log variance
CAP = 0.995  # the quantile at which squares are capped
LEAST_LOUD = 4  # rows; fewer that stand out may be a feature that the fit has missed
VAGUE = 1e4  # the prior variance of the constant


class NoiseShape:
    """A regression of the squared residuals, with a log link. With no terms it is 0."""

    def __init__(self, n_rows: int, columns: list[Term], n_jobs: int | None) -> None:
        size = BENDS_ALONE if len(columns) == 1 else BENDS_TOGETHER
        self.columns = [coarsen(term, size) for term in columns]
        self.terms: list[Term] = []  # once fitted: the columns, and perhaps the sum
        self.logs, self.n_jobs = np.zeros(n_rows), n_jobs

    def refit(
        self,
        z: Floats,
        freedom: Floats,
        sums: Floats | None,
        steps: Floats | float = 0.0,
    ) -> Floats:
        """Takes residuals in units of the old shape, and gives them in the new.

        None within ``steps``, the least step of y in those units, is capped.
        """
        if not self.columns:
            return z
        self.terms = list(self.columns)
        if len(self.columns) > 1 and sums is not None:
            self.terms.append(smooth_term(sums[:, None], 0, 0.0, BENDS_OF_SUM))
        priors = [Prior(np.full(1, VAGUE)), *(p for t in self.terms for p in t.priors)]
        logs = self.logs
        for _ in range(MOST_STEPS):
            scores = _scores(z, steps, self.logs - logs, freedom)
            if scores is None:
                break
            precision = freedom / max(freedom @ scores**2 / freedom.sum(), 1.0)
            scores += logs
            equations = normal_equations(
                self.terms, scores, precision, n_jobs=self.n_jobs
            )
            del scores, precision
            share_out(self.terms, solve_and_learn(equations, priors, MOST_STEPS).mean)
            step = sum(term.fitted() for term in self.terms) - logs
            step -= freedom @ step / freedom.sum()
            logs = logs + step / max(np.abs(step).max() / LONGEST_STEP, 1)
            if freedom @ step**2 < SHORT_STEP**2 * freedom.sum():
                break
        before, self.logs = self.logs, logs.clip(-SHAPE_RANGE, SHAPE_RANGE)
        return z * np.exp((before - self.logs) / 2)


def _scores(
    z: Floats, steps: Floats | float, fall: Floats, freedom: Floats
) -> Floats | None:
    """The capped squares over their mean, less 1, after a fall in log variance."""
    np.exp(fall, out=fall)
    squares = z**2 * fall
    rank = int(np.ceil(CAP * (len(z) - 1)))
    rank = max(min(rank, len(z) - LEAST_LOUD), len(z) // 2)
    cap = np.partition(squares, rank)[rank]
    fall *= steps**2
    np.minimum(squares, np.maximum(cap, fall, out=fall), out=squares)
    if not (mean := freedom @ squares / freedom.sum()):
        return None
    return squares / mean - 1
