"""The table of a fitted model's terms."""

from dataclasses import dataclass
from math import isnan
from typing import Any

from .._columns import Column, Schema
from .._printing import Records, as_html, as_text, plain

LEAST_SHOWN = 1e-4  # a p-value; the approximation says no more than that it is tiny


@dataclass(frozen=True)
class TermSummary:
    """One term of a :class:`RegressionSummary`.

    Attributes
    ----------
    name : object
        The feature's label in the frame, or else its position. A pair has both.
    kind : {"curve", "cycle", "category", "pair"}
        What was fitted.
    edf : float
        Its effective degrees of freedom: 1 for a line, and near 0 if it is idle.
    importance : float
        The mean squared change in the fitted mean when the term is left out, over the
        variance of y.
    p_value : float
        Of the hypothesis that the term is zero, given the others.
    """

    name: Any
    kind: str
    edf: float
    importance: float
    p_value: float


@dataclass(frozen=True, repr=False)
class RegressionSummary:
    """The terms of a fitted model. It prints as text, and as HTML in a notebook.

    Attributes
    ----------
    link : str
        The scale on which the terms add up.
    noise_std : float or None
        The regressor's ``noise_std_``.
    terms : tuple of TermSummary
        In the order of the features, and then the pairs.
    """

    link: str
    noise_std: float | None
    terms: tuple[TermSummary, ...]

    def __repr__(self) -> str:
        return as_text(self._title(), self._records())

    def _repr_html_(self) -> str:
        return as_html(self._title(), self._records())

    def _title(self) -> str:
        title = f"Additive model on the {self.link} link"
        if self.noise_std is not None:
            title += f", with noise of deviation {self.noise_std:.3g}"
        if isnan(self.terms[0].p_value):
            title += ". For tests, fit it again with shrinkage='adaptive'."
        return title

    def _records(self) -> Records:
        def figure(value: float, form: str) -> str:
            return "" if isnan(value) else format(value, form)

        return [
            {
                "Term": " & ".join(
                    map(plain, term.name if term.kind == "pair" else [term.name])
                ),
                "Kind": term.kind,
                "EDF": figure(term.edf, ".1f"),
                "Importance": figure(term.importance, ".3f"),
                "p-value": f"<{LEAST_SHOWN}"
                if term.p_value < LEAST_SHOWN
                else figure(term.p_value, ".2g"),
            }
            for term in self.terms
        ]


def summarise_terms(
    schema: Schema, pairs: list[tuple[int, int]], figures: list[list[float]]
) -> tuple[TermSummary, ...]:
    labels = schema.labels
    names = [(column.label, _kind(column)) for column in schema.columns]
    names += [((labels[j], labels[k]), "pair") for j, k in pairs]
    return tuple(
        TermSummary(*name, *own) for name, own in zip(names, figures, strict=True)
    )


def _kind(column: Column) -> str:
    return "category" if column.is_category else "cycle" if column.period else "curve"
