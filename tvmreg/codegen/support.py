"""Which TVM the code in this folder is written for, and the attributes that its steps share."""

from tvmreg.bridge import parts
from tvmreg.bridge.tvm_targets import installed_release

SINCE = 27
# Of a kernel that the rules wrote: the order in which its output has the model's axes.
LAYOUT = "tvmreg.layout"
# Of a module: the costly kernels that the rules left as they were.
UNCOVERED = "tvmreg.uncovered"
# Of a kernel: the rounds of its outermost loop are independent, and all within one is in order.
TASKS = "tvmreg.tasks"
# Of a module from our importer. In its kernels, the larger or smaller of NaN and a number is NaN,
# and an index out of range is an error.
IMPORTED = "tvmreg.imported"
# Of a module: for each variable that holds the result of a node of the model's file, that node.
NODES = "tvmreg.nodes"
# Of a module: the first node of the model's file whose result's size depends on values.
OPENED_BY = "tvmreg.opened_by"
# The end of the name of a variable whose value the model does not have.
PART = ".part"
# It stands at the start of a generated file, which a later build may then replace.
WRITTEN_BY_TVMREG = "Written by tvmreg."


def is_supported() -> bool:
    """Whether the installed TVM has the IR of 0.27, and rewrites it by reflection."""
    has_parts = parts.has_part("relax") and parts.has_part("tirx")
    return has_parts and parts.rewrites_by_reflection() and installed_release() >= SINCE
