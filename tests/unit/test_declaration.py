import pytest

from gitteam.errors import BadInput
from gitteam.work.teammate.declaration import from_flags, from_yaml

HEAD = "intent: Add x\nconfidence: High\nreason: It is small\n"
EXPECTED = from_flags("Add x", "high", "It is small", ["parser: accept tabs"], ["./src/x.py:new: for tabs"])


@pytest.mark.parametrize(
    "rest",
    [
        "steps: ['parser: accept tabs']\nfiles: ['/src/x.py:new: for tabs']\n",
        "steps:\n- parser: accept tabs\nfiles:\n  ./src/x.py: 'new: for tabs'\n",
        "step: 'parser: accept tabs'  # just one\nfile:\n- /src/x.py: 'new: for tabs'\n",
        "plan: ['parser: accept tabs']\ncode_view: [{files: /src/x.py, why: 'new: for tabs'}]\n",
    ],
)
def test_yaml_in_each_shape_and_as_people_save_it_says_the_same_as_flags(rest):
    assert from_yaml((HEAD + rest).encode()) == EXPECTED
    assert from_yaml((HEAD + rest).replace("\n", "\r\n").encode("utf-8-sig")) == EXPECTED


def test_json_with_an_escaped_emoji_is_read():
    assert from_yaml(b'{"intent": "\\ud83d\\ude00"}').intent == "\U0001f600"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("intnet: x", "did you mean 'intent'"),
        ("confidence: sure", "low, medium, high"),
        ("files: [src/x.py]", "PATTERN:WHY"),
        ("files:\n  *.py: all", "in quotes"),
        ("files: ['src\\x.py:why']", "forward slashes"),
        ("intent: " + "x" * 20_000, "the limit is 10,000"),
        ("{}", "says nothing"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_names_its_cause(text, cause):
    with pytest.raises(BadInput, match=cause):
        from_yaml(text.encode())
