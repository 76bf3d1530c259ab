"""Compiling the kernels so that they need nothing of TVM's runtime, and allocate nothing."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from tvm_ffi import structural_map

from tvmreg.base.input_faults import InputFault
from tvmreg.base.wording import show
from tvmreg.bridge.kernels import nodes_of
from tvmreg.bridge.loading import load_tvm
from tvmreg.codegen.aot import sorting
from tvmreg.codegen.aot.program import Invoke, View, unfit
from tvmreg.codegen.input_checks import checked
from tvmreg.codegen.names import identifier

tvm = load_tvm()
tirx = tvm.tirx

_SYMBOL_START = "__tvm_ffi_"
# The runtime's function, by its name without the prefix. It notes a status, and gives 0.
_FAULT = "fault"


class BuiltKernel(NamedTuple):
    """`call` is one of its calls. Of its `scratch` bytes, `task_scratch` are each thread's own."""

    call: Invoke
    symbol: str
    scratch: int
    task_scratch: int


class Kernels(NamedTuple):
    """`ir` is their module in LLVM's text."""

    built: list[BuiltKernel]
    ir: str
    has_parallel_loops: bool
    sorts: bool


def compile_kernels(calls: Sequence[Invoke], target: Any, prefix: str, alignment: int) -> Kernels:
    """One for each form of call. `prefix` starts each symbol of theirs and of the runtime's."""
    forms = list({call.form: call for call in calls}.values())
    names = [f"{prefix}{number}_{identifier(call.name)}" for number, call in enumerate(forms)]
    mod = tvm.IRModule({name: _alone(call, name) for name, call in zip(names, forms, strict=True)})
    passes, host_passes, _ = tirx.get_tir_pipeline("default")
    mod = tirx.transform.LowerTVMBuiltin()(passes(tirx.transform.BindTarget(target)(mod)))
    built = []
    for name, call in zip(names, forms, strict=True):
        detached = _Detached(mod[name], prefix, alignment)
        mod[name] = detached.function
        built.append(BuiltKernel(call, name, detached.scratch, detached.task_scratch))
    module = tvm.get_global_func("target.build.llvm")(host_passes()(mod), target.host)
    ir = _self_contained(str(module.inspect_source("ll")), prefix)
    return Kernels(built, ir, f"@{prefix}launch" in ir, f"@{prefix}{sorting.SORT}(" in ir)


def _alone(call: Invoke, symbol: str) -> Any:
    """With this call's sizes and numbers built in, so that it takes only tensors."""
    kernel, known = call.function, {}
    for parameter, argument in zip(kernel.params, call.arguments, strict=True):
        if not isinstance(argument, View):
            known[parameter] = tirx.const(argument, parameter.ty.dtype)
        elif not all(isinstance(size, tirx.IntImm) for size in parameter.ty.shape):
            pairs = zip(argument.shape, parameter.ty.shape, strict=True)
            shape = [tirx.const(size, own.ty.dtype) for size, own in pairs]
            known[parameter] = tirx.decl_buffer(shape, argument.dtype)
    kernel = checked(kernel.specialize(known) if known else kernel, _note)
    kernel = sorting.with_own_sorting(kernel)
    for node in nodes_of(kernel):
        if name := _foreign_callee(node):
            cause = f"the kernel {show(call.name)} calls {show(name)}, which needs TVM's runtime"
            raise unfit(cause, "Take that operator out.")
    return kernel.without_attr("target").with_attr("global_symbol", symbol)


def _note(fault: InputFault) -> Any:
    return tirx.call_extern("int64", _FAULT, tirx.const(int(fault), "int32"))


def _operator(node: Any) -> str:
    return getattr(getattr(node, "op", None), "name", "").rpartition(".")[2]


def _foreign_callee(node: Any) -> str | None:
    if isinstance(getattr(node, "op", None), tvm.ir.GlobalVar):
        return str(node.op.name_hint)
    if getattr(node, "attr_key", "") == "pragma_parallel_barrier_when_finish":
        return "TVMBackendParallelBarrier"
    return str(node.args[0].value) if "packed" in _operator(node) else None


class _Detached:
    """A kernel after TVM's lowering. Its first parameter becomes the runtime's `tvmreg_call`."""

    def __init__(self, function: Any, prefix: str, alignment: int) -> None:
        self._call, self._prefix, self._alignment = function.params[0], prefix, alignment
        self.scratch = self.task_scratch = 0
        self._used = 0
        # Asserts within the scope are the kernel's own. The others check what the caller passes.
        body = structural_map(function.body, (tirx.AttrStmt, self._attribute))
        body = structural_map(body, (tirx.AssertStmt, lambda _: tirx.Evaluate(0)))
        body = structural_map(body, (tirx.For, self._loop))
        # The calling thread's share of the tasks' scratch comes first.
        self._used = self.task_scratch
        body = structural_map(body, (tvm.ir.Call, lambda call: self._own_call(call, False)))
        self.scratch, self.function = self._used, function.with_body(body)

    def _attribute(self, node: Any) -> Any:
        if node.attr_key == "storage_alignment":  # A pointer has only its type's alignment.
            return node.body
        if node.attr_key != "compute_scope":
            return node
        return structural_map(node, (tirx.AssertStmt, _as_failure))

    def _loop(self, loop: Any) -> Any:
        if loop.kind != tirx.ForKind.PARALLEL:
            return loop
        self._used = 0
        loop = structural_map(loop, (tvm.ir.Call, lambda call: self._own_call(call, True)))
        self.task_scratch = max(self.task_scratch, self._used)
        return loop

    def _own_call(self, call: Any, is_in_a_task: bool) -> Any:
        name = _operator(call)
        if name == "TVMBackendFreeWorkspace":
            return tirx.const(0, "int32")
        if name == "TVMBackendAllocWorkspace":
            size = tvm.sym.Analyzer().simplify(call.args[2])
            if not isinstance(size, tirx.IntImm):
                raise unfit("only a run can tell how much scratch memory a kernel needs")
            offset = tirx.const(self._used, "int64")
            self._used += size.value + -size.value % self._alignment
            own = "task_scratch" if is_in_a_task else "scratch"
            return tirx.call_extern(call.ty, self._prefix + own, self._call, offset)
        if name == "call_extern" and call.args[0].value in (_FAULT, sorting.SORT):
            own = call.args[0].value
            args = [*[self._call] * (own == _FAULT), *call.args[1:]]
            return tirx.call_extern(call.ty.dtype, self._prefix + own, *args)
        return call


def _as_failure(assertion: Any) -> Any:
    """TVM's own would hand a message to its runtime."""
    return tirx.IfThenElse(
        tirx.Not(assertion.condition), tirx.Evaluate(tirx.tvm_throw_last_error()), None
    )


def _self_contained(ir: str, prefix: str) -> str:
    """With no export, no slot for a loader to fill, and no tables for unwinding or debugging."""
    changes = {
        # TVM's helpers for float16 are wrong on some CPUs, and would keep ours out of an archive.
        r"(?ms)^define weak [^\n]*@__(truncsfhf2|extendhfsf2)\(.*?^}\n": "",
        r"(?m)^@__TVMBackendParallelLaunch = .*": (
            f"@__TVMBackendParallelLaunch = private constant ptr @{prefix}launch\n"
            f"declare hidden i32 @{prefix}launch(ptr, ptr, i32)"
        ),
        r"(?m)^(@__tvm_ffi__library_ctx|@__TVM\w+) = (linkonce|weak) .*": "",
        r"(?m)^\$__(TVM|tvm_ffi__library)\w+ = comdat.*": "",
        r"(?ms)^define weak [^\n]*@__tvm_ffi_main\(.*?^}\n": "",
        rf"(?m)^define (?:dso_local )?(?:dllexport )?(.*)@{_SYMBOL_START}(?={prefix})": (
            r"define hidden \1@"
        ),
        r"(?m)^(attributes #[0-9]+ = \{)(?!.*nounwind)": r"\1 nounwind",
        r",? !dbg ![0-9]+|(?m:^ *#dbg_.*\n|^!llvm\.dbg\.cu = .*)": "",
    }
    for pattern, replacement in changes.items():
        ir = re.sub(pattern, replacement, ir)
    return ir
