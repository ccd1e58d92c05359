import io
from functools import cache

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from blindsep.choices import TUNES
from blindsep.codec import encoder
from blindsep.codec.analysis import Analysis
from blindsep.codec.container import FRAME_BYTES, Header, file_of, least_bytes, read_contents
from blindsep.codec.decoder import Decoded
from blindsep.codec.model import unpack
from blindsep.codec.packet import Scheme, read_packet
from blindsep.codec.survey import read_source
from blindsep.codec.symbols import CLASSES
from blindsep.codec.tuning import LEAN, RICH, WAVEFORM, tuning_for
from blindsep.dsp.signal import Samples
from blindsep.errors import InputError
from blindsep.jobs.ace_models import read_coding_model
from tests.signals import RATE, snr, voices

MODEL = read_coding_model(None)
TUNINGS = {"listening": LEAN, "waveform": WAVEFORM}

HEADER_BYTES = 58


def encode(audio, kbps, tune="waveform", rate=RATE):
    signal = Samples(np.atleast_2d(audio).astype(np.float32), rate)
    return encoded(signal, tuning_for(tune, kbps, signal), int(kbps * 125 * signal.seconds))


def encoded(signal, tuning, most_bytes):
    header = Header(signal.channels, signal.rate, signal.length, MODEL.hash, tuning.shaping)
    return b"".join(file_of(header, b"", encoder.encode(signal, header, MODEL, tuning, most_bytes)))


def opened(data):
    file = io.BytesIO(data)
    return Decoded(file, "it", read_contents(file, "it"), MODEL)


def decode(data):
    return opened(data).whole()


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape)


@cache
def long_file():
    """Four packets."""
    return encode(voices(1, 28), 8)


@pytest.mark.parametrize(("kbps", "floor"), [(4, 12), (16, 25), (64, 50), (100, 62)])
def test_speech_fills_its_rate_and_comes_back_closer_with_each(kbps, floor):
    audio = voices(1, 4)
    data = encode(audio, kbps)
    assert 0.98 * kbps <= len(data) / 125 / 4 <= kbps
    assert snr(decode(data), audio) > floor


def test_white_noise_comes_within_a_decibel_and_a_half_of_shannons_limit():
    audio = noise(1, 4 * RATE)
    data = encode(audio, 48)
    limit = 6.02 * 8 * (len(data) - HEADER_BYTES - FRAME_BYTES) / audio.size
    assert limit - 1.5 < snr(decode(data), audio) < limit


def test_the_listening_tune_goes_on_improving_at_high_rates():
    audio = voices(1, 2)
    ratios = [snr(decode(encode(audio, kbps, "listening")), audio) for kbps in (16, 48, 96, 160)]
    assert min(np.diff(ratios)) > 10


def test_the_listening_tune_fills_the_holes_that_the_waveform_tune_leaves():
    audio = voices(1, 4)

    def top(samples):
        return (np.abs(np.fft.rfft(samples.reshape(-1, 512) * np.hanning(512))[:, 96:192]) ** 2).sum(1)

    audible = top(audio) > 1e-4 * top(audio).max()
    holes = {tune: np.mean((top(decode(encode(audio, 6, tune))) < top(audio) / 30)[audible]) for tune in TUNES}
    assert holes["listening"] < 0.05 and holes["waveform"] > 0.2


def test_speech_at_a_low_rate_is_tuned_lean_and_all_else_rich():
    talk, rain = Samples(np.pad(voices(1, 9), [(0, 0), (0, 20 * RATE)]), RATE), Samples(noise(2, 4 * RATE), RATE)
    assert tuning_for("listening", 12, talk) == LEAN
    assert tuning_for("listening", 64, talk).shaping == tuning_for("listening", 12, rain).shaping == RICH.shaping


def test_a_click_spreads_no_noise_ahead_of_itself():
    audio = 0.001 * noise(1, 48000)
    audio[0, 30000:34000] += noise(4000) * np.exp(-np.arange(4000) / 500)
    decoded = decode(encode(audio, 48, "listening", 48000))
    assert decoded[0, 29000:29750].std() < 0.002


@settings(max_examples=20)
@given(
    st.sampled_from([1000, 8000, 11025, 22050, 44100, 96000, 384000]),
    st.integers(1, 5),
    st.integers(1, 9000),
    st.sampled_from(TUNES),
    st.sampled_from([1e-9, 1, 3e9]),
    st.sampled_from([0, 0.1, 1, 30]),
)
def test_any_shape_and_level_keeps_its_length_and_its_ceiling(rate, channels, length, tune, level, bits):
    audio = (level * noise(channels, length)).astype(np.float32)
    most = least_bytes(Header(channels, rate, length, b"")) + int(bits * channels * (length + 4096) / 8)
    data = encoded(Samples(audio, rate), TUNINGS[tune], most)
    decoded = decode(data)
    assert len(data) <= most and decoded.shape == audio.shape
    assert bits < 30 or snr(decoded.astype(float), audio.astype(float)) > 50


@pytest.mark.parametrize("rate", [1000, 11025, 384000])
@pytest.mark.parametrize(
    ("tune", "bits", "floor"), [("waveform", 0.1, 0.25), ("waveform", 1, 3.3), ("listening", 1, 2)]
)
def test_a_few_bits_a_sample_bring_noise_closer_than_silence_would(rate, tune, bits, floor):
    """Silence scores 0 dB, and Shannon's limit is 6 dB for each bit."""
    audio = noise(3, 9000)
    most = least_bytes(Header(3, rate, 9000, b"")) + int(bits * audio.size / 8)
    assert snr(decode(encoded(Samples(audio, rate), TUNINGS[tune], most)), audio) > floor


@pytest.mark.parametrize("tune", TUNES)
@pytest.mark.parametrize("kind", ["sine", "constant", "impulse"])
def test_extreme_signals_stay_inside_the_alphabets(tune, kind):
    time = np.arange(RATE)
    audio = {"sine": np.sin(0.3 * time), "constant": np.ones(RATE), "impulse": 1.0 * (time == 5000)}[kind][None]
    assert np.linalg.norm(decode(encode(audio, 256, tune)) - audio) < 3e-4 * np.linalg.norm(audio)


@pytest.mark.parametrize("tune", TUNES)
def test_an_offset_costs_nothing_and_comes_back_even_if_it_drifts(tune):
    audio = voices(1, 5)
    offset = np.linspace(0.2, 0.202, audio.shape[1])
    plain, raised = (decode(encode(sound, 3, tune, 4000)) for sound in (audio, audio + offset))
    assert snr(raised - offset, audio) > snr(plain, audio) - 0.5
    np.testing.assert_allclose(decode(encode(np.full(70000, -0.25), 3, tune, 4000)), -0.25, atol=1e-6)


def test_a_voice_panned_in_stereo_costs_little_more_than_in_mono():
    mono = voices(1, 4)
    stereo = mono * [[0.8], [-0.45]]
    assert snr(decode(encode(stereo, 16)), stereo) > snr(decode(encode(mono, 16)), mono) - 1


@pytest.mark.parametrize("tune", TUNES)
def test_silence_costs_almost_nothing(tune):
    assert len(data := encode(np.zeros(60 * RATE), 24, tune)) == HEADER_BYTES + 8 * FRAME_BYTES
    assert not decode(data).any()
    talk = np.pad(voices(1, 7), [(0, 0), (0, 53 * RATE)])
    assert len(encode(talk, 24, tune)) < 24 * 125 * 8.5


def test_a_long_recording_keeps_one_quality_and_its_ceiling(monkeypatch):
    monkeypatch.setattr(encoder, "BATCH_VALUES", 1)
    audio = soxr.resample(voices(1, 90)[0], RATE, 4000) * np.repeat([1, 0.2, 2], 30 * 4000)
    data = encode(audio, 6, rate=4000)
    assert 0.99 * 6 <= len(data) / 125 / 90 <= 6
    errors = (decode(data)[0] - audio).reshape(3, -1).std(1)
    assert errors.max() < 2 * errors.min()


def test_threads_do_not_change_the_bytes(monkeypatch):
    monkeypatch.setenv("BLINDSEP_THREADS", "3")
    several = encode(voices(3, 9), 24, "listening")
    monkeypatch.setenv("BLINDSEP_THREADS", "1")
    assert several == encode(voices(3, 9), 24, "listening")


def test_seams_are_no_worse_than_their_surroundings_and_any_stretch_can_be_read():
    audio = noise(3, 70000)
    signal = opened(encode(audio, 36, rate=4000))
    whole, seam = signal.whole(), 32768
    assert (whole - audio)[:, seam - 32 : seam + 32].std() < 1.3 * (whole - audio).std()
    for start, stop in [(0, 10), (seam - 40, seam - 31), (seam - 1, seam), (seam + 31, 70000), (5, 69999)]:
        np.testing.assert_array_equal(signal.read(start, stop), whole[:, start:stop])


@pytest.mark.parametrize("tune", TUNES)
def test_the_reader_finds_the_writers_values_and_the_librarys_classes(tune):
    signal, tuning = Samples(voices(1, 2).astype(np.float32), RATE), TUNINGS[tune]
    header = Header(1, RATE, signal.length, MODEL.hash, tuning.shaping)
    scheme = Scheme(header.layout, tuning.shaping, MODEL)
    coded = Analysis(read_source(signal, header, 0), scheme, tuning, -500).quantised(-500, keep_leaves=True)
    packet = read_packet(scheme, coded.payload, 1, len(header.samples_of(0)) // header.layout.unit)
    assert np.count_nonzero(packet.values) > 1000
    np.testing.assert_array_equal(packet.values, coded.packet.values)
    sums = unpack(MODEL.tables[f"{tune}_tree"]).predict(coded.coefficient_leaves[:, :-2].T)
    np.testing.assert_array_equal(packet.classes[packet.ratios > 0], np.clip(sums // 8, 0, CLASSES - 1))


@given(st.floats(0, 1, exclude_max=True), st.integers(0, 7))
def test_any_flipped_bit_is_found_and_costs_one_packet(place, bit):
    data = bytearray(long_file())
    data[at := int(place * len(data))] ^= 1 << bit
    if at < HEADER_BYTES:
        with pytest.raises(InputError):
            read_contents(io.BytesIO(data), "it")
        return
    contents = read_contents(io.BytesIO(data), "it")
    assert len(contents.places) == 3 and len(contents.faults) == 1


@given(st.floats(0.003, 1, exclude_max=True))
def test_any_cut_is_found(place):
    data = long_file()[: int(place * len(long_file()))]
    assert "cut short" in read_contents(io.BytesIO(data), "it").faults[0]


def test_packets_after_a_hole_keep_their_place():
    data, whole = long_file(), decode(long_file())
    offset = read_contents(io.BytesIO(data), "it").places[1][0]
    salvaged = decode(data[: offset + 100] + data[offset + 900 :])
    assert not salvaged[:, 131072 + 128 : 2 * 131072 - 128].any()
    np.testing.assert_array_equal(salvaged[:, 2 * 131072 + 128 :], whole[:, 2 * 131072 + 128 :])


@given(st.integers(0, 1999), st.integers(0, 2000 * 114), st.integers(0, 600))
def test_packets_are_found_past_any_hole_without_reading_the_rest(packet, hole, size):
    class Counting(io.BytesIO):
        count = 0

        def read(self, size):
            self.count += size
            return super().read(size)

    header = Header(4, RATE, 1000 * 131072, MODEL.hash, WAVEFORM.shaping)
    data = b"".join(file_of(header, b"", [bytes(100)] * header.packets))
    file = Counting(data[: HEADER_BYTES + hole] + data[HEADER_BYTES + hole + size :])
    near = read_contents(file, "it", range(packet, packet + 1)).places
    assert file.count < len(data) / 10
    everywhere = read_contents(file, "it").places
    assert all(near.get(at) == everywhere.get(at) for at in range(packet - 2, packet + 3))


def test_a_tiny_file_cannot_claim_days_of_silence():
    header = Header(1, RATE, 10**11, MODEL.hash, WAVEFORM.shaping)
    assert not read_contents(io.BytesIO(header.to_bytes() + header.framed(header.packets - 1, b"")), "it").places
