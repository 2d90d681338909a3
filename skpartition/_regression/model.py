"""A finished fit as plain, stored parts in the caller's units."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._columns import Schema
from .._typing import Floats, Mask
from . import link as links
from .components import make_curve, make_effects
from .curve import Curve
from .effects import Effects, Surface
from .fit import Fit
from .joint import in_use, relax
from .spread import Band, HeldOut, Scatter


class Model(NamedTuple):
    link: str
    intercept: float
    components: list[Curve | Effects]
    surfaces: list[Surface]
    band: Band | None  # None if the components' own bands add up to it
    scatter: Scatter
    noise_std: float
    outliers: Mask


def finish(fit: Fit, schema: Schema) -> Model:
    data, is_plain = fit.data, fit.link == "identity"
    scale = fit.scale if is_plain else 1.0  # of the sums
    shift = fit.centre if is_plain else np.log(fit.scale)
    intercept, parts = fit.coefficients[0], {}
    curves, spans = {curve.feature: curve for curve in fit.curves}, fit.spans
    columns, priors = fit.columns, [p for term in fit.terms for p in term.priors]
    relaxed = relax(fit.posterior, fit.equations, priors)
    for j, terms in columns.items():
        column = schema.columns[j]
        own = np.r_[0, *(spans[term] for term in terms)]
        root = relaxed.root_of(own, fit.coefficients)
        if len(columns) > 1:  # only a lone feature's band includes the intercept's
            root[0] = 0
        part, extra = (
            make_effects(terms[0], root, column)
            if column.is_category
            else make_curve(fit, curves[j], root, column)
        )
        mean = np.average(part.evaluate(data.X[:, j]), weights=data.weights)
        parts[j], intercept = (_in_units(part, mean, scale), extra), intercept + mean
    components, extras = zip(*(parts[j] for j in sorted(parts)), strict=True)
    surfaces = [
        Surface(
            term.basis,
            term.coefficients.copy(),
            relaxed.root_of(spans[term], fit.coefficients),
            scale,
            [schema.columns[j] for j in sorted(term.basis.features)],
        )
        for term in fit.pairs
    ]
    scatter, noise_std = _scatter(fit, scale, shift)
    return Model(
        fit.link,
        float((shift / scale + intercept) * scale),
        list(components),
        sorted(surfaces, key=lambda surface: surface.features),
        None if len(parts) == 1 else _band(fit, list(extras), scale),
        scatter,
        fit.settings.sigma or noise_std,
        np.append(fit.noise.aside, False)[data.source],
    )


def importances(model: Model, X: Floats, weights: Floats) -> Floats:
    """Each feature's share of the variance of the terms."""
    parts: list[tuple[tuple[int, ...], Floats]]
    parts = [((j,), part.evaluate(X[:, j])) for j, part in enumerate(model.components)]
    parts += [(surface.features, surface.evaluate(X)) for surface in model.surfaces]
    kept, totals = weights > 0, np.zeros(X.shape[1])
    unit = max(np.abs(values[kept]).max() for _, values in parts) or 1.0
    weights = weights[kept] / weights.max()
    for features, values in parts:
        totals[list(features)] += weights @ (values[kept] / unit) ** 2 / len(features)
    return totals / (totals.sum() or 1)


def _in_units(part: Curve | Effects, mean: float, scale: float) -> Curve | Effects:
    with np.errstate(over="ignore"):  # a stated noise may dwarf y
        std = np.minimum(part.std * scale, np.finfo(float).max)
    part = replace(
        part,
        values=(part.values - mean) * scale,
        std=std,
        gap_effect=float(part.gap_effect - mean) * scale,
        gap_std=float(part.gap_std) * scale,
    )
    if isinstance(part, Effects):
        return replace(part, new_std=float(part.new_std) * scale)
    return replace(
        part,
        details=part.details * scale,
        rises=(part.rises[0] * scale, part.rises[1] * scale),
        spreads=(part.spreads[0] * scale, part.spreads[1] * scale),
    )


def _band(fit: Fit, extras: list[Curve | Effects], scale: float) -> Band:
    used = in_use(fit.posterior, fit.equations)
    bases = [term.basis.select(used[span]) for term, span in fit.spans.items()]
    return Band(
        [b for b in bases if b.width], fit.posterior.root_of(used), extras, scale
    )


def _scatter(fit: Fit, scale: float, shift: float) -> tuple[Scatter, float]:
    """The law of a new y, and the root-mean-square noise of a row of weight 1."""
    noise, data, residuals = fit.noise, fit.data, fit.residuals
    axes = [term.basis.merge(term.coefficients) for term in noise.shape.terms]
    if len(axes) > len(noise.shape.columns):
        knots = (axes[-1].knots + shift / scale) * scale
        axes[-1] = replace(axes[-1], feature=data.X.shape[1], knots=knots)
    offset = np.mean(
        noise.shape.logs - sum(term.fitted() for term in noise.shape.terms)
    )
    unit = np.sqrt(fit.scale) if fit.variance_link == "log" else fit.scale
    std = np.sqrt(noise.level * np.exp(offset)) * unit
    bounds = links.support(fit.settings.link, data.y)
    scatter = Scatter(
        float(std), data.weight_unit, bounds, fit.variance_link, axes, fit.is_labels
    )

    kept = ~noise.aside
    sums = (fit.sums + shift / scale) * scale
    deviations = (
        scatter.deviation(data.X, sums, links.to_mean(fit.link, sums)) / fit.scale
    )
    noise_std = (
        np.sqrt(np.mean(deviations[kept] ** 2)) * fit.scale * np.sqrt(data.weight_unit)
    )
    weights = data.weights
    if fit.settings.sigma:  # the weights are then absolute, and a new row's is 1
        weights = weights * data.weight_unit
        scatter = replace(scatter, std=scatter.std * data.weight_unit**0.5, weight=1.0)
    size = np.sqrt(deviations**2 / data.weights + residuals.doubt / residuals.freedom)
    size = np.maximum(size, 1e-100)
    errors = residuals.values / residuals.freedom / size
    with np.errstate(over="ignore"):
        room = np.abs(fit.y[:, None] - fit.bounds) / size[:, None]
        bands = np.sqrt(residuals.doubt) * fit.scale
    rows = links.to_mean(fit.link, sums), bands, weights, errors, room
    held_out = HeldOut(*(part[kept] for part in rows))
    scatter = scatter.with_errors(held_out, fit.settings.varying)
    return scatter, float(noise_std)
