"""Relay, which TVM had up to 0.19: its runtimes, executors and pools, and its compilers."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tvmreg.base.data import Config
from tvmreg.base.findings import refusal
from tvmreg.base.wording import one_of, show
from tvmreg.bridge.failures import describe_failure
from tvmreg.bridge.loading import load_tvm
from tvmreg.bridge.parts import has_part, is_function_of, part, setting_variable

ENTRY = "main"
NO_VECTORS = "tir.disable_vectorize"


class Built(NamedTuple):
    """A runtime module, and by their names the files that a program needs beside its code."""

    module: Any
    files: Mapping[str, bytes]


def is_installed() -> bool:
    return has_part("relay")


def require(wanted: str) -> None:
    if not is_installed():
        message = f"{wanted} needs Relay, which the installed TVM {load_tvm().__version__} lacks"
        raise refusal("not-in-release", message, "Relay went after TVM 0.19.")


def holds_relay(mod: Any) -> bool:
    return any(is_function_of("relay", function) for function in mod.functions.values())


def component(role: str, name: str, options: Config) -> Any:
    """A `Runtime` or an `Executor`, less the options that only a plugin knows."""
    require(f"a real {role}")
    sort = getattr(part("relay.backend"), role.capitalize())
    installed = f"the installed TVM {load_tvm().__version__}"
    known = sorted(map(str, sort.list_registered()))
    if name not in known:
        message = f"{installed} has no object for the {role} {show(name)}"
        raise refusal("refused-by-tvm", message, one_of(name, known, "It"))
    own = set(map(str, sort.list_registered_options(name)))
    try:
        return sort(name, {key: value for key, value in options.items() if key in own})
    except Exception as error:
        message = f"{installed} refuses the {role}: {describe_failure(error)}"
        raise refusal("refused-by-tvm", message) from error


def pool(name: str, targets: Sequence[Any], properties: Config, is_constant: bool) -> Any:
    """`properties` are the keywords of `PoolInfoProperties`."""
    pools = part("ir.memory_pools")
    sort = pools.ConstantPoolInfo if is_constant else pools.WorkspacePoolInfo
    return sort(name, list(targets), pool_info_properties=pools.PoolInfoProperties(**properties))


def pool_list(real_pools: Sequence[Any], is_constant: bool) -> Any:
    pools = part("ir.memory_pools")
    sort = pools.ConstantMemoryPools if is_constant else pools.WorkspaceMemoryPools
    return sort(list(real_pools))


def offer_entry_as(name: str, mod: Any) -> None:
    """Changes the module. The virtual machine keeps only main and what that calls."""
    if name == ENTRY:
        return
    relay = part("relay")
    entry = relay.transform.InferType()(mod)[ENTRY]
    variable = relay.GlobalVar(name)
    mod[variable] = entry
    parameters = [relay.Var(each.name_hint, each.type_annotation) for each in entry.params]
    mod[ENTRY] = relay.Function(parameters, variable(*parameters))


def vectorizes_now() -> bool:
    """Under the current PassContext."""
    config = load_tvm().transform.PassContext.current().config
    return not (config.get(NO_VECTORS))


def dtypes_in(mod: Any) -> list[str]:
    """Those of all its tensors. Its kernels hold no others."""
    relay = part("relay")
    nodes: list[Any] = []
    for function in relay.transform.InferType()(mod).functions.values():
        if isinstance(function, relay.Function):
            relay.analysis.post_order_visit(function, nodes.append)
    types = [
        n.checked_type for n in nodes if isinstance(n, relay.Var | relay.Call | relay.Constant)
    ]
    return sorted({str(each.dtype) for each in types if isinstance(each, relay.TensorType)})


def function_type(mod: Any, name: str) -> Config:
    """In the JSON form of signatures."""
    try:
        real = part("relay").transform.InferType()(mod)[name].checked_type
    except Exception as error:
        message = f"Relay cannot infer its type: {describe_failure(error)}"
        raise refusal("bad-model", message) from error
    params = list(map(_type_as_json, real.arg_types))
    return {"kind": "func", "params": params, "ret": _type_as_json(real.ret_type), "pure": True}


def _type_as_json(real: Any) -> Config:
    """What a signature cannot say counts as unknown."""
    relay = part("relay")
    if isinstance(real, relay.TupleType):
        return {"kind": "tuple", "fields": list(map(_type_as_json, real.fields))}
    if not isinstance(real, relay.TensorType):
        return {"kind": "object"}
    if all(isinstance(size, load_tvm().tir.IntImm) for size in real.shape):
        return {"kind": "tensor", "dtype": str(real.dtype), "shape": list(real.concrete_shape)}
    return {"kind": "tensor", "dtype": str(real.dtype), "ndim": len(real.shape)}


def compile_for_vm(mod: Any, target: object) -> Built:
    with _without_tophub():
        return Built(part("relay").vm.compile(mod, target=target).mod, {})


def build(mod: Any, keywords: Mapping[str, Any]) -> Built:
    """`keywords` are those of `relay.build`."""
    with _without_tophub():
        factory = part("relay").build(mod, **keywords)
    if keywords["runtime"].name != "crt":
        return Built(factory.module, {})
    # The C runtime cannot unpack a factory, so the program gets its parts as files.
    executor, files = keywords["executor"], {}
    if executor.name == "graph":
        files["graph.json"] = factory.get_graph_json().encode()
        files["graph.params"] = bytes(load_tvm().runtime.save_param_dict(factory.get_params()))
    elif "interface-api" in executor and executor["interface-api"] == "c":
        files[f"tvmgen_{factory.libmod_name}.h"] = _interface_header(factory).encode()
    return Built(factory.lib, files)


def _without_tophub() -> Any:
    """Relay would download tuning logs, and its code would depend on whether it could."""
    return setting_variable("TOPHUB_LOCATION", "NONE")


def _interface_header(factory: Any) -> str:
    """The generated C includes it, but only microTVM's exporter wrote it, and 0.19 lacks that."""
    tvm, metadata = load_tvm(), factory.executor_codegen_metadata

    def sizes(names: Sequence[Any], types: Sequence[Any]) -> dict[str, Any]:
        found = {}
        for name, tensor in zip(names, types, strict=True):
            item_bytes = math.ceil(tvm.DataType(tensor.dtype).bits / 8)
            found[str(name)] = tvm.tir.IntImm(
                "int64", item_bytes * math.prod(tensor.concrete_shape)
            )
        return found

    inputs = sizes([each.name for each in metadata.inputs], metadata.input_tensor_types)
    outputs = sizes(metadata.outputs, metadata.output_tensor_types)
    workspaces = factory.function_metadata["__tvm_main__"].workspace_sizes
    header = tvm.get_global_func("runtime.InterfaceCCreate")(
        factory.libmod_name,
        list(inputs),
        list(outputs),
        [metadata.pool_inputs[variable] for variable in metadata.pools],
        metadata.io_pool_allocations,
        factory.get_devices(),
        sum(int(size) for _, size in workspaces.items()),
        inputs,
        outputs,
    )
    return str(header.get_source())
