"""The fitted terms, in a list and a dict that also take the names of features."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral
from typing import Any

from .._columns import find_feature
from .curve import Curve
from .effects import Effects, Surface


def _position(labels: list[Any], feature: Any) -> int:
    try:
        return find_feature(labels, feature)
    except ValueError as error:
        raise KeyError(*error.args) from None


class Components(list[Curve | Effects]):
    def __init__(self, parts: Iterable[Curve | Effects], labels: list[Any]) -> None:
        super().__init__(parts)
        self.labels = labels

    def __getitem__(self, key: Any) -> Any:
        is_index = isinstance(key, Integral | slice)
        return super().__getitem__(key if is_index else _position(self.labels, key))


class Interactions(dict[tuple[int, int], Surface]):
    """A surface takes its two features in the order in which they were asked for."""

    def __init__(self, surfaces: list[Surface], labels: list[Any]) -> None:
        super().__init__((surface.features, surface) for surface in surfaces)
        self.labels = labels

    def __missing__(self, key: Any) -> Surface:
        if isinstance(key, tuple):
            pair = tuple(_position(self.labels, feature) for feature in key)
            for features, surface in self.items():
                if features == pair:
                    return surface
                if features == pair[::-1]:
                    return replace(surface, is_reversed=True)
        fitted = [(self.labels[j], self.labels[k]) for j, k in self]
        raise KeyError(f"The model has no pair {key!r}. Its pairs are {fitted}.")

    def get(self, key: Any, default: Any = None) -> Any:
        try:
            return self[key]
        except KeyError:
            return default

    def __contains__(self, key: object) -> bool:
        return self.get(key) is not None
