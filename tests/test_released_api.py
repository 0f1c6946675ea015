"""A program written against a release keeps working."""

import itertools
import re
from pathlib import Path

import pytest

import graphlab as gl
from tests.support.surface import listed_members, surface

TESTS = Path(__file__).parent


def accepts_every_call(released, current):
    """Whether the parameters are the same but for optional ones, which move no positional one.
    One that was required may have got a default."""

    def positional(words):
        return list(itertools.takewhile(lambda word: word[0] != "*", words))

    current = [
        word.partition("=")[0] if word.partition("=")[0] in released else word for word in current
    ]
    kept = positional(released)
    added = [word for word in current if word not in released]
    return (
        positional(current)[: len(kept)] == kept
        and set(released) <= set(current)
        and all("=" in word or word[0] == "*" for word in added)
    )


@pytest.mark.parametrize(
    "current, accepted",
    [
        ("a b=1 * c=2", True),
        ("a b=1 d=0 * e=0 c=2", True),
        ("a=0 b=1 * c=2", True),
        ("a d=0 b=1 * c=2", False),
        ("a b=2 * c=2", False),
        ("a b=1 * c=2 d", False),
        ("a b=1", False),
        ("a * b=1 c=2", False),
    ],
)
def test_a_change_of_signature_is_judged(current, accepted):
    assert accepts_every_call(["a", "b=1", "*", "c=2"], current.split()) == accepted


def test_every_released_name_parameter_and_flag_is_still_offered():
    current = surface()
    for line in (TESTS / "released_api.txt").read_text(encoding="utf-8").splitlines():
        name, *released = line.split()
        if name.startswith("$"):
            assert set(released) <= set(current[name]), name
        else:
            assert accepts_every_call(released, current[name]), name


def test_the_api_page_lists_what_is_public_and_nothing_else():
    page = (TESTS.parent / "docs/api.md").read_text(encoding="utf-8")
    elsewhere = {name for name in gl.__all__ if re.search("Error$|Warning$|^ops$|^rules$", name)}
    assert set(re.findall(r"auto\w+:: (\w+)", page)) == set(gl.__all__) - elsewhere
    for name, members in listed_members().items():
        cls = getattr(gl, name)
        fields = getattr(cls, "__dataclass_fields__", ())
        assert [
            member for member in members if not (hasattr(cls, member) or member in fields)
        ] == []
