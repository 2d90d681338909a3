"""What each part of the default regressor buys, found by leaving it out.

python -m benchmarks.regression_ablation
"""

from contextlib import ExitStack
from unittest import mock

import numpy as np
import pywt
from scipy import stats

from skpartition._regression.terms.steady import fit_steady

from .regression_cases import GROUPS, SMOOTH, Simulation, Trial, errors
from .regression_peers import ours

N_DRAWS = 4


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
    **{title: cases for title, cases in GROUPS.items() if "More" not in title},
    "Lognormal x": [Reshaped("lognormal", SMOOTH["sine"])],
    "Rare events": [Reshaped("events", SMOOTH["sine"])],
}


def unwarped(x):
    return (x - x[0]) / np.ptp(x)


def nothing(*_):
    return None


def hopeless_steady(*arguments):
    return fit_steady(*arguments)._replace(log_evidence=-1e9, freedom=0)


# Each part's replacement, by its name within skpartition._regression
WITHOUT = {
    "Wavelets": {"terms.detail.CHOOSING_COST": 1e9},
    "The short wavelet": {
        "terms.detail.SHORT": np.array(pywt.Wavelet("sym8").filter_bank[:2])
    },
    "Steps": {"terms.steps.PLACING": 1e9, "terms.even.EXPECTED": 1e-300},
    "Steady roughness": {
        "terms.detail.fit_steady": hopeless_steady,
        "terms.detail.DECISIVE": np.inf,
    },
    "The oscillator": {"terms.steady._strongest_frequency": lambda *_: 1e-4},
    "Warp and straightening": {
        "terms.curve.estimate_cdf": unwarped,
        "wavelets.warp.WIDEST_GAP": np.inf,
        "terms.straighten.CLEAR_GAIN": np.inf,
        "terms.straighten.WIDEST_GAP": np.inf,
    },
    "Cutting down spikes": {"terms.sites.ORDINARY": 1e9},
    "Telling peaks from spikes": {"terms.sites._have_shoulders": nothing},
    "Noise from neighbours": {"noise.Noise.start_from": nothing},
    "Varying noise": {"noise_shape.NoiseShape.refit": lambda _, z, *__: z},
    "Distrust of heavy tails": {"outliers.weigh_tails": nothing},
}


def measure(patches: dict) -> np.ndarray:
    with ExitStack() as stack:
        for name, replacement in patches.items():
            stack.enter_context(
                mock.patch(f"skpartition._regression.{name}", replacement)
            )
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
    for part, patches in WITHOUT.items():
        cells = " | ".join(f"{ratio:.2f}" for ratio in measure(patches) / full)
        print(f"| {part} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
