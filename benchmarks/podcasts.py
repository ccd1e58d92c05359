"""`separate --tracks` on people who sway by 2 cm, each 20 cm from a microphone, with and without the suppressor.

Parts, for --only: quality, words.
"""

from functools import cache

import numpy as np
from pesq import pesq

import blindsep
from benchmarks.common import peers, tables
from benchmarks.common.material import RATE, Material, parser
from benchmarks.common.scores import si_sdr
from benchmarks.common.talk import talk
from benchmarks.common.words import error_rate, transcript_of_turns

PEOPLE, SCENES, SECONDS, CLOSE_M = (2, 3), 3, 60, 0.2
VERSIONS = "the tracks", "automixer", "`--suppress 0`", "default", "no bleed"


@cache
def podcast(material, index, people):
    """The scene, each voice at its own microphone, the tracks in each of VERSIONS, and the default's estimates."""
    scene = talk(material, index, people, people, SECONDS, CLOSE_M)
    own = np.einsum("iit->it", scene.images)
    linear, default = (blindsep.separate(scene.mix, rate=RATE, tracks=True, suppress=limit) for limit in (0, None))
    unbled = own + scene.mix - scene.images.sum(0)
    versions = scene.mix, peers.automixer(scene.mix, RATE), linear.audio, default.audio, unbled
    return scene, own, versions, default.evidence["quality_db"]


def _scores(material, people, measure, with_tone=False):
    """(track, version), over all scenes. The truth is the voice at its microphone, with or without the room's tone."""
    return np.array(
        [
            [measure(tracks[k], (versions[-1] if with_tone else own)[k]) for tracks in versions]
            for _, own, versions, _ in (podcast(material, index, people) for index in range(SCENES))
            for k in range(people)
        ]
    )


def quality(material):
    tables.heading("SI-SDR, dB", "people", *VERSIONS, "default, worst track", "worst error of the estimate")
    for people in PEOPLE:
        scores = _scores(material, people, si_sdr)
        before, after = scores[:, 0], scores[:, VERSIONS.index("default")]
        errors = np.ravel([podcast(material, index, people)[3] for index in range(SCENES)]) - (after - before)
        tables.row(people, *scores.mean(0), after.min(), f"{max(errors, key=abs):+.1f}")
    tables.heading("Wide-band PESQ", "people", "against", *VERSIONS)
    for people in PEOPLE:
        for truth, with_tone in (("the voice", False), ("the voice and the room's tone", True)):
            scores = _scores(material, people, lambda track, own: pesq(RATE, own, track, "wb"), with_tone)
            tables.row(people, truth, *scores.mean(0), digits=2)


def words(material):
    tables.heading("Words that Whisper hears otherwise than in the dry voice", "people", *VERSIONS, "words")
    for people in PEOPLE:
        rows = []
        for scene, _, versions, _ in (podcast(material, index, people) for index in range(SCENES)):
            for k, turns in enumerate(scene.turns):
                rows.append([transcript_of_turns(tracks[k], turns) for tracks in (scene.dry, *versions)])
        truths, *heard = zip(*rows, strict=True)
        tables.row(people, *(error_rate(each, truths) for each in heard), sum(map(len, truths)))


def main():
    args = parser(__doc__).parse_args()
    for part in (quality, words):
        if args.only in part.__name__:
            part(Material.chosen(args))


if __name__ == "__main__":
    main()
