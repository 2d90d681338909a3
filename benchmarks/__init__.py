"""Accuracy, time and memory beside the peers: ``python -m benchmarks``."""

import os

# One thread for both sides. This must precede the first import of NumPy.
for _name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(_name, "1")
