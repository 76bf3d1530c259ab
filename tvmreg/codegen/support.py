"""Which TVM the code in this folder is written for."""

from tvmreg.bridge import parts
from tvmreg.bridge.tvm_targets import installed_release

SINCE = 27


def is_supported() -> bool:
    """Whether the installed TVM has the IR of 0.27, and rewrites it by reflection."""
    has_parts = parts.has_part("relax") and parts.has_part("tirx")
    return has_parts and parts.rewrites_by_reflection() and installed_release() >= SINCE
