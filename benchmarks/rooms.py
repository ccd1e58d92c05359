"""`separate` in rooms: quality beside AuxIVA, ILRMA and FastMNMF2, the source count, and the quality figure.

Parts, for --only: quality, recordings, guests, count, figure. The peers take minutes; --no-peers leaves them out.
"""

from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from benchmarks.common import peers, tables
from benchmarks.common.material import RATE, Material, parser
from benchmarks.common.scenes import (
    images_of,
    in_room,
    recorded_live,
    round_a_table,
    table_responses,
    taking_turns,
    with_noise,
)
from benchmarks.common.scores import si_sdr
from blindsep.dsp.signal import Samples
from blindsep.pipeline.separation.options import SeparationOptions
from blindsep.pipeline.separation.room import fit_room

PEERS = {"AuxIVA": "auxiva", "ILRMA": "ilrma", "FastMNMF2": "fastmnmf2"}
PEER_WINDOW_MS = 512
SECONDS = 10


def separated(mix, **options):
    signal = Samples(mix.astype(np.float32), RATE)
    fit = fit_room(signal, SeparationOptions(**options))
    return fit.model.applied_to(signal).whole(), fit


def gains(estimates, truths, before):
    """The SI-SDR that each true source gains, and the estimate that it is paired with."""
    table = np.array([[si_sdr(estimate, truth) for estimate in estimates] for truth in truths])
    pairs = linear_sum_assignment(table, maximize=True)
    return table[pairs] - [si_sdr(*pair) for pair in zip(before, truths, strict=True)], pairs[1]


def our_gains(scene, own_mic=False):
    """True and estimated."""
    count = len(scene.truth)
    outputs, fit = separated(scene.mix, **({"tracks": True} if own_mic else {"sources": count, "reference": 0}))
    true, paired = gains(outputs, scene.truth, scene.mix if own_mic else scene.mix[[0] * count])
    return true, np.array(fit.quality_db)[paired]


def peer_gain(method, scene, own_mic):
    """A peer that breaks down counts as having changed nothing. With own microphones it is given the best of all."""
    count = len(scene.truth)
    try:
        images = peers.room_images(method, PEER_WINDOW_MS, scene.mix, RATE, count)
    except np.linalg.LinAlgError:
        return 0.0
    if not np.isfinite(images).all():
        return 0.0
    estimates = images.reshape(-1, images.shape[2]) if own_mic else images[:, 0]
    return gains(estimates, scene.truth, scene.mix if own_mic else scene.mix[[0] * count])[0].mean()


def compare(name, scenes, with_peers, own_mic=False):
    ours = [our_gains(scene, own_mic)[0].mean() for scene in scenes]
    crowded = len(scenes[0].truth) > len(scenes[0].mix)
    theirs = [
        np.mean([peer_gain(method, scene, own_mic) for scene in scenes])
        if with_peers and (method == "fastmnmf2" or not crowded)
        else "-"
        for method in PEERS.values()
    ]
    tables.row(name, np.mean(ours), min(ours), *theirs)


def talkers(material, label, index, count, mics, seconds=SECONDS, snr_db=50):
    rng = material.draw(label, index)
    return in_room(material.speech(count, seconds, rng), material.room(index, count, mics, rng), rng, snr_db)


def podcast(material, index, people):
    rng = material.draw("podcast", index, people)
    return round_a_table(taking_turns(material.speech(people, 18, rng), rng), rng)


def quality(material, args):
    tables.heading("SI-SDR gained, dB", "scene", "blindsep", "its worst scene", *PEERS)
    rows = {
        "2 talkers, 2 microphones": (2, 2),
        "3 talkers, 3 microphones": (3, 3),
        "2 talkers, 4 microphones": (2, 4),
        "2 talkers, 4 s only": (2, 2, 4),
        "2 talkers, noise 20 dB down": (2, 2, SECONDS, 20),
        "3 talkers, 2 microphones": (3, 2),
    }
    for name, row in rows.items():
        compare(name, [talkers(material, name, index, *row) for index in range(3)], args.peers)
    compare("podcast bleed, 2 tracks", [podcast(material, index, 2) for index in range(2)], args.peers, own_mic=True)


def recordings(_, args):
    """Folders that hold mix.* and each source's image*.*, as the SiSEC campaigns publish them."""
    if args.recordings:
        tables.heading("Live recordings: SI-SDR gained, dB", "recording", "blindsep", "its worst scene", *PEERS)
    for folder in args.recordings:
        compare(folder.name, [recorded_live(folder)], args.peers)


def guests(material, _):
    """Four tracks, 10 minutes: two hosts, a guest who speaks for 10 s, and one who never does."""
    rng, length = material.draw("guests"), 600 * RATE
    sources = np.zeros((3, length))
    sources[:2] = taking_turns(material.speech(2, 600, rng), rng)
    turn = slice(371 * RATE, 381 * RATE)
    sources[2, turn] = material.speech(3, 10, rng)[2]
    images = images_of(sources, table_responses(4, rng)[:3])
    images[2] *= images[0].std() / images[2, :, turn].std()
    mix = with_noise(images.sum(0), 55, rng)
    outputs, _ = separated(mix, tracks=True)
    tables.heading("Bleed on each track, dB beside a host's voice", "track", "before", "after")
    voices = [*np.einsum("iit->it", images[:, :3]), 0]
    for name, voice, *tracks in zip(("host", "host", "brief guest", "silent guest"), voices, mix, outputs, strict=True):
        tables.row(name, *(10 * np.log10(np.var(track - voice) / voices[0].var()) for track in tracks))


def count(material, _):
    tables.heading("Sources counted rightly, with noise 30 to 50 dB down", "talkers", "microphones", "right", "scenes")
    for sources, mics in ((1, 2), (1, 4), (2, 2), (2, 4), (2, 8), (3, 4), (3, 8)):
        scenes = (talkers(material, ("count", sources, mics), i, sources, mics, snr_db=30 + 4 * i) for i in range(6))
        found = [separated(scene.mix)[1].sources for scene in scenes]
        tables.row(sources, mics, found.count(sources), len(found))


def figure(material, _):
    kinds = {
        "fixed filters": [(2, 2), (3, 3), (2, 4), (2, 2, 3), (2, 2, SECONDS, 20), (2, 2, SECONDS, 8)],
        "more sources than microphones": [(3, 2), (4, 2)],
    }
    tables.heading("The quality figure against the true gain", "", "outputs", "correlation", "bias, dB", "rms error")
    for name, rows in kinds.items():
        pairs = [our_gains(talkers(material, ("figure", row), i, *row)) for row in rows for i in range(4)]
        if name == "fixed filters":
            pairs += [our_gains(podcast(material, index, 2), own_mic=True) for index in range(2)]
        true, estimated = np.hstack(pairs)
        errors = estimated - true
        tables.row(
            name, len(true), f"{np.corrcoef(true, estimated)[0, 1]:.2f}", errors.mean(), np.mean(errors**2) ** 0.5
        )


def main():
    options = parser(__doc__)
    options.add_argument("--recordings", type=Path, nargs="+", default=(), help=recordings.__doc__)
    options.add_argument("--no-peers", dest="peers", action="store_false")
    args = options.parse_args()
    for part in (quality, recordings, guests, count, figure):
        if args.only in part.__name__:
            part(Material.chosen(args), args)


if __name__ == "__main__":
    main()
