"""Find features by label or by position."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

REQUIRED = sentinel("REQUIRED")


def find_feature(labels: Sequence[Any], feature: Any) -> int:
    """The position of a feature. An integer is a position, and all else a label."""
    if isinstance(feature, Integral):
        if not isinstance(feature, bool) and -len(labels) <= int(feature) < len(labels):
            return int(feature) % len(labels)
    elif feature in labels:
        return labels.index(feature)
    is_named = list(labels) != list(range(len(labels)))
    known = f" or one of the names {list(labels)}" if is_named else ""
    raise ValueError(
        f"Unknown feature {feature!r}: give an index below {len(labels)}{known}."
    )


def by_feature(labels: Sequence[Any], values: Any) -> dict[int, Any]:
    """A mapping or Series, keyed by position.

    Keys that are all labels are read as labels, even if they are integers.
    """
    items = list(values.items())
    if all(key in labels for key, _ in items):
        return {labels.index(key): value for key, value in items}
    if not isinstance(values, Mapping) and list(labels) == list(range(len(labels))):
        # The fit saw no names, so a whole Series can only be meant in order.
        is_named = all(isinstance(key, str) for key, _ in items)
        if is_named and len(items) == len(labels):
            return {position: value for position, (_, value) in enumerate(items)}
    return {find_feature(labels, key): value for key, value in items}


def in_feature_order(
    name: str, labels: Sequence[Any], values: Any, default: Any = REQUIRED
) -> Any:
    """A mapping or Series as a list with an entry per feature; anything else as it is.

    With no ``default``, no feature may be left out.
    """
    if not hasattr(values, "items"):
        return values
    given = by_feature(labels, values)
    absent = [label for j, label in enumerate(labels) if j not in given]
    if absent and default is REQUIRED:
        raise ValueError(f"{name} must have a value for the feature(s) {absent}.")
    return [given.get(j, default) for j in range(len(labels))]
