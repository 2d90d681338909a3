"""Find the row groups that folds keep whole, and what each column's rows are worth."""

import numpy as np

from skpartition._typing import Floats, Integers

from ...recording import MAX_COPIES, RowGroups, Tally, kish_size
lazy from .observations import Feature

LARGE_HEAP = 4  # times the rows of the median value
MIN_GROUPS = 40  # by Kish's measure
MAX_GROUP_SHARE = 0.2
MIN_SUBJECT_ROWS = 3  # where the typical value has fewer, the large counts are heaps
MIN_REPEATS = 1.5  # fewer rows to an observation are left to count as one each


def plan_folds(
    X: Floats,
    features: list[Feature],
    tallies: list[Tally],
    named: Integers,
    run_lengths: Floats,
    times: Integers,
    rng: np.random.Generator,
) -> tuple[Integers, Floats]:
    """Each row's place, of which folds are runs; and each column's design effect, which
    is its rows to one observation.

    X is in random order, and ``times`` has the order in which its rows were given. The
    repeats of the ``named`` columns make no groups.
    """
    heaped = [
        j for j, feature in enumerate(features) if feature.is_heaped and j not in named
    ]
    heaped.sort(key=lambda j: (-features[j].repeats, -features[j].ties))
    repeats = np.array([feature.repeats for feature in features])
    repeats[named] = 1
    repeats = np.maximum(repeats, run_lengths)
    key = None
    for j in heaped:
        x, tally = X[:, j], tallies[j]
        is_repeated = features[j].repeats >= MIN_SUBJECT_ROWS
        if key is not None and not is_repeated:
            break
        # A subject shows as a heaped column that fixes another.
        codes = np.searchsorted(tally.values, x) + 0 * x
        is_subject = any(
            tallies[k].is_fixed_by(X[:, k], codes) for k in heaped if k != j
        )
        counts = tally.counts[~tally.point_masses]
        if is_subject and is_repeated:  # A few large subjects outweigh the typical one.
            repeats[j] = max(
                repeats[j], min(counts.sum() / kish_size(counts), MAX_COPIES)
            )
        if key is None and (is_subject or kish_size(tally.counts) >= MIN_GROUPS):
            # To hold out a large heap would leave a hole where new rows are thickest.
            is_large = tally.counts > LARGE_HEAP * np.median(tally.counts)
            is_shared = tally.point_masses | (is_large & (not is_subject))
            key = np.where(np.isin(x, tally.values[is_shared]), np.nan, x)
    repeats[repeats < MIN_REPEATS] = 1

    is_chain = run_lengths.max() >= MIN_REPEATS
    places = times.copy() if is_chain else np.arange(len(X))
    if key is not None:
        groups = RowGroups.of(key).in_runs(times) if is_chain else RowGroups.of(key)
        # No fit could do without the largest groups, so every fold has some of them.
        is_grouped = (groups.sizes <= MAX_GROUP_SHARE * len(X)) & ~np.isnan(key)
        labels = RowGroups.of(groups.labels[is_grouped]).labels
        n_groups = labels.max(initial=0) + 1
        turns = labels if is_chain else rng.permutation(n_groups)[labels]
        places[is_grouped] = turns * len(X) // n_groups
    return places, repeats
