"""Lines up the files of separate recorders, and changes nothing else."""

from blindsep.alignment.clock import Clock
from blindsep.alignment.placement import place_all
from blindsep.alignment.retiming import Retiming
from blindsep.dsp.resample import resampled
from blindsep.dsp.signal import Stack
from blindsep.errors import InputError
from blindsep.io.formats import lossless_ending
from blindsep.io.inputs import PathLike
from blindsep.io.recording import Audio, files_of_recording, open_recording, paths_of
from blindsep.io.writer import Track
from blindsep.jobs.delivery import Delivery
from blindsep.jobs.result import Output, Result, as_output
from blindsep.jobs.threads import one_blas_thread
from blindsep.jobs.timeline import clock_facts, describe_clock, left_out_s
from blindsep.jobs.tracks import find_tracks
from blindsep.words import and_list

NOTABLE_S = 5e-4  # less would be printed as 0.000 s


@one_blas_thread()
def sync(
    audio: Audio, output: Output | PathLike | None = None, *, rate: int | None = None, keep_all: bool = False
) -> Result:
    """Puts each file or array on the first one's timeline. With `keep_all` that starts with the earliest of them."""
    audio = files_of_recording(audio)
    recording = open_recording(audio, rate)
    files = recording.files
    if len(files) < 2:
        raise InputError(f"{recording.name} is one recording, whose channels are in step. Name two or more files.")
    paths, output = paths_of(audio), as_output(output)
    names = [origin.name for origin in find_tracks(recording, paths, range(recording.channels))]
    endings = [
        lossless_ending(path, output.format or file.encoding.name, file.channels)
        for path, streams in zip(paths, recording.streams, strict=False)
        for file in streams
    ]
    delivery = Delivery("sync", output, paths, names, endings=endings)
    found = place_all(files)
    clocks = [clock for clock in found if clock]
    if lost := [file.name for file, clock in zip(files, found, strict=True) if not clock]:
        placed = [file.name for file, clock in zip(files, found, strict=True) if clock]
        raise InputError(
            f"Cannot place {and_list(lost)}: no sound was found in common with {and_list(placed, 'or')}. "
            "Add a file that holds both, such as a recording of the call."
        )

    start_s = min(clock.offsets[0] for clock in clocks) if keep_all else 0
    tracks, lines, notes = [], [], list(recording.notes)
    for file, clock in zip(files, clocks, strict=True):
        retiming = Retiming(file, clock, file.rate, start_s)
        is_moved = clock != Clock() or start_s
        metadata = file.metadata.retimed(file.rate, file.rate, retiming.place) if is_moved else file.metadata
        tracks.append(Track.whole(retiming.moved(), file.encoding, metadata))
        lines.append(f"{file.name} {'is in step' if clock == Clock() else describe_clock(clock) + ': corrected'}")
        if (early_s := start_s - clock.offsets[0]) > NOTABLE_S:
            notes.append(f"the first {early_s:.3f} s of {file.name} are left out; --keep-all keeps them")
        if (missed_s := left_out_s(file, clock)) > NOTABLE_S:
            notes.append(f"{missed_s:.3f} s of {file.name} have no place on this timeline; name it first to keep them")
    lines[0] = f"{files[0].name} sets the timeline" + f", which starts {-start_s:.3f} s before it" * bool(start_s)

    together = Stack([resampled(track.signal, recording.rate) for track in tracks])
    evidence = {"recorders": list(map(clock_facts, files, clocks)), "start_s": round(start_s, 6)}
    notes += [] if delivery.fills_folder else recording.conversions
    result = Result("\n".join(lines), evidence, tuple(notes), signal=together)
    metadata = tracks[0].metadata.retimed(files[0].rate, recording.rate).for_channels(range(files[0].channels))
    return delivery.audio(result, Track.whole(together, recording.encoding, metadata), apart=tracks)
