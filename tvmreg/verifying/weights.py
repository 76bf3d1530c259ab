"""Holding a library's bytecode and weights to the reference's. Inputs reach only some weights."""

import mmap
import os
import tempfile
from typing import Any, NamedTuple

from tvmreg.artifacts import elf
from tvmreg.artifacts.searching import ByteFinder
from tvmreg.base.arrays import Array
from tvmreg.bridge.running import executables, remote
from tvmreg.bridge.running.tensors import key_of
from tvmreg.verifying.tolerances import Mismatch, Tolerance, first_mismatch, form_of

# Enough of a saved executable's start to find it by.
_HEAD = 32
_CHUNK = 2**20


class WeightMatch(NamedTuple):
    """`is_same` holds for the bytecode and the weights together.

    Weights that are not the same have no `mismatch` if folding constants explains the difference.
    """

    is_same: bool
    has_same_weights: bool
    mismatch: Mismatch | None = None


def compare(library: str, saved: str | None, mod: Any, tolerance: Tolerance) -> WeightMatch:
    """`saved` is the file of the reference's executable, and `mod` the model as it is written."""
    if saved is None:
        return WeightMatch(True, True)
    ours, theirs = _mapped(saved), _mapped(library)
    start = elf.offset_of(library, remote.EMBEDDED) or len(theirs)
    if _holds(theirs, start, ours):
        return WeightMatch(True, True)
    expected = {key_of(each): each for each in executables.weights_in(ours)}
    got = {key_of(each): each for each in executables.weights_in(theirs)}
    missing = [key for key in expected if key not in got]
    written = set(map(key_of, executables.weights_of(mod))) if missing else set()
    others = [array for key, array in got.items() if key not in expected]
    for key in missing:
        # A folded constant was computed where the library was built, perhaps with another libm.
        allowed = Tolerance(0, 0) if key in written else tolerance
        if mismatch := _nearest(expected[key], others, allowed):
            return WeightMatch(False, False, mismatch)
    return WeightMatch(False, not missing)


def find_all(library: str, saved: str | None, mod: Any) -> WeightMatch:
    """For a library of aot, whose weights are bare bytes, mostly in the order of their use."""
    finder, weights = ByteFinder(library), executables.weights_in(_mapped(saved)) if saved else ()
    missing = {key_of(each): each for each in weights if finder.offset_of(each) is None}
    # A folded constant was computed where the library was built, perhaps with another libm.
    for key in map(key_of, executables.weights_of(mod) if missing else ()):
        if key in missing:
            return WeightMatch(False, False, _nearest(missing[key], [], Tolerance(0, 0)))
    return WeightMatch(False, not missing)


def has_executable_of(library: str, module: Any) -> bool:
    """Whether it holds the very bytecode and weights of a runtime module."""
    with tempfile.TemporaryDirectory(prefix="tvmreg-") as folder:
        saved = os.path.join(folder, "executable")
        return executables.save(module, saved) and _holds(_mapped(library), 0, _mapped(saved))


def _mapped(path: str) -> mmap.mmap:
    with open(path, "rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _holds(whole: mmap.mmap, start: int, part: mmap.mmap) -> bool:
    start = whole.find(part[:_HEAD], start)
    if start < 0:
        return False
    chunks = ((i, min(i + _CHUNK, len(part))) for i in range(0, len(part), _CHUNK))
    return all(whole[start + first : start + end] == part[first:end] for first, end in chunks)


def _nearest(expected: Array, others: list[Array], tolerance: Tolerance) -> Mismatch | None:
    """None if one of the others is within the tolerance."""
    name = f"the weight {form_of(expected)}"
    found = []
    for other in others:
        if form_of(other) == form_of(expected):
            mismatch = first_mismatch({name: expected}, {name: other}, tolerance)
            if mismatch is None:
                return None
            found.append(mismatch)
    absent = Mismatch(name, (), "it", "none like it", 1, 1)
    return min(found, key=lambda mismatch: mismatch.wrong, default=absent)
