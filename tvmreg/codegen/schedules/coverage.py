"""Finding the kernels that stay plain loops, where they hold much of a model's work."""

import math
from collections.abc import Mapping
from typing import Any

from tvmreg.bridge.kernels import is_kernel, nodes_of
from tvmreg.codegen.schedules.formulas.indices import USUAL_SIZE
from tvmreg.codegen.schedules.graph.reading import NotCovered, sort_of, written_by

# Fewer steps than these take no time that anybody would notice.
_FEWEST_STEPS = 10**6


def costly_plain_kernels(mod: Any, calls: Mapping[Any, int], instructions: int) -> list[str]:
    """The costliest first. `instructions` are about those of the kernels that the rules wrote."""
    steps = {
        str(name.name_hint): _steps(function) * calls.get(name, 1)
        for name, function in mod.functions_items()
        if is_kernel(function)
    }
    total = sum(steps.values())
    if total < max(_FEWEST_STEPS, instructions / 8):
        return []
    return sorted((n for n in steps if steps[n] >= total / 50), key=lambda n: (-steps[n], n))


def _steps(function: Any) -> int:
    """0 for a kernel that somebody has scheduled."""
    try:
        written_by(function)
    except NotCovered:
        return 0
    blocks = (node for node in nodes_of(function) if sort_of(node) == "SBlock")
    extents = ([axis.dom.extent for axis in block.iter_vars] for block in blocks)
    return sum(math.prod(map(_usual, each)) for each in extents)


def _usual(extent: Any) -> int:
    return int(extent.value) if sort_of(extent) == "IntImm" else USUAL_SIZE
