"""The model as a sum of curves, one for each column, fitted by backfitting."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.linear_model import RidgeCV

from ..._columns import Schema
from ..._typing import Floats
from ..curve import Curve
from ..model import Model
from ..settings import Settings
from ..spread import Scatter
from ..wavelets.design import Design, make_design
from .column import ColumnFit, fit_column
from .table import Table, make_table

MOST_SWEEPS = 15  # correlated columns use them all, independent ones about four
SETTLED = 0.3  # a sweep's change to the curves, in their standard deviations
RIDGE_PENALTIES = 10.0 ** np.arange(-6, 4)  # per row
RIDGE_LEAST_SHARE = 1e-3  # of an equal one; leaving out a row must leave some weight
RIDGE_TRIM = 0.025  # of the residuals on each side, which outliers must not steer


def fit_paper_model(
    X: Floats,
    y: Floats,
    weights: Floats,
    schema: Schema,
    design_cdfs: list[Any],
    settings: Settings,
) -> Model:
    if settings.empirical and X.shape[1] > 1:
        raise ValueError(
            f"coefficients='empirical' takes one feature; X has {X.shape[1]}."
        )
    table = make_table(X, y, weights)
    intercept, curves, noise = fit_additive(table, design_cdfs, settings)
    parts: list[Any] = [
        replace(curve, column=column)
        for curve, column in zip(curves, schema.columns, strict=True)
    ]
    typical = (
        1.0
        if settings.sigma
        else table.weight_unit * table.weights.sum() / table.counts.sum()
    )
    scatter = Scatter(float(noise / np.sqrt(typical)), float(typical))
    outliers, tests = np.zeros(len(y), bool), np.full((len(parts), 2), np.nan)
    return Model(
        "identity", intercept, parts, [], None, scatter, noise, outliers, tests
    )


def fit_additive(
    table: Table, design_cdfs: list[Any], settings: Settings
) -> tuple[float, list[Curve], float]:
    """The intercept, the curves, and the noise deviation, in the caller's units."""
    designs = [
        make_design(column, table.counts, cdf)
        for column, cdf in zip(table.X.T, design_cdfs, strict=True)
    ]
    active = [k for k, design in enumerate(designs) if len(design.x) > 1]
    shares = table.weights / table.weights.sum()
    if not (active and table.y.any()):
        return _fit_constant(table, designs, shares, settings)

    intercept, fits = backfit([designs[k] for k in active], table, shares, settings)
    curves = [_flat_curve(design, 0.0) for design in designs]
    for k, fit in zip(active, fits, strict=True):
        curves[k] = fit.curve(shares @ fit.fitted(), table.scale)
    noise = float(np.median([fit.noise() for fit in fits]))
    return (
        (table.centre / table.scale + intercept) * table.scale,
        curves,
        settings.sigma or noise * table.scale * table.weight_unit**0.5,
    )


def backfit(
    designs: list[Design], table: Table, shares: Floats, settings: Settings
) -> tuple[float, list[ColumnFit]]:
    """Fit each column in turn to what the others leave, until the curves settle."""
    if len(designs) == 1:
        fit = fit_column(designs[0], table.y, table, settings)
        return float(shares @ fit.fitted()), [fit]

    lines = np.array([design.unit_x[design.site] for design in designs])
    lines -= (lines @ shares)[:, None]
    lines /= lines.std(axis=1, keepdims=True)
    parts, intercept = np.zeros(lines.shape), 0.0
    for _ in range(MOST_SWEEPS):
        before = parts.copy()
        # Correlated columns trade their slopes very slowly unless they move together.
        parts += lines * _slopes(lines, table.y - parts.sum(axis=0), shares)[:, None]
        residuals, fits = table.y - parts.sum(axis=0), []
        for design, part in zip(designs, parts, strict=True):
            residuals += part
            fits.append(fit_column(design, residuals, table, settings))
            fitted = fits[-1].fitted()
            intercept = float(shares @ fitted)
            part[:] = fitted - intercept
            residuals -= part
        doubt = np.sum([fit.deviations() ** 2 for fit in fits], axis=0)
        if np.sum((parts - before) ** 2 @ shares) <= SETTLED**2 * (doubt @ shares):
            break
    return intercept, fits


def _slopes(lines: Floats, residuals: Floats, shares: Floats) -> Floats:
    residuals = residuals.clip(*np.quantile(residuals, [RIDGE_TRIM, 1 - RIDGE_TRIM]))
    size = np.abs(residuals).max()
    if len(residuals) < 4 or size == 0:
        return np.zeros(len(lines))
    weights = np.maximum(shares, RIDGE_LEAST_SHARE / len(shares))
    ridge = RidgeCV(RIDGE_PENALTIES).fit(lines.T, residuals / size, weights)
    return size * ridge.coef_


def _fit_constant(
    table: Table, designs: list[Design], shares: Floats, settings: Settings
) -> tuple[float, list[Curve], float]:
    mean = float(shares @ table.y)
    variance = table.weights @ (table.y - mean) ** 2 / max(table.counts.sum() - 1, 1)
    root_unit = table.weight_unit**0.5
    noise = settings.sigma or float(np.sqrt(variance)) * table.scale * root_unit
    deviation = noise / root_unit / np.sqrt(table.weights.sum() * len(designs))
    return (
        (table.centre / table.scale + mean) * table.scale,
        [_flat_curve(design, deviation) for design in designs],
        noise,
    )


def _flat_curve(design: Design, deviation: float) -> Curve:
    return Curve(design.x[[0, -1]], np.zeros(2), np.full(2, deviation), np.zeros(0))
