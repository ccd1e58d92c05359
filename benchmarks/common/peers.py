"""What one would run instead of blindsep. As a program: `python peers.py NAME IN.wav OUT.wav SOURCES`.

Each peer imports its library only when called, so that a timed run pays for its own imports alone.
"""

import sys

import numpy as np
import soundfile


def fastica(mix, rate, sources):
    from sklearn.decomposition import FastICA

    return FastICA(sources, whiten="unit-variance", whiten_solver="eigh", random_state=0).fit_transform(mix.T).T


def picard(mix, rate, sources):
    import picard

    return picard.picard(mix, n_components=sources, ortho=False, extended=True, random_state=0)[2]


def room_images(method, window_ms, mix, rate, sources):
    """(source, microphone, sample) from pyroomacoustics' auxiva, ilrma or fastmnmf2."""
    import pyroomacoustics as pra

    np.random.seed(0)
    size = 2 ** round(np.log2(rate * window_ms / 1000))
    hop, window = size // 4, pra.hann(size)
    spectra = pra.transform.stft.analysis(np.pad(mix, [(0, 0), (0, size)]).T, size, hop, win=window)
    if method == "fastmnmf2":
        images = pra.bss.fastmnmf2(spectra, n_src=sources, n_iter=100, mic_index="all")
    else:
        if method == "ilrma":
            outputs = pra.bss.ilrma(spectra, n_iter=100, proj_back=False)
        else:
            outputs = pra.bss.auxiva(spectra, n_src=sources, n_iter=50, proj_back=False, model="gauss")
        images = [outputs * pra.bss.projection_back(outputs, mic).conj() for mic in spectra.transpose(2, 0, 1)]
    dual = pra.transform.stft.compute_synthesis_window(window, hop)
    heard = np.array([pra.transform.stft.synthesis(image, size, hop, win=dual) for image in images])
    return heard.transpose(2, 0, 1)[..., size - hop :][..., : mix.shape[1]]


def cacgmm(window_ms, mix, rate, sources):
    """ssspy's mixture model, with its own alignment of the bins. Its masks are applied to the first microphone."""
    from scipy.signal import istft, stft
    from ssspy.bss.cacgmm import CACGMM

    size = 2 ** round(np.log2(rate * window_ms / 1000))
    frames = {"nperseg": size, "noverlap": size - size // 4}
    model = CACGMM(sources, record_loss=False, rng=np.random.default_rng(0))
    return istft(model(stft(mix, **frames)[2], n_iter=50), **frames)[1][:, : mix.shape[1]]


def automixer(mix, rate, sources=None):
    """Dugan's gain sharing: each track is turned down to its share of all the tracks' power, taken over 50 ms."""
    from scipy.signal import oaconvolve

    powers = np.maximum(oaconvolve(mix**2, np.hanning(rate // 20)[None], "same", axes=1), 1e-20)
    return mix * powers / powers.sum(0)


def aec3(mix, rate, sources=1):
    """WebRTC's echo canceller, on a microphone and the far end. It takes 10 ms at a time, and is 8 ms late."""
    from livekit import rtc

    canceller, size, late = rtc.AudioProcessingModule(echo_cancellation=True), rate // 100, rate // 125
    padded = np.pad(mix, [(0, 0), (0, size + -mix.shape[1] % size)])
    cleaned = []
    for blocks in (32767 * padded).astype(np.int16).reshape(2, -1, size).swapaxes(0, 1):
        near, far = (rtc.AudioFrame(block.tobytes(), rate, 1, size) for block in blocks)
        canceller.process_reverse_stream(far)
        canceller.process_stream(near)
        cleaned.append(bytes(near.data))
    return np.frombuffer(b"".join(cleaned), np.int16)[None, late : late + mix.shape[1]] / 32767


def wpe(size, taps, delay, mix, rate, sources=1):
    """nara_wpe, with a window of `size` samples at 16 kHz."""
    from nara_wpe.utils import istft, stft
    from nara_wpe.wpe import wpe_v8

    size *= 2 ** round(np.log2(rate / 16000))
    spectra = stft(mix, size=size, shift=size // 4).transpose(2, 0, 1)
    dry = wpe_v8(spectra, taps=taps, delay=delay, iterations=3, psd_context=1)
    return istft(dry.transpose(1, 2, 0), size=size, shift=size // 4)[:, : mix.shape[1]]


def cepstrum(mix, rate, sources=1):
    """The textbook way: the highest cepstral peak past 5 ms is the echo, and a comb filter undoes it."""
    size = 2 ** (2 * mix.shape[1]).bit_length()
    spectrum = np.fft.rfft(mix[0], size)
    quefrency = np.fft.irfft(np.log(np.abs(spectrum) + 1e-9), size)[:rate]
    delay = rate // 200 + np.argmax(np.abs(quefrency[rate // 200 :]))
    gain = np.clip(2 * quefrency[delay], -0.98, 0.98)
    comb = 1 + gain * np.exp(-2j * np.pi * delay * np.arange(len(spectrum)) / size)
    return np.fft.irfft(spectrum / comb, size)[None, : mix.shape[1]]


def run(name, mix, rate, sources=1):
    """By a name such as fastica, ilrma-512 or wpe-1024-25-4. A room peer gives its sources at the first microphone."""
    method, *settings = name.split("-")
    if method in ("auxiva", "ilrma", "fastmnmf2"):
        return room_images(method, int(settings[0]), mix, rate, sources)[:, 0]
    peer = {"fastica": fastica, "picard": picard, "wpe": wpe, "cepstrum": cepstrum, "cacgmm": cacgmm, "aec3": aec3}[
        method
    ]
    return peer(*map(int, settings), mix, rate, sources)


if __name__ == "__main__":
    name, source, target, count = sys.argv[1:]
    audio, sample_rate = soundfile.read(source, always_2d=True)
    soundfile.write(target, run(name, audio.T, sample_rate, int(count)).T, sample_rate, "FLOAT")
