"""Pickled state: plain arrays and values, with a format version.

Fitted parts are dataclasses marked ``@stored("name")``. A pickle holds that name
and the fields, never the class, so that the code can move. Loading calls the
constructor, whose ``__post_init__`` must reject anything that a compiled kernel
could not safely read.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np

FORMAT_VERSION = 3

_CLASSES: dict[str, type] = {}
_NAMES: dict[type, str] = {}


def stored[Class: type](name: str) -> Callable[[Class], Class]:
    def register(cls: Class) -> Class:
        _CLASSES[name], _NAMES[cls] = cls, name
        return cls

    return register


def require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"Inconsistent model state: {what}.")


def require_array(
    name: str, array: Any, dtype: type, shape: tuple[int | None, ...]
) -> None:
    """Require a C-ordered array free of NaN; None in ``shape`` is any length."""
    if not (
        isinstance(array, np.ndarray)
        and array.dtype == dtype
        and array.flags.c_contiguous
        and array.ndim == len(shape)
        and all(n in (None, m) for n, m in zip(shape, array.shape, strict=True))
    ):
        require(False, f"{name} is not a {np.dtype(dtype)} array of shape {shape}")
    if dtype is np.float64 and array.size:
        require(not math.isnan(array.min()), f"{name} holds NaN")


def _encode(value: Any) -> Any:
    if type(value) in _NAMES:
        fields = dataclasses.fields(value)
        state = {f.name: _encode(getattr(value, f.name)) for f in fields if f.init}
        return {"__stored__": _NAMES[type(value)], **state}
    if type(value) in (list, tuple):
        return type(value)(map(_encode, value))
    return value


def _decode(value: Any) -> Any:
    if type(value) is dict and "__stored__" in value:
        fields = {key: _decode(item) for key, item in value.items()}
        return _CLASSES[fields.pop("__stored__")](**fields)
    if type(value) in (list, tuple):
        return type(value)(map(_decode, value))
    return value


class VersionedState:
    """Gives a public class its pickle format. List it before BaseEstimator."""

    def __getstate__(self) -> dict[str, Any]:
        state = {key: _encode(value) for key, value in vars(self).items()}
        return {"format_version": FORMAT_VERSION, **state}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop("format_version", None)
        if version not in range(1, FORMAT_VERSION + 1):
            raise ValueError(
                f"This model was saved in format version {version!r}, but this "
                f"release reads versions up to {FORMAT_VERSION}. Upgrade skpartition."
            )
        try:
            if version < FORMAT_VERSION:
                state = self._migrate(state, version)
            vars(self).update({key: _decode(value) for key, value in state.items()})
        except (AttributeError, IndexError, KeyError, TypeError) as error:
            raise ValueError(f"Inconsistent model state: {error!r}.") from error
        self._check_state()

    def _migrate(self, state: dict[str, Any], version: int) -> dict[str, Any]:
        """Bring the still encoded state of an older format up to the present one."""
        return state

    def _check_state(self) -> None:
        """Check that the loaded attributes agree with each other."""
