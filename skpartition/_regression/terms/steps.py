"""The jumps of a curve. Each is a step, blurred by the doubt about its place."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from ..._typing import Floats, Integers, Mask
from .basis import AxisBasis

HEIGHT = 5.0  # the prior variance of a jump, where that of y is 1
# The odds at which a step stays, and at which one joins though a neighbour is likelier
KEEPING_ODDS, SURE_ODDS = 0.5, 2e4
PLACING = 2.0  # nats a step, as a blurred one fits better than any sharp one would
NEGLIGIBLE = 1e-6  # the chance below which a gap gets no part of a step


@dataclass(frozen=True)
class Steps:
    cuts: Integers  # (n_cuts,), the first site after each gap that may hold a step
    chances: Floats  # (n_cuts, n_steps), that it does; each column adds up to 1
    variances: Floats  # (n_steps,), of the heights; small for a doubtful step
    cost: float = 0.0  # of their places, in evidence

    @classmethod
    def at(cls, cuts: Integers) -> Steps:
        return cls(cuts, np.eye(len(cuts)), np.full(len(cuts), HEIGHT))

    def __len__(self) -> int:
        return len(self.variances)

    def passed(self, sites: Integers) -> Floats:
        """The share of each step that lies before each site: (len(sites), n_steps)."""
        table = np.zeros((len(self.cuts) + 1, len(self)))
        np.cumsum(self.chances, axis=0, out=table[1:])
        return table[np.searchsorted(self.cuts, sites, "right")]

    def centres(self) -> Integers:
        return self.cuts[self.chances.argmax(axis=0)] if len(self) else self.cuts

    def axis(self, feature: int, x: Floats, weights: Floats) -> AxisBasis:
        """Centred over sites x with those weights, and straight across each gap."""
        sites = np.unique(np.concatenate([[0, len(x) - 1], self.cuts - 1, self.cuts]))
        means = np.cumsum(weights[::-1])[::-1][self.cuts] @ self.chances / weights.sum()
        table = np.pad(self.passed(sites) - means, ((0, 1), (0, 0)))
        return AxisBasis(feature, x[sites], table)


class Scan(NamedTuple):
    """What the data says of one more step at each cut, with the smooth part and the
    heights of the present steps integrated out."""

    cuts: Integers
    precision: Floats  # (n_cuts,)
    pull: Floats  # (n_cuts,)
    log_rates: Floats  # (n_cuts,), the prior chance of a step
    couplings: Floats  # (n_cuts, n_steps): how one there would move each present height
    heights: Floats
    covariance: Floats  # (n_steps, n_steps), of the heights


class Proposals(NamedTuple):
    """One step for each stretch of cuts."""

    owner: Integers  # (n_cuts,), the stretch of each cut
    chances: Floats  # (n_cuts,), within it
    log_odds: Floats  # (n_stretches,), as are the rest
    precision: Floats
    cost: Floats


def revise(steps: Steps, scan: Scan, most: int, least_odds: float) -> Steps:
    """Move or drop each step, and add the likeliest one between any two."""
    n, found = len(scan.cuts), len(steps)
    centres, ranks = np.searchsorted(scan.cuts, steps.centres()), np.arange(n)
    table, kept, proposals = np.zeros((n, 2 * found + 1)), np.zeros(0, bool), []
    if found:
        starts = np.append(0, (centres[:-1] + centres[1:]) // 2 + 1)
        own = np.searchsorted(starts, ranks, "right") - 1
        coupling, doubts = scan.couplings[ranks, own], scan.covariance.diagonal()
        moved = _propose(  # as if the step that owns the stretch were not there
            starts,
            scan.precision + coupling**2 / doubts[own],
            scan.pull + coupling * scan.heights[own] / doubts[own],
            scan.log_rates,
        )
        # Two steps can each make the other needless, so only the weaker is dropped.
        kept = moved.log_odds > np.log(KEEPING_ODDS)
        kept |= ~_is_peak(-moved.log_odds)
        table[ranks, own] = moved.chances
        proposals.append(moved)

    new = _propose(np.union1d(0, centres), scan.precision, scan.pull, scan.log_rates)
    # Likewise one missing step draws a rival on the far side of its neighbour.
    added = (new.log_odds > np.log(least_odds)) & _is_peak(new.log_odds)
    added |= new.log_odds > np.log(SURE_ODDS)
    added[np.argsort(-new.log_odds)[max(most - kept.sum(), 0) :]] = False
    table[ranks, found + new.owner] = new.chances
    proposals.append(new)

    chosen = np.flatnonzero(np.append(kept, added))
    chosen = chosen[np.unique(table[:, chosen].argmax(axis=0), return_index=True)[1]]
    log_odds, precision, cost = np.hstack([p[2:] for p in proposals])[:, chosen]
    table = table[:, chosen]
    table[table < NEGLIGIBLE] = 0
    used, chance = table.any(axis=1), special.expit(log_odds.clip(min=-30))
    sure = np.where(chosen < found, chance, 1)  # or the smooth part would not make room
    return Steps(
        scan.cuts[used],
        table[used] / table.sum(axis=0),
        sure * HEIGHT / (1 + (1 - sure) * HEIGHT * precision),
        float(chance @ (cost + PLACING)),
    )


def _is_peak(values: Floats) -> Mask:
    beside = np.concatenate([[-np.inf], values, [-np.inf]])
    return values >= np.maximum(beside[:-2], beside[2:])


def _propose(
    starts: Integers, precision: Floats, pull: Floats, log_rates: Floats
) -> Proposals:
    precision = np.maximum(precision, 0)
    spread = 1 + HEIGHT * precision
    logs = (HEIGHT * pull**2 / spread - np.log(spread)) / 2 + log_rates
    owner = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(logs)))
    tops = np.maximum.reduceat(logs, starts)
    logs -= tops[owner]
    chances = np.exp(np.maximum(logs, -50))
    totals = np.add.reduceat(chances, starts)
    chances /= totals[owner]
    costs = np.add.reduceat(chances * (logs - log_rates), starts) - np.log(totals)
    precision = np.add.reduceat(chances * precision, starts)
    return Proposals(owner, chances, tops + np.log(totals), precision, costs)
