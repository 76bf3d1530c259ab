"""Of very many names, the few that are worth comparing with a word."""

import re
from collections import Counter, defaultdict
from functools import lru_cache

_SHORTLIST = 15
# Pieces that most names have tell none apart, so the search ends after this many hits.
_MOST_HITS = 3000


def shortlist(word: str, names: tuple[str, ...]) -> list[str]:
    """The names that share most pieces of three letters with the word."""
    index = _index(names)
    shared: Counter[str] = Counter()
    room = _MOST_HITS
    for holders in sorted((index.get(piece, []) for piece in _pieces(word)), key=len):
        shared.update(holders[:room])
        room -= len(holders)
        if room <= 0:
            break
    return [name for name, _ in shared.most_common(_SHORTLIST)]


@lru_cache(4)
def _index(names: tuple[str, ...]) -> dict[str, list[str]]:
    """The names that hold each piece, the shortest first."""
    index = defaultdict(list)
    for name in sorted(names, key=len):
        for piece in _pieces(name):
            index[piece].append(name)
    return index


def _pieces(name: str) -> list[str]:
    """Each also counts with its letters sorted, so that a swap of two letters leaves some."""
    text = re.sub(r"[\W_]+", " ", f" {name.lower()} ")
    pieces = {text[start : start + 3] for start in range(len(text) - 2)}
    pieces.add(text[:2])  # One slip can spoil every piece of a short name.
    return sorted(pieces | {"*" + "".join(sorted(piece)) for piece in pieces})
