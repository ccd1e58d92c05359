"""An ACE tree on small integers, taught to predict a number, and reduced to look-up tables.

Each leaf is a site on a line of `SITES`. A parent sees one of SITES² pairs, so its encoder is a table. The teacher's
term rules its distortion, which leaves it to quantise the teacher's mean for each pair. The prediction is a cluster
expansion: the sum of one term from each parent.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from blindsep.ace.lattice import Lattice
from blindsep.ace.node import fit_node
from blindsep.ace.tree import families
from blindsep.dsp.arrays import Integers, Real
from blindsep.dsp.parallel import slices

SITES = 32  # so that a parent's table has 1,024 entries, and a whole tree stays in the cache
LINE = Lattice((SITES,))
_NEAR, _FAR = LINE.leakage(0.8), LINE.leakage(3.2)  # see _leaked
STIFFNESS = 30.0
"""The evidence that it takes to move a term half way from its start to what its examples say."""
EXAMPLES_AT_ONCE = 2**16
"""Their temporaries stay in the processor's cache, and take no memory to speak of."""

Slopes = Callable[[Real, Real], tuple[Real, Real]]
"""From targets and sums, the slope and curvature of the log-likelihood."""


@dataclass(frozen=True)
class Teacher:
    """How a prediction is judged. `link` maps a mean onto the scale of the sum."""

    link: Callable[[Real], Real]
    slopes: Slopes


def _geometric_slopes(targets: Real, sums: Real) -> tuple[Real, Real]:
    chance = 1 / (1 + np.exp(-sums))
    expected = (targets + 1) * chance
    return targets - expected, expected * (1 - chance)


MEAN = Teacher(lambda mean: mean, lambda targets, sums: (targets - sums, np.ones_like(sums)))
"""Least squares: the sum is the mean."""
SCALE = Teacher(lambda mean: np.log(mean + 0.003), _geometric_slopes)
"""The likelihood of a geometric distribution, for magnitudes: the sum is the log of the mean."""


@dataclass(frozen=True)
class TableTree:
    """Both fields are (parent, SITES²), indexed by first child's site × SITES + second child's."""

    events: Integers
    terms: Real | Integers

    def pairs(self, leaves: Integers) -> Iterator[Integers]:
        """What each parent sees, from (leaf, example) sites."""
        sites = list(leaves)
        for events, (_, first, second) in zip(self.events, families(len(leaves)), strict=True):
            yield (pairs := _pairs(sites[first], sites[second]))
            sites.append(events.take(pairs))

    def predict(self, leaves: Integers) -> Real:
        """(example,): the sum of the terms, from (leaf, example) sites."""
        total = np.zeros(leaves.shape[1], np.float32)
        for part in slices(len(total), EXAMPLES_AT_ONCE):
            for terms, pairs in zip(self.terms, self.pairs(leaves[:, part]), strict=True):
                total[part] += terms.take(pairs)
        return total


def fit_tables(leaves: Integers, targets: Real, teacher: Teacher) -> TableTree:
    """Learns each parent's events, from the leaves up, and then all terms.

    Args:
        leaves: (leaf, example), sites from 0 to `SITES` - 1.
        targets: (example,), the numbers to predict.
        teacher: `MEAN`, `SCALE`, or another way to judge a prediction.
    """
    targets = targets.astype(np.float32)
    sites, tables = list(leaves), []
    for _, first, second in families(len(leaves)):
        pairs = _pairs(sites[first], sites[second])
        counts = _leaked(np.bincount(pairs, None, SITES**2)) + 1e-9
        totals = _leaked(np.bincount(pairs, targets, SITES**2)) + 1e-9 * targets.mean()
        means = teacher.link(totals / counts)[:, None]
        # A root of the counts gives rare, extreme pairs sites of their own.
        tables.append(fit_node(means, LINE, weights=counts**0.3).encode(means).astype(np.uint8))
        sites.append(tables[-1].take(pairs))
    terms = np.zeros((len(tables), SITES**2))
    terms[-1] = means[:, 0]
    return refine_tables(TableTree(np.array(tables), terms), leaves, targets, teacher.slopes)


def refine_tables(
    tree: TableTree, leaves: Integers, targets: Real, slopes: Slopes, stiffness: float = STIFFNESS, *, sweeps: int = 3
) -> TableTree:
    """Newton's method on one parent's terms at a time. The events stay.

    Args:
        tree: the start, towards which the terms are held by `stiffness`.
        leaves, targets: as for `fit_tables`.
        slopes: a `Teacher`'s.
        sweeps: passes over all parents.
    """
    parts, sums, terms = slices(len(targets), EXAMPLES_AT_ONCE), tree.predict(leaves), tree.terms.astype(float)
    seen = list(zip(*(tree.pairs(leaves[:, part]) for part in parts), strict=True))
    for _ in range(sweeps):
        for row, start, own in zip(terms, tree.terms, seen, strict=True):
            totals = np.zeros((2, SITES**2))
            for part, pairs in zip(parts, own, strict=True):
                totals += [np.bincount(pairs, values, SITES**2) for values in slopes(targets[part], sums[part])]
            slope, curvature = map(_leaked, totals)
            step = np.clip((slope - stiffness * (row - start)) / (curvature + stiffness), -0.5, 0.5)
            row += step
            for part, pairs in zip(parts, own, strict=True):
                sums[part] += step.astype(np.float32).take(pairs)
    return TableTree(tree.events, terms)


def _leaked(sums: Real) -> Real:
    """Leakage shares each pair's evidence with its neighbours, and a little of it far, to fill the gaps."""
    sums = sums.reshape(SITES, SITES)
    shared: Real = _NEAR.T @ sums @ _NEAR + 0.01 * _FAR.T @ sums @ _FAR
    return shared.ravel()


def _pairs(first: Integers, second: Integers) -> Integers:
    return first.astype(np.int16) * SITES + second
