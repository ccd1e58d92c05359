"""The scorer beside its peers and beside itself without parents, on faults of sound and on faults of order.

python -m benchmarks.scorer [--machines FILE...] [--strokes DIR] [--speech DIR] [--only sounds|order|alarms]
"""

from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.mixture import GaussianMixture

from benchmarks.common.machines import ORDER_FAULTS, Cycle, coloured, machine
from benchmarks.common.material import RATE, Material, audio_files, load, parser
from benchmarks.common.tables import heading, row
from blindsep.anomaly.features import STEADIEST_DB
from blindsep.anomaly.scale import smoothed
from blindsep.anomaly.scoring import levels_of
from blindsep.anomaly.training import ScorerTrainer
from blindsep.dsp.signal import Samples

TRIAL_S, ORDER_TRIAL_S = 1.0, 8
TRIALS = 20
DETECTORS = "ACE", "ACE, no parents", "GMM, 1", "GMM, 8", "IsolationForest"


def _band(sound, low, high):
    frequencies = np.fft.rfftfreq(len(sound), 1 / RATE)
    return np.fft.irfft(np.fft.rfft(sound) * ((low < frequencies) & (frequencies < high)), len(sound))


def _added(sound, extra, level):
    return sound + extra * level / extra.std()


def faults(material):
    """Each takes normal sound and a generator. Levels are set against the sound in the fault's own band."""

    def whine(sound, rng):
        pitch = np.exp(rng.uniform(np.log(300), np.log(7000)))
        tone = np.sin(2 * np.pi * pitch * np.arange(len(sound)) / RATE)
        return _added(sound, tone, 1.2 * _band(sound, pitch / 1.12, pitch * 1.12).std())

    def hiss(sound, rng):
        low = rng.uniform(1000, 5000)
        return _added(
            sound, _band(rng.standard_normal(len(sound)), low, 1.5 * low), 1.2 * _band(sound, low, 1.5 * low).std()
        )

    def knocks(sound, rng):
        time, pitch = np.arange(len(sound)) / RATE % rng.uniform(0.15, 0.4), rng.uniform(400, 3000)
        return _added(
            sound,
            np.sin(2 * np.pi * pitch * time) * np.exp(-150 * time),
            1.0 * _band(sound, pitch / 1.2, pitch * 1.2).std(),
        )

    def dropout(sound, rng):
        low = np.exp(rng.uniform(np.log(200), np.log(4000)))
        return sound - 0.5 * _band(sound, low, 1.5 * low)

    def slowing(sound, rng):
        places = np.arange(len(sound))
        return np.fft.irfft(np.fft.rfft(sound), 2 * round(len(sound) * rng.uniform(0.515, 0.53)))[places]

    def voice(sound, rng):
        return _added(sound, material.speech(1, 6, rng)[0][RATE:][: len(sound)], 0.3 * sound.std())

    return [whine, hiss, knocks, dropout, slowing, voice]


def trials(material, normal, rng):
    """Clips of unseen normal sound, and the same clips with each kind of fault."""
    size = round(TRIAL_S * RATE)
    clips = [normal[start : start + size] for start in np.linspace(0, len(normal) - size, TRIALS).astype(int)]
    return clips, {fault.__name__: [fault(clip, rng) for clip in clips] for fault in faults(material)}


def trained(sound):
    trainer = ScorerTrainer(RATE)
    trainer.listen(Samples(np.atleast_2d(sound), RATE))
    return trainer.model()


def without_parents(model):
    """Its leaves alone: none across time, and the density's made independent."""
    (density,) = model.densities
    apart = density.joints.sum(2, keepdims=True) * density.joints.sum(1, keepdims=True)
    return replace(model, densities=(replace(density, joints=apart),), order=None)


def detectors(normal):
    """For each of `DETECTORS`, a function from a clip to its highest score. All hear the same bands, smoothed alike."""
    model = trained(normal)

    def levels(sound):
        powers = np.concatenate([*model.bands.powers(Samples(np.atleast_2d(sound), RATE))])
        return levels_of(powers, model.whitening.floor).reshape(len(powers), -1)

    def ours(model):
        return lambda clip: model.score(Samples(np.atleast_2d(clip), RATE)).scores.max()

    def theirs(peer):
        peer.fit(levels(normal))
        return lambda clip: smoothed(-peer.score_samples(levels(clip))).max()

    mixtures = (GaussianMixture(size, reg_covar=STEADIEST_DB**2, random_state=0) for size in (1, 8))
    return [ours(model), ours(without_parents(model)), *map(theirs, [*mixtures, IsolationForest(random_state=0)])]


def area(detector, clips, faulty):
    return float(roc_auc_score([0] * len(clips) + [1] * len(faulty), [*map(detector, [*clips, *faulty])]))


def sounds(material, args):
    """Every detector learns from the first 60% of each recording."""
    rng = material.draw("detection")
    normals = [(f"generated machine {number}", machine(rng, 60)) for number in (1, 2, 3)]
    normals += [(path.stem, load(path).mean(0)) for path in args.machines]
    heading("Faults of sound: area under the ROC curve", "normal sound", *DETECTORS)
    table = []
    for name, sound in normals:
        taught, unseen = np.split(sound, [len(sound) * 6 // 10])
        clips, faulty = trials(material, unseen, rng)
        table.append([area(detector, clips, [*chain(*faulty.values())]) for detector in detectors(taught)])
        row(name, *table[-1], digits=3)
    row("mean", *np.mean(table, 0).tolist(), digits=3)


def workshops(rng, strokes, seconds):
    """Cycles of 2 to 5 strokes, each over a steady fan or a motor whose load changes at random: (cycle, behind it)."""
    recorded = [sound for path in strokes if len(sound := load(path).mean(0)) > RATE // 5]
    for number in range(8):
        fan = coloured(-2 * np.arange(9), rng.standard_normal(seconds * RATE))
        behind = machine(rng, seconds) / 0.05 if number >= 6 else fan
        yield Cycle.drawn(rng, 2 + number % 4, recorded if number % 2 else ()), behind * rng.uniform(0.1, 0.5)


def order(material, args):
    """Every detector learns from 2 minutes. A faulty clip holds the same sounds as a normal one, and one fault."""
    rng, size, areas = material.draw("order"), ORDER_TRIAL_S * RATE, []
    for cycle, behind in workshops(rng, args.strokes, 240):
        taught, unseen = np.split(behind, 2)
        clips, *faulty = (
            [
                cycle.played(rng, ORDER_TRIAL_S, fault) + unseen[at : at + size]
                for at in rng.integers(len(unseen) - size, size=TRIALS)
            ]
            for fault in (None, *ORDER_FAULTS.values())
        )
        areas.append([[area(one, clips, own) for own in faulty] for one in detectors(cycle.played(rng, 120) + taught)])
    heading("Faults of order: area under the ROC curve", "fault", *DETECTORS)
    for name, figures in zip(ORDER_FAULTS, np.mean(areas, 0).T.tolist(), strict=True):
        row(name, *figures, digits=2)
    row("mean", *np.mean(areas, (0, 2)).tolist(), digits=2)


def alarms(material, args):
    """At the default threshold, after learning from 2 minutes."""
    rng, found, false = material.draw("alarms"), [], []
    for cycle, behind in workshops(rng, args.strokes, 420):
        taught, unseen = np.split(cycle.played(rng, 420) + behind, [120 * RATE])
        model = trained(taught)

        def count(sound, model=model):
            return len(model.stretches(model.score(Samples(sound[None], RATE)), len(sound) / RATE))

        false.append(count(unseen))
        found.append(
            [count(cycle.played(rng, 20, fault) + behind[-20 * RATE :]) > 0 for fault in [*ORDER_FAULTS.values()] * 4]
        )
    heading("Alarms", "faults of order that are listed", "false alarms in 40 minutes")
    row(f"{np.mean(found):.0%}", sum(false))


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--machines", type=Path, nargs="+", default=(), help="normal sound, each 20 s or more")
    options.add_argument("--strokes", type=audio_files, default=(), help="a folder of short sounds, such as drums")
    args = options.parse_args()
    for part in sounds, order, alarms:
        if args.only in part.__name__:
            part(Material.chosen(args), args)
