"""`separate` on one recorder among people who take turns and sway by 2 cm, and on people who all talk at once.

Parts, for --only: words, peers, recordings, time. Keep the machine idle for the last.
"""

import subprocess
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

import blindsep
from benchmarks.common import peers, tables
from benchmarks.common.material import RATE, Material, load, parser
from benchmarks.common.processes import BLINDSEP, peer_line, race, scratch, write
from benchmarks.common.scenes import recorded_live
from benchmarks.common.scores import FLOOR_DB, matched_si_sdr, si_sdr
from benchmarks.common.talk import talk
from benchmarks.common.words import error_rate, transcript_of_turns

SEATINGS = (4, 2), (4, 4)  # people, microphones
SCENES, SECONDS, SHORT_S = 2, 60, 24
PEERS = {"cACGMM": "cacgmm-256", "FastMNMF2": "fastmnmf2-256"}


def separated(scene, **options):
    """The result, the output of each person who has one, and the mean SI-SDR at the outputs' microphones."""
    result = blindsep.separate(scene.mix, rate=RATE, **options)
    outputs = list(zip(result.audio, result.evidence["microphones"], strict=True))
    table = np.array([[si_sdr(output, image[mic - 1]) for output, mic in outputs] for image in scene.images])
    owned = dict(zip(*linear_sum_assignment(table, maximize=True), strict=True))
    return result, owned, np.mean([table[k, owned[k]] if k in owned else FLOOR_DB for k in range(len(table))])


def unseparated(mix, truths):
    return np.mean([si_sdr(mix[0], truth) for truth in truths])


def words(material, _):
    columns = "mixture, true turns", "outputs, true turns", "outputs, their own turns", "each alone", "words"
    tables.heading(
        "Words that Whisper hears otherwise than in the dry voice", "people", "microphones", "found", *columns
    )
    for people, mics in SEATINGS:
        rows, counts = [], []
        for scene in (talk(material, index, people, mics, SECONDS) for index in range(SCENES)):
            result, owned, _ = separated(scene)
            counts.append(str(len(result.audio)))
            for k, turns in enumerate(scene.turns):
                alone = scene.images[k, 0] + scene.mix[0] - scene.images[:, 0].sum(0)
                output, number = (result.audio[owned[k]], owned[k] + 1) if k in owned else (None, None)
                found = [(t["start_s"], t["end_s"]) for t in result.evidence["turns"] if t["source"] == number]
                cuts = (scene.mix[0], turns), (output, turns if number else []), (output, found), (alone, turns)
                rows.append([transcript_of_turns(*cut) for cut in ((scene.dry[k], turns), *cuts)])
        truths, *heard = zip(*rows, strict=True)
        rates = (error_rate(each, truths) for each in heard)
        tables.row(people, mics, ", ".join(counts), *rates, sum(map(len, truths)))


def beside_peers(material, _):
    tables.heading("SI-SDR, dB", "people", "microphones", "found", "mixture", "blindsep", "with `--sources`", *PEERS)
    for people, mics in SEATINGS:
        rows, counts = [], []
        for scene in (talk(material, index, people, mics, SHORT_S) for index in range(SCENES)):
            (result, _, ours), truths = separated(scene), scene.images[:, 0]
            theirs = (matched_si_sdr(peers.run(name, scene.mix, RATE, people), truths) for name in PEERS.values())
            rows.append([unseparated(scene.mix, truths), ours, separated(scene, sources=people)[2], *theirs])
            counts.append(str(len(result.audio)))
        tables.row(people, mics, ", ".join(counts), *np.mean(rows, 0))


def recordings(_, args):
    """Folders that hold mix.* and each source's image*.*, as the SiSEC campaigns publish them."""
    programs = {"blindsep": [BLINDSEP, "separate"], "`--suppress 0`": [BLINDSEP, "separate", "--suppress", "0"]}
    if args.released:  # -I, or PYTHONPATH could give it this checkout's code
        programs["earlier release"] = [args.released.with_name("python"), "-I", args.released, "separate"]
    if args.recordings:
        tables.heading("SI-SDR at the first microphone, dB", "recording", "found unaided", "mixture", *programs, *PEERS)
    for folder in args.recordings:
        scene, ours = recorded_live(folder), []
        with scratch():
            write("in.wav", scene.mix, RATE)
            for line in programs.values():
                told = ["--sources", str(len(scene.truth)), "--reference", "1"]
                subprocess.run([*line, "in.wav", "-o", "out.wav", "-fq", *told], check=True)
                ours.append(load("out.wav"))
        theirs = [peers.run(name, scene.mix, RATE, len(scene.truth)) for name in PEERS.values()]
        scores = (matched_si_sdr(outputs, scene.truth) for outputs in ours + theirs)
        found = blindsep.separate(scene.mix, rate=RATE).evidence["sources"]
        tables.row(folder.name, found, unseparated(scene.mix, scene.truth), *scores)


def time(material, _):
    tables.heading(f"Seconds for {SHORT_S} s, start-up included", "people", "microphones", "blindsep", *PEERS)
    for people, mics in SEATINGS:
        with scratch():
            write("in.wav", talk(material, 0, people, mics, SHORT_S).mix, RATE)
            ours = race([BLINDSEP, "separate", "in.wav", "-o", "out.wav", "-f"])
            tables.row(people, mics, *ours, *race(*(peer_line(name, people) for name in PEERS.values()), rounds=1))


def main():
    options = parser(__doc__)
    options.add_argument("--recordings", type=Path, nargs="+", default=(), help=recordings.__doc__)
    options.add_argument("--released", type=lambda name: Path(name).resolve(), help="the `blindsep` of another venv")
    args = options.parse_args()
    for part in (words, beside_peers, recordings, time):
        if args.only in part.__name__:
            part(Material.chosen(args), args)


if __name__ == "__main__":
    main()
