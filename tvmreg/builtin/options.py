"""Options that several of TVM's kinds share."""

from collections.abc import Iterable
from typing import Any

from tvmreg import TargetKindDef
from tvmreg.llvm import flags_in

# A target's options, or the traits of one option, as the hooks pass them.
Options = dict[str, Any]

# What word processors and web pages make of a hyphen.
_DASHES = dict.fromkeys([*range(0x2010, 0x2016), 0x2212, 0xFE63, 0xFF0D], "-")

NUM_THREADS: Options = {"minimum": 1, "doc": "The most threads that a schedule puts in a block."}
BLOCK_THREADS: Options = {"minimum": 1, "doc": "The most threads that the device allows a block."}
WARP_SIZE: Options = {"minimum": 1, "doc": "How many threads run in lockstep."}
FUNCTION_ARGS: Options = {"minimum": 1, "doc": "The most arguments that a kernel may take."}
SHARED_MEMORY: Options = {
    "minimum": 0,
    "unit": "bytes",
    "doc": "The shared memory of one block, in bytes.",
}
NUM_CORES: Options = {"minimum": 1, "doc": "How many cores to schedule for."}


def _signed_flags(mattr: object) -> list[str] | None:
    """One flag an item, each with its sign: LLVM takes a bare `avx2` to switch it off."""
    if not isinstance(mattr, list) or not set(map(type, mattr)) <= {str}:
        return None
    words = " ".join(flags_in(mattr)).translate(_DASHES).split()
    return [word if word[0] in "+-" else f"+{word}" for word in words]


MATTR: Options = {
    "respell": _signed_flags,
    "doc": 'LLVM features to switch on ("+name") or off ("-name"), applied in order.',
}


def stock_kind(
    name: str, device_type: int, keys: Iterable[str], doc: str, **releases: str
) -> TargetKindDef:
    kind = TargetKindDef(name, doc=doc, stock=True, **releases)
    return kind.set_default_device_type(device_type).set_default_keys(keys)
