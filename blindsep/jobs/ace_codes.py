"""Writes the tokens of `ace-encode --codes`."""

from collections.abc import Callable
from pathlib import Path
from typing import IO

import numpy as np

from blindsep.codec.speech.codes import CLUSTERS, Codes
from blindsep.dsp.parallel import slices
from blindsep.errors import OptionError
from blindsep.io.inputs import PathLike, name_of

ROWS_AT_ONCE = 4096


def codes_writer(path: PathLike) -> Callable[[Codes, IO[bytes]], None]:
    if writer := {".npz": _as_npz, ".csv": _as_csv}.get(Path(path).suffix.lower()):
        return writer
    raise OptionError(f"--codes writes an .npz or a .csv file, and {name_of(path)} is neither.")


def _as_npz(codes: Codes, file: IO[bytes]) -> None:
    layers = {f"layer{depth}": layer for depth, layer in enumerate(codes.layers)}
    np.savez_compressed(file, time_s=codes.times, pitch_hz=codes.pitches, **layers)  # type: ignore[arg-type]


def _as_csv(codes: Codes, file: IO[bytes]) -> None:
    nodes = [f"layer{depth}_node{node}" for depth, count in enumerate(CLUSTERS) for node in range(count)]
    names = ["time_s", "pitch_hz", *(f"{node}_{axis}" for node in nodes for axis in ("row", "column"))]
    file.write(f"{','.join(names)}\n".encode())
    for rows in slices(len(codes.times), ROWS_AT_ONCE):
        table = np.column_stack([codes.times[rows], codes.pitches[rows], *codes.coordinates[rows].swapaxes(0, 1)])
        np.savetxt(file, table, "%.3f,%.1f" + ",%d" * 2 * len(nodes))
