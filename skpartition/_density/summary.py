"""What a fitted density holds, read from the model and laid out for a person."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from .._columns import Column, Schema
from .._printing import Records, as_html, as_text, plain
from .._typing import Floats
from .boosted import BoostedModel, View
from .equal_area import EqualAreaModel
from .kernel.mixture import KernelSum
from .kernel.sphere import SphereModel
from .model import DensityModel
from .sieve.model import SieveModel

SHOWN_NAMES = 3  # in a cell


@dataclass(frozen=True)
class FeatureSummary:
    """One feature of a :class:`DensitySummary`.

    Attributes
    ----------
    name : object
        Its label in the frame, or else its position.
    kind : {"number", "category", "date", "duration"}
        How it was read.
    categories : tuple
        Those that ``fit`` saw.
    unit : str
        NumPy's code for the unit of a date or duration.
    period : float
        The length of a cycle, or 0.
    resolution : float
        Its entry in ``resolution_``, or 0 for a category.
    regressed_on : tuple
        The names of the features whose linear terms correct it.
    n_partitions : int
        The partitions that correct it.
    """

    name: Any
    kind: str
    categories: tuple[Any, ...]
    unit: str
    period: float
    resolution: float
    regressed_on: tuple[Any, ...] = ()
    n_partitions: int = 0


@dataclass(frozen=True)
class GroupSummary:
    """Linked features. The model takes each group as independent of the others.

    Attributes
    ----------
    features : tuple of int
        Their positions.
    n_mixtures : int
        Usually 1. It is more for a tree of two-column mixtures, or where a correction
        joins two groups, and 0 where splines or one category's shares suffice.
    n_components : int
        Of those mixtures together. They are not clusters: a mixture is often an
        average of many, and it has a broad component for stray rows.
    n_boxes : int
        The regions of the one partition of its numbers, in a density made of boxes.
    """

    features: tuple[int, ...]
    n_mixtures: int
    n_components: int
    n_boxes: int


@dataclass(frozen=True, repr=False)
class DensitySummary:
    """What a fitted density holds. It prints as text, and as HTML in a notebook.

    Attributes
    ----------
    title : str
        The kind of model, and its size.
    features : tuple of FeatureSummary
        In the order of the columns.
    groups : tuple of GroupSummary
        Largest first. It is empty for the sieve and the kernel method, and for a
        marginal or conditional that is computed from the model that it came from.
    """

    title: str
    features: tuple[FeatureSummary, ...]
    groups: tuple[GroupSummary, ...] = ()

    def __repr__(self) -> str:
        return as_text(self.title, *self._tables())

    def _repr_html_(self) -> str:
        return as_html(self.title, *self._tables())

    def _tables(self) -> list[Records]:
        numbers = {j: k for k, g in enumerate(self.groups, 1) for j in g.features}
        features = [
            {
                "Feature": plain(feature.name),
                "Type": _type_of(feature),
                "Resolution": f"{feature.resolution:.3g}" if feature.resolution else "",
                "Group": str(numbers.get(j, "")),
                "Regressed on": _listed(feature.regressed_on),
                "Partitions": str(feature.n_partitions or ""),
            }
            for j, feature in enumerate(self.features)
        ]
        groups = [
            {
                "Group": str(k),
                "Features": str(len(group.features)),
                "Model": _model_of(group, self.features[group.features[0]]),
            }
            for k, group in enumerate(self.groups, 1)
        ]
        return [records for records in (features, groups) if records]


def summarise(
    model: DensityModel, schema: Schema, resolution: Floats
) -> DensitySummary:
    features = list(map(_feature, schema.columns, resolution.tolist(), strict=True))
    subject = f"density of {_counted(len(features), 'feature')}"
    if isinstance(model, EqualAreaModel | SphereModel):
        subject = "density on the sphere"
    if isinstance(model, EqualAreaModel):
        model = model.on_map
    groups: tuple[GroupSummary, ...] = ()
    if isinstance(model, BoostedModel):
        title, groups = f"Boosted {subject}", _groups(model)
        for correction in model.warp.corrections:
            j, regressors = correction.column, sorted(correction.regressors)
            features[j] = replace(
                features[j],
                regressed_on=tuple(schema.labels[k] for k in regressors),
                n_partitions=len(correction.shape.trees) + len(correction.odds.trees),
            )
    elif isinstance(model, View):
        kind = "Conditional" if model.is_conditional else "Marginal"
        title = f"{kind} {subject}; for its parts, see the summary of the whole model"
    elif isinstance(model, KernelSum):
        rows = _counted(len(model.X), "row")
        title = f"Kernel {subject}: a sum of {model.kernel} kernels on {rows}"
    elif isinstance(model, SieveModel):
        regions = _counted(len(model.partition), "region")
        title = f"Sieve {subject}: one partition of {regions}"
    else:
        title = f"Marginal {subject}, summed over the regions of a sieve"
    return DensitySummary(title, tuple(features), groups)


def _feature(column: Column, resolution: float) -> FeatureSummary:
    return FeatureSummary(
        column.label,
        column.kind,
        tuple(column.categories),
        column.unit,
        column.period,
        0.0 if column.is_category else resolution,
    )


def _groups(model: BoostedModel) -> tuple[GroupSummary, ...]:
    links = model.warp.ancestry.copy()
    cuts = [np.unique(tree.feature[tree.feature >= 0]) for tree in model.flow.trees]
    for cut in cuts:
        links[np.ix_(cut, cut)] = True
    n_groups, labels = connected_components(links, directed=False)
    sizes: list[list[int]] = [[] for _ in range(n_groups)]
    for mixture in model.warp.mixtures:
        is_table = len(mixture.labels) == 1 and not len(mixture.columns)
        if not (mixture.is_independent or is_table):
            sizes[labels[mixture.modelled[0]]].append(len(mixture.weights))
    boxes = [0] * n_groups
    for tree, cut in zip(model.flow.trees, cuts, strict=True):
        if len(cut):
            boxes[labels[cut[0]]] += tree.n_leaves
    groups = (
        GroupSummary(
            tuple(np.flatnonzero(labels == k).tolist()), len(own), sum(own), boxes[k]
        )
        for k, own in enumerate(sizes)
    )
    return tuple(sorted(groups, key=lambda g: (-len(g.features), g.features)))


def _type_of(feature: FeatureSummary) -> str:
    if feature.categories:
        return f"category: {_listed(feature.categories)}"
    unit = f" in {feature.unit}" if feature.unit else ""
    period = f", a cycle of {feature.period:g}" if feature.period else ""
    return feature.kind + unit + period


def _model_of(group: GroupSummary, first: FeatureSummary) -> str:
    parts = []
    if group.n_mixtures:
        mixtures = _counted(group.n_mixtures, "mixture")
        parts.append(f"{mixtures}, {_counted(group.n_components, 'component')}")
    if group.n_boxes:
        parts.append(f"{group.n_boxes:,} boxes")
    plain = "a share for each category" if first.categories else "a spline alone"
    return "; ".join(parts) or plain


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _listed(names: Sequence[Any]) -> str:
    shown = ", ".join(map(plain, names[:SHOWN_NAMES]))
    n_more = len(names) - SHOWN_NAMES
    return f"{shown} and {n_more:,} more" if n_more > 0 else shown
