import io
import json
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blindsep import InputError
from blindsep.io.modelfile import build_model, parse_archive, write_archive, write_model
from blindsep.models.taps import Taps


def loaded(data):
    return build_model(*parse_archive(io.BytesIO(data), "m.npz"), "m.npz")[0]


def archive(model, arrays, **header):
    file = io.BytesIO()
    write_archive(file, "filter", {"rate": 8000, "summary": "", "model": model, **header}, arrays)
    return file.getvalue()


def good():
    file = io.BytesIO()
    write_model(file, Taps(np.arange(12.0).reshape(2, 2, 3), 1), 8000, "")
    return file.getvalue()


def test_numpy_opens_a_model_without_pickle():
    stored = np.load(io.BytesIO(good()), allow_pickle=False)
    assert json.loads(stored["header"].tobytes())["version"] == 2 and stored["array0"].shape == (2, 2, 3)


@settings(max_examples=300)
@given(st.integers(0, len(good()) - 1), st.integers(1, 255))
def test_a_damaged_byte_is_refused_or_harmless(place, flip):
    data = bytearray(good())
    data[place] ^= flip
    try:
        model = loaded(bytes(data))
    except InputError:
        return
    assert model.lead == 1 and model.taps.ravel().tolist() == list(range(12))


@pytest.mark.parametrize(
    ("model", "array"),
    [
        ({"part": "matrix", "weights": {"array": "a"}}, np.array([[np.nan]])),
        ({"part": "matrix", "weights": {"array": "a"}}, np.array([[{}]], object)),
        ({"part": "matrix", "weights": {"array": "a"}}, np.ones((99, 2))),
        ({"part": "taps", "taps": {"array": "a"}, "lead": 5}, np.ones((1, 1, 2))),
        ({"part": "taps", "taps": {"array": "a"}, "lead": 0.5}, np.ones((1, 1, 2))),
        ({"part": "chain", "models": [3]}, np.ones(1)),
        ({"part": "stft", "size": 64, "hop": 16}, np.ones(1)),
        ({"part": "os.system"}, np.ones(1)),
    ],
)
def test_a_model_that_does_not_add_up_is_refused(model, array):
    with pytest.raises(InputError, match="damaged"):
        loaded(archive(model, {"a": array}))


def test_a_header_that_claims_terabytes_allocates_nothing():
    file = io.BytesIO(good())
    with zipfile.ZipFile(file, "a") as stored, stored.open("huge.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)})
    with pytest.raises(InputError, match="damaged"):
        loaded(file.getvalue())


def test_a_newer_version_says_to_upgrade():
    with pytest.raises(InputError, match="newer"):
        loaded(archive({}, {}, version=3))


def test_an_archive_that_would_unpack_all_at_once_is_refused():
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(good())) as stored, zipfile.ZipFile(file, "w", zipfile.ZIP_BZIP2) as packed:
        for name in stored.namelist():
            packed.writestr(name, stored.read(name))
    with pytest.raises(InputError, match="damaged"):
        loaded(file.getvalue())
