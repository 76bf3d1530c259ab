"""Calls after a model's values, by which a run shows each one and may go on with another."""

import itertools
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from tvmreg.base.arrays import Array
from tvmreg.bridge.loading import load_tvm
from tvmreg.bridge.parts import part
from tvmreg.bridge.running import tensors
from tvmreg.codegen.reference.local import Reference, layout_of, relax_functions


class Probe(NamedTuple):
    """`name` is its value's. `layout` is the order in which its tensor has the model's axes."""

    name: str
    layout: tuple[int, ...] | None


class Probed(NamedTuple):
    """A compiled module, and its probes by their numbers."""

    reference: Reference
    probes: list[Probe]


_PROBE = "tvmreg.probe"
# Passes call their own variables lv and gv, as importers do. None makes a name of this form.
_NAMED = re.compile(r".*\.value[0-9]+")
_SHARING = re.compile(r"inplace|packed|\.(builtin|memory|vm)\.")


def named(mod: Any) -> Any:
    """The module with a name for each computed tensor that no other variable has, or will get."""
    from tvm_ffi import structural_map, structural_walk

    mod, numbers = mod.clone(), itertools.count()
    for name, function in relax_functions(mod).items():
        bindings: list[Any] = []
        structural_walk(function, (part("relax").VarBinding, bindings.append))
        new = {
            variable: type(variable)(f"{variable.name}.value{next(numbers)}", variable.ty)
            for variable in (each.var for each in bindings if _is_tensor(each.var))
        }
        mod[name] = structural_map(function, (load_tvm().ir.Var, _replacing(new)))
    return mod


def _replacing(new: dict[Any, Any]) -> Callable[[Any], Any]:
    return lambda variable: new.get(variable, variable)


def _is_tensor(variable: Any) -> bool:
    return isinstance(variable.ty, part("relax").TensorType)


def probed(mod: Any) -> tuple[Any, list[Probe]]:
    """The module with a probe after each named value that it computes, perhaps in two layouts."""
    from tvm_ffi import structural_map

    relax = part("relax")
    mod, builder = mod.clone(), relax.BlockBuilder()
    found: list[Probe] = []

    def with_probes(block: Any) -> Any:
        bindings = []
        for binding in block.bindings:
            variable, value = binding.var, binding.value
            is_named = _NAMED.fullmatch(str(variable.name)) and _is_tensor(variable)
            if isinstance(binding, relax.VarBinding) and is_named and _is_new(value):
                own = type(variable)("unprobed", variable.ty)
                probe = relax.call_pure_packed(_PROBE, own, len(found), ty_args=variable.ty)
                found.append(Probe(str(variable.name), _layout(mod, value)))
                bindings.append(relax.VarBinding(own, value))
                binding = relax.VarBinding(variable, builder.normalize(probe))
            bindings.append(binding)
        return type(block)(bindings)

    for name, function in relax_functions(mod).items():
        if not {"Codegen", "Composite", "Primitive"} & set(dict(function.attrs or {})):
            mod[name] = structural_map(function, (relax.BindingBlock, with_probes))
    listen(lambda number, array: None)
    return mod, found


def _is_new(value: Any) -> bool:
    """A probe gives a copy, which must not take the place of memory that others may write."""
    ir = load_tvm().ir
    if not isinstance(value, ir.Call):
        return isinstance(value, part("relax").TupleGetItem)
    return isinstance(value.op, ir.Op) and not _SHARING.search(str(value.op.name))


def _layout(mod: Any, value: Any) -> tuple[int, ...] | None:
    callee = next(iter(getattr(value, "args", ())), None)
    return layout_of(mod[callee]) if isinstance(callee, load_tvm().ir.GlobalVar) else None


def listen(visit: Callable[[int, Array], Array | None]) -> None:
    """In later runs, this gets each probe's number and value, and may give another value."""

    def probe(tensor: Any, number: int) -> Any:
        other = visit(number, tensors.view(tensor))
        # TVM's planner takes the probe for the tensor's last use, and gives its memory away.
        copy = tensors.copy_to(tensor, tensor.device)
        if other is not None:
            tensors.view(copy)[...] = other
        return copy

    load_tvm().register_global_func(_PROBE, probe, override=True)
