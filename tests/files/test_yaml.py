"""YAML 1.2, also where its parser alone would refuse it."""

import pytest

from tvmreg.files import yaml_text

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


def test_a_build_file_with_anchors_blocks_and_words():
    base = {"kind": "llvm", "model": "é😀", "mattr": ["+a", "-b"]}
    attrs = {"text": "one two", "values": [1500.0, "no", None, "3"]}
    builds = {"a": {"target": {**base, "num-cores": 16}, "attrs": attrs}, "b": {"target": base}}
    assert yaml_text.loads(BUILDS) == {"x-base": base, "builds": builds}
    assert BUILDS[yaml_text.offsets(BUILDS)["builds", "b"] :].startswith("b\n")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('a: ["b":c]', [{"b": "c"}]),
        ("a: ['b':[1]]", [{"b": [1]}]),
        ("a: [b:c, 'd']", ["b:c", "d"]),
        ("a:\n\tb: c\t# d", {"b": "c"}),
        ("a: &b.c 1", 1),
        ("a: |\n  \n    text\n", "\ntext\n"),
        ("a: 1\n...\n...\n", 1),
    ],
)
def test_unusual_but_valid(text, value):
    assert yaml_text.loads(text) == {"a": value}
