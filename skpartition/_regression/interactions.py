"""Which pairs of columns join the model.

Every pair is screened against the residuals, the best are weighed exactly, and those
that pay are fitted with the rest of the model. That repeats on the new residuals.
"""

from functools import partial
from itertools import combinations

import numpy as np

from .._parallel import ordered_map
from .._typing import Floats
from .fit import Fit
from .groups import GroupedEquations
from .joint import solve_and_learn
from .terms.pair import Side, leading_factors, make_side, pair_term, prune
from .terms.priors import Prior
from .terms.term import DesignBlocks, Term, map_blocks, normal_equations, spans

type Pair = tuple[int, int]

SIZES = (3, 6, 9, 14)  # functions of each column that a pair may be given
SCREENED_COLUMNS, SCREENED_FUNCTIONS = 300, 1000  # the second, of all together
MOST_STAGES, WEIGHED, ADDED = 4, 12, 6  # the last two are in a stage
MOST_COEFFICIENTS = 700  # of all pairs; a solve costs the cube of the total
# Of learning a candidate's prior, which the joint solve goes on with
WEIGHING_STEPS = 4
FUNCTION_COST = 0.5  # the excess over chance that a product needs, to widen a pair
LEAST_SCORE = 1.0  # deviations above chance in the screen
# Pairs still to come: so many at first, and so many times the count found, to the 4th.
FIRST, COMMON = 0.2, 0.1
LEAST_PRICE = -1.0  # nats; below the gain of an idle pair, since weak ones add up
STRONG = 25.0  # nats; only so clear a pair can show where it jumps
STEP_COST = 4.0  # nats, for having chosen its place
IN_USE = 0.03  # degrees of freedom, below which a product is dropped
IN_USE_ALONE = 0.09  # unless it would have so many without its rivals
ROUNDS = 2  # of the outer loop, once all have joined
KEEP = 2.0  # nats by which a pair that is in the model may fall short of its price


def add_pairs(fit: Fit, wanted: str | int | list[Pair], columns: list[int]) -> int:
    """``wanted`` is "auto", a number of pairs or a list of them. The columns that may
    join one come strongest first. Returns the number of pairs that had a chance."""
    if not wanted or len(columns) < 2:
        return 1
    own, curves = fit.columns, {curve.feature: curve for curve in fit.curves}
    if isinstance(wanted, list):
        columns = [j for j in columns if any(j in pair for pair in wanted)]
    else:
        columns = columns[:SCREENED_COLUMNS]
    sides = {
        j: make_side(
            fit.data.X, curves[j].for_pairs if j in curves else own[j][0], None
        )
        for j in columns
    }
    sides = {j: side for j, side in sides.items() if side.width}
    is_auto = wanted == "auto"
    pairs = list(combinations(sides, 2))
    if isinstance(wanted, list):
        pairs = [pair for pair in pairs if tuple(sorted(pair)) in wanted]
    most = min(wanted if isinstance(wanted, int) else len(pairs), len(pairs))
    n_pairs = len(pairs)
    for _ in range(MOST_STAGES if is_auto else most):
        if not pairs:
            break
        residuals, precision = fit.linearise()[:2]
        screened = _screen(sides, pairs, residuals, precision, fit.n_jobs)[:WEIGHED]
        hopeful = [s[1:] for s in screened if s[0] > LEAST_SCORE or not is_auto]
        weigh = partial(_candidate, sides, residuals, precision)
        candidates = sorted(
            ordered_map(weigh, hopeful, fit.n_jobs), key=lambda c: -c[0]
        )
        room = min(ADDED, most - len(fit.pairs))
        if is_auto:
            gains = [candidate[0] for candidate in candidates]
            room = min(room, _count_paying(gains, len(fit.pairs), n_pairs))
        chosen = candidates[:room]
        if not chosen:
            break
        pairs = [pair for pair in pairs if pair not in [c[1] for c in chosen]]
        fit.settings.report(f"trying the pairs {[c[1] for c in chosen]}")
        fit.pairs += [
            _sharpened(fit, term, gain, sides, residuals, precision)
            if gain > STRONG
            else term
            for gain, _, term in chosen
        ]
        fit.descend()
        if is_auto:
            _drop_idle(fit, n_pairs)
        fit.run(1, False)
        if is_auto and sum(t.basis.width for t in fit.pairs) > MOST_COEFFICIENTS:
            break
    if fit.pairs:
        fit.run(ROUNDS)
    return n_pairs if most < n_pairs or is_auto else 1


def _price(n_found: int, n_pairs: int) -> float:
    """The log odds against one more pair. Where some interact, more are likely to."""
    return float(
        np.log(max(n_pairs - n_found, 1) / (FIRST + COMMON * min(n_found, ADDED) ** 4))
    )


def _count_paying(gains: list[float], n_found: int, n_pairs: int) -> int:
    """How many of the best candidates pay. Each one lowers the price of the next, so
    many weak ones can pay together where none would alone."""
    count, debt = 0, 0.0
    for k, gain in enumerate(gains):
        debt += max(_price(n_found + k, n_pairs), LEAST_PRICE) - gain
        if debt < 0:
            count, debt = k + 1, 0.0
    return count


def _screen(
    sides: dict[int, Side],
    pairs: list[Pair],
    residuals: Floats,
    precision: Floats,
    n_jobs: int | None,
) -> list[tuple[float, Pair, int]]:
    """Each pair's score and the size that suits it, best first.

    One pass gives the (F, F) sums of the residuals times every product of the sides' F
    functions. Each pair then reads its own (size, size) block.
    """
    most = max(SCREENED_FUNCTIONS // len(sides), 1)
    axes = [side.axis.select(slice(most)) for side in sides.values()]
    places, pulls = [side.places for side in sides.values()], precision * residuals
    roots = np.sqrt((precision + pulls**2) / 2)

    def add_up(blocks: DesignBlocks) -> Floats:
        totals = np.zeros((2, *[spans(axes)[-1].stop] * 2))
        for rows, block in blocks:
            totals[0] += (block.T * pulls[rows]) @ block
            block *= block * roots[rows, None]
            totals[1] += block.T @ block
        return totals

    sums, variances = np.sum(map_blocks(add_up, axes, places, len(pulls), n_jobs), 0)
    size = max(axis.width for axis in axes)
    # Each column's places among the functions, padded with a place that scores nothing
    index = np.zeros((max(sides) + 1, size), np.intp)
    for j, span in zip(sides, spans(axes), strict=True):
        index[j, : span.stop - span.start] = np.r_[span]
    a, b = index[np.transpose(pairs)]
    is_real = (a[:, :, None] > 0) & (b[:, None] > 0)
    excess = (np.square(sums) / np.maximum(variances, 1e-300) - 1)[
        a[:, :, None], b[:, None]
    ] * is_real
    corners = np.minimum((1, *SIZES), size) - 1
    totals, counts = (
        c.cumsum(axis=1).cumsum(axis=2)[:, corners, corners] for c in (excess, is_real)
    )
    scores = totals / np.sqrt(2 * counts)
    # The size past which more functions add nothing clear, and one more for safety
    suited = (totals - FUNCTION_COST * counts).argmax(axis=1).clip(max=len(SIZES) - 1)
    best = scores.max(axis=1)
    return [
        (best[k], pairs[k], SIZES[suited[k]]) for k in np.argsort(-best, kind="stable")
    ]


def _candidate(
    sides: dict[int, Side],
    residuals: Floats,
    precision: Floats,
    choice: tuple[Pair, int],
) -> tuple[float, Pair, Term]:
    """The gain, the pair and its term, for a pair and a size."""
    pair, size = choice
    term = pair_term(sides[pair[0]], sides[pair[1]], size)
    return _weigh(term, residuals, precision), pair, term


def _weigh(term: Term, residuals: Floats, precision: Floats) -> float:
    """The log Bayes factor of a term, were the rest of the model known."""
    equations = normal_equations([term], residuals, precision)
    assert not isinstance(equations, GroupedEquations)
    priors = [Prior(np.zeros(1)), *term.priors]
    posterior = solve_and_learn(equations, priors, WEIGHING_STEPS)
    mean = posterior.mean
    term.coefficients = mean[1:]
    return float(
        mean @ equations.pull
        - mean @ equations.gram @ mean / 2
        + posterior.log_occam
        + term.priors[0].log_occam
    )


def _sharpened(
    fit: Fit,
    term: Term,
    gain: float,
    sides: dict[int, Side],
    residuals: Floats,
    precision: Floats,
) -> Term:
    """The term, with steps in either column if they raise its evidence."""
    X, curves = fit.data.X, {curve.feature: curve for curve in fit.curves}
    pair = [sides[j] for j in term.basis.features]
    size = max(term.basis.first.width, term.basis.second.width)
    for k, j in enumerate(term.basis.features):
        factors = leading_factors(term)
        other = factors[1 - k].at(X[:, factors[1 - k].feature])[:, 0]
        rest = residuals - term.fitted()
        if j in curves and (
            steps := curves[j].steps_in_factor(factors[k], other, rest, precision)
        ):
            trial = list(pair)
            trial[k] = make_side(X, curves[j].for_pairs, steps)
            sharp = pair_term(trial[0], trial[1], max(size, steps.width + SIZES[0]))
            sharp_gain = _weigh(sharp, residuals, precision) - STEP_COST * steps.width
            if sharp_gain > gain:
                term, gain, pair = sharp, sharp_gain, trial
    return term


def _drop_idle(fit: Fit, n_pairs: int) -> None:
    """Drop the pairs that do not pay beside the others, and the unused products."""
    posterior, places, gains = fit.posterior, fit.spans, {}
    for term in fit.pairs:
        span = places[term]
        left = posterior.left(span)
        standard = posterior.mean[span] / np.sqrt(posterior.variances[span])
        # Savage and Dickey's ratio: the prior over the posterior, where the term is 0
        gain = (
            standard @ np.linalg.solve(left, standard) + np.linalg.slogdet(left)[1]
        ) / 2
        used = 1 - posterior.unlearnt[span] > IN_USE
        used |= posterior.variances[span] * fit.equations.diagonal[span] > IN_USE_ALONE
        if used.any():
            gains[prune(term, used)] = gain + term.priors[0].log_occam
    n_others = max(sum(gain > 0 for gain in gains.values()) - 1, 0)
    least = _price(n_others, n_pairs) - KEEP
    fit.pairs = [term for term, gain in gains.items() if gain > least]
