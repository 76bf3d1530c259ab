"""The fuzzers' properties on seeded changes of their seeds, and on what the fuzzers found."""

import random

import pytest

from fuzz_properties import PARSERS, WORDS

MAP = PARSERS["index-maps"][1]()[0]
FOUND = [
    ("index-maps", MAP.replace('"data":"j"', '"data":"i"')),
    ("index-maps", MAP.replace('"data":"j"', '"data":"if"')),
    ("index-maps", MAP.replace('"a":', '"x":')),
]


@pytest.mark.parametrize(("parser", "text"), FOUND, ids=range(len(FOUND)))
def test_what_was_found_stays_mended(parser, text):
    holds, seeds = PARSERS[parser]
    assert text not in seeds()
    holds(text)


@pytest.mark.parametrize("parser", PARSERS)
@pytest.mark.slow
def test_the_properties_hold_for_changed_seeds(parser):
    holds, seeds = PARSERS[parser]
    rng, texts = random.Random(0), seeds()
    for _ in range(300):
        text = rng.choice(texts)
        for _ in range(rng.randrange(3)):
            start, other = rng.randrange(len(text) + 1), rng.choice(texts)
            piece = rng.choice(["", rng.choice(WORDS), other[rng.randrange(len(other) + 1) :][:12]])
            text = text[:start] + piece + text[start + rng.randrange(4) :]
        holds(text)
