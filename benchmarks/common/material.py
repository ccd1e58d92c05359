"""Speech, music and rooms to measure on: from the user's folders, or else generated."""

import argparse
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr

from blindsep.simulation.layout import Layout

RATE = 16000
LEVEL = 0.05
SAMPLES = Path(__file__).parents[2] / "sample_audio"


def parser(description):
    """With the options that `Material.chosen` reads."""
    options = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    options.add_argument("--speech", type=Path, help="a folder with a file for each talker (default: synthetic voices)")
    options.add_argument("--music", type=Path, help="a folder of music (default: generated notes)")
    options.add_argument(
        "--rooms",
        type=Path,
        nargs="+",
        default=(),
        help="folders, each one room's impulse responses, a file for each position (default: simulated rooms)",
    )
    options.add_argument("--seed", type=int, default=1)
    options.add_argument("--only", default="", help="just the parts whose name holds this text")
    return options


def load(path, rate=RATE):
    audio, own_rate = soundfile.read(path, always_2d=True)
    return resampled(audio.T, own_rate, rate)


def resampled(audio, old, new):
    return audio if old == new else soxr.resample(audio.T, old, new, "VHQ").T


def audio_files(folder):
    return sorted(path for path in Path(folder).iterdir() if path.suffix.lower() in (".wav", ".flac", ".ogg"))


@dataclass(frozen=True)
class Material:
    speech_folder: Path | None = None
    music_folder: Path | None = None
    room_folders: tuple[Path, ...] = ()
    seed: int = 1

    @classmethod
    def chosen(cls, args):
        speech, music = (folder and folder.resolve() for folder in (args.speech, args.music))
        return cls(speech, music, tuple(folder.resolve() for folder in args.rooms), args.seed)

    def draw(self, *label):
        """A generator that depends on the seed and the label alone, so that one row's draws do not move another's."""
        return np.random.default_rng([self.seed, zlib.crc32(repr(label).encode())])

    def speech(self, count, seconds, rng, rate=RATE):
        """Different talkers at one level. A clip that is too short is extended with shuffled pieces of itself."""
        if self.speech_folder:
            return _clips(self.speech_folder, count, seconds, rng, rate)
        voices = sorted(SAMPLES.glob("voice*.wav"))
        first = rng.integers(len(voices))
        # A change of speed makes another voice of each.
        clips = [
            load(voices[(first + index) % len(voices)], rate * rng.uniform(0.82, 1.18))[0] for index in range(count)
        ]
        return np.array([_fitted(np.roll(clip, rng.integers(len(clip))), seconds, rng, rate) for clip in clips])

    def music(self, count, seconds, rng, rate=RATE):
        if self.music_folder:
            return _clips(self.music_folder, count, seconds, rng, rate)
        return np.array([_fitted(_notes(seconds, rng, rate), seconds, rng, rate) for _ in range(count)])

    def room(self, index, sources, mics, rng, rate=RATE):
        """A (microphone, lag) response for each source, from the rooms in turn."""
        rooms = [files for folder in self.room_folders if len(files := audio_files(folder)) >= sources]
        rooms = [files for files in rooms if soundfile.info(files[0]).channels >= mics]
        if not rooms:
            return list(
                Layout.in_a_room(mics, sources, (0.2, 0.35, 0.5)[index % 3], rate, rng).responses.swapaxes(0, 1)
            )
        files = rooms[index % len(rooms)]
        start, step = rng.integers(len(files)), max(1, len(files) // (2 * sources))
        responses = [load(files[(start + source * step) % len(files)], rate) for source in range(sources)]
        responses = [response[np.arange(mics) * len(response) // mics] for response in responses]
        return [response[:, max(0, np.abs(response).argmax(1).min() - 64) :] for response in responses]


def _clips(folder, count, seconds, rng, rate):
    files = audio_files(folder)
    if len(files) < count:
        raise SystemExit(f"{folder} has {len(files)} files, and this needs {count}.")
    chosen = rng.permutation(len(files))[:count]
    return np.array([_fitted(load(files[index], rate).mean(0), seconds, rng, rate) for index in chosen])


def _fitted(clip, seconds, rng, rate):
    pieces, length = [clip], round(seconds * rate)
    while sum(map(len, pieces)) < length:
        piece = np.roll(clip, rng.integers(len(clip)))[: rng.integers(rate, 3 * rate)]
        piece = resampled(piece, rate, rate * rng.uniform(0.95, 1.05))  # an exact repeat would be an echo
        pieces.append(piece * np.minimum(1, 40 * np.bartlett(len(piece))))
    fitted = np.concatenate(pieces)[:length]
    return LEVEL * fitted / fitted.std()


def _notes(seconds, rng, rate):
    """Plucked notes on a steady beat."""
    beat, time = round(rate * rng.uniform(0.2, 0.4)), np.arange(rate) / rate
    music = np.zeros(round(seconds * rate) + rate)
    for start in range(0, len(music) - rate, beat):
        pitch = 110 * 2 ** (rng.choice([0, 2, 4, 7, 9]) / 12 + rng.integers(3))
        for harmonic in range(1, min(12, int(rate / 2 / pitch))):
            wave = np.sin(2 * np.pi * pitch * harmonic * time + rng.uniform(0, 7))
            music[start : start + rate] += wave * np.exp(-(4 + harmonic) * time) * np.minimum(1, 300 * time) / harmonic
    return music
