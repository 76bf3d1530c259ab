"""Kernels that raise an error for a bad index or divisor in a caller's input."""

from typing import Any

from tvmreg.base.input_faults import InputFault
from tvmreg.bridge.kernels import is_device_kernel
from tvmreg.bridge.loading import load_tvm
from tvmreg.codegen.input_checks import checked

tvm = load_tvm()
tirx = tvm.tirx

# An expression of TIR can neither store nor raise, so it calls this, which LLVM inlines.
_NOTE = """
define i64 @tvmreg_note(ptr %cell, i32 %fault) {
  store volatile i32 %fault, ptr %cell
  ret i64 0
}
"""


def raising(mod: Any) -> Any:
    """`mod` is lowered, for LLVM."""
    mod = mod.clone()
    for name, function in list(mod.functions_items()):
        if is_device_kernel(function):
            mod[name] = _raising(function)
    return mod


def _raising(kernel: Any) -> Any:
    """It runs to its end with 0 for each bad value, since its loops may be parallel."""
    cell, faults = tirx.decl_buffer([1], "int32", "fault", scope="local"), set[InputFault]()

    def note(fault: InputFault) -> Any:
        faults.add(fault)
        return tirx.call_extern("int64", "tvmreg_note", tirx.address_of(cell[0]), int(fault))

    body = checked(kernel, note).body
    if not faults:
        return kernel
    root = body.block
    steps = [
        tirx.AllocBuffer(cell),
        tirx.BufferStore(cell, 0, [0]),
        tirx.AttrStmt(0, "pragma_import_llvm", tvm.ir.StringImm(_NOTE), root.body),
        *(_assertion(tirx.NE(cell[0], int(fault)), fault.message) for fault in sorted(faults)),
    ]
    block = tvm.s_tir.SBlock(
        [], [], [], "root", tirx.SeqStmt(steps), alloc_buffers=root.alloc_buffers
    )
    return kernel.with_body(tvm.s_tir.SBlockRealize([], True, block))


def _assertion(condition: Any, message: str) -> Any:
    """TVM's Python class names its first two parameters in the wrong order."""
    return tirx.AssertStmt(condition, tvm.ir.StringImm("ValueError"), [tvm.ir.StringImm(message)])
