"""The speech mode, from its parts to whole files."""

import io
from functools import cache

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter, welch

from blindsep.codec.container import SPEECH, Header, file_of, least_bytes, read_contents
from blindsep.codec.decoder import Decoded
from blindsep.codec.speech import encoder
from blindsep.codec.speech.ans import Reader, Writer
from blindsep.codec.speech.detection import is_speech
from blindsep.codec.speech.packet import read_packet
from blindsep.codec.speech.pitch import HERTZ, UNVOICED
from blindsep.codec.speech.resampling import Resampled
from blindsep.codec.speech.vocoder import vocoder_at
from blindsep.dsp.signal import Samples
from blindsep.jobs.ace_models import speech_model
from tests.signals import RATE, voices

MODEL = speech_model()


def encode(audio, kbps, rate=RATE, extra=0):
    signal = Samples(np.atleast_2d(audio).astype(np.float32), rate)
    header = Header(1, rate, signal.length, MODEL.hash, mode=SPEECH)
    most = int(kbps * 125 * signal.seconds) + extra
    return b"".join(file_of(header, b"", encoder.encode_speech(signal, header, MODEL, most)))


def opened(data):
    return Decoded(file := io.BytesIO(data), "it", read_contents(file, "it"), MODEL)


@cache
def talk(kbps):
    return encode(voices(1, 9), kbps)


def vowel(hertz):
    """Harmonics of this pitch for each sample, through one resonance at 700 Hz."""
    phase = 2 * np.pi * np.cumsum(hertz) / RATE
    buzz = sum(np.cos(order * phase) for order in range(1, int(7000 / hertz.max())))
    return lfilter([0.002], [1, -1.9 * np.cos(2 * np.pi * 700 / RATE), 0.95**2], buzz)


def band_likeness(decoded, audio):
    """The mean correlation of the sizes in octave bands, over frames of 32 ms."""
    sizes = [
        np.add.reduceat(
            abs(np.fft.rfft(x[0, : x.size // 512 * 512].reshape(-1, 512) * np.hanning(512))) ** 2,
            [4, 8, 16, 32, 64, 128],
            1,
        )
        ** 0.25
        for x in (decoded, audio)
    ]
    return np.mean([np.corrcoef(*pair)[0, 1] for pair in zip(*(one.T for one in sizes), strict=True)])


@given(st.lists(st.integers(0, 2), max_size=300))
def test_symbols_come_back_and_take_their_entropy(symbols):
    sums, writer = (0, 90, 99, 100), Writer()
    for symbol in symbols:
        writer.symbol(sums, symbol)
    reader = Reader(data := writer.finish())
    assert [reader.symbol(sums, 0) for _ in symbols] == symbols
    assert 8 * len(data) <= -np.log2(np.diff(sums) / 100)[symbols].sum() + 16


@pytest.mark.parametrize(("low", "high"), [(64, 110), (120, 260), (480, 250)])
def test_a_gliding_pitch_is_found_and_noise_is_unvoiced(low, high):
    hertz, noise = np.geomspace(low, high, 128 * 256), 0.02 * np.random.default_rng(0).standard_normal(64 * 256)
    pitches = vocoder_at(RATE).analyse(Samples(np.append(vowel(hertz), noise)[None], RATE), range(192), 0.003).pitches
    np.testing.assert_allclose(HERTZ[pitches[2:126]], hertz[128::256][2:126], rtol=0.025)
    assert np.mean(pitches[131:] == UNVOICED) > 0.95


def test_a_vowel_keeps_its_harmonics_and_has_no_click_where_packets_join():
    audio = vowel(np.full(10 * RATE, HERTZ[40]))
    decoded = opened(encode(audio, 2)).whole()[0]
    harmonics = np.round(HERTZ[40] * np.arange(1, 16) / RATE * 2048).astype(int)
    before, after = (10 * np.log10(welch(sound, nperseg=2048)[1]) for sound in (audio, decoded))
    assert np.abs(after - before)[harmonics].max() < 2.5
    around_join = np.abs(np.fft.rfft(decoded[131072 - 1024 :][:2048] * np.hanning(2048)))
    assert around_join[harmonics[4] + 8] < 0.03 * around_join[harmonics[4]]


def test_more_bits_buy_lower_layers_and_a_closer_sound():
    depths, likenesses = [], []
    for kbps in 0.5, 1.2, 3:
        data = talk(kbps)
        assert 0.98 * kbps < len(data) / 125 / 9 <= kbps
        offset, length = read_contents(io.BytesIO(data), "it").places[0]
        events = read_packet(data[offset : offset + length], 512, 28).events
        depths.append(sum(np.mean(fired >= 0) > 0.2 for fired in events))
        likenesses.append(band_likeness(opened(data).whole(), voices(1, 9)))
    assert depths[0] < depths[1] < depths[2] and 0.93 < likenesses[0] < likenesses[1] < likenesses[2]
    assert likenesses[2] > 0.985


def test_the_sound_is_not_delayed():
    sizes = [np.convolve(abs(sound[0]), np.ones(160)) for sound in (opened(talk(3)).whole(), voices(1, 9))]
    assert abs(max(range(-160, 160, 8), key=lambda lag: np.roll(sizes[0], lag) @ sizes[1])) <= 24


def test_any_stretch_can_be_read_alone():
    signal = opened(talk(1.2))
    for start, stop in (0, 700), (40001, 40002), (131072 - 900, 131072 + 50), (140000, 9 * RATE):
        np.testing.assert_allclose(signal.read(start, stop), signal.whole()[:, start:stop], atol=2e-5)


@pytest.mark.parametrize(("old", "new"), [(16000, 44100), (48000, 16000), (8000, 7919)])
def test_a_resampled_stretch_is_that_of_the_whole(old, new):
    audio = voices(1, 4).astype(np.float32)
    whole = soxr.resample(audio[0], old, new)[None]
    np.testing.assert_allclose(Resampled(Samples(audio, old), new).read(9001, 15000), whole[:, 9001:15000], atol=1e-5)


@settings(max_examples=12)
@given(st.sampled_from([1000, 8000, 11025, 48000]), st.integers(1, 20000), st.sampled_from([1e-9, 1, 3e9]))
def test_any_length_rate_and_level_comes_back_at_its_length_and_level(rate, length, level):
    audio = level * np.random.default_rng(0).standard_normal((1, length))
    least = least_bytes(Header(1, rate, length, b"", mode=SPEECH))
    assert len(encode(audio, 0, rate, least)) <= least
    decoded = opened(encode(audio, 2, rate, least + 40)).whole()
    kept = min(1, 16000 / rate) ** 0.5
    assert decoded.shape == audio.shape and (length < rate / 10 or 0.7 < decoded.std() / level / kept < 1.2)


def test_silence_stays_silent_and_earns_no_bytes():
    data = encode(np.pad(voices(1, 7), [(0, 0), (0, 40 * RATE)]), 1)
    assert len(data) < 125 * 8.2 + 160 and not opened(data).read(9 * RATE, 47 * RATE).any()


def test_room_tone_leaves_its_bytes_to_the_talk_and_batches_fill_the_ceiling(monkeypatch):
    monkeypatch.setattr(encoder, "BATCH_PACKETS", 2)
    audio = voices(1, 32.7) * (np.arange(523200) // 131072 != 1)
    data = encode(audio + 3e-4 * np.random.default_rng(0).standard_normal(audio.shape), 1)
    sizes = [length for _, length in read_contents(io.BytesIO(data), "it").places.values()]
    assert sizes[1] < sizes[0] / 5 and 0.98 < len(data) / 125 / 32.7 <= 1


def test_speech_is_told_from_notes_noise_and_a_siren():
    rng, time = np.random.default_rng(0), np.arange(6 * RATE) / RATE
    noise = 0.02 * rng.standard_normal(len(time))
    notes = vowel(np.repeat(110 * 2 ** (rng.integers(12, size=12) / 12), RATE // 2)) * (time % 0.5 < 0.35)
    assert all(is_speech(Samples((voice + noise)[None], RATE)) for voice in voices(3, 6))
    for sound in notes, noise, noise * (time % 0.4 < 0.1), vowel(300 + 100 * np.sin(9 * time)):
        assert not is_speech(Samples(sound[None], RATE))
