"""A finished fit as plain, stored parts in the caller's units."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._columns import Column, Schema
from .._typing import Floats, Mask
from . import link as links
from .components import make_curve, make_effects, make_group_effects
from .curve import Curve
from .effects import Effects, Surface
from .fit import Fit
from .groups import GroupedPosterior
from .joint import in_use, relax
from .posterior import Posterior
from .significance import assess_terms
from .spread import Band, HeldOut, Scatter
from .terms.term import Term, bases_in_use, design_sums

TAKEOVER = 2.0  # a coefficient's prior variance, over the square of what it could take


class Model(NamedTuple):
    link: str
    intercept: float
    components: list[Curve | Effects]
    surfaces: list[Surface]
    band: Band | None  # None if the components' own bands add up to it
    scatter: Scatter
    noise_std: float
    outliers: Mask
    tests: Floats  # (n_terms, 2): each one's effective degrees of freedom and p-value


def finish(fit: Fit, schema: Schema, n_searched: int) -> Model:
    """``n_searched`` is the number of pairs among which the fitted ones were chosen."""
    data, is_plain = fit.data, fit.link == "identity"
    scale = fit.scale if is_plain else 1.0  # of the sums
    shift = fit.centre if is_plain else np.log(fit.scale)
    intercept, parts = fit.coefficients[0], {}
    curves, spans = {curve.feature: curve for curve in fit.curves}, fit.spans
    columns, priors = fit.columns, [p for term in fit.terms for p in term.priors]
    is_alone = len(columns) == 1  # only then does its band include the intercept's
    joint = fit.posterior if is_alone else _allow_for_collinearity(fit)
    relaxed = relax(joint, fit.equations, priors, is_alone)

    def component(terms: list[Term], column: Column) -> tuple[Any, Any]:
        if terms[0].is_sparse:
            assert isinstance(fit.posterior, GroupedPosterior)
            assert isinstance(relaxed, GroupedPosterior)
            return make_group_effects(
                terms[0], fit.posterior, relaxed, is_alone, column
            )
        own = np.r_[0, *(spans[term] for term in terms)]
        root = relaxed.root_of(own, fit.coefficients)
        root[0] *= is_alone
        if column.is_category:
            return make_effects(terms[0], root, column)
        return make_curve(fit, curves[terms[0].basis.feature], root, column)

    for j, terms in columns.items():
        part, extra = component(terms, schema.columns[j])
        if terms[0].is_sparse:  # its effects were fitted uncentred
            intercept += terms[0].fitted().mean()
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
    tests = assess_terms(fit, relaxed, n_searched)
    return Model(
        fit.link,
        float((shift / scale + intercept) * scale),
        list(components),
        sorted(surfaces, key=lambda surface: surface.features),
        None if len(parts) == 1 else _band(fit, joint, list(extras), scale),
        scatter,
        fit.settings.sigma or noise_std,
        np.append(fit.noise.aside, False)[data.source],
        np.array([tests[key] for key in sorted(tests, key=lambda k: (len(k), k))]),
    )


def importances(
    model: Model, X: Floats, y: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """Each feature's share of the variance of the terms, and each term's mean squared
    effect on the fitted mean, over the variance of y."""
    kept = (weights > 0) & ~model.outliers
    parts = [
        part.evaluate(x)[kept] for part, x in zip(model.components, X.T, strict=True)
    ]
    parts += [surface.evaluate(X)[kept] for surface in model.surfaces]
    y, weights = y[kept], weights[kept] / weights[kept].max()
    weights /= weights.sum()

    unit = max(np.abs(values).max() for values in parts) or 1.0
    sizes = np.array([weights @ (values / unit) ** 2 for values in parts])
    shares = sizes[: X.shape[1]]
    for surface, size in zip(model.surfaces, sizes[X.shape[1] :], strict=True):
        shares[list(surface.features)] += size / 2

    unit = np.abs(y).max() or 1.0
    variance = weights @ (y / unit - weights @ (y / unit)) ** 2 or np.inf
    with np.errstate(over="ignore", invalid="ignore"):  # y may span all floats
        sums = sum(parts, np.full(len(y), model.intercept))
        means = links.to_mean(model.link, sums)
        changes = (
            part
            if model.link == "identity"
            else means - links.to_mean(model.link, sums - part)
            for part in parts
        )
        effects = np.array([weights @ (change / unit) ** 2 for change in changes])
    return shares / (shares.sum() or 1), effects / variance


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


def _allow_for_collinearity(fit: Fit) -> Posterior:
    """The posterior with room for each coefficient to take over what correlated terms
    explain. Learning gives the effect to one of them, but the data may not say which,
    and the choice shows at a new row where they part."""
    precision, spans = fit.linearise()[1], fit.spans
    pulls, total = (
        np.zeros(len(fit.coefficients)),
        fit.sums - fit.offset - fit.coefficients[0],
    )
    for terms in [*fit.columns.values(), *([term] for term in fit.pairs)]:
        others = total - sum(term.fitted() for term in terms)
        own = slice(spans[terms[0]].start, spans[terms[-1]].stop)
        pulls[own] = design_sums(terms, precision * others, fit.n_jobs)[1:]
    alone = np.maximum(fit.equations.diagonal, 1e-100)
    lost = 1 - np.minimum(fit.posterior.readings()[0] / alone, 1)
    room = TAKEOVER * (lost * pulls / alone) ** 2 * (alone > 1)
    return fit.equations.solve(np.maximum(fit.posterior.variances, room))


def _band(
    fit: Fit, posterior: Posterior, extras: list[Curve | Effects], scale: float
) -> Band:
    used, couplings = in_use(posterior, fit.equations), None
    if isinstance(posterior, GroupedPosterior):
        (basis,) = (term.basis for term in fit.terms if term.is_sparse)
        table = posterior.couplings[:, posterior.equations.positions[used]]
        couplings = basis.tabulate(table, basis.shares[basis.codes] @ table)
    bases = bases_in_use(fit.terms, used)[0]
    return Band(bases, posterior.root_of(used), extras, scale, couplings)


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
