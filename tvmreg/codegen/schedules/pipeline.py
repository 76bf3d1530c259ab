"""The pipeline `cpu`: a module's plain kernels become fast ones, and the others stay."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any

from tvmreg.bridge.kernels import is_kernel
from tvmreg.bridge.loading import load_tvm
from tvmreg.codegen.finishing import pooling_from_infinity
from tvmreg.codegen.schedules import public_kernels, transposed
from tvmreg.codegen.schedules.bindings import BindingRun, op_of
from tvmreg.codegen.schedules.coverage import costly_plain_kernels
from tvmreg.codegen.schedules.graph.reading import NotCovered, sort_of
from tvmreg.codegen.schedules.uses import Uses, uses_in
from tvmreg.codegen.schedules.vector_unit import VectorUnit
from tvmreg.codegen.support import IMPORTED, LAYOUT, UNCOVERED

tvm = load_tvm()
relax = tvm.relax

# Calls that change no tensor in place.
_HARMLESS = (
    "call_tir",
    "call_dps_packed",
    "call_pure_packed",
    "null_value",
    "shape_of",
    "shape_to_tensor",
    "tensor_to_shape",
)


def optimize(mod: Any, unit: VectorUnit) -> Any:
    """The result is still to be lowered for the virtual machine."""
    if tvm.transform.PassContext.current().config.get("tirx.disable_vectorize"):
        unit = unit._replace(lanes=1)
    legalize = relax.transform.LegalizeOps(transposed.legalizers())
    with tvm.target.Target.current(allow_none=True) or tvm.target.Target("llvm"):
        mod = legalize(relax.backend.DispatchSortScan()(relax.backend.DispatchSampling()(mod)))
    return _ModuleRewriter(mod, unit).optimized()


@contextmanager
def _unless_it_fails() -> Iterator[None]:
    """What the rules cannot write stays as TVM has it, which is slow but right."""
    try:
        yield
    except NotCovered:
        return
    except Exception:
        logging.getLogger("tvmreg").debug("the rules failed", exc_info=True)


class _ModuleRewriter:
    def __init__(self, mod: Any, unit: VectorUnit) -> None:
        self._mod, self._unit = mod.clone(), unit
        self._functions = sorted(mod.functions_items(), key=lambda item: item[0].name_hint)
        kernels = {name: function for name, function in self._functions if is_kernel(function)}
        self._private = {n: f for n, f in kernels.items() if "global_symbol" not in (f.attrs or {})}
        if IMPORTED in (mod.attrs or {}):
            self._private = {n: pooling_from_infinity(f) for n, f in self._private.items()}
        # The new kernels by their hashes, and by the names that they would like.
        self._added: dict[int, list[tuple[Any, Any]]] = defaultdict(list)
        self._new: dict[Any, Any] = {}
        self._operations = 0

    def optimized(self) -> Any:
        for name, function in self._functions:
            if isinstance(function, relax.Function) and "Codegen" not in (function.attrs or {}):
                function = _with_known_shapes(function)
                body = self._sequence(function.body, uses_in(function))
                parts = function.params, body, function.ret_ty, function.is_pure, function.attrs
                self._mod[name] = relax.Function(*parts)
            elif is_kernel(function) and name not in self._private:
                with _unless_it_fails():
                    self._mod[name] = _tried(public_kernels.rewritten(function, self._unit))
        calls = _calls_in(self._mod)
        for name in self._private.keys() - calls.keys():
            del self._mod[name]
        mod = relax.transform.Normalize()(self._with_new_kernels(calls))
        costly = costly_plain_kernels(mod, _calls_in(mod), self._operations // self._unit.lanes)
        return mod.with_attr(UNCOVERED, costly) if costly else mod

    def _sequence(self, sequence: Any, uses: Uses) -> Any:
        blocks = []
        for block in sequence.blocks:
            bindings: list[Any] = []
            run: list[Any] = []
            for binding in block.bindings:
                if _may_change_tensors(binding.value):
                    bindings += [*self._run(run, uses), self._with_branches(binding, uses)]
                    run = []
                else:
                    run.append(binding)
            blocks.append(type(block)(bindings + self._run(run, uses)))
        return relax.SeqExpr(blocks, sequence.body)

    def _with_branches(self, binding: Any, uses: Uses) -> Any:
        value = binding.value
        if not isinstance(value, relax.If) or not isinstance(binding, relax.VarBinding):
            return binding
        sides = (self._sequence(side, uses) for side in (value.true_branch, value.false_branch))
        return relax.VarBinding(binding.var, relax.If(value.cond, *sides))

    def _run(self, bindings: Sequence[Any], uses: Uses) -> list[Any]:
        with _unless_it_fails():
            run = BindingRun(self._private, self._add, self._unit, uses)
            rewritten = run.rewritten(bindings)
            self._operations += run.operations
            return rewritten
        if len(bindings) < 2:
            return list(bindings)
        # Halving leaves only the binding at fault as it is.
        middle = len(bindings) // 2
        return self._run(bindings[:middle], uses) + self._run(bindings[middle:], uses)

    def _add(self, function: Any, wish: str) -> Any:
        """Layers of one shape share a kernel."""
        from tvm_ffi import structural_equal, structural_hash

        alike = self._added[structural_hash(function, map_free_vars=True)]
        for name, other in alike:
            if structural_equal(function, other, map_free_vars=True):
                return name
        name = _global_name(wish, _tried(function))
        self._new[name] = function
        alike.append((name, function))
        return name

    def _with_new_kernels(self, calls: Counter[Any]) -> Any:
        """Only now is it known which names are free."""
        from tvm_ffi import structural_map

        mod, names = self._mod, {}
        for wish, function in self._new.items():
            if wish in calls:
                options = (f"{wish.name_hint}_{n}" if n else wish.name_hint for n in count())
                name = next(option for option in options if option not in mod)
                names[wish] = _global_name(name, function)
                mod[names[wish]] = function
        for name, function in list(mod.functions_items()):
            if isinstance(function, relax.Function):
                mod[name] = structural_map(function, (tvm.ir.GlobalVar, lambda v: names.get(v, v)))
        return mod


def _with_known_shapes(function: Any) -> Any:
    """Asking a tensor for its shape would have it stored, and in the model's layout."""
    from tvm_ffi import structural_map

    def known(call: Any) -> Any:
        shape = call.args[0].ty.shape if op_of(call) == "relax.shape_of" else None
        return shape if isinstance(shape, relax.ShapeExpr) else call

    return structural_map(function, (tvm.ir.Call, known))


def _tried(function: Any) -> Any:
    """Raises here what TVM's passes would raise for it later, when the build could not go on."""
    target = tvm.target.Target("llvm", host="llvm")
    passes, host_passes, _ = tvm.tirx.get_tir_pipeline("s_tir")
    mod = tvm.IRModule({"tried": function.with_attr({"global_symbol": "tried", "target": target})})
    host_passes()(passes(mod))
    return function


def _global_name(name: str, function: Any) -> Any:
    variable = tvm.ir.GlobalVar(name)
    relax.expr._update_type(variable, function.ty)  # noqa: SLF001
    return variable


def _calls_in(mod: Any) -> Counter[Any]:
    """How often the module names each of its functions."""
    from tvm_ffi import structural_walk

    calls: list[Any] = []
    for function in mod.functions.values():
        if hasattr(function, "body") and LAYOUT not in (function.attrs or {}):
            structural_walk(function.body, (tvm.ir.GlobalVar, calls.append))
    return Counter(calls)


def _may_change_tensors(value: Any) -> bool:
    if sort_of(value) == "Call":
        return op_of(value).removeprefix("relax.") not in _HARMLESS
    return isinstance(value, relax.If | relax.Function)
