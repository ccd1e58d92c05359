"""`separate --tracks` on a microphone and a call's far end, beside WebRTC's echo canceller.

Parts, for --only: echo, time. Keep the machine idle for the second.
"""

from pathlib import Path

import numpy as np

import blindsep
from benchmarks.common import peers, tables
from benchmarks.common.material import RATE, Material, audio_files, load, parser, resampled
from benchmarks.common.processes import BLINDSEP, peer_line, race, scratch, write
from benchmarks.common.scenes import images_of, taking_turns, with_noise

FRAME = RATE // 20
LOUD = 0.01  # of the loudest frame's power
ECHO_ALONE, VOICE_ALONE = 1 / 30, 1 / 2  # of a frame's power, what the neural canceller leaves at most and at least
LATE_S = 0.15
OPTIONS = {"blindsep": {}, "`--suppress 0`": {"suppress": 0}, "`--denoise`": {"denoise": True}}


def powers(wave):
    return np.mean(wave[: len(wave) // FRAME * FRAME].reshape(-1, FRAME) ** 2, 1)


def echo(_, args):
    """A folder of real calls, whose channels are: microphone, far end, NKF's output, a neural canceller's output."""
    if not args.calls:
        return
    columns = *OPTIONS, "WebRTC", "NKF", "far end's track"
    tables.heading("Echo removed / near voice lost, dB", "call", *columns)
    rows = []
    for path in audio_files(args.calls):
        mic, far, kalman, neural = load(path)
        pair, heard, played, left = np.array([mic, far]), powers(mic), powers(far), powers(neural)
        # There is no truth, so a canceller that is not compared says which frames hold what.
        echo_alone = (played > LOUD / 3 * played.max()) & (left < ECHO_ALONE * heard)
        voice_alone = (heard > LOUD * heard.max()) & (left > VOICE_ALONE * heard)
        ours = [blindsep.separate(pair, rate=RATE, tracks=True, **options).audio for options in OPTIONS.values()]
        outputs = map(powers, (*(tracks[0] for tracks in ours), peers.aec3(pair, RATE)[0], kalman))
        rows.append(
            10 * np.log10([[heard[at].sum() / own[at].sum() for at in (echo_alone, voice_alone)] for own in outputs])
        )
        tables.row(path.stem, *_pairs(rows[-1]), "unchanged" if np.array_equal(ours[0][1], far) else "changed")
    tables.row("mean", *_pairs(np.mean(rows, 0)), "")


def _pairs(drops):
    return (f"{removed:.1f} / {lost:.1f}" for removed, lost in drops)


def time(material, _):
    tables.heading("Seconds, start-up included", "call", "blindsep", "WebRTC", "ratio")
    rng = material.draw("call")
    near, far = taking_turns(material.speech(2, 600, rng), rng)
    late = np.pad(far, (round(LATE_S * RATE), 0))[: len(far)]
    mic = with_noise(images_of([near, late], material.room(0, 2, 1, rng)).sum(0)[0], 45, rng)
    call = np.array([mic, 0.7 * far / np.abs(far).max()])
    for minutes, rate in ((1, RATE), (10, RATE), (10, 48000)):
        with scratch():
            write("in.wav", resampled(call[:, : 60 * minutes * RATE], RATE, rate), rate, "PCM_16")
            ours, theirs = race([BLINDSEP, "separate", "--tracks", "in.wav", "-o", "out.wav", "-f"], peer_line("aec3"))
        tables.row(f"{minutes} min at {rate // 1000} kHz", ours, theirs, f"{theirs / ours:.1f}x", digits=2)


def main():
    options = parser(__doc__)
    options.add_argument("--calls", type=Path, help=echo.__doc__)
    args = options.parse_args()
    for part in (echo, time):
        if args.only in part.__name__:
            part(Material.chosen(args), args)


if __name__ == "__main__":
    main()
