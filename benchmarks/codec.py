"""The codec beside Opus, at the sizes of real files, and what a model of one's own gains.

    python -m benchmarks.codec [--speech DIR] [--music DIR] [--only speech|waveform|music|own]

Needs opus-tools. Opus's files have no padding or tags, and its size is given, since it may overshoot.
"""

import subprocess
from pathlib import Path

import numpy as np
import soundfile
from pesq import pesq
from pystoi import stoi

from benchmarks.common.machines import machine
from benchmarks.common.material import RATE, Material, audio_files, load, parser
from benchmarks.common.processes import scratch, write
from benchmarks.common.scores import snr
from benchmarks.common.tables import heading, row
from blindsep import Output, ace_encode, ace_train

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


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--clips", type=int, default=12)
    args = options.parse_args()
    args.speech, args.music = (folder and folder.resolve() for folder in (args.speech, args.music))
    with scratch():
        for part in (speech, waveform, music, own):
            if args.only in part.__name__:
                part(Material.chosen(args), args.clips)
