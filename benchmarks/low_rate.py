"""The speech mode beside Codec 2, and with other quantisers in the place of its tree.

    python -m benchmarks.low_rate [--speech DIR] [--training DIR] [--only versus|words|quantisers|speed]

Needs codec2. `words` downloads Whisper. `quantisers` needs --training: other voices.
"""

import subprocess
from functools import partial
from pathlib import Path

import numpy as np
from pesq import pesq
from pystoi import stoi
from scipy.fft import dct, idct

from benchmarks.common.material import RATE, Material, audio_files, parser, resampled
from benchmarks.common.processes import BLINDSEP, race, scratch, write
from benchmarks.common.tables import heading, row
from benchmarks.common.words import error_rate, transcript
from blindsep import ace_encode
from blindsep.ace import SILENT, Lattice, fit_residual_tree, fit_tree
from blindsep.codec.container import FRAME_BYTES
from blindsep.codec.models.make_speech import PRICES, SPEEDS, sequences
from blindsep.codec.speech.model import LATTICE, SHAPE
from blindsep.codec.speech.packet import Balance, Packet
from blindsep.codec.speech.vocoder import FRAME_S, MARGIN, Frames, phases, vocoder_at
from blindsep.dsp.signal import Samples

NARROW, SECONDS, VOICES = 8000, 12, 20
MODES = {0.7: "700C", 1.3: "1300", 2.4: "2400"}
HEADER_BYTES = 58
VOCODER = vocoder_at(NARROW)


def ours(clip, kbps, rate=NARROW):
    """Codec 2's files have no header, so ours is not counted. The framing of our packets is."""
    return ace_encode(clip, rate=rate, bitrate=min(kbps + HEADER_BYTES / 125 / SECONDS, 3)).audio[0].astype(float)


def codec2(clip, kbps):
    """With its delay taken out."""
    raw, line = np.round(clip * 32767).astype("<i2").tobytes(), f"c2enc {MODES[kbps]} - - | c2dec {MODES[kbps]} - -"
    done = subprocess.run(line, shell=True, input=raw, capture_output=True, check=True)
    decoded = np.resize(np.frombuffer(done.stdout, "<i2") / 32767, len(clip))
    return max((np.roll(decoded, -lag) for lag in range(0, 400, 10)), key=lambda moved: np.abs(moved) @ np.abs(clip))


def estoi(clips, decoded):
    return float(np.mean([stoi(*pair, NARROW, extended=True) for pair in zip(clips, decoded, strict=True)]))


def versus(material, args):
    clips = material.speech(VOICES, SECONDS, material.draw("low"), NARROW)
    heading("Speech at 8 kHz", "kbit/s", "ESTOI, ACE", "ESTOI, Codec 2", "PESQ, ACE", "PESQ, Codec 2")
    for kbps in (0.5, *MODES, 3):
        both = [[coder(clip, kbps) for clip in clips] for coder in (ours, codec2)[: 1 + (kbps in MODES)]]
        quality = [f"{np.mean([*map(partial(pesq, NARROW, mode='nb'), clips, own)]):.2f}" for own in both]
        row(kbps, *[*(estoi(clips, own) for own in both), ""][:2], *[*quality, ""][:2], digits=3)


def words(material, args):
    """The truth is what Whisper hears in the original at 16 kHz."""
    wide = material.speech(VOICES, SECONDS, material.draw("low"))
    narrow, truths = resampled(wide, RATE, NARROW), [transcript(clip, RATE) for clip in wide]

    def wrong(clips, rate):
        return error_rate([transcript(clip, rate) for clip in clips], truths)

    heading("Words that Whisper hears otherwise", "kbit/s", "ACE, 16 kHz", "ACE, 8 kHz", "Codec 2, 8 kHz")
    for kbps in MODES:
        narrowband = (wrong([coder(clip, kbps) for clip in narrow], NARROW) for coder in (ours, codec2))
        row(kbps, wrong([ours(clip, kbps, RATE) for clip in wide], RATE), *narrowband)
    row("not coded", "0", *[wrong(narrow, NARROW)] * 2)


def cross_entropy(taught, unseen):
    """The bits of (example, column) integers, by a histogram for each column of those that were taught."""
    low, size = min(taught.min(), unseen.min()), max(taught.max(), unseen.max()) - min(taught.min(), unseen.min()) + 1
    counts = np.array([np.bincount(column - low, minlength=size) for column in taught.T]) + 0.02
    return np.log2(counts.sum(1, keepdims=True) / counts)[np.arange(len(counts)), unseen - low].sum()


def by_layers(shape, lattice, prices, taught, unseen):
    """With one layer it is a flat or a product quantiser, whose terms overlap and fall silent as the tree's do."""
    tree = fit_residual_tree(taught, shape, lattice, prices=PRICES.tolist(), self_supervision=4)
    for price in prices:
        events = tree.encode(unseen, price)
        flags = [(fired != SILENT).astype(int) for fired in events]
        yield tree.decode(events), sum(cross_entropy(own, own) + own.sum() * np.log2(lattice.size) for own in flags)


def by_the_papers_tree(taught, unseen):
    """Leaves of 2 frames by 6 bands under a root of 8 frames. One layer is sent, each event given the one before it."""
    places = np.arange(8 * VOCODER.bands).reshape(8, -1)
    clusters = [
        places[frame : frame + 2, band : band + 6].ravel() for frame in range(0, 8, 2) for band in range(0, 24, 6)
    ]
    blocks = [np.reshape(own, (-1, places.size)).astype(float) for own in (taught[::2], unseen)]
    tree, leakage = fit_tree(blocks[0], clusters, LATTICE, leak=0.3), LATTICE.leakage(0.6)
    events = [tree.encode(own) for own in blocks]
    for width in 4, 8, 16:
        bits = 0
        for known, new in zip(*(own[:, tree.layer(width)].reshape(-1, width // 4).T for own in events), strict=True):
            counts = np.bincount(known[:-1] * 256 + known[1:], minlength=256**2).reshape(256, 256)
            counts = counts + 0.3 * leakage.T @ counts @ leakage + 0.01
            bits += np.log2(counts.sum(1, keepdims=True) / counts)[new[:-1], new[1:]].sum()
        yield tree.decode(events[1][:, tree.layer(width)]).reshape(unseen.shape), bits


def by_a_transform(taught, unseen):
    """Principal components across bands and a DCT across 16 frames, then a scalar quantiser with a dead zone."""
    frames = np.concatenate(taught)
    axes = np.linalg.eigh(frames.T @ frames)[1]
    spectra = [dct((own @ axes).reshape(-1, 16, len(axes)), axis=1, norm="ortho") for own in (frames, unseen)]
    for step in np.geomspace(0.2, 0.025, 8):
        known, new = (np.fix(own / step + 0.37 * np.sign(own)).astype(int) for own in spectra)
        decoded = idct(new * step, axis=1, norm="ortho").reshape(unseen.shape) @ axes.T
        yield decoded, cross_entropy(known.reshape(len(known), -1), new.reshape(len(new), -1))


def quantisers(material, args):
    """All learn from the same voices, and feed the same vocoder. ESTOI is interpolated between the rates they reach."""
    if not args.training:
        return
    taught = [own[:, : VOCODER.bands] for own in sequences(audio_files(args.training), SPEEDS[1::4])]
    clips = material.speech(VOICES, SECONDS, material.draw("low"), NARROW)[:, : 512 * VOCODER.frame]
    heard = [VOCODER.analyse(Samples(clip[None], NARROW), range(512), 0.005) for clip in clips]
    balances = [Balance.of(frames.levels) for frames in heard]
    unseen = np.concatenate([balance.relative(own.levels) for balance, own in zip(balances, heard, strict=True)])
    nothing = [np.full((1, 1), SILENT)]
    beside = sum(
        FRAME_BYTES + len(Packet(b, own.pitches, nothing).to_bytes()) for b, own in zip(balances, heard, strict=True)
    )

    def sounds(decoded):
        for balance, own, relative in zip(balances, heard, np.split(decoded, len(clips)), strict=True):
            parts = own.pitches, balance.levels(relative), phases(own.pitches)
            pitches, levels, cycles = (part[np.clip(np.arange(-MARGIN, 512 + MARGIN), 0, 511)] for part in parts)
            yield VOCODER.synthesise(Frames(pitches, levels), cycles, -MARGIN)

    def products(taught, unseen):
        for span, parts in (4, 2), (4, 4), (2, 4), (2, 6), (2, 12):
            yield from by_layers(
                [(span, tuple(range(0, 25, 24 // parts)))], LATTICE, [3e-3, 1e-3, 2e-4], taught, unseen
            )

    shape = [(span, (*edges[:-1], VOCODER.bands)) for span, edges in SHAPE]
    rivals = {
        "the speech mode's tree": partial(by_layers, shape, LATTICE, np.geomspace(6e-3, 1.5e-4, 8)),
        "flat: 1,024 sites for a frame": partial(by_layers, [(1, (0, 24))], Lattice((32, 32)), [1e-2, 3e-3, 1e-3, 0]),
        "product: the best of 5 shapes": products,
        "the paper's tree, read at one layer": by_the_papers_tree,
        "a transform and a scalar quantiser": by_a_transform,
    }
    heading("ESTOI with each quantiser for the envelope", "quantiser", *(f"{kbps} kbit/s" for kbps in MODES))
    for name, rival in rivals.items():
        points = sorted((bits + 8 * beside, estoi(clips, sounds(decoded))) for decoded, bits in rival(taught, unseen))
        rates, scores = np.transpose(points) / [[len(unseen) * FRAME_S * 1000], [1]]
        best = np.interp(np.log([*MODES]), np.log(rates), np.maximum.accumulate(scores))
        row(
            name,
            *(
                f"{score:.3f}" + f" at {rates[-1]:.1f}" * int(kbps > rates[-1])
                for kbps, score in zip(MODES, best, strict=True)
            ),
        )
    row("not quantised", *[estoi(clips, sounds(unseen))] * len(MODES), digits=3)


def speed(material, args):
    heading("Times faster than real time, for 10 minutes, with start-up", "kHz", "kbit/s", "encoding", "decoding")
    for rate, kbps in (8000, 0.7), (16000, 1.3), (48000, 2.4):
        write("in.wav", material.speech(10, SECONDS, material.draw("speed"), rate).ravel(), rate, "PCM_16", repeats=5)
        lines = f"{BLINDSEP} ace-encode in.wav -f --bitrate {kbps}", f"{BLINDSEP} ace-decode in.ace -f"
        row(rate // 1000, kbps, *(round(600 / seconds) for seconds in race(*lines)))


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--training", type=lambda path: Path(path).resolve(), help="a folder of speech to learn from")
    args = options.parse_args()
    material = Material.chosen(args)
    with scratch():
        for part in versus, words, quantisers, speed:
            if args.only in part.__name__:
                part(material, args)
