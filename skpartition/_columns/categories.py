"""Match the labels in a query with the categories that a fit saw."""

import os
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from numbers import Number, Real
from pathlib import Path
from typing import Any

import numpy as np

PACKAGE = f"{Path(__file__).parents[1]}{os.sep}"


def as_labels(values: np.ndarray) -> list[Any]:
    """Python values, which are equal whatever dtype or unit they came in."""
    if values.dtype.kind in "Mm":
        values = values.astype(f"{values.dtype.kind}8[us]")
    return values.tolist()


def sort_key(label: Any) -> tuple[bool, Any]:
    is_number = isinstance(label, Real)
    return not is_number, label if is_number else str(label)


def kind_of(label: Any) -> type:
    if isinstance(label, Number | np.bool_):
        return Number
    return str if isinstance(label, str) else type(label)


class Codes:
    """Each category's place in the list. Any other label gets the place after them."""

    def __init__(self, feature: Any, categories: list[Any]) -> None:
        self.feature, self.categories = feature, categories
        self.known = {category: code for code, category in enumerate(categories)}

    def of(self, labels: list[Any]) -> list[int]:
        known = self.known
        others = dict.fromkeys(label for label in labels if label not in known)
        codes = known | {x: self._of_other(x) for x in others} if others else known
        return [codes[label] for label in labels]

    def warn_of_misspellings(self) -> None:
        if spellings := [same for same in self._by_letters.values() if len(same) > 1]:
            self._warn(*spellings[0][:2])

    def _of_other(self, label: Any) -> int:
        """A file's column of 4, 6 and 'rotary' is text, but its first rows are not."""
        alike = self._by_value.get(_parsed(label), [])
        alike = [other for other in alike if kind_of(other) != kind_of(label)]
        if len(alike) == 1:
            return self.known[alike[0]]
        if alike or self._kinds.isdisjoint(map(kind_of, [label, _parsed(label)])):
            raise ValueError(
                f"Feature {self.feature!r} has categories such as "
                f"{(alike or self.categories)[:3]}, but got {label!r}. Give it the "
                "dtype that it had in fit."
            )
        if same := self._by_letters.get(_letters(label)):
            self._warn(same[0], label)
        return len(self.categories)

    def _warn(self, first: Any, second: Any) -> None:
        warnings.warn(
            f"Feature {self.feature!r} has the labels {first!r} and {second!r}, which "
            "are kept apart, though they differ only in spaces, letter case, encoding "
            "or type. If they mean the same, spell them alike.",
            skip_file_prefixes=(PACKAGE,),
        )

    @cached_property
    def _kinds(self) -> set[type]:
        return set(map(kind_of, [*self.categories, *self._by_value]))

    @cached_property
    def _by_value(self) -> dict[Any, list[Any]]:
        return self._grouped(_parsed)

    @cached_property
    def _by_letters(self) -> dict[Any, list[Any]]:
        return self._grouped(_letters)

    def _grouped(self, key: Callable[[Any], Any]) -> dict[Any, list[Any]]:
        groups = defaultdict(list)
        for category in self.categories:
            groups[key(category)].append(category)
        return groups


def _letters(label: Any) -> str:
    return "".join(unicodedata.normalize("NFKC", str(label)).split()).casefold()


def _parsed(label: Any) -> Any:
    """What a CSV reader makes of the label, in a column that has only its like."""
    if not isinstance(label, str):
        return label
    for parse in int, float:
        with suppress(ValueError):
            return parse(label)
    return {"true": True, "false": False}.get(_letters(label), label)
