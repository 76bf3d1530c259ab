"""Compiling a module plainly for this machine, to compare a build with."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from tvmreg.bridge import compiling, kernels
from tvmreg.bridge.loading import load_tvm
from tvmreg.bridge.running import guards

# No instruction beyond the architecture's first, and few optimizations that could be at fault.
_TARGET = {"kind": "llvm", "opt-level": 1}


class KernelFacts(NamedTuple):
    """`rounds` tells whether it does arithmetic on floats, and `sums` whether on many at once.

    `is_called` tells whether Relax code calls it.
    """

    dtypes: frozenset[str]
    rounds: bool
    sums: bool
    is_for_the_host: bool
    is_called: bool


class Reference(NamedTuple):
    module: Any
    kernels: Mapping[str, KernelFacts]


def plain(mod: Any) -> Reference:
    """The module as it is written, with a kernel for each operator."""
    target = load_tvm().target.Target(_TARGET)
    with compiling.pass_context({}):
        return _compiled(compiling.lowered(mod, target, None), target)


def twin(
    mod: Any,
    pipeline: str | None,
    pass_context: Mapping[str, object],
    kernel_names: Collection[str] | None,
) -> Reference:
    """The module with the same kernels as a build of it, but with none of its schedules.

    Tuning and a GPU's pipeline fuse operators. For those, `kernel_names` are the artifact's.
    """
    target = load_tvm().target.Target(_TARGET)
    with compiling.pass_context(pass_context):
        mod = compiling.after_pipeline(mod, target, pipeline)
        if kernel_names is not None and compiling.has_relax(mod):
            forms = compiling.tuning_forms(mod, target)
            mod = min(forms, key=lambda form: len(set(_kernels(form)) ^ set(kernel_names)))
        mod = compiling.lowered(mod, target, pipeline)
    with compiling.pass_context({}):
        return _compiled(mod, target)


def _kernels(mod: Any) -> dict[str, Any]:
    """Their variables, by the names that they have in a library."""
    return {
        str(dict(function.attrs or {}).get("global_symbol", variable.name_hint)): variable
        for variable, function in mod.functions_items()
        if kernels.is_kernel(function)
    }


def _compiled(mod: Any, target: Any) -> Reference:
    mod, called, facts = mod.clone(), _called(mod), {}
    for name, variable in _kernels(mod).items():
        function = mod[variable].without_attr("target")
        dtypes, reduces = kernels.dtypes_and_sums(function)
        rounds, is_for_the_host = _rounds(function), kernels.is_for_the_host(function)
        is_called = str(variable.name_hint) in called
        facts[name] = KernelFacts(dtypes, rounds, rounds and reduces, is_for_the_host, is_called)
        mod[variable] = guards.guarded(name, function, dtypes)
    module = compiling.generate(mod, target, {})
    if facts:  # This compiles them all, which each child process would else do again.
        module.get_function(next(iter(facts)), query_imports=True)
    return Reference(module, facts)


def _rounds(function: Any) -> bool:
    """Choosing, comparing and casting give the same on every CPU."""
    for node in kernels.nodes_of(function):
        sort = type(node).__name__
        is_math = sort == "Call" and "if_then_else" not in getattr(node.op, "name", "")
        # Before TVM 0.27 an expression has its data type itself.
        is_float = "float" in str(getattr(getattr(node, "ty", node), "dtype", ""))
        if is_float and (is_math or sort in ("Add", "Sub", "Mul", "Div")):
            return True
    return False


def _called(mod: Any) -> set[str]:
    tvm = load_tvm()
    nodes: list[Any] = []
    for function in mod.functions.values():
        if isinstance(function, tvm.relax.Function):
            tvm.relax.analysis.post_order_visit(function, nodes.append)
    return {str(node.name_hint) for node in nodes if isinstance(node, tvm.ir.GlobalVar)}
