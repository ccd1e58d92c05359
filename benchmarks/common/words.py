"""What Whisper hears. It needs torch and transformers, and downloads the model once."""

from functools import cache

import numpy as np

from benchmarks.common.material import RATE, resampled

WINDOW_S = 30  # what Whisper takes at once
TOKENS_PER_S = 8  # twice a fast talker's, which cuts off a transcript that runs in a loop
MARGIN_S = 0.2


@cache
def _whisper():
    from transformers import pipeline

    return pipeline("automatic-speech-recognition", "openai/whisper-base")


def transcript(clip, rate=RATE):
    """The words of up to 30 s, in lower case and without punctuation."""
    options = {"language": "en", "num_beams": 1, "max_new_tokens": max(80, round(TOKENS_PER_S * len(clip) / rate))}
    text = _whisper()(resampled(clip, rate, RATE).astype(np.float32), generate_kwargs=options)["text"]
    return "".join(letter for letter in text.lower() if letter.isalnum() or letter == " ").split()


def transcript_of_turns(wave, turns):
    """The words in these (start, stop) seconds, joined into as few windows as hold them. Whisper invents in silence."""
    windows, most = [], WINDOW_S * RATE
    for start, stop in turns:
        turn = wave[max(0, round((start - MARGIN_S) * RATE)) : round((stop + MARGIN_S) * RATE)]
        for piece in np.array_split(turn, -(-len(turn) // most)):
            fits = windows and len(windows[-1]) + len(piece) <= most
            windows.append(np.append(windows.pop(), piece) if fits else piece)
    return [word for window in windows for word in transcript(window)]


def word_errors(heard, said):
    """The least number of words to change, add or drop."""
    costs = np.arange(len(said) + 1)
    for word in heard:
        costs = np.append(costs[0] + 1, np.minimum(costs[1:] + 1, costs[:-1] + (np.array(said) != word)))
        costs = np.minimum.accumulate(costs - np.arange(len(costs))) + np.arange(len(costs))
    return costs[-1]


def error_rate(transcripts, truths):
    return f"{sum(map(word_errors, transcripts, truths)) / sum(map(len, truths)):.1%}"
