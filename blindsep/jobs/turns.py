"""Adds who spoke when to a result, and to its files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from blindsep.dsp.meter import Metered
from blindsep.io.text import Label
from blindsep.io.turnfile import format_turns
from blindsep.jobs.delivery import Delivery
from blindsep.jobs.result import Result
from blindsep.pipeline.separation.turns import find_turns


def add_turns(
    result: Result, outputs: Metered, speakers: Mapping[str, Sequence[int]], recording: str, delivery: Delivery
) -> Result:
    """`speakers` has the name and the channels of each source or track."""
    levels, names = outputs.levels(), list(speakers)
    turns = find_turns(np.array([levels[list(own)].sum(0) for own in speakers.values()]), outputs.step / outputs.rate)
    if path := delivery.output.turns:
        text = format_turns(path, recording, [Label(turn.start_s, turn.end_s, names[turn.output]) for turn in turns])
        delivery.attach(path, lambda file: file.write(text))
    listed = [
        {"source": turn.output + 1, "start_s": round(turn.start_s, 3), "end_s": round(turn.end_s, 3)} for turn in turns
    ]
    return replace(result, evidence={**result.evidence, "turns": listed})
