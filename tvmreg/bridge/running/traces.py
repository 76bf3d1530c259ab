"""The calls of kernels in one run of a lowered module, so that a device can repeat them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from tvmreg.base.arrays import Array
from tvmreg.bridge import kernels
from tvmreg.bridge.loading import load_tvm
from tvmreg.bridge.modules import functions_of
from tvmreg.bridge.running import machines, tensors
from tvmreg.bridge.running.machines import Argument

# These functions of the machine look at no tensor's elements.
_BLIND = ("check_", "match_", "make_", "alloc_", "reshape", "shape_of", "copy", "null_value")


class TensorAt(NamedTuple):
    """`address` is the one that it had here, and `type_` has DLPack's code, bits and lanes."""

    address: int
    size: int
    shape: tuple[int, ...]
    dtype: str
    type_: tuple[int, int, int]


class TracedCall(NamedTuple):
    name: str
    arguments: Sequence[TensorAt | int | float]


class RunTrace(NamedTuple):
    """`contents` has the bytes of each tensor that no kernel writes first, by its address.

    `foreign` are the functions and kernels that only TVM's runtime can run. They are left out.
    """

    calls: list[TracedCall]
    contents: dict[int, Array]
    foreign: list[str]

    @property
    def size(self) -> int:
        return sum(each.nbytes for each in self.contents.values())


def trace_of(mod: Any, function: str, arguments: Sequence[Argument]) -> RunTrace:
    """Unless the way through the model depends on what they compute, the kernels do not run."""
    tvm, mod = load_tvm(), mod.clone()
    named = functions_of(mod)
    own = {n: f for n, f in named.items() if kernels.is_device_kernel(f)}
    nodes = [
        node for f in named.values() if not kernels.is_kernel(f) for node in kernels.nodes_of(f)
    ]
    called = {str(node.global_symbol) for node in nodes if type(node).__name__ == "ExternFunc"}
    unknown = {n for n in called if not n.removeprefix("vm.builtin.").startswith(_BLIND)}
    is_blind = not unknown and not any(type(node).__name__ == "If" for node in nodes)
    for name, kernel in own.items():
        mod[name] = kernel.without_attr("target")
    mod = kernels.hollowed(mod) if is_blind else mod
    target = tvm.target.Target({"kind": "llvm", "opt-level": 1})
    symbols = {str(dict(f.attrs or {}).get("global_symbol", n)): f for n, f in own.items()}
    foreign = {n for n, f in symbols.items() if _calls_the_runtime(f)}
    recorder = _Recorder(symbols.keys() - foreign)
    with tvm.transform.PassContext():
        if function in symbols:
            values = list(map(machines.on_this_cpu(None).value, arguments))
            recorder.before(function, values)
        else:
            module = tvm.relax.build(mod, target, relax_pipeline=None).mod
            machines.on_this_cpu(module).call(function, arguments, recorder, poisons=False)
    foreign |= {name for name in unknown if not name.startswith("vm.builtin.")}
    return RunTrace(recorder.calls, recorder.contents, sorted(foreign))


def tensor_like(array: Array, address: int) -> TensorAt:
    dtype = load_tvm().runtime.DataType(str(array.dtype))
    type_ = dtype.type_code, dtype.bits, dtype.lanes
    return TensorAt(address, array.nbytes, array.shape, str(array.dtype), type_)


def _calls_the_runtime(kernel: Any) -> bool:
    operators = (
        getattr(getattr(node, "op", None), "name", "") for node in kernels.nodes_of(kernel)
    )
    return any("packed" in name for name in operators)


class _Recorder:
    def __init__(self, names: set[str]) -> None:
        self._names, self.calls, self.contents = names, list[TracedCall](), dict[int, Array]()
        self._allocated: set[int] = set()
        # While these live, no other tensor gets their addresses.
        self._kept: list[Any] = []

    def before(self, name: str, args: Sequence[Any]) -> None:
        if name in self._names:
            self.calls.append(TracedCall(name, list(map(self._noted, args))))

    def after(self, name: str, args: Sequence[Any], result: Any) -> None:
        if name == machines.ALLOCATE:
            self._allocated.add(result.data_ptr())

    def _noted(self, value: Any) -> TensorAt | int | float:
        if not tensors.is_tensor(value):
            return value if isinstance(value, float) else int(value)
        address, data, dtype = value.data_ptr() or 0, tensors.bytes_of(value), value.dtype
        if address not in self._allocated and address not in self.contents:
            self.contents[address] = data.copy()
            self._kept.append(value)
        type_ = dtype.type_code, dtype.bits, dtype.lanes
        return TensorAt(address, data.size, tuple(value.shape), str(dtype), type_)
