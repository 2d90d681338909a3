"""Each term's effective degrees of freedom, and a test of its being zero.

The test is the score test of a variance component. The other terms are integrated out
under the relaxed priors, so that a shrunken confounder leaves no effect behind. The
term's own prior is taken out, since it was learnt from the same data.
"""

import numpy as np
from scipy import special

from .._typing import Floats
from .fit import Fit
from .groups import GroupedEquations
from .posterior import Posterior
from .terms.curve import CurveFit
from .terms.term import Term

UNMEASURED = 1e-7  # of what the data would say of a block, were it alone
RUN_LENGTHS = 4 ** np.arange(5)


def assess_terms(
    fit: Fit, relaxed: Posterior, n_searched: int
) -> dict[tuple[int, ...], tuple[float, float]]:
    """The degrees of freedom and the p-value of each feature and each pair. The pairs
    were chosen among ``n_searched``."""
    spans, curves = fit.spans, {curve.feature: curve for curve in fit.curves}
    groups: dict[tuple[int, ...], list[Term]]
    groups = {(j,): terms for j, terms in fit.columns.items()}
    groups |= {tuple(sorted(term.basis.features)): [term] for term in fit.pairs}
    left = np.inf if fit.noise.is_known else max(fit.residuals.freedom.sum(), 1)
    results = {}
    for key, terms in groups.items():
        own = np.concatenate([np.r_[spans[term]] for term in terms])
        edf = float(np.sum(1 - fit.posterior.unlearnt[own]))
        if terms[0].is_sparse:
            assert isinstance(fit.equations, GroupedEquations)
            edf, p_values = max(edf, 0), [_test_groups(fit.equations, relaxed, left)]
        elif len(own):
            p_values = _test_blocks(terms, own, fit, relaxed, left)
        else:
            p_values = [1.0]
        if len(key) == 1 and (curve := curves.get(key[0])) and not curve.is_smooth:
            residuals, precision = fit.linearise()[:2]
            p_values += _test_runs(curve, residuals, precision)
            if curve.detail:
                edf += float(precision @ curve.at_rows(curve.detail.doubt))
        # Simes' rule combines the tests, and Bonferroni's allows for the search.
        p_value = np.min(np.sort(p_values) / np.linspace(0, 1, len(p_values) + 1)[1:])
        results[key] = edf, min(p_value * (n_searched if len(key) == 2 else 1), 1)
    return results


def _score(own: np.ndarray, relaxed: Posterior) -> tuple[Floats, Floats]:
    """The score of some coefficients at 0, and its covariance if they are 0."""
    inverse, scales = np.linalg.inv(relaxed.left(own)), relaxed.variances[own] ** -0.5
    score = scales * (inverse @ (scales * relaxed.mean[own]))
    return score, (inverse - np.eye(len(own))) * np.outer(scales, scales)


def _test_blocks(
    terms: list[Term], own: np.ndarray, fit: Fit, relaxed: Posterior, left: float
) -> list[float]:
    """P-values for each of a term's line, bends, categories and so on."""
    score, covariance = _score(own, relaxed)
    diagonal, start, p_values = fit.equations.diagonal[own], 0, []
    for prior in terms[0].priors:
        assert prior.shapes is not None
        block = slice(start, start := start + len(prior.variances))
        # Equal weights make an analysis of variance, which finds fine bends too.
        equal = 1 / np.maximum(diagonal[block], 1e-100)
        smooth = prior.shapes.mean(axis=0)
        choices = {"bends": [smooth, equal], "pair": [smooth]}.get(prior.kind, [equal])
        for weights in choices:
            weights = weights / (weights @ diagonal[block] or 1)
            matrix = covariance[block, block] * weights
            square = matrix @ matrix
            traces = matrix.trace(), square.trace(), np.sum(square * matrix.T)
            p_values.append(_tail(weights @ score[block] ** 2, *traces, left))
    return p_values


def _test_groups(equations: GroupedEquations, relaxed: Posterior, left: float) -> float:
    """The same, where the covariance is the identity less a matrix of low rank."""
    rest = equations.rest.solve(equations.split(relaxed.variances)[0])
    roots = np.sqrt(equations.totals)
    score = (equations.pull - equations.cross @ rest.mean) / roots
    loadings = equations.cross @ rest.root / roots[:, None]
    values = 1 - np.linalg.eigvalsh(loadings.T @ loadings)
    traces = [np.sum(values**k) + len(score) - len(values) for k in (1, 2, 3)]
    return _tail(score @ score, traces[0], traces[1], traces[2], left)


def _tail(
    statistic: float, first: float, second: float, third: float, left: float
) -> float:
    """Of a weighted sum of chi-squares, from the sums of the powers of its weights.

    One chi-square is matched to its three moments. It becomes an F, since the noise was
    estimated with ``left`` degrees of freedom.
    """
    if first < UNMEASURED or min(second, third) <= 0:
        return 1.0
    freedom = second**3 / third**2
    ratio = max(1 + (statistic - first) / np.sqrt(second * freedom), 0)
    return float(special.fdtrc(freedom, min(left, 1e9), ratio))


def _test_runs(curve: CurveFit, residuals: Floats, precision: Floats) -> list[float]:
    """Analyses of variance on short and long runs of values, for a curve whose change
    points or wavelets were chosen by the data and so cannot be tested themselves."""
    residuals = residuals + sum(term.fitted() for term in curve.terms)
    if curve.detail:
        residuals += curve.at_rows(curve.detail.values[curve.design.site_knots])
    totals = np.bincount(curve.site, precision)
    sums = np.bincount(curve.site, precision * residuals)
    of_mean, p_values = sums.sum() ** 2 / totals.sum(), []
    for length in RUN_LENGTHS[len(curve.x) > RUN_LENGTHS]:
        runs = np.arange(0, len(totals), length)
        squares = np.add.reduceat(sums, runs) ** 2 / np.add.reduceat(totals, runs)
        p_values.append(special.chdtrc(len(runs) - 1, max(squares.sum() - of_mean, 0)))
    return p_values
