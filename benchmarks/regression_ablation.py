"""What each step of the default regressor buys, found by leaving it out.

python -m benchmarks.regression_ablation
"""

from contextlib import ExitStack
from unittest import mock

import numpy as np
from scipy import stats

from .regression_cases import GROUPS, ROUGH, SMOOTH, Simulation, Table, Trial, errors
from .regression_peers import ours

N_DRAWS = 8
SERIES = [
    Table("datasets", name, "time", "value")
    for name in ("LakeHuron", "AirPassengers", "UKDriverDeaths")
]


class Reshaped(Simulation):
    """A smooth signal on a lognormal design, or as the rate of rare events."""

    def trials(self, count):
        rng = np.random.default_rng(0)
        for x, y, targets in super().trials(count):
            if self.name == "lognormal":
                spread = stats.lognorm(2).ppf
                yield Trial(spread(x), y, [(spread(at), f) for at, f in targets])
            else:
                rates = [(at, np.exp(f) / 20) for at, f in targets]
                yield Trial(x, rng.poisson(rates[0][1]), rates)


COLUMNS = {
    **{title: cases for title, cases in GROUPS.items() if "Unseen" not in title},
    "Doppler": [Simulation("Doppler", ROUGH["Doppler"])],
    "Time series": SERIES,
    "Lognormal x": [Reshaped("lognormal", SMOOTH["sine"])],
    "Rare events": [Reshaped("events", SMOOTH["sine"])],
}


def no_rivals(*_):
    return []


def unwarped(x):
    return (x - x[0]) / np.ptp(x)


# Each step's replacement, by its name within skpartition._wavelet
WITHOUT = {
    "Warp": {"design.estimate_cdf": unwarped, "warp.WIDEST_GAP": np.inf},
    "Smoothing of the warp (plain ranks)": {
        "design.estimate_cdf": lambda x: (np.arange(len(x)) + 0.5) / len(x)
    },
    "Jumps": {
        "pilot.FIRST_JUMP_RATE": 1e-12,
        "pilot.PRIOR_JUMPS": 1e-12,
        "chain.JUMP_VARIANCE": 0.0,
    },
    "Varying noise": {"noise._local_level": lambda *_: None},
    "Outliers": {"outliers.FIRST_RATE": 0.0, "outliers.estimate_rate": lambda *_: 0.0},
    "Telling peaks from outliers": {"outliers.has_peaks": lambda *_: False},
    "Wavelet shrinkage": {"adaptive.shrink": lambda pilot, _, at: pilot.curve(at)},
    "Smooth rival": {"adaptive.smooth_rivals": no_rivals},
    "Steady rival": {"adaptive.steady_rivals": no_rivals},
    "Both rivals": {
        "adaptive.smooth_rivals": no_rivals,
        "adaptive.steady_rivals": no_rivals,
    },
    "Restoring the mean": {"adaptive.restore_mean": lambda estimate, *_: estimate},
}


def measure(patches: dict) -> np.ndarray:
    with ExitStack() as stack:
        for name, replacement in patches.items():
            stack.enter_context(mock.patch(f"skpartition._wavelet.{name}", replacement))
        return np.array(
            [
                stats.gmean([errors(ours, case, N_DRAWS) for case in cases], axis=None)
                for cases in COLUMNS.values()
            ]
        )


def main() -> None:
    full = measure({})
    print("| Without |", " | ".join(COLUMNS), "|")
    print("|---" * (len(COLUMNS) + 1) + "|")
    for step, patches in WITHOUT.items():
        cells = " | ".join(f"{ratio:.2f}" for ratio in measure(patches) / full)
        print(f"| {step} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
