from pathlib import Path

import pytest

from blindsep import InputError
from blindsep.io.text import Label, parse_matrix, read_labels, read_list, read_matrix

pytestmark = pytest.mark.usefixtures("folder")
SEPARATORS = pytest.mark.parametrize("separator", [" ", "\t", ",", ", ", ";", "   "])
DRESSINGS = pytest.mark.parametrize(
    "dress", [str, lambda text: text.replace("\n", "\r\n"), lambda text: "\ufeff" + text, lambda text: f"\n{text}\n \n"]
)


def saved(text):
    Path("typed.txt").write_bytes(text.encode())
    return "typed.txt"


@SEPARATORS
@DRESSINGS
def test_a_matrix_reads_the_same_however_it_was_saved(separator, dress):
    assert read_matrix(saved(dress("1|.6\n-0.5|1e0\n".replace("|", separator)))).tolist() == [[1, 0.6], [-0.5, 1]]


@pytest.mark.parametrize(
    "text", ["1 .6; -.5 1", "[[1, 0.6], [-0.5, 1]]", "[1 0.6; −0.5 1]", "1,.6;-.5,1", "1,0.6;-0.5,1;"]
)
def test_a_matrix_on_one_line(text):
    assert parse_matrix(text).tolist() == [[1, 0.6], [-0.5, 1]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 0,6\n0,5 1", "decimal point"),
        ("1;0,6\n0,5;1", "decimal point"),
        ("1 2\n3", "row 2"),
        ("1,,2", "not a number"),
        ("a b\n1 2", "'a' is not a number"),
        ("1 nan", "not a number"),
        ("\n", "empty"),
    ],
)
def test_a_doubtful_matrix_is_refused_with_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        read_matrix(saved(text))


@SEPARATORS
@DRESSINGS
def test_labels_read_the_same_however_they_were_saved(separator, dress):
    text = "0.5|2.25|pump,\xa0slow\n\\|100|2000\n3|4|#2 fan\n".replace("|", separator)
    assert read_labels(saved(dress(text))) == [Label(0.5, 2.25, "pump, slow"), Label(3, 4, "#2 fan")]


@pytest.mark.parametrize(
    ("text", "cause"), [("0,5 2,25 pump", "decimal point"), ("3 1 fan", "line 1"), ("x", "number")]
)
def test_doubtful_labels_are_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        read_labels(saved(text))


@SEPARATORS
@DRESSINGS
def test_a_list_reads_the_same_however_it_was_saved(separator, dress):
    names = ["a.wav", "b.wav", "take 1, left.wav", "my take.wav", "gone for good.wav"]
    for name in names[:-1]:
        Path(name).touch()
    text = f'a.wav{separator}b.wav\ntake 1, left.wav\n"my take.wav"\ngone for good.wav\n'
    assert read_list(saved(dress(text))) == names


def test_utf_16_is_refused_with_the_cure():
    Path("typed.txt").write_text("1 2\n3 4", "utf-16")
    for reader in (read_matrix, read_labels, read_list):
        with pytest.raises(InputError, match="UTF-8"):
            reader("typed.txt")


def test_labels_from_an_audacity_that_writes_decimal_commas():
    assert read_labels(saved("0,500000\t2,250000\tpump 1,5\n")) == [Label(0.5, 2.25, "pump 1,5")]


def test_a_listed_file_may_look_like_a_comment():
    Path("# 1.wav").touch()
    assert read_list(saved("# takes\n# 1.wav\n")) == ["# 1.wav"]
