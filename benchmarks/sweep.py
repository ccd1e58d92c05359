"""Times every command over lengths, channel counts and rates, and ranks the runs by their cost for each sample.

It is a way to find what to profile next. Start-up, measured on its own, is taken off the cost.
"""

import sys
from functools import cache

import numpy as np

from benchmarks.common import tables
from benchmarks.common.material import RATE, Material, parser, resampled
from benchmarks.common.processes import BLINDSEP, race, scratch, seconds_and_megabytes, write
from benchmarks.common.scenes import by_matrix, echoed, in_room
from benchmarks.common.talk import talk

MADE_S = 30  # longer inputs repeat this
SHAPES = {  # seconds, channels, rate
    "short": (5, 2, 16000),
    "short-wide": (5, 16, 96000),
    "telephone": (60, 1, 8000),
    "fast": (60, 2, 96000),
    "four": (60, 4, 44100),
    "wide": (60, 16, 16000),
    "hour": (3600, 2, 16000),
}
SCRIPT = 'import blindsep, soundfile; x, rate = soundfile.read("room.wav"); blindsep.separate(x.T, rate=rate).audio'
API = f"{sys.executable} -c '{SCRIPT}'"
# What each line needs at least in channels, and the line. Later lines read what earlier ones wrote.
LINES = [
    (1, "blindsep info matrix.wav"),
    (1, "blindsep mix matrix.wav -o out.wav --echo 100:0.5 --snr 30"),
    (1, "blindsep mix matrix.wav --mics 2 -o out.flac"),
    (1, "blindsep score out.wav --truth matrix.wav"),
    (2, "blindsep separate matrix.wav -o out.wav"),
    (2, "blindsep separate matrix.wav -o out.wav --method infomax"),
    (2, "blindsep separate room.wav -o out.wav --save-model m.npz"),
    (2, "blindsep apply m.npz room.wav -o out.wav"),
    (2, "cat room.wav | blindsep separate - > out.wav"),
    (2, "blindsep separate --each room.wav matrix.wav -o batch"),
    (2, API),
    (2, "blindsep separate room.wav -o out.wav --sources 3"),
    (2, "blindsep separate room.wav -o out.wav --dereverb"),
    (2, "blindsep separate room.wav -o out.wav --report r.html"),
    (2, "blindsep separate meeting.wav -o out.wav --turns turns.rttm"),
    (2, "blindsep separate podcast.wav -o out.wav --tracks"),
    (2, "blindsep separate podcast.wav -o out.wav --tracks --denoise"),
    (2, "blindsep separate podcast.wav -o out.wav --tracks --live"),
    (1, "blindsep sync meeting.wav late.wav -o synced"),
    (1, "blindsep deconvolve echo.wav -o out.wav"),
    (1, "blindsep deconvolve room.wav -o out.wav"),
    (1, "blindsep deconvolve room.wav -o out.wav --denoise"),
    (1, "blindsep deconvolve echo.wav -o out.wav --method infomax"),
    (1, "blindsep ace-encode room.wav -o out.ace --tune waveform"),
    (1, "blindsep ace-encode room.wav -o out.ace"),
    (1, "blindsep ace-decode out.ace -o out.wav"),
    (1, "blindsep ace-train room.wav -o normal.npz --for scoring"),
    (1, "blindsep ace-score echo.wav --model normal.npz"),
]


@cache
def scenes_of(material, channels):
    rng = material.draw("sweep", channels)
    talkers = material.speech(min(channels, 8), MADE_S, rng)
    meeting, tracks = talk(material, 0, 3, channels, MADE_S).mix, min(channels, 8)
    return {
        "matrix.wav": by_matrix(talkers, channels, rng).mix,
        "room.wav": in_room(talkers[:2], material.room(1, len(talkers[:2]), channels, rng), rng).mix,
        "echo.wav": echoed(talkers[0] * np.linspace(1, 0.5, channels)[:, None], {120: 0.5}),
        "meeting.wav": meeting,
        "late.wav": np.roll(meeting, -RATE, 1),
        "podcast.wav": talk(material, 0, tracks, tracks, MADE_S, 0.2).mix,
    }


def cost_of(line):
    """Seconds and megabytes, or None for a line that refuses this input."""
    forced = line if line == API else line.replace("blindsep ", f"{BLINDSEP} ") + " -f" * (" -o " in line)
    try:
        return seconds_and_megabytes(["sh", "-c", forced])
    except SystemExit as failure:
        print(failure, file=sys.stderr)
        return None


def main():
    options = parser(__doc__)
    options.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    args = options.parse_args()
    material, runs = Material.chosen(args), []
    (start_up,) = race([sys.executable, "-c", "import blindsep.jobs.separate"])
    for seconds, channels, rate in (SHAPES[name] for name in args.shapes):
        with scratch():
            for name, audio in scenes_of(material, channels).items():
                audio = resampled(audio[:, : seconds * RATE], RATE, rate)
                write(name, audio, rate, "PCM_24", repeats=max(1, seconds // MADE_S))
            for least, line in LINES:
                if channels >= least and args.only in line and (cost := cost_of(line)):
                    wall, megabytes = cost
                    name = "`blindsep.separate(array)`" if line == API else f"`{line}`"
                    each = round((wall - start_up) / (seconds * channels * rate) * 1e9)
                    shape = f"{seconds} s, {channels} x {rate / 1000:g} kHz"
                    runs.append((seconds >= MADE_S, each, name, shape, wall, round(megabytes)))
    tables.heading("Dearest first; short clips last", "ns for each sample", "run", "input", "seconds", "MB")
    for _, *cells in sorted(runs, reverse=True):
        tables.row(*cells, digits=2)


if __name__ == "__main__":
    main()
