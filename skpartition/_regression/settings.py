"""The estimator's parameters, checked and put in the form that the fit uses."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pywt

from .._columns import Schema, find_feature, in_feature_order
from .._typing import Floats
from .._validation import check_choice, check_integer, check_n_jobs, check_number
from .link import RANGES
from .wavelets._filters import MAX_TAPS

CONSTANTS = {
    "adaptive": (),
    "large_variance": ("w", "tau2"),
    "small_variance": ("c1", "c2", "alpha", "beta"),
    "universal": (),
}
ORTHOGONAL = 1e-8  # the tolerance; tabulated filters are good to about 1e-11


@dataclass(frozen=True)
class Settings:
    shrinkage: str
    constants: dict[str, float]
    empirical: bool
    wavelet: pywt.Wavelet
    varying: bool  # whether the noise may vary with x
    sigma: float | None  # the noise deviation of a row of weight 1, if known
    correlated: bool
    link: str
    outliers: str
    n_jobs: int | None
    report: Callable[[str], None]

    @property
    def taps(self) -> Floats:
        return np.array([self.wavelet.dec_lo, self.wavelet.dec_hi])


def check_settings(estimator: Any, title: str) -> Settings:
    shrinkage, coefficients = estimator.shrinkage, estimator.coefficients
    noise, link, outliers = estimator.noise, estimator.link, estimator.outliers
    check_choice("shrinkage", shrinkage, CONSTANTS)
    check_choice("coefficients", coefficients, ("interpolated", "empirical"))
    if coefficients == "empirical" and shrinkage == "adaptive":
        raise ValueError(
            "coefficients='empirical' is for the paper's rules. Choose shrinkage="
            "'large_variance', 'small_variance' or 'universal'."
        )
    if isinstance(noise, str):
        check_choice(
            "noise, if not a number,", noise, ("auto", "constant", "correlated")
        )
    else:
        check_number("noise", noise, positive=True)
    check_choice("link", link, ("auto", *RANGES))
    check_choice("outliers", outliers, ("auto", "keep", "ignore"))
    for name in ("link", "outliers", "noise") if shrinkage != "adaptive" else ():
        if (value := getattr(estimator, name)) in (
            "log",
            "logit",
            "ignore",
            "correlated",
        ):
            raise ValueError(
                f"{name}={value!r} needs the default, shrinkage='adaptive'. The "
                "paper's rules fit a plain sum of curves to independent, normal noise."
            )
    check_n_jobs(estimator.n_jobs)
    check_integer("verbose", estimator.verbose, 0)
    return Settings(
        shrinkage,
        _check_constants(estimator.shrinkage_params, shrinkage),
        coefficients == "empirical",
        _check_wavelet(estimator.wavelet),
        noise in ("auto", "correlated"),
        None if isinstance(noise, str) else float(noise),
        noise == "correlated",
        link,
        outliers,
        estimator.n_jobs,
        partial(_report, title, estimator.verbose),
    )


def _report(title: str, verbose: int, message: str) -> None:
    if verbose:
        print(f"[{title}]", message, flush=True)


def _check_constants(constants: Any, shrinkage: str) -> dict[str, float]:
    if constants is None:
        return {}
    if not isinstance(constants, Mapping):
        raise ValueError(f"shrinkage_params must be a dict or None; got {constants!r}.")
    for name, value in constants.items():
        if name not in CONSTANTS[shrinkage]:
            raise ValueError(
                f"shrinkage_params has {name!r}, but shrinkage={shrinkage!r} takes "
                f"{', '.join(CONSTANTS[shrinkage]) or 'no constants'}."
            )
        positive = name not in ("alpha", "beta")
        check_number(f"shrinkage_params[{name!r}]", value, positive=positive)
    return {name: float(value) for name, value in constants.items()}


def _check_wavelet(wavelet: Any) -> pywt.Wavelet:
    if not isinstance(wavelet, pywt.Wavelet):
        try:
            wavelet = pywt.Wavelet(wavelet if isinstance(wavelet, str) else "?")
        except TypeError, ValueError:
            raise ValueError(
                f"Unknown wavelet {wavelet!r}. Give a pywt.Wavelet or the name of an "
                "orthogonal one, such as 'sym8', 'db4', 'coif3' or 'haar'."
            ) from None
    if not _is_orthogonal(wavelet):
        raise ValueError(
            f"wavelet must be orthogonal, and the filters of {wavelet.name!r} are not."
        )
    if wavelet.dec_len > MAX_TAPS:
        raise ValueError(f"wavelet must have at most {MAX_TAPS} taps.")
    return wavelet


def _is_orthogonal(wavelet: pywt.Wavelet) -> bool:
    """By its filters: the flag is lost in a copy, and 'dmey' has it wrongly."""
    low, high, *inverses = map(np.array, wavelet.filter_bank)
    unit = np.eye(1, len(low))[0, ::2]

    def overlaps(a: Floats, b: Floats) -> Floats:
        return np.correlate(a, b, "full")[len(a) - 1 :: 2]

    misses: list[Any] = [
        overlaps(low, low) - unit,
        overlaps(high, high) - unit,
        overlaps(low, high),
        overlaps(high, low),
        low - inverses[0][::-1],
        high - inverses[1][::-1],
        [abs(low.sum()) - np.sqrt(2)],
    ]
    return bool(np.abs(np.concatenate(misses)).max() < ORTHOGONAL)


def check_interactions(
    interactions: Any, labels: list[Any], is_default: bool
) -> str | int | list[tuple[int, int]]:
    """ "auto", a number, or pairs of positions with the lower first."""
    if isinstance(interactions, str) and interactions == "auto":
        return "auto" if is_default else 0
    wanted: Any = None
    if isinstance(interactions, Integral) and int(interactions) >= 0:
        wanted = int(interactions)
    elif isinstance(interactions, list | tuple) and all(
        isinstance(pair, list | tuple) for pair in interactions
    ):
        wanted = [
            tuple(sorted(find_feature(labels, f) for f in p)) for p in interactions
        ]
        if any(len(pair) != 2 or pair[0] == pair[1] for pair in wanted):
            wanted = None
    if wanted is None:
        raise ValueError(
            "interactions must be 'auto', a number of pairs, or a list of pairs of "
            f"different features; got {interactions!r}."
        )
    if wanted and not is_default:
        raise ValueError("interactions need the default, shrinkage='adaptive'.")
    return wanted


def check_directions(
    monotonic_cst: Any, schema: Schema, pairs: Any, is_default: bool
) -> list[int]:
    """1, -1 or 0 for each feature."""
    labels = schema.labels
    if monotonic_cst is None:
        return [0] * len(labels)
    given = in_feature_order("monotonic_cst", labels, monotonic_cst, 0)
    given = np.asarray(given, dtype=object)
    if given.shape != (len(labels),) or not all(value in (-1, 0, 1) for value in given):
        raise ValueError(
            f"monotonic_cst must give 1, -1 or 0 for each of the {len(labels)} "
            f"feature(s), or be a dict by name; got {monotonic_cst!r}."
        )
    if given.any() and not is_default:
        raise ValueError("monotonic_cst needs the default, shrinkage='adaptive'.")
    for j in np.flatnonzero(given):
        column = schema.columns[j]
        subject = f"monotonic_cst constrains feature {column.label!r}"
        if column.is_category or column.period:
            kind = "a category" if column.is_category else "a cycle"
            raise ValueError(f"{subject}, but it is {kind}, which has no direction.")
        if isinstance(pairs, list) and any(j in pair for pair in pairs):
            raise ValueError(f"{subject}, so interactions cannot put it in a pair.")
    return given.astype(int).tolist()


def check_design_cdfs(design_cdf: Any, labels: list[Any]) -> list[Any]:
    """One G, or None, for each feature."""
    n_features = len(labels)
    design_cdf = in_feature_order("design_cdf", labels, design_cdf, None)
    listed = isinstance(design_cdf, list | tuple)
    cdfs = list(design_cdf) if listed else [design_cdf] * n_features
    if len(cdfs) != n_features:
        raise ValueError(
            f"design_cdf lists {len(cdfs)} CDFs, but X has {n_features} feature(s)."
        )
    for cdf in cdfs:
        if cdf is not None and not callable(getattr(cdf, "cdf", cdf)):
            raise ValueError(
                "design_cdf must be None, a callable, an object with a cdf method, or "
                f"a list of those; got {cdf!r}."
            )
    return cdfs
