"""The codec beside Opus, at the sizes of real files, what a model of one's own gains, and what its tree does.

    python -m benchmarks.codec [--speech DIR] [--music DIR] [--only speech|waveform|music|own|contexts]

Needs opus-tools. Opus's files have no padding or tags, and its size is given, since it may overshoot.
"""

import subprocess
from pathlib import Path

import numpy as np
import soundfile
from pesq import pesq
from pystoi import stoi
from scipy.optimize import nnls

from benchmarks.common.machines import machine
from benchmarks.common.material import RATE, Material, audio_files, load, parser
from benchmarks.common.processes import scratch, write
from benchmarks.common.scores import snr
from benchmarks.common.tables import heading, row
from blindsep import Output, ace_encode, ace_train
from blindsep.codec.model import unpack
from blindsep.codec.symbols import BASES, CLASSES, RATIO_LEAF, RAW_BITS, THRESHOLDS, TOKENS
from blindsep.codec.training import observe
from blindsep.codec.training_set import TrainingClip
from blindsep.dsp.signal import Samples
from blindsep.jobs.ace_models import read_coding_model

SECONDS = 12
MUSIC_RATE = 48000


def ours(clip, rate, kbps, tune, model=None):
    result = ace_encode(clip, rate=rate, bitrate=kbps, tune=tune, model=model)
    assert result.evidence["kbps"] <= kbps
    return result.audio.reshape(clip.shape).astype(float)


def opus(clip, rate, kbps):
    """The decoded clip, and the file's kbit/s."""
    write("in.wav", clip, rate, "PCM_24")
    line = f"opusenc --quiet --bitrate {kbps} --padding 0 --discard-comments in.wav in.opus"
    subprocess.run(f"{line} && opusdec --quiet --float --rate {rate} in.opus out.wav", shell=True, check=True)
    return soundfile.read("out.wav")[0].T, Path("in.opus").stat().st_size / 125 * rate / clip.shape[-1]


def aligned_snr(decoded, clip):
    """At the best delay, to 1/32 of a sample, so that Opus's resampling does not count against it."""
    spectrum, turn = np.fft.rfft(decoded), 2j * np.pi * np.fft.rfftfreq(len(clip))
    correlation = np.fft.irfft(spectrum * np.fft.rfft(clip).conj(), 32 * len(clip))
    lag = max(range(-128, 128), key=correlation.__getitem__) / 32
    return snr(np.fft.irfft(spectrum * np.exp(turn * lag), len(clip)), clip)


def versus(title, clips, rate, tune, rates, scores, digits):
    heading(title, "kbit/s", *(f"{name}, {who}" for name in scores for who in ("ACE", "Opus")), "Opus's kbit/s")
    for kbps in rates:
        figures = []
        for clip in clips:
            mine, (theirs, size) = ours(clip, rate, kbps, tune), opus(clip, rate, max(kbps, 6))
            figures.append([*(score(decoded, clip) for score in scores.values() for decoded in (mine, theirs)), size])
        *means, size = np.mean(figures, 0).tolist()
        row(kbps, *means, f"{size:.1f}", digits=digits)


def speech(material, count):
    scores = {
        "PESQ": lambda heard, clip: pesq(RATE, clip, heard, "wb"),
        "STOI": lambda heard, clip: stoi(clip, heard, RATE),
    }
    clips = material.speech(count, SECONDS, material.draw("codec"))
    versus("Speech, tuned for listening", clips, RATE, "listening", (4, 6, 8, 12, 16, 24), scores, 3)


def waveform(material, count):
    clips = material.speech(count, SECONDS, material.draw("codec"))
    versus("Speech, tuned for the waveform", clips, RATE, "waveform", (6, 16, 24), {"SNR": aligned_snr}, 1)


def music(material, count):
    clips = material.music(min(count, 8), SECONDS, material.draw("codec"), MUSIC_RATE)
    versus("Music in mono, tuned for the waveform", clips, MUSIC_RATE, "waveform", (32, 64), {"SNR": aligned_snr}, 1)
    try:
        from zimtohrli import mos_from_signals
    except ImportError:
        print("\nInstall zimtohrli to score music that is tuned for listening.")
        return
    if material.music_folder:
        pieces = (load(path, MUSIC_RATE)[:, : SECONDS * MUSIC_RATE] for path in audio_files(material.music_folder))
        pairs = [piece * 0.05 / piece.std() for piece in pieces if len(piece) == 2][:count]
    else:
        pairs = [np.array([[1, 0.4], [0.3, 1]]) @ clips[first : first + 2] for first in range(len(clips) - 1)]
    scores = {"Zimtohrli": lambda heard, pair: np.mean([*map(mos_from_signals, pair, heard)])}
    versus("Music in stereo, tuned for listening", pairs, MUSIC_RATE, "listening", (32, 64, 96), scores, 2)


def own(material, count):
    heading("A model trained on 12 s, on the next 6 s: SNR in dB", "material", "kbit/s", "built in", "own")
    rng = material.draw("own")
    keyed = (rng.random((6, 18 * 16)).repeat(RATE // 16, axis=1) < 0.5) * 0.03
    beeps = (keyed * np.sin(2 * np.pi * np.outer(np.arange(500, 3500, 500), np.arange(18 * RATE) / RATE))).sum(0)
    kinds = [
        ("one piece of music", material.music(min(count, 4), 18, rng, MUSIC_RATE), MUSIC_RATE, 32),
        ("a generated machine", [machine(rng, 18) for _ in range(3)], RATE, 16),
        ("keyed tones", [beeps], RATE, 12),
    ]
    for name, clips, rate, kbps in kinds:
        figures = []
        for clip in clips:
            taught, unseen = np.split(clip, [12 * rate])
            ace_train(taught, Output("own.npz", force=True), rate=rate, bitrate=kbps)
            figures.append([snr(ours(unseen, rate, kbps, "waveform", model), unseen) for model in (None, "own.npz")])
        row(name, kbps, *np.mean(figures, 0).tolist(), digits=2)


def contexts(material, count):
    """The same coefficients, with their histograms picked by the tree or by an ordinary context model.

    That takes a weighted sum of the sizes that the tree's leaves see, in quarters of an octave, beside the envelope.
    Half of the clips give the weights and the histograms of both, and the other half are coded.
    """
    heading("Bits for coefficients, beside the tree's", "material", "tune", "kbit/s", "ordinary contexts", "none")
    model, rng, sizes = read_coding_model(None), material.draw("contexts"), np.array([0, *THRESHOLDS])
    talk, tunes = material.speech(2 * count, SECONDS, rng), material.music(min(count, 10), SECONDS, rng, MUSIC_RATE)
    cases = ("speech", talk, RATE, "listening", 8), ("speech", talk, RATE, "waveform", 16)
    for name, clips, rate, tune, kbps in (*cases, ("music", tunes, MUSIC_RATE, "listening", 48)):
        heard = [observe(TrainingClip(Samples(clip[None], rate), kbps), model, tune, 10**6) for clip in clips]
        halves = [
            np.concatenate([one.coefficients for own in half for one in own]) for half in (heard[::2], heard[1::2])
        ]
        record, taught = np.concatenate(halves).astype(int), slice(len(halves[0]))
        odd, tokens = record[:, -2:].T
        around = sizes[record[:, [0, 1, 2, 3, 4, 5, 7, 8, 9, 10, 11]]]
        say = 1 / (8 + around[taught].mean(1))  # or the few largest values would set the weights
        weights = nnls(around[taught] * say[:, None], 32 * BASES[tokens[taught]] * say)[0]
        by_sum = np.round(4 * np.log2(1 + around @ weights)).astype(int) * 16 + record[:, RATIO_LEAF] // 2
        by_tree = np.clip(unpack(model.tables[f"{tune}_tree"]).predict(record[:, :-2].T) // 8, 0, CLASSES - 1)
        totals = []
        for context in by_tree.astype(int), by_sum, 0 * by_sum:
            counts = np.full((context.max() + 1, 2, TOKENS), 0.02)
            np.add.at(counts, (context[taught], odd[taught], tokens[taught]), 1)
            bits = (
                np.log2(counts.sum(2, keepdims=True) / counts)[context, odd, tokens] + RAW_BITS[tokens] + (tokens > 0)
            )
            totals.append(bits[taught.stop :].sum())
        row(name, tune, kbps, *(f"{total / totals[0] - 1:+.1%}" for total in totals[1:]))


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--clips", type=int, default=12)
    args = options.parse_args()
    args.speech, args.music = (folder and folder.resolve() for folder in (args.speech, args.music))
    with scratch():
        for part in (speech, waveform, music, own, contexts):
            if args.only in part.__name__:
                part(Material.chosen(args), args.clips)
