"""Writing a group's kernel, with the choices that a tuning record has for it."""

from collections.abc import Callable, Sequence
from typing import Any

from tvm_ffi import structural_hash, structural_map

from tvmreg.bridge.loading import load_tvm
from tvmreg.codegen import choices
from tvmreg.codegen.choices import Picks, RuleKernel, Writing
from tvmreg.codegen.schedules.formulas.indices import INT, Index, with_sizes
from tvmreg.codegen.schedules.graph.rows import RowGroup
from tvmreg.codegen.schedules.kernels import functions
from tvmreg.codegen.schedules.kernels.writer import Writer
from tvmreg.codegen.schedules.vector_unit import VectorUnit

tirx = load_tvm().tirx


def kernel_for(plan: functions.StoragePlan, group: RowGroup, unit: VectorUnit) -> Writing:
    def write(picks: Picks) -> Writing:
        writer = Writer(unit, picks)
        plan.write(writer, group)
        return functions.kernel_of(writer, group.output)

    return chosen(write, lambda: functions.flops_of(group))


def chosen(write: Callable[[Picks], Writing], flops_of: Callable[[], Index]) -> Writing:
    def flops(sizes: Sequence[int]) -> int:
        total = with_sizes(flops_of(), dict(zip(used.sizes, sizes, strict=False)))
        return total.number or 0

    usual = write({})
    if (session := choices.current.get()) is None:
        return usual
    key = _key_of(usual.function)
    used = write(picks) if (picks := session.picks.get(key)) else usual
    session.kernels.setdefault(key, RuleKernel(usual, used, write, flops))
    return used._replace(function=used.function.with_attr(choices.KEY, key))


def _key_of(function: Any) -> str:
    """A weight of one element stands in the code as a number, which must not count."""

    def blanked(number: Any) -> Any:
        dtype = str(number.ty.dtype)
        return number if dtype in (INT, "bool") else tirx.const(1, dtype)

    blank = structural_map(function.body, ((tirx.IntImm, tirx.FloatImm), blanked))
    return f"{structural_hash(function.with_body(blank), map_free_vars=True) % 2**64:016x}"
