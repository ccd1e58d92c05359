"""Learns a scoring model from any amount of sound, in bounded memory."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from blindsep.ace.density import Density, fit_density
from blindsep.ace.lattice import Lattice
from blindsep.ace.tree import even_clusters, fit_tree
from blindsep.anomaly.features import BANDS, MelBands
from blindsep.anomaly.scoring import SMOOTHING, ScoringModel, Whitening, levels_of, smoothed, surprises
from blindsep.dsp.arrays import Real
from blindsep.dsp.signal import Signal
from blindsep.errors import InputError
from blindsep.limits import MAX_LABELS

MOST_VECTORS = 12_000
"""For each label: about 13 minutes. Of more, runs from all over are kept."""
RUN = 4 * SMOOTHING
LEAST_S, LEAST_LABEL_S = 5.0, 0.5
LEAVES_EACH = 4
LEAK = 0.3
FOLDS = 4
RECURRING = 4
"""Runs. One event can reach into three, since its scores are smoothed across the joins of a fold."""
DYNAMIC_RANGE = 1e-9
STEADIEST_DB = 0.3
"""No direction is taken to vary by less, or a hum that never changed would make any change look vast."""
VARIANCE_FLOOR = 0.02
TEACHER_SAY = 3.0


class _Sample:
    """Evenly spread runs of the vectors that it is given."""

    def __init__(self) -> None:
        self.blocks: list[Real] = []
        self.seen, self.stride = 0, 1

    def add(self, powers: Real) -> None:
        self.blocks.append(powers[(self.seen + np.arange(len(powers))) // RUN % self.stride == 0])
        self.seen += len(powers)
        while self.seen > MOST_VECTORS * self.stride:
            kept = np.concatenate(self.blocks)
            self.blocks, self.stride = [kept[np.arange(len(kept)) // RUN % 2 == 0]], 2 * self.stride


class ScorerTrainer:
    """Listens to recordings of one rate and number of channels, then makes the model."""

    def __init__(self, rate: int) -> None:
        self.rate, self.bands = rate, MelBands.at(rate)
        self._samples: defaultdict[str, _Sample] = defaultdict(_Sample)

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

    def model(self) -> ScoringModel:
        seconds = {name: sample.seen * self.bands.step / self.rate for name, sample in self._samples.items()}
        if sum(seconds.values()) < LEAST_S - self.bands.span / self.rate:
            raise InputError(f"Learning what is normal takes at least {LEAST_S:g} s of sound. Minutes are better.")
        for name, heard in seconds.items():
            if name and heard < LEAST_LABEL_S:
                raise InputError(f"The label {name!r} covers under {LEAST_LABEL_S:g} s of the sound. Label more of it.")
        names = tuple(sorted(name for name, heard in seconds.items() if heard >= LEAST_LABEL_S))
        groups = [np.concatenate(self._samples[name].blocks) for name in names]
        floor = DYNAMIC_RANGE * float(np.concatenate(groups).mean())
        if not floor:
            raise InputError("The recordings are silent.")
        held_out = np.concatenate([_held_out(groups, floor, fold) for fold in range(FOLDS)])
        typical, edge = _normal_range(held_out)
        whitening, densities = fit_densities(groups, floor)
        return ScoringModel(self.rate, self.bands, whitening, densities, names, typical, edge)


def _normal_range(held_out: Real) -> tuple[float, float]:
    """The median and the edge. An event must recur to count as normal, or one slammed door would deafen the model."""
    low, typical, rare = np.quantile(held_out, [0.16, 0.5, 0.999]).tolist()
    peaks = np.sort(np.maximum.reduceat(held_out, np.arange(0, len(held_out), RUN)))
    highest = min(rare, float(peaks[-RECURRING:][0]))
    return typical, typical + max(8 * (typical - low), 1.5 * (highest - typical), BANDS / 8)


def fit_densities(groups: Sequence[Real], floor: float) -> tuple[Whitening, tuple[Density, ...]]:
    """One tree for all groups of (vector, channel, band) powers, taught by the group. It fuses the channels."""
    powers = np.concatenate(groups)
    channels = powers.shape[1]
    whitening = Whitening(floor, _whitener(levels_of(powers, floor), channels))
    teacher = TEACHER_SAY * np.repeat(np.eye(len(groups)), [len(group) for group in groups], axis=0)
    side = int(np.clip(np.sqrt(len(powers) / 250), 2, 4))
    clusters = even_clusters(channels * BANDS, channels * LEAVES_EACH)
    tree = fit_tree(
        whitening.vectors(powers), clusters, Lattice((side, side)), LEAK, teacher=teacher if len(groups) > 1 else None
    )
    return whitening, tuple(fit_density(tree, whitening.vectors(group), VARIANCE_FLOOR) for group in groups)


def _whitener(levels: Real, channels: int) -> Real:
    """Turns the channels into what they share and how they differ, then whitens each: that needs little data."""
    by_channel = (levels - levels.mean(0)).reshape(len(levels), channels, BANDS)
    mixes = np.linalg.eigh(np.einsum("vcb,vdb->cd", by_channel, by_channel))[1].T
    variances, axes = np.linalg.eigh([np.cov((mix @ by_channel).T) for mix in mixes])
    whiteners = axes / np.sqrt(np.abs(variances) + STEADIEST_DB**2)[:, None] @ axes.swapaxes(1, 2)
    return np.hstack([np.kron(mix[:, None], whitener) for mix, whitener in zip(mixes, whiteners, strict=True)])


def _held_out(groups: Sequence[Real], floor: float, fold: int) -> Real:
    """The surprise of one fold under a model of the others. Folds take turns, so each sees all of a cycle."""
    held = [np.arange(len(group)) // min(RUN, len(group) // FOLDS or 1) % FOLDS == fold for group in groups]
    whitening, densities = fit_densities([group[~own] for group, own in zip(groups, held, strict=True)], floor)
    powers = np.concatenate([group[own] for group, own in zip(groups, held, strict=True)])
    return smoothed(surprises(densities, whitening.vectors(powers)).min(1, keepdims=True))[:, 0]
