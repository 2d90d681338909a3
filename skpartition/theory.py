"""Sizes, rates and Haar sparsity, from Liu and Wong's analysis of the sieve.

A density has complexity index ``r`` if partitions of ``I`` regions come within a
Hellinger distance ``A * I**-r`` of it. Haar coefficients of its square root that
decay with exponent ``beta`` give ``r = beta - 1/2``; bounded variation in two
dimensions gives ``r = 1/2``.

Equation numbers are those of Liu and Wong, *Multivariate Density Estimation via
Adaptive Partitioning (I): Sieve MLE*.
"""

import numpy as np
import pywt
from numpy.typing import ArrayLike

from ._typing import Floats
from ._validation import check_choice, check_number

__all__ = ["convergence_rate", "decay_exponent", "haar_coefficients", "sieve_size"]

ROUNDING = 1e-12  # of the largest coefficient; anything smaller counts as zero


def sieve_size(n: float, r: float, A: float = 1.0, c1: float = 0.5) -> int:
    """The number of regions that balances bias and variance in (2.5).

    The constants come from a proof and are rarely known, so this mainly shows how the
    size should grow with ``n``. To fit, let the data choose with ``n_regions=None``.

    Parameters
    ----------
    n : int
        The number of rows, at least 2.
    r : float
        The complexity index, above 0.
    A : float, default=1.0
        The constant in the approximation error ``A * I**-r``.
    c1 : float, default=0.5
        The constant of the likelihood-ratio inequality, above 0 and at most 1.

    Returns
    -------
    int
        ``(2**8 A**2 r / c1 * n / log(n)) ** (1 / (2 r + 1))``, rounded, and at
        least 1.

    Examples
    --------
    >>> from skpartition.theory import sieve_size
    >>> sieve_size(10_000, r=1)
    82
    """
    check_number("r", r, positive=True)
    check_number("A", A, positive=True)
    check_number("c1", c1, positive=True, high=1)
    rows = float(_check_rows(n))
    return max(
        round((2**8 * A**2 * r / c1 * rows / np.log(rows)) ** (1 / (2 * r + 1))), 1
    )


def convergence_rate(n: ArrayLike, r: float) -> Floats:
    """The order of the sieve's Hellinger error, by Theorem 2.1.

    Parameters
    ----------
    n : int or array-like
        Numbers of rows, at least 2.
    r : float
        The complexity index, above 0.

    Returns
    -------
    float or ndarray
        ``n**-e * log(n)**(1/2 + e)`` with ``e = r / (2 r + 1)``. The error is at
        most a constant times this.
    """
    check_number("r", r, positive=True)
    rows, exponent = _check_rows(n), r / (2 * r + 1)
    return rows**-exponent * np.log(rows) ** (0.5 + exponent)


def haar_coefficients(values: ArrayLike, basis: str = "isotropic") -> Floats:
    """Expand a function on the unit cube in an orthonormal Haar basis.

    Parameters
    ----------
    values : array-like with one axis per feature
        The function on a regular grid, constant within each cell. Every axis has
        the same length, a power of 2. The paper's conditions are on the square root
        of a density, so pass that.
    basis : {"isotropic", "tensor"}, default="isotropic"
        The basis of section 4.1, whose functions live on cubes, or that of section
        6.1, whose functions have a scale of their own along each feature.

    Returns
    -------
    ndarray of shape (values.size,)
        The inner products with the basis functions, from coarse to fine. The first
        is the function's integral, and their squares add up to that of its square.

    Examples
    --------
    >>> from skpartition.theory import haar_coefficients
    >>> haar_coefficients([2, 2, 0, 0]).round(12)
    array([1., 1., 0., 0.])
    """
    check_choice("basis", basis, ("isotropic", "tensor"))
    grid = _check_finite("values", values)
    side = len(grid) if grid.ndim else 0
    if side.bit_count() != 1 or set(grid.shape) != {side}:
        raise ValueError(
            "Every axis of values must have the same length, a power of 2; got shape "
            f"{grid.shape}."
        )
    grid = grid / np.sqrt(grid.size)  # a copy, as PyWavelets needs a writable array
    if basis == "isotropic":
        return pywt.ravel_coeffs(pywt.wavedecn(grid, "haar"))[0]
    scales = np.maximum(np.frexp(np.arange(side))[1] - 1, 0).astype(np.int8)
    fineness = sum(np.meshgrid(*[scales] * grid.ndim, indexing="ij", sparse=True))
    coefficients = pywt.fswavedecn(grid, "haar").coeffs
    return coefficients.ravel()[np.argsort(fineness, axis=None, kind="stable")]


def decay_exponent(coefficients: ArrayLike) -> float:
    """Estimate ``beta`` in the sparsity condition ``|c_(k)| <= C k**-beta`` (4.1).

    Parameters
    ----------
    coefficients : array-like
        In any order and shape. Zeros are left out. A finite grid lacks the finer
        coefficients, which makes the smallest fall too fast: pass only the largest.

    Returns
    -------
    float
        Minus the slope of log size against log rank. Each rank ``k`` has weight
        ``1 / k`` in the fit, so that every decade counts the same. It is infinite
        if only one coefficient is not zero.

    Examples
    --------
    >>> import numpy as np
    >>> from skpartition.theory import decay_exponent
    >>> round(decay_exponent(np.arange(1, 1000) ** -1.5), 6)
    1.5
    """
    sizes = np.sort(np.abs(_check_finite("coefficients", coefficients)), axis=None)[
        ::-1
    ]
    if not sizes.any():
        raise ValueError("coefficients must hold at least one value other than zero.")
    sizes = sizes[sizes > ROUNDING * sizes[0]]
    if len(sizes) == 1:
        return np.inf
    ranks = np.arange(1, len(sizes) + 1)
    return float(-np.polyfit(np.log(ranks), np.log(sizes), 1, w=ranks**-0.5)[0])


def _check_finite(name: str, values: ArrayLike) -> Floats:
    array = np.asarray(values, dtype=np.float64)
    if not np.isfinite(array).all():
        raise ValueError(f"{name} must not hold NaN or infinity.")
    return array


def _check_rows(n: ArrayLike) -> Floats:
    rows = _check_finite("n", n)
    if (rows < 2).any():
        raise ValueError(f"n must be at least 2; got {n!r}.")
    return rows
