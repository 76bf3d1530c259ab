"""What a module's functions ask of a device: data types, and threads."""

import math
from collections.abc import Iterator
from typing import Any

from tvmreg.base.kernel import Kernel
from tvmreg.bridge.modules import functions_of
from tvmreg.bridge.parts import is_function_of, part, tir


def kernels_of(mod: Any) -> list[Kernel]:
    """Its PrimFuncs, less those for the host, and its other functions' tensor parameters."""
    found = []
    for name, function in functions_of(mod).items():
        if is_function_of("relax", function):
            found.append(Kernel(name, frozenset(_parameter_dtypes(function)), 0))
        elif is_function_of("relay", function):
            found.append(Kernel(name, frozenset(_relay_parameter_dtypes(function)), 0))
        elif is_device_kernel(function):
            nodes = nodes_of(function)
            found.append(Kernel(name, _dtypes(nodes), _threads(nodes)))
    return sorted(found, key=lambda kernel: kernel.name)


def dtypes_of_kernels(mod: Any) -> list[str]:
    """Those that the device's kernels hold, without their lanes."""
    dtypes = (dtype for kernel in kernels_of(mod) for dtype in kernel.dtypes)
    return sorted({dtype.partition("x")[0] for dtype in dtypes})


def most_tensors(mod: Any) -> int:
    """The most that one of the device's kernels takes."""
    kernels = (f for f in functions_of(mod).values() if is_device_kernel(f))
    return max(map(_tensor_count, kernels), default=0)


def _tensor_count(function: Any) -> int:
    if hasattr(function, "buffer_map"):  # It went with TVM 0.27.
        return len(function.buffer_map)
    return sum(type(parameter.ty).__name__ in _BUFFERS for parameter in function.params)


def unbound_kernels(mod: Any) -> list[str]:
    """The PrimFuncs that write tensors with no thread of a GPU. TVM compiles them for the host."""
    found = []
    for name, function in functions_of(mod).items():
        if is_device_kernel(function) and "target" not in dict(function.attrs or {}):
            nodes = nodes_of(function)
            writes = any(type(node).__name__.endswith("Store") for node in nodes)
            if writes and not any(_launch(node)[0] for node in nodes):
                found.append(name)
    return sorted(found)


# What holds a buffer's data type: since TVM 0.27, and before.
_BUFFERS = ("BufferType", "Buffer")
_SPATIAL = 0


def is_kernel(function: Any) -> bool:
    return type(function).__name__ == "PrimFunc"


def is_for_the_host(function: Any) -> bool:
    return any(str(key).endswith("is_host_func") for key in dict(function.attrs or {}))


def is_device_kernel(function: Any) -> bool:
    return is_kernel(function) and not is_for_the_host(function)


def hollowed(mod: Any) -> Any:
    """With device kernels that do nothing, and so compile at once."""
    mod = mod.clone()
    for name, function in functions_of(mod).items():
        if is_device_kernel(function):
            mod[name] = function.with_body(tir().Evaluate(0))
    return mod


def _dtypes(nodes: list[Any]) -> frozenset[str]:
    return frozenset(str(node.dtype) for node in nodes if type(node).__name__ in _BUFFERS)


def dtypes_and_sums(function: Any) -> tuple[frozenset[str], bool]:
    """The types of a kernel's tensors and casts, and whether it may add up many values.

    A kernel with blocks says so itself.
    """
    nodes = nodes_of(function)
    casts = (str(node.ty.dtype) for node in nodes if type(node).__name__ == "Cast")
    axes = [node.iter_type for node in nodes if type(node).__name__ == "IterVar"]
    return _dtypes(nodes).union(casts), not axes or any(axis != _SPATIAL for axis in axes)


def _parameter_dtypes(function: Any) -> Iterator[str]:
    """A parameter that the function does not use reaches no kernel."""
    relax = part("relax")
    used = list(relax.analysis.free_vars(function.body))
    for parameter in function.params:
        info = parameter.struct_info if hasattr(relax, "StructInfo") else parameter.ty
        is_tensor = type(info).__name__.startswith("Tensor")
        if is_tensor and info.dtype is not None and any(map(parameter.same_as, used)):
            yield str(getattr(info.dtype, "dtype", info.dtype))


def _relay_parameter_dtypes(function: Any) -> Iterator[str]:
    relay = part("relay")
    for parameter in relay.analysis.free_vars(function.body):
        if isinstance(parameter.type_annotation, relay.TensorType):
            yield str(parameter.type_annotation.dtype)


def nodes_of(function: Any) -> list[Any]:
    nodes: list[Any] = []
    if functor := getattr(tir(), "stmt_functor", None):  # It went with TVM 0.27.
        functor.post_order_visit(function.body, nodes.append)
        return nodes + [node.buffer for node in nodes if hasattr(node, "buffer")]
    from tvm_ffi import structural_walk

    structural_walk(function, nodes.append)
    return nodes


def stored_to(kernel: Any) -> list[int]:
    """The numbers of the parameters that it plainly stores to."""
    stored = {node.buffer for node in nodes_of(kernel) if type(node).__name__ == "BufferStore"}
    return [index for index, parameter in enumerate(kernel.params) if parameter in stored]


def _threads(nodes: list[Any]) -> int:
    """The most that one block has, as far as constants tell. Inner nodes come first."""
    most = 0
    axes: dict[str, int] = {}
    for node in nodes:
        tag, extent = _launch(node)
        if tag.startswith("threadIdx") and type(extent).__name__ == "IntImm":
            axes[tag] = max(axes.get(tag, 1), int(extent.value))
            most = max(most, math.prod(axes.values()))
        elif tag.startswith("blockIdx"):  # What follows is another launch.
            axes = {}
    return most


def _launch(node: Any) -> tuple[str, Any]:
    """The thread axis that a statement binds, and its extent."""
    sort = type(node).__name__
    if sort == "For" and node.thread_binding is not None:
        return str(node.thread_binding.thread_tag), node.extent
    if sort == "AttrStmt" and node.attr_key == "thread_extent":
        return str(node.node.thread_tag), node.value
    return "", None
