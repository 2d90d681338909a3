"""The import of matplotlib, which is an optional extra."""

from typing import Any


def import_pyplot() -> Any:
    try:
        import matplotlib.pyplot as plt
    except ImportError as error:
        raise ImportError(
            "skpartition's displays need matplotlib: pip install matplotlib."
        ) from error
    return plt
