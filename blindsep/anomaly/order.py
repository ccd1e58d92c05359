"""What is normal in the order and rhythm of sounds: two ACE trees whose parents span up to 8 s.

One hears the levels of the bands, and so follows a machine from state to state. The other hears how far they rise
over the last second, and so follows beats, whatever goes on behind them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, fields

import numpy as np

from blindsep.ace.lattice import Lattice
from blindsep.ace.temporal import TemporalTree, fit_temporal_tree
from blindsep.anomaly.features import last_seconds
from blindsep.anomaly.scale import FOLDS, Scale, smoothed
from blindsep.dsp.arrays import Integers, Mask, Real
from blindsep.dsp.parallel import spread
from blindsep.models.base import check_array

VIEWS = "levels", "changes"
LATTICE = Lattice((7, 7))
"""Fewer sites confuse sounds that are alike, and more have too many pairs to count in a minute."""
MOST_LAYERS = 7
"""The highest parent then spans 8 s."""
LEAST_SPANS = 8
"""A parent is trained only if the sound is this many times as long as its span."""
SMOOTHING = 15
"""Vectors. One fault upsets a parent for about a second, and chance for a moment."""
LEAST_SPREAD = 0.2
"""In nats: added to each parent's spread, or one that was never surprised in training would outweigh the rest."""
LEAST_EDGE = 4.5
"""In spreads, however regular the training sound was."""


def views(levels: Real, windows: Real) -> Real:
    """(view, vector, channel, band), from levels and their `last_seconds`."""
    middle = windows.shape[3] // 2
    return np.array([levels, np.maximum(levels - np.partition(windows, middle)[..., middle], 0)])


@dataclass(frozen=True)
class OrderModel:
    trees: tuple[TemporalTree, ...]
    """One for each of the `VIEWS`."""
    usual: Real
    """(2, parent): for the parents of both trees, the median surprise and its spread."""
    scale: Scale

    def __post_init__(self) -> None:
        check_array("usual", self.usual, 2)
        if self.usual.shape != (2, sum(len(tree.terms) for tree in self.trees)):
            raise ValueError("the parts of the model do not agree")

    def events(self, levels: Real, windows: Real) -> Integers:
        """The leaves' (vector, view, channel) events, which take far less memory than the levels."""
        return _events(self.trees, views(levels, windows))

    def scores(self, events: Integers, skipped: Mask) -> Real:
        """From the events of a whole recording. No parent reaches over a `skipped` vector."""
        return self.scale(_combined(_surprises(self.trees, np.where(skipped[:, None, None], -1, events)), self.usual))

    def arrays(self) -> dict[str, Real]:
        tables = {
            f"{view}_{field.name}": getattr(tree, field.name)
            for view, tree in zip(VIEWS, self.trees, strict=True)
            for field in fields(tree)
        }
        return {"order_usual": self.usual, "order_scale": np.array(astuple(self.scale)), **tables}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Real]) -> "OrderModel":
        trees = (TemporalTree(*(arrays[f"{view}_{field.name}"] for field in fields(TemporalTree))) for view in VIEWS)
        return cls(tuple(trees), arrays["order_usual"], Scale.from_array(arrays["order_scale"]))


def fit_order(runs: Sequence[Real]) -> OrderModel | None:
    """From unbroken runs of (vector, channel, band) levels, with as many layers as most of them are long enough for."""
    for layers in range(MOST_LAYERS, 0, -1):
        long_enough = [run for run in runs if len(run) >= 2**layers + 2 * SMOOTHING]
        if sum(map(len, long_enough)) >= max(LEAST_SPANS * 2**layers, sum(map(len, runs)) / 2):
            return _fitted(long_enough, layers)
    return None


def _fitted(runs: Sequence[Real], layers: int) -> OrderModel:
    lengths = [len(run) for run in runs]
    seen = [views(run, last_seconds(run)) for run in runs]
    folds = np.split(np.arange(sum(lengths)) * FOLDS // sum(lengths), np.cumsum(lengths)[:-1])

    def trees_without(fold: int | None) -> tuple[TemporalTree, ...]:
        pieces = [piece for run, own in zip(seen, folds, strict=True) for piece in _apart_from(run, own == fold)]
        return tuple(
            fit_temporal_tree([piece[view] for piece in pieces], LATTICE, layers) for view in range(len(VIEWS))
        )

    def held_out(fold: int) -> Real:
        trees = trees_without(fold)
        own = [(run, own == fold) for run, own in zip(seen, folds, strict=True) if fold in own]
        return np.concatenate([_surprises(trees, _events(trees, run))[held] for run, held in own])

    surprises = np.concatenate(spread(held_out, range(FOLDS)))
    medians, high = np.nanquantile(surprises, [0.5, 0.98], axis=0)
    usual = np.array([medians, high - medians + LEAST_SPREAD])
    return OrderModel(trees_without(None), usual, Scale.of(_combined(surprises, usual), LEAST_EDGE))


def _apart_from(run: Real, held: Mask) -> list[Real]:
    """What lies before and after the held vectors, which are all together."""
    places = np.flatnonzero(held)
    return [run[:, : places[0]], run[:, places[-1] + 1 :]] if len(places) else [run]


def _events(trees: Sequence[TemporalTree], seen: Real) -> Integers:
    return np.stack([tree.leaves(view) for tree, view in zip(trees, seen, strict=True)], axis=1)


def _surprises(trees: Sequence[TemporalTree], events: Integers) -> Real:
    """(vector, parent), in nats."""
    return smoothed(-np.hstack([tree.expansion(events[:, view]) for view, tree in enumerate(trees)]), SMOOTHING)


def _combined(surprises: Real, usual: Real) -> Real:
    """One parent that is sure counts for more than many that are a little surprised."""
    combined: Real = np.linalg.norm(np.fmax((surprises - usual[0]) / usual[1], 0), axis=1)
    return combined
