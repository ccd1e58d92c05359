"""`--live` on a pipe that is fed in real time, at 48 kHz. Keep the machine idle. Linux only."""

import subprocess
import threading
import time
from pathlib import Path

import numpy as np

import blindsep
from benchmarks.common import tables
from benchmarks.common.material import RATE, Material, parser, resampled
from benchmarks.common.processes import BLINDSEP
from benchmarks.common.scenes import Scene, echoed, images_of, round_a_table, taking_turns, with_noise
from benchmarks.common.scores import si_sdr
from blindsep.dsp.signal import Samples
from blindsep.io.pcm import ENCODINGS
from blindsep.io.wav import make_header
from blindsep.models.taps import Taps
from blindsep.pipeline.separation.live import LOOKAHEAD_S
from blindsep.simulation.layout import Layout
from blindsep.simulation.sway import swaying

LIVE_RATE, BLOCK, SECONDS, SETTLED_S = 48000, 480, 40, 10
ENCODING = ENCODINGS["float"]
TICKS = 100


def paced(command, audio, *options):
    """The output; how late each part of it came, in seconds; CPU seconds; and peak MB halfway and at the end."""
    header = make_header(LIVE_RATE, len(audio), ENCODING, None)
    process = subprocess.Popen(
        [BLINDSEP, command, "--live", "-", "-q", *options], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    )
    process.stdin.write(header)
    time.sleep(1)  # as a recorder's pipe would, it fills no faster than real time once the program is up
    start, usage, data, lateness = time.perf_counter(), [], bytearray(), []

    def feed():
        for first in range(0, audio.shape[1], BLOCK):
            time.sleep(max(0, start + (first + BLOCK) / LIVE_RATE - time.perf_counter()))
            process.stdin.write(ENCODING.encode(audio[:, first : first + BLOCK]))
            if first + BLOCK in (audio.shape[1] // 2, audio.shape[1]):
                usage.append(_usage(process.pid))
        process.stdin.close()

    feeder = threading.Thread(target=feed)
    feeder.start()
    while chunk := process.stdout.read(2**16):
        lateness.append(time.perf_counter() - start - max(0, len(data) - len(header)) / (4 * len(audio) * LIVE_RATE))
        data += chunk
    feeder.join()
    process.wait()
    return (
        ENCODING.decode(bytes(data[len(header) :]), len(audio)),
        lateness[1:],
        usage[1][0],
        [peak for _, peak in usage],
    )


def _usage(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().split()
    peak = Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]
    return (int(fields[13]) + int(fields[14])) / TICKS, round(int(peak) / 1024)


def scenes(material):
    rng = material.draw("live")
    talkers = material.speech(2, SECONDS, rng)
    images, dry = images_of(talkers, material.room(0, 2, 2, rng)), talkers[0] * [[1], [0.8]]
    response = material.room(1, 1, 2, rng)[0]
    early = response * (np.arange(response.shape[1]) < np.abs(response[0]).argmax() + RATE // 20)
    wet, nearly_dry = (images_of(talkers[:1], [each])[0] for each in (response, early))
    return [
        ("separate", "a podcast", round_a_table(talkers, rng)),
        ("separate", "an array in a room", Scene(with_noise(images.sum(0), 50, rng), images)),
        ("deconvolve", "an echo", Scene(echoed(dry, {120: 0.5}), dry)),
        ("deconvolve", "a room", Scene(with_noise(wet, 45, rng), nearly_dry)),
    ]


def quality(audio, truth, from_s=SETTLED_S):
    """Each output is scored against the source, at any microphone, that it is most like."""
    late = slice(from_s * LIVE_RATE, None)
    return float(np.mean([max(si_sdr(output[late], image[late]) for image in truth) for output in audio]))


def tracks(material):
    """People who take turns and sway by 2 cm, each 20 cm from a microphone."""
    columns = "delay: median ms", "worst ms", "share of a core", "SI-SDR: input", "live", "offline"
    tables.heading(f"`--tracks`, {SECONDS} s; SI-SDR in dB from the start", "people", *columns)
    for people in (2, 3):
        rng = material.draw(f"live tracks {people}")
        voices = taking_turns(material.speech(people, SECONDS, rng), rng)
        layout = Layout.in_a_room(people, people, 0.3, RATE, rng, 0.2)
        each = zip(voices, layout.responses.swapaxes(0, 1), layout.offsets, strict=True)
        images = np.array([swaying(Samples(voice[None], RATE), *place, 0.02, rng).whole() for voice, *place in each])
        mix = with_noise(images.sum(0), 45, rng)
        truth = mix - images.sum(0) + np.einsum("iit->it", images)
        mix, truth = (resampled(audio, RATE, LIVE_RATE) for audio in (mix, truth))
        output, lateness, cpu_s, _ = paced("separate", mix, "--tracks")
        heard = mix, output, blindsep.separate(mix, rate=LIVE_RATE, tracks=True).audio
        delays = (round(1000 * figure(lateness)) for figure in (np.median, np.max))
        tables.row(people, *delays, f"{cpu_s / SECONDS:.0%}", *(quality(audio, truth, 0) for audio in heard))


def refits(material):
    columns = (
        "delay: median ms",
        "worst ms",
        "share of a core",
        "MB halfway, at the end",
        "SI-SDR: input",
        "live",
        f"offline, {1000 * LOOKAHEAD_S:.0f} ms ahead",
        "offline",
    )
    tables.heading(f"{SECONDS} s; SI-SDR in dB from {SETTLED_S} s on", "job", *columns)
    for command, name, scene in scenes(material):
        mix, truth = (
            resampled(audio.reshape(-1, audio.shape[-1]), RATE, LIVE_RATE) for audio in (scene.mix, scene.truth)
        )
        output, lateness, cpu_s, peaks = paced(command, mix)
        offline = getattr(blindsep, command)(mix, rate=LIVE_RATE)
        linear = offline.fit.model.linear_stage()
        cut = Taps.imitating(linear, LIVE_RATE, round(LOOKAHEAD_S * LIVE_RATE), linear.reach)
        delays = (round(1000 * figure(lateness)) for figure in (np.median, np.max))
        heard = mix, output, cut.applied_to(Samples(mix, LIVE_RATE)).whole(), offline.audio
        scores = (quality(audio, truth) for audio in heard)
        tables.row(f"`{command}`, {name}", *delays, f"{cpu_s / SECONDS:.0%}", f"{peaks[0]}, {peaks[1]}", *scores)


def main():
    chosen = parser(__doc__).parse_args()
    material = Material.chosen(chosen)
    for part in (tracks, refits):
        if chosen.only in part.__name__:
            part(material)


if __name__ == "__main__":
    main()
