"""The estimator's parameters, checked and put in the form that the fit uses."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pywt

from .._typing import Floats
from .._validation import check_choice, check_number
from ._filters import MAX_TAPS

CONSTANTS = {
    "adaptive": (),
    "large_variance": ("w", "tau2"),
    "small_variance": ("c1", "c2", "alpha", "beta"),
    "universal": (),
}


@dataclass(frozen=True)
class Settings:
    shrinkage: str
    constants: dict[str, float]
    empirical: bool
    wavelet: pywt.Wavelet
    varying: bool  # whether the noise may vary with x
    sigma: float | None  # the noise deviation of a row of weight 1, if known

    @property
    def taps(self) -> Floats:
        return np.array([self.wavelet.dec_lo, self.wavelet.dec_hi])


def check_settings(
    shrinkage: Any, constants: Any, coefficients: Any, wavelet: Any, noise: Any
) -> Settings:
    check_choice("shrinkage", shrinkage, CONSTANTS)
    check_choice("coefficients", coefficients, ("interpolated", "empirical"))
    if coefficients == "empirical" and shrinkage == "adaptive":
        raise ValueError(
            "coefficients='empirical' is for the paper's rules. Choose shrinkage="
            "'large_variance', 'small_variance' or 'universal'."
        )
    if isinstance(noise, str):
        check_choice("noise, if not a number,", noise, ("auto", "constant"))
    else:
        check_number("noise", noise, positive=True)
    return Settings(
        shrinkage,
        _check_constants(constants, shrinkage),
        coefficients == "empirical",
        _check_wavelet(wavelet),
        noise == "auto",
        None if isinstance(noise, str) else float(noise),
    )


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
        except (TypeError, ValueError):
            raise ValueError(
                f"Unknown wavelet {wavelet!r}. Give a pywt.Wavelet or the name of an "
                "orthogonal one, such as 'sym8', 'db4', 'coif3' or 'haar'."
            ) from None
    if not wavelet.orthogonal:
        raise ValueError(f"wavelet must be orthogonal, and {wavelet.name!r} is not.")
    if wavelet.dec_len > MAX_TAPS:
        raise ValueError(f"wavelet must have at most {MAX_TAPS} taps.")
    return wavelet


def check_design_cdfs(design_cdf: Any, n_features: int) -> list[Any]:
    """One G, or None, for each feature."""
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
