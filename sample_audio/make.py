"""Makes the sample recordings: three synthetic voices, and mixtures of them.

Needs `pip install piper-tts huggingface_hub`, and fetches three Piper voices from huggingface.co.
Piper draws its own noise, so each run gives slightly different voices.
"""

from pathlib import Path

import numpy as np
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice

import blindsep

HERE = Path(__file__).parent
RATE, SECONDS, LEVEL = 16000, 9, 0.06
VOICES = {
    "en/en_US/ljspeech/medium/en_US-ljspeech-medium": (
        "The ferry leaves the harbour at a quarter past six. If the fog has lifted by then, you can see the "
        "lighthouse, and the green roofs of the village behind it. Bring a warm coat."
    ),
    "en/en_US/john/medium/en_US-john-medium": (
        "To make good bread you need flour, water, salt, and patience. Fold the dough every half hour, "
        "then leave it somewhere cool overnight. Bake it in a very hot oven."
    ),
    "en/en_GB/cori/high/en_GB-cori-high": (
        "Jupiter rises in the east shortly after dusk this week. A small telescope will show its four largest "
        "moons, which change places from one night to the next. Choose a dark field."
    ),
}


def speak(voice: str, text: str) -> np.ndarray:
    model, config = (hf_hub_download("rhasspy/piper-voices", voice + ending) for ending in (".onnx", ".onnx.json"))
    sentences = list(PiperVoice.load(model, config).synthesize(text))
    speech = np.concatenate([sentence.audio_float_array for sentence in sentences])
    speech = soxr.resample(speech, sentences[0].sample_rate, RATE)
    speech = np.pad(speech, (0, SECONDS * RATE))[: SECONDS * RATE]
    speech[-RATE // 10 :] *= np.linspace(1, 0, RATE // 10)
    return LEVEL * speech / speech.std()


def taking_turns(voices: np.ndarray) -> np.ndarray:
    """Each says a third of their piece in turn, and starts just before the one before has finished."""
    third, overlap = voices.shape[1] // 3, RATE // 3
    spoken = np.zeros((len(voices), 3 * len(voices) * (third - overlap) + RATE))
    for turn in range(3 * len(voices)):
        part, talker = divmod(turn, len(voices))
        words = voices[talker, part * third :][:third] * np.minimum(1, 100 * np.bartlett(third))
        spoken[talker, turn * (third - overlap) :][:third] = words
    return spoken


def make_conversations(files: list[Path]) -> None:
    voices = np.array([soundfile.read(path)[0] for path in files])
    podcast = blindsep.mix(taking_turns(voices[:2]), rate=RATE, close=20, sway=2, snr=45).audio
    for name, track in zip(("host", "guest"), podcast, strict=True):
        soundfile.write(HERE / f"{name}.wav", track, RATE, "PCM_16")
    meeting = blindsep.mix(taking_turns(voices), rate=RATE, mics=2, sway=2, snr=40).audio
    soundfile.write(HERE / "meeting.flac", meeting.T, RATE, "PCM_16")


def main() -> None:
    voices = [HERE / f"voice{number}.wav" for number in (1, 2, 3)]
    for path, (voice, text) in zip(voices, VOICES.items(), strict=True):
        soundfile.write(path, speak(voice, text), RATE, "PCM_16")
    blindsep.mix(voices, blindsep.Output(HERE, force=True), matrix="0.8 0.55 0.4; 0.5 0.8 0.5; 0.35 0.6 0.8")
    blindsep.mix(voices[:2], blindsep.Output(HERE / "room.wav", force=True), room=0.25, snr=50)
    blindsep.mix(voices[2], blindsep.Output(HERE / "echo.wav", force=True), echo=[(120, 0.5), (310, 0.3)])
    make_conversations(voices)


if __name__ == "__main__":
    main()
