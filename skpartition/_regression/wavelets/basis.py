"""The periodised orthonormal wavelets on [0, 1], sampled on a dyadic grid.

Coefficients are one array: the constant, then level j from index 2^j on.
"""

import numpy as np
import pywt

from ..._typing import Floats


def dyadic_size(n: float) -> int:
    return max(2 ** int(np.ceil(np.log2(n))), 2)


def cell_centres(size: int) -> Floats:
    return (np.arange(size) + 0.5) / size


def decompose(values: Floats, wavelet: pywt.Wavelet) -> Floats:
    coefficients = values / np.sqrt(len(values))
    size = len(values)
    while size > 1:  # pywt.wavedec warns at the coarse levels
        halves = pywt.dwt(coefficients[:size], wavelet, "periodization")
        coefficients[:size] = np.concatenate(halves)
        size //= 2
    return coefficients


def reconstruct(coefficients: Floats, wavelet: pywt.Wavelet) -> Floats:
    size = len(coefficients)
    levels = np.split(coefficients, 2 ** np.arange(size.bit_length() - 1))
    return pywt.waverec(levels, wavelet, "periodization") * np.sqrt(size)


def spread_variances(variances: Floats, wavelet: pywt.Wavelet) -> Floats:
    """The variance of a curve whose coefficients err independently."""
    size = len(variances)
    total = np.full(size, variances[0])
    for count in 2 ** np.arange(size.bit_length() - 1):
        if variances[count : 2 * count].any():
            unit, comb = np.zeros((2, size))
            unit[count] = 1
            comb[:: size // count] = variances[count : 2 * count]
            shape = reconstruct(unit, wavelet) ** 2
            total += np.fft.irfft(np.fft.rfft(shape) * np.fft.rfft(comb), size)
    return np.maximum(total, 0)
