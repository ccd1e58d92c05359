"""Learns a scoring model from any amount of sound, in bounded memory."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from blindsep.ace.density import Density, fit_density
from blindsep.ace.lattice import Lattice
from blindsep.ace.tree import even_clusters, fit_tree
from blindsep.anomaly.features import BANDS, STEADIEST_DB, MelBands
from blindsep.anomaly.order import fit_order
from blindsep.anomaly.scale import FOLDS, RUN, Scale, smoothed
from blindsep.anomaly.scoring import ScoringModel, Whitening, levels_of, surprises
from blindsep.anomaly.texture import fit_texture
from blindsep.dsp.arrays import Real
from blindsep.dsp.signal import Signal
from blindsep.errors import InputError
from blindsep.limits import MAX_LABELS

MOST_VECTORS = 12_000
"""For each label: about 13 minutes. Of more, runs from all over are kept."""
MOST_IN_ORDER = 60_000
"""Vectors, times their channels, for learning their order: an hour of mono. Long runs could miss a rare state."""
LONG_RUN = 1024
"""Vectors that are kept together for learning their order: eight times the span of the highest parent."""
LEAST_S, LEAST_LABEL_S = 5.0, 0.5
"""Shorter sound has fewer vectors than bands, and a shorter label is lost in the smoothing."""
LEAVES_EACH = 4
"""For each channel. The covariance of 16 bands can be learnt from seconds of sound, and that of all 64 cannot."""
VECTORS_EACH = 250
"""For each site of a leaf: about two for each number of its Gaussian."""
LEAK = 0.3
"""Just enough to keep a lattice in order."""
DYNAMIC_RANGE = 1e-9
"""Power under this share of the mean is all alike, so that digital silence has a level."""
VARIANCE_FLOOR = 0.02
"""Added to the Gaussian of each site, beside a whitened variance of 1, for a site that heard one sound only."""
TEACHER_WEIGHT = 3.0
"""A wrong label then costs about as much as all 16 dimensions of a leaf."""
LEAST_EDGE = BANDS / 8
"""In nats: the surprise of half a standard deviation in every band."""


class _EvenRuns:
    """Evenly spread runs of the vectors that it is given. Unlike `dsp.excerpt`, it does not favour loud sound."""

    def __init__(self, run: int = RUN, most: int = MOST_VECTORS) -> None:
        self.runs: list[Real] = []
        self.seen, self._run, self._stride = 0, run, 1
        self._most, self._begun, self._room = most, 0, 0

    def add(self, powers: Real) -> None:
        self.seen += len(powers)
        while len(powers):
            if not self._room:
                self._begin(powers[:0])
            own, powers = powers[: self._room], powers[self._room :]
            self._room -= len(own)
            if (self._begun - 1) % self._stride == 0:
                self.runs[-1] = np.concatenate([self.runs[-1], own])

    def end_run(self) -> None:
        self._room = 0

    def _begin(self, empty: Real) -> None:
        if self._begun % self._stride == 0 and sum(map(len, self.runs)) >= self._most:
            self.runs, self._stride = self.runs[::2], 2 * self._stride
        if self._begun % self._stride == 0:
            self.runs.append(empty)
        self._begun, self._room = self._begun + 1, self._run


class ScorerTrainer:
    """Listens to recordings of one rate and number of channels, then makes the model."""

    def __init__(self, rate: int, channels: int = 1) -> None:
        self.rate, self.bands = rate, MelBands.at(rate)
        self._samples: defaultdict[str, _EvenRuns] = defaultdict(_EvenRuns)
        self._in_order = _EvenRuns(LONG_RUN, max(MOST_IN_ORDER // channels, MOST_VECTORS))

    def listen(self, signal: Signal, labels: Sequence[tuple[float, float, str]] = ()) -> None:
        """Labels are (start, end, name), in seconds. Where they overlap, the shorter one holds."""
        times, half_step = self.bands.middles(signal), self.bands.step / self.rate / 2
        names = ["", *dict.fromkeys(name for *_, name in labels if name)]
        if len({*names, *self._samples}) > MAX_LABELS + 1:
            raise InputError(f"The labels have over {MAX_LABELS} different names, the limit.")
        kinds = np.zeros(len(times), int)
        for start, end, name in sorted(labels, key=lambda label: label[0] - label[1]):
            kinds[slice(*np.searchsorted(times, [start - half_step, end + half_step]))] = names.index(name)
        samples = [self._samples[name] for name in names]
        for powers in self.bands.powers(signal):
            own, kinds = kinds[: len(powers)], kinds[len(powers) :]
            for kind in np.unique(own):
                samples[kind].add(powers[own == kind])
            self._in_order.add(powers)
        self._in_order.end_run()

    def model(self) -> ScoringModel:
        seconds = {name: sample.seen * self.bands.step / self.rate for name, sample in self._samples.items()}
        if sum(seconds.values()) < LEAST_S - self.bands.span / self.rate:
            raise InputError(f"Learning what is normal takes at least {LEAST_S:g} s of sound. Minutes are better.")
        for name, heard in seconds.items():
            if name and heard < LEAST_LABEL_S:
                raise InputError(f"The label {name!r} covers under {LEAST_LABEL_S:g} s of the sound. Label more of it.")
        names = tuple(sorted(name for name, heard in seconds.items() if heard >= LEAST_LABEL_S))
        groups = [np.concatenate(self._samples[name].runs) for name in names]
        floor = DYNAMIC_RANGE * float(np.concatenate(groups).mean())
        if not floor:
            raise InputError("The recordings are silent.")
        held_out = np.concatenate([_held_out(groups, floor, fold) for fold in range(FOLDS)])
        texture = fit_texture([levels_of(group, floor) for group in groups])
        order = fit_order([levels_of(run, floor) for run in self._in_order.runs]) if names == ("",) else None
        whitening, densities = fit_densities(groups, floor)
        scale = Scale.of(held_out, LEAST_EDGE)
        return ScoringModel(self.rate, self.bands, whitening, densities, names, scale, texture, order)


def fit_densities(groups: Sequence[Real], floor: float) -> tuple[Whitening, tuple[Density, ...]]:
    """One tree for all groups of (vector, channel, band) powers, taught by the group. It fuses the channels."""
    powers = np.concatenate(groups)
    channels = powers.shape[1]
    whitening = Whitening(floor, _whitener(levels_of(powers, floor)))
    teacher = TEACHER_WEIGHT * np.repeat(np.eye(len(groups)), [len(group) for group in groups], axis=0)
    side = int(np.clip(np.sqrt(len(powers) / VECTORS_EACH), 2, 4))
    clusters = even_clusters(channels * BANDS, channels * LEAVES_EACH)
    tree = fit_tree(
        whitening.vectors(powers), clusters, Lattice((side, side)), LEAK, teacher=teacher if len(groups) > 1 else None
    )
    return whitening, tuple(fit_density(tree, whitening.vectors(group), VARIANCE_FLOOR) for group in groups)


def _whitener(levels: Real) -> Real:
    """Turns the channels into what they share and how they differ, then whitens each: that needs little data."""
    by_channel = levels - levels.mean(0)
    mixes = np.linalg.eigh(np.einsum("vcb,vdb->cd", by_channel, by_channel))[1].T
    variances, axes = np.linalg.eigh([np.cov((mix @ by_channel).T) for mix in mixes])
    whiteners = axes / np.sqrt(np.abs(variances) + STEADIEST_DB**2)[:, None] @ axes.swapaxes(1, 2)
    return np.hstack([np.kron(mix[:, None], whitener) for mix, whitener in zip(mixes, whiteners, strict=True)])


def _held_out(groups: Sequence[Real], floor: float, fold: int) -> Real:
    """The surprise of one fold under a model of the others. Folds take turns, so each sees all of a cycle."""
    held = [np.arange(len(group)) // min(RUN, len(group) // FOLDS or 1) % FOLDS == fold for group in groups]
    whitening, densities = fit_densities([group[~own] for group, own in zip(groups, held, strict=True)], floor)
    powers = np.concatenate([group[own] for group, own in zip(groups, held, strict=True)])
    return smoothed(surprises(densities, whitening.vectors(powers)).min(1))
