"""The kernel method: KernelDensity's numbers, summed over a partition."""

from .fit import fit_kernel
from .model import KernelModel

__all__ = ["KernelModel", "fit_kernel"]
