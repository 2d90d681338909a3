"""The stages of the default fit: the link, the pairs, the constraints, the mean."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._columns import Schema
from .._typing import Floats
from . import link as links
from .fit import MOST_ROUNDS, Fit
from .interactions import Pair, add_pairs
from .model import Model, finish
from .monotonic import constrain
from .observations import observe
from .settings import Settings
from .terms.main_effects import check_size, main_effects

LEAST_ROWS_FOR_THREADS = 2000  # with fewer, Python itself takes most of the time
ROUNDS_TOGETHER = 5  # a sum that lacks its pairs may never settle, and need not
CLEAR = 1.0  # standard errors by which another link must beat the identity
HINT = 2.0  # standard errors of a sign that it might, without which it is not tried


def fit_default(
    X: Floats,
    y: Floats,
    weights: Floats,
    schema: Schema,
    design_cdfs: list[Any],
    pairs: str | int | list[Pair],
    directions: list[int],
    settings: Settings,
) -> Model:
    check_size(schema, settings)
    data = observe(X, y, weights, settings.correlated)

    settings.report(f"{len(y)} rows make {len(data.y)} observations")

    if len(data.y) <= LEAST_ROWS_FOR_THREADS:
        settings = replace(settings, n_jobs=1)
    terms = main_effects(data.X, data.y, schema, settings)
    is_alone = X.shape[1] == 1

    def start(link: str) -> Fit:
        settings.report(f"fitting the terms on the {link} link")
        fit = Fit(data, terms, design_cdfs, settings, link)
        fit.start()
        if is_alone:  # its smooth term may hold little of it, and so prove nothing
            fit.complete(MOST_ROUNDS)
        return fit

    if settings.link != "auto":
        links.check_response(settings.link, data.y)
        fit = start(settings.link)
    elif data.y.min() == 0 and data.y.max() == 1 and not np.any(data.y % 1):
        fit = start("logit")
    else:
        # The links are compared on smooth terms alone. Pairs and wavelets can make up
        # for a wrong link on the training rows, but not beyond them.
        fit = start("identity")
        if data.y.min() >= 0 and _may_be_curved(fit):
            rival = start("logit" if 0.5 < data.y.max() <= 1 else "log")
            fit = rival if _predicts_better(rival, fit) else fit
    if not is_alone:
        fit.complete(ROUNDS_TOGETHER)
    n_searched = add_pairs(fit, pairs, [j for j in fit.columns if not directions[j]])
    constrain(fit, directions)
    fit.keep_the_mean()
    return finish(fit, schema, n_searched)


def _may_be_curved(fit: Fit) -> bool:
    """Whether the sums of the identity link leave the support of y, or the residuals
    bend upward or spread out as the sums grow."""
    if np.any(fit.sums != fit.sums.clip(*fit.bounds)):
        return not fit.has_detail
    if len(fit.columns) == 1 or np.ptp(fit.sums) < 1e-6:
        return False
    kept = ~fit.noise.aside
    residuals, sums = fit.residuals.values[kept], fit.sums[kept] - fit.sums[kept].mean()
    bend = sums**2 - np.mean(sums**2) - sums * np.sum(sums**3) / (sums @ sums or 1)
    sizes = np.abs(residuals) * np.sqrt(fit.data.weights[kept])
    spreading = _t_statistic(sums * (sizes - sizes.mean()))
    return max(_t_statistic(bend * residuals), spreading) > HINT


def _predicts_better(rival: Fit, fit: Fit) -> bool:
    """By the squared leave-one-out errors. Those of detail are too rough."""
    held_out = fit.y - fit.residuals.values / fit.residuals.freedom
    errors = rival.scale / fit.scale * rival.residuals.values / rival.residuals.freedom
    gains = (fit.y - held_out.clip(*fit.bounds)) ** 2 - errors**2
    kept = ~(fit.noise.aside | rival.noise.aside)
    return (
        not rival.has_detail and _t_statistic((gains * fit.data.weights)[kept]) > CLEAR
    )


def _t_statistic(values: Floats) -> float:
    return float(values.sum() / (np.linalg.norm(values - values.mean()) or np.inf))
