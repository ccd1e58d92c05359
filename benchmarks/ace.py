"""The paper's tree beside its peers as a vector quantiser, with and without bit errors.

python -m benchmarks.ace [--speech DIR]
"""

import numpy as np
from sklearn.cluster import KMeans

from benchmarks.common.material import RATE, Material, parser
from benchmarks.common.tables import heading, row
from blindsep.ace import Lattice, even_clusters, fit_tree
from blindsep.anomaly.features import MelBands
from blindsep.dsp.signal import Samples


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
    quantisation(Material.chosen(parser(__doc__).parse_args()))
