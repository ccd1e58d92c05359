"""`sync` beside audio-offset-finder: whole-process time, peak memory and error. Keep the machine idle.

The peer pins NumPy 1 but runs on 2, so install it with `pip install --no-deps audio-offset-finder`. It needs ffmpeg.
"""

import json
from pathlib import Path

from benchmarks.common import tables
from benchmarks.common.material import RATE, Material, parser, resampled
from benchmarks.common.processes import BLINDSEP, scratch, seconds_and_megabytes, wall_seconds, write
from benchmarks.common.scenes import round_a_table, taking_turns

FINDER = f"{Path(BLINDSEP).with_name('audio-offset-finder')} --find-offset-of b.wav --within a.wav"
FILE_RATE, LATE_S, DRIFT, TRIM_S = 48000, 12.345, 50e-6, 120


def ours(said):
    return said["recorders"][1]["offset_s"], said["recorders"][1]["drift_ppm"] / 1e6


def theirs(said):
    return said["time_offset"], 0


PROGRAMS = {
    "`blindsep sync`": (f"{BLINDSEP} sync a.wav b.wav -f", ours),
    "audio-offset-finder": (FINDER, theirs),
    f"the same with `--trim {TRIM_S}`": (f"{FINDER} --trim {TRIM_S}", theirs),
}


def main():
    material = Material.chosen(parser(__doc__).parse_args())
    columns = "minutes", "program", "seconds", "MB", "error at the start, ms", "at the end"
    tables.heading("Two mono files at 48 kHz and 16 bits", *columns)
    for minutes in (6, 60):
        rng = material.draw("sync")
        first, second = round_a_table(taking_turns(material.speech(2, 60 * minutes, rng), rng), rng).mix
        with scratch():
            write("a.wav", resampled(first, RATE, FILE_RATE), FILE_RATE, "PCM_16")
            write(
                "b.wav", resampled(second[round(LATE_S * RATE) :], RATE, FILE_RATE * (1 + DRIFT)), FILE_RATE, "PCM_16"
            )
            wall_seconds(f"{FINDER} --trim 30")  # its first run compiles librosa's kernels
            for name, (line, clock_in) in PROGRAMS.items():
                seconds, megabytes = seconds_and_megabytes(["sh", "-c", f"{line} --json > said.json"])
                offset_s, drift = clock_in(json.loads(Path("said.json").read_text()))
                errors = (offset_s - LATE_S + (DRIFT - drift) * at_s for at_s in (0, 60 * minutes - LATE_S))
                tables.row(minutes, name, seconds, round(megabytes), *(1000.0 * abs(error) for error in errors))


if __name__ == "__main__":
    main()
