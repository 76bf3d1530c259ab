"""What a kernel stands for: the nodes of the model, and how much arithmetic."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from tvm_ffi import structural_walk

from tvmreg.bridge.loading import load_tvm
from tvmreg.bridge.modules import attributes
from tvmreg.codegen import choices
from tvmreg.codegen.choices import RuleKernel
from tvmreg.codegen.reference.local import relax_functions
from tvmreg.codegen.support import NODES, PART

tvm = load_tvm()
relax, tirx = tvm.relax, tvm.tirx


def nodes_by_kernel(model: Any, optimized: Any) -> dict[str, list[str]]:
    """`model` has been through `probes.named`, and `optimized` is what a pipeline made of that.

    A kernel computes a value of the model, and those before it that no other kernel stores.
    """
    labels, sources = _labels(model), {_name(b.var): _read_by(b) for b in _bindings(model)}
    given = {_name(p) for function in relax_functions(model).values() for p in function.params}
    varying = set(given)
    for name, read in sources.items():
        varying |= {name} if varying.intersection(read) else set()
    stored = {_name(binding.var) for binding in _bindings(optimized)}
    order = {name: place for place, name in enumerate(sources)}
    found: dict[str, list[str | None]] = defaultdict(list)
    for binding in _bindings(optimized):
        callee, name = next(iter(getattr(binding.value, "args", ())), None), _name(binding.var)
        if not isinstance(callee, tvm.ir.GlobalVar) or name.removesuffix(PART) not in sources:
            continue
        # A pipeline that renames values leaves unknown where a kernel starts.
        is_clear = all(n.removesuffix(PART) in sources or n in given for n in _read_by(binding))
        own = _back_from(name, sources, varying - stored) if is_clear else {name.removesuffix(PART)}
        found[str(callee.name_hint)] += (labels.get(n) for n in sorted(own, key=order.__getitem__))
    return {kernel: list(filter(None, dict.fromkeys(nodes))) for kernel, nodes in found.items()}


def _back_from(name: str, sources: Mapping[str, list[str]], fused: Collection[str]) -> set[str]:
    found, waiting = {name.removesuffix(PART)}, list(sources.get(name, ()))
    while waiting:
        if (each := waiting.pop()) in fused and each in sources and each not in found:
            found.add(each)
            waiting += sources[each]
    return found


def _labels(model: Any) -> dict[str, str]:
    """An imported node may take several steps, of which the last has its result."""
    nodes, labels, label = json.loads(str(attributes(model)[0].get(NODES, "{}"))), {}, ""
    for binding in reversed(_bindings(model)):
        name = _name(binding.var)
        written = name.rpartition(".value")[0] or name
        operator = str(getattr(getattr(binding.value, "op", None), "name", ""))
        if nodes:
            label = nodes.get(written, label)
        else:
            label = operator and f"{operator.removeprefix('relax.')} {written}"
        labels[name] = label
    return labels


def _bindings(mod: Any) -> list[Any]:
    found: list[Any] = []
    for function in relax_functions(mod).values():
        structural_walk(function, ((relax.VarBinding, relax.MatchCast), found.append))
    return found


def _name(variable: Any) -> str:
    return str(variable.name)


def _read_by(binding: Any) -> list[str]:
    read = relax.analysis.free_vars(binding.value)
    return [_name(each) for each in read if not isinstance(each.ty, tvm.ir.PrimType)]


def flops_of(kernel: Any, of_rules: Mapping[str, RuleKernel], arguments: Sequence[Any]) -> float:
    """0 if that is not known. An argument is a tensor's shape, or a number."""
    if ruled := of_rules.get(choices.key_in(kernel) or ""):
        return ruled.flops([each for each in arguments if isinstance(each, int)])
    sizes = (size for each in kernel.params for size in getattr(each.ty, "shape", ()))
    is_fixed = all(isinstance(size, tirx.IntImm) for size in sizes)
    with suppress(Exception):  # TVM counts only in the statements that it knows.
        if is_fixed:
            return float(tvm.s_tir.analysis.estimate_tir_flops(tvm.IRModule({"main": kernel})))
    return 0
