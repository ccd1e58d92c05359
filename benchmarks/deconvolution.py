"""How well `deconvolve` removes echoes and reverberation, beside a cepstral comb filter and nara_wpe.

The parts are echoes, dry, tools, changes, rooms, dereverb and paper. Scores are SI-SDR in dB.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import soundfile

import blindsep
from benchmarks.common import peers, scenes
from benchmarks.common.material import RATE, Material, load, parser
from benchmarks.common.scenes import echoed
from benchmarks.common.scores import matched_si_sdr, si_sdr, snr
from benchmarks.common.tables import heading, row
from benchmarks.paper_filters import paper

CLIPS, SECONDS = 6, 12
EARLY = RATE // 20


def deconvolved(audio, **options):
    return blindsep.deconvolve(audio.astype(np.float32), rate=RATE, **options).audio.astype(float)


def compare(material, title, cases):
    """Each case turns a dry clip and a generator into what is heard, or into that and its own truth."""
    heading(title, "case", "input", "cepstral comb", "blindsep", "worst clip")
    for name, make in cases.items():
        rng, scores = material.draw(name), []
        for dry in (material.music if "music" in name else material.speech)(CLIPS, SECONDS, rng):
            made = make(dry, rng)
            heard, truth = made if isinstance(made, tuple) else (made, dry)
            results = heard, peers.cepstrum(heard[None], RATE)[0], deconvolved(heard)[0]
            scores.append([si_sdr(result, truth) for result in results])
        row(name, *np.mean(scores, 0), np.min(scores, 0)[-1])


def one(low_ms, high_ms, gain, **kind):
    return lambda dry, rng: echoed(dry, {rng.uniform(low_ms, high_ms): gain}, **kind)


def four(dry, rng):
    return echoed(dry, dict(zip(rng.uniform(20, 500, 4), (0.35, -0.25, 0.2, 0.15), strict=True)))


def noisy(make):
    return lambda dry, rng: scenes.with_noise(make(dry, rng), 30, rng)


def echoes(material):
    cases = {
        "6.25 ms, gain 0.8": one(6.25, 6.25, 0.8),
        "2.5 to 15 ms, gain 0.4": one(2.5, 15, 0.4),
        "20 to 60 ms, gain 0.6": one(20, 60, 0.6),
        "300 to 900 ms, gain 0.6": one(300, 900, 0.6),
        "1 to 2 s, gain 0.5": one(1000, 2000, 0.5),
        "four echoes": four,
        "repeating": one(80, 300, 0.6, repeating=True),
        "muffled above 1.5 kHz": one(80, 300, 0.7, cutoff_hz=1500),
        "louder than the voice, gain 1.4": one(40, 200, 1.4),
        "in music": one(150, 400, 0.5),
        "cut from a longer recording": lambda dry, rng: (one(80, 300, 0.5)(dry, rng)[2 * RATE :], dry[2 * RATE :]),
        "6.25 ms, noise 30 dB down": noisy(one(6.25, 6.25, 0.8)),
        "four echoes, noise 30 dB down": noisy(four),
    }
    compare(material, "Echoes", cases)


def dry(material):
    heading("Recordings with nothing added", "material", "clips", "unchanged", "worst SNR")
    for name, source in (("speech", material.speech), ("music", material.music)):
        for seconds in (3, 12):
            clips = source(10, seconds, material.draw(name, seconds)).astype(np.float32)
            results = [deconvolved(clip)[0] for clip in clips]
            unchanged = sum(map(np.array_equal, results, clips))
            row(f"{name}, {seconds} s", len(clips), unchanged, min(map(snr, results, clips)))


def through(command, ending="wav"):
    """A clip after a program, whose words IN and OUT stand for files, and the clip at that length."""

    def run(audio, _rng=None):
        with tempfile.TemporaryDirectory() as folder:
            files = {"IN": Path(folder, "in.wav"), "OUT": Path(folder, f"out.{ending}")}
            soundfile.write(files["IN"], audio / np.abs(audio).max() / 3, RATE, "PCM_16")
            subprocess.run([files.get(word, word) for word in command.split()], check=True, capture_output=True)
            heard = load(files["OUT"])[0]
        return heard, np.pad(audio, (0, len(heard)))[: len(heard)]

    return run


def echoed_then(codec):
    return lambda dry, rng: codec(one(80, 300, 0.6)(dry, rng))[0][: len(dry)]


def tools(material):
    """Needs sox and ffmpeg. After a codec, the truth is still the clip that never went through it."""
    mp3 = through("ffmpeg -i IN -b:a 48k OUT", "mp3")
    opus = through("ffmpeg -i IN -c:a libopus -b:a 32k OUT", "opus")
    cases = {
        "sox echo": through("sox IN OUT echo 0.8 0.9 180 0.4"),
        "sox echo, two delays": through("sox IN OUT echo 0.8 0.9 1000 0.3 1800 0.25"),
        "sox echos": through("sox IN OUT echos 0.8 0.7 400 0.25 630 0.3"),
        "ffmpeg aecho, its defaults": through("ffmpeg -i IN -af aecho OUT"),
        "ffmpeg aecho, three delays": through("ffmpeg -i IN -af aecho=0.8:0.9:40|90|210:0.4|0.3|0.2 OUT"),
        "then MP3 at 48 kbit/s": echoed_then(mp3),
        "MP3 with no echo": mp3,
        "then Opus at 32 kbit/s": echoed_then(opus),
        "Opus with no echo": opus,
        "through a loudspeaker in a room": lambda dry, rng: dry + from_loudspeaker(material, dry, rng),
    }
    compare(material, "Echoes from other programs", cases)


def from_loudspeaker(material, dry, rng):
    """A call's echo: the far end plays the voice into a room, whose first 60 ms its microphone sends back."""
    response = material.room(rng.integers(3), 1, 1, rng)[0][:, : 60 * RATE // 1000]
    back = scenes.images_of(dry[None], [response])[0, 0]
    return echoed(back, {rng.uniform(150, 400): 0.3 * dry.std() / back.std()}) - back


def changes(material):
    def in_parts(*parts):
        """Each part is (start, stop) as shares of the clip, and has an echo of its own."""

        def make(dry, rng):
            share, heard = np.arange(len(dry)) / len(dry), dry.copy()
            for start, stop in parts:
                heard += (one(80, 400, 0.5)(dry, rng) - dry) * ((start <= share) & (share < stop))
            return heard

        return make

    cases = {
        "in the second half only": in_parts((0.5, 1)),
        "in the middle third only": in_parts((1 / 3, 2 / 3)),
        "the delay changes at 40%": in_parts((0, 0.4), (0.4, 1)),
    }
    compare(material, "Echoes that change", cases)


def early_part(response):
    """The first 50 ms at the first microphone."""
    return response[:1] * (np.arange(response.shape[1]) < np.abs(response[0]).argmax() + EARLY)


def early_and_whole(sources, responses, rng):
    """Each source with the early part of its room, and the recording."""
    early = scenes.images_of(sources, [early_part(response) for response in responses])[:, 0]
    return early, scenes.with_noise(scenes.images_of(sources, responses).sum(0), 45, rng)


def rooms(material):
    from pesq import pesq

    columns = [f"{score}: {name}" for score in ("SI-SDR", "PESQ") for name in ("input", "nara_wpe", "blindsep")]
    heading("Rooms", "microphones", *columns)
    for mics, taps in ((1, 40), (2, 25), (8, 8)):
        scores = []
        for index in range(CLIPS):
            rng = material.draw("room", index)
            (truth,), heard = early_and_whole(material.speech(1, SECONDS, rng), material.room(index, 1, mics, rng), rng)
            results = heard[0], peers.wpe(1024, taps, 4, heard, RATE)[0], deconvolved(heard)[0]
            scores.append([si_sdr(r, truth) for r in results] + [pesq(RATE, truth, r, "wb") for r in results])
        row(mics, *np.mean(scores, 0), digits=2)


def dereverb(material):
    heading("Separating and drying", "talkers, microphones", "input", "nara_wpe, then ILRMA", "separate", "--dereverb")
    for count, mics, taps in ((2, 2, 20), (3, 3, 14)):
        scores = []
        for index in range(CLIPS):
            rng = material.draw("dereverb", index)
            sources, responses = material.speech(count, SECONDS, rng), material.room(index, count, mics, rng)
            truth, heard = early_and_whole(sources, responses, rng)
            drier = peers.wpe(1024, taps, 4, heard, RATE)
            theirs = max(matched_si_sdr(peers.run(f"ilrma-{ms}", drier, RATE, count), truth) for ms in (256, 512))
            ours = (blindsep.separate(heard, rate=RATE, reference=1, dereverb=wanted).audio for wanted in (False, True))
            scores.append(
                [matched_si_sdr(heard[[0] * count], truth), theirs, *(matched_si_sdr(o, truth) for o in ours)]
            )
        row(f"{count}, {mics}", *np.mean(scores, 0))


def main():
    options = parser(__doc__)
    options.add_argument("--picture", type=Path, help="draw the paper's filters into this PNG or SVG file")
    args = options.parse_args()
    material = Material.chosen(args)
    for part in (echoes, dry, tools, changes, rooms, dereverb):
        if args.only in part.__name__:
            part(material)
    if args.only in "paper":
        paper(material, args.picture)


if __name__ == "__main__":
    main()
