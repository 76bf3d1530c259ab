"""A large YAML file goes to another parser, and must mean what a small one does."""

import random

import pytest

from tvmreg import ConfigError
from tvmreg.files import yaml_parsers, yaml_text

# A comment that makes any text large.
PADDING = "#" * 20_000 + "\n"
BUILDS = """\
x-base: &base {kind: llvm, "model": 'é😀', mattr: [+a, -b]}  # é
builds:
  a:
    target: {<<: *base, num-cores: 0x10}
    attrs:
      text: >-
        one
        two
      values:
      - 1.5e3
      - no
      -
      - "3"
  ? b
  : {target: *base}
"""
ODD = [
    "a: &b:c d",
    "a: [&b c, *b:d]",
    "a: {b\t:c}",
    "a:\n\tb: c\t# d",
    "a: |#\n  b",
    "|\n#a\n",
    "a: {b: !, c: d}",
    "a: !!str 3",
    "a: [? :]",
    "a: b\u2028c: d",
    "a: [b:c, ?d]",
    "a: 1\na: 2",
    "a: [b\nc: d",
    "a: *b",
    "a: b\n---\nc: d",
    "a: \x07",
]


def outcome(text, padding):
    """The data and its places, or the error and its place, counted from the end of the padding."""
    try:
        places = yaml_text.offsets(padding + text)
    except ConfigError as error:
        (finding,) = error.findings
        return finding.code, finding.line, finding.column
    data = yaml_text.loads(padding + text)
    return repr(data), {steps: offset - len(padding) for steps, offset in places.items()}


@pytest.mark.parametrize("text", [BUILDS, *ODD])
def test_size_changes_neither_data_nor_places_nor_errors(text):
    assert outcome(text, PADDING) == outcome(text, "#\n")


def test_size_changes_nothing_after_random_edits():
    rng = random.Random(0)
    for _ in range(400):
        place = rng.randrange(len(BUILDS))
        typed = rng.choice(" \n\t:,-?[]{}#&*!|>'\"%@\\é")
        text = BUILDS[:place] + typed + BUILDS[place + rng.randrange(3) :]
        assert outcome(text, PADDING) == outcome(text, "#\n"), text


def test_a_large_file_does_not_need_the_slow_parser(monkeypatch):
    expected = yaml_text.loads(BUILDS)
    monkeypatch.delattr(yaml_parsers, "exact")
    assert yaml_text.loads(PADDING + BUILDS) == expected


def test_without_libyaml_a_large_file_is_read_all_the_same(monkeypatch):
    monkeypatch.delattr("yaml.CBaseLoader")
    assert yaml_text.loads(PADDING + BUILDS) == yaml_text.loads(BUILDS)
