"""The ACE tree beside its peers: as a detector of unusual sound, and as a vector quantiser.

python -m benchmarks.ace [--machines FILE...] [--speech DIR]
"""

from itertools import chain
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.mixture import GaussianMixture

from benchmarks.common.material import RATE, Material, load, parser
from benchmarks.common.tables import heading, row
from blindsep.ace import Lattice, even_clusters, fit_tree
from blindsep.anomaly.features import MelBands
from blindsep.anomaly.scoring import levels_of
from blindsep.anomaly.training import DYNAMIC_RANGE, STEADIEST_DB, fit_densities
from blindsep.dsp.signal import Samples

TRIAL_S = 1.0
TRIALS = 20


def machine(rng, seconds):
    """A motor that changes between three loads, with its hum, the rush of its fan and a regular tick."""
    count = round(seconds * RATE)
    frequencies = np.fft.rfftfreq(count, 1 / RATE)
    states = np.repeat(np.concatenate([rng.permutation(3) for _ in range(int(seconds))]), 3 * RATE)[:count]
    sound, base = np.zeros(count), rng.uniform(40, 120)
    for state in range(3):
        colour = np.interp(
            np.log1p(frequencies / 100), np.linspace(0, 4.4, 12), rng.normal(0, 4, 12) - 2 * np.arange(12)
        )
        fan = np.fft.irfft(np.fft.rfft(rng.standard_normal(count)) * 10 ** (colour / 20), count)
        wander = np.interp(
            np.arange(count), np.arange(0, count, RATE // 2), rng.normal(1, 0.004, -(-2 * count // RATE))
        )
        phase = 2 * np.pi * np.cumsum(wander) * base * (1 + 0.3 * state) / RATE
        hum = sum(rng.random() / order * np.sin(order * phase) for order in range(1, 25))
        tick = 1 + 2 * np.exp(-40 * (phase / (2 * np.pi * 17) % 1))
        ramp = np.cumsum((states == state) - np.append(np.zeros(800), states[:-800] == state)) / 800
        sound += ramp * (1 + 0.4 * state) * (tick * fan / fan.std() + hum / hum.std())
    return 0.05 * sound / sound.std()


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


def detection(material, recordings):
    """Every detector learns from the first 60% of each recording, and scores a clip by its mean surprise."""
    rng, bands = material.draw("detection"), MelBands.at(RATE)
    sounds = [(f"generated machine {number}", machine(rng, 60)) for number in (1, 2, 3)]
    sounds += [(path.stem, load(path).mean(0)) for path in recordings]
    peers = {f"GMM, {size}": GaussianMixture(size, reg_covar=STEADIEST_DB**2, random_state=0) for size in (1, 2, 4, 8)}
    peers["IsolationForest"] = IsolationForest(random_state=0)
    heading("Area under the ROC curve", "normal sound", "ACE", *peers)

    def powers(sound):
        return np.concatenate([*bands.powers(Samples(sound[None], RATE))])

    table = []
    for name, sound in sounds:
        taught, unseen = np.split(sound, [len(sound) * 6 // 10])
        clips, faulty = trials(material, unseen, rng)
        heard = np.array([powers(clip) for clip in [*clips, *chain(*faulty.values())]])
        normal, every = powers(taught), np.concatenate(heard)
        floor = DYNAMIC_RANGE * normal.mean()
        whitening, densities = fit_densities([normal], floor)
        logs = [densities[0].log_density(whitening.vectors(every))]
        logs += [peer.fit(levels_of(normal, floor)).score_samples(levels_of(every, floor)) for peer in peers.values()]
        truth = np.arange(len(heard)) >= len(clips)
        table.append([float(roc_auc_score(truth, -log.reshape(len(heard), -1).mean(1))) for log in logs])
        row(name, *table[-1], digits=3)
    row("mean", *np.mean(table, 0).tolist(), digits=3)


def quantisation(material):
    """Each code has 6 bits. Ours are Gray codes of the lattice's coordinates, and a peer's are its cluster's number."""
    rng, bands = material.draw("quantisation"), MelBands.at(RATE)
    talkers = [
        np.concatenate([*bands.powers(Samples(clip[None], RATE))])[:, 0] for clip in material.speech(32, 12, rng)
    ]
    levels = [10 * np.log10(powers.reshape(-1, 32, 2).sum(2) + 1e-9) for powers in talkers]
    taught, unseen = np.concatenate(levels[:24]), np.concatenate(levels[24:])
    gray = np.arange(8) ^ np.arange(8) >> 1
    words = (gray[:, None] << 3 | gray).ravel()

    def errors(codes, decode):
        flips = ((rng.random((*codes.shape, 6)) < rate) @ (1 << np.arange(6)) for rate in (0, 0.01, 0.05))
        return [float(np.sqrt(np.mean((decode(codes ^ flipped) - unseen) ** 2))) for flipped in flips]

    def by_kmeans(parts):
        clusters = even_clusters(32, parts)
        fits = [KMeans(64, n_init=1, random_state=0).fit(taught[:, cluster]) for cluster in clusters]
        codes = np.stack([fit.predict(unseen[:, cluster]) for fit, cluster in zip(fits, clusters, strict=True)], 1)
        return errors(
            codes, lambda got: np.hstack([fit.cluster_centers_[at] for fit, at in zip(fits, got.T, strict=True)])
        )

    def by_tree(tree, events, width):
        return errors(words[events[:, tree.layer(width)]], lambda got: tree.decode(np.argsort(words)[got]))

    plain, joint = (
        fit_tree(taught, even_clusters(32, 8), Lattice((8, 8)), link=30, self_supervision=rounds) for rounds in (0, 4)
    )
    events, joint_events = plain.encode(unseen), joint.encode_jointly(unseen)
    heading("Error of 32 log-mel bands, dB r.m.s.", "bits", "quantiser", "no bit errors", "1% flipped", "5% flipped")
    for width in (1, 4, 8):
        row(6 * width, "product quantiser" if width > 1 else "flat k-means", *by_kmeans(width))
        row(6 * width, "tree", *by_tree(plain, events, width))
        row(6 * width, "tree, self-supervised", *by_tree(joint, joint_events, width))


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument(
        "--machines", type=Path, nargs="+", default=(), help="recordings of normal sound, 20 s or more"
    )
    args = options.parse_args()
    if args.only in "detection":
        detection(Material.chosen(args), args.machines)
    if args.only in "quantisation":
        quantisation(Material.chosen(args))
