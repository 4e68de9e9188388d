import pytest

from zslray.errors import InputError
from zslray.storage.documents import read_yaml

TEXT = "a: 010\nb: no\nc: [1e-3, 'null']\nd: ~\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_values_stay_as_they_were_typed(tmp_path, encoding):
    (path := tmp_path / "a.yaml").write_text(TEXT, encoding, newline="\r\n")
    assert read_yaml(path) == {"a": "010", "b": "no", "c": ["1e-3", "null"], "d": None}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"a: 1\nb: 2\na: 3", "line 3.*given twice"),
        (b"a: [1\nb: 2", "line 2"),
        (b"a: &x [1]\nb: *x", "alias"),
        (b"a=1", "key: value"),
        (b"", "key: value"),
        (b"a: caf\xe9", "UTF-8"),
        pytest.param(b"#" * (2 << 20), "over 1 MB", id="large"),
    ],
)
def test_mistakes_are_named(tmp_path, content, words):
    (path := tmp_path / "a.yaml").write_bytes(content)
    with pytest.raises(InputError, match=words):
        read_yaml(path)
