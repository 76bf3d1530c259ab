"""Calling a module's functions, and watching the kernels that they call."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from tvmreg.base.arrays import Array
from tvmreg.bridge.loading import load_tvm
from tvmreg.bridge.running import tensors

ALLOCATE = "vm.builtin.alloc_tensor"


class ShapeArgument(NamedTuple):
    """An argument that is a shape. A list stands for a tuple, and an array for a tensor."""

    sizes: tuple[int, ...]


Argument = Array | ShapeArgument | int | float | bool | Sequence["Argument"]
Results = dict[str, Array]


class Watcher(Protocol):
    """Sees each call that bytecode makes."""

    def before(self, name: str, args: Sequence[Any]) -> None: ...

    def after(self, name: str, args: Sequence[Any], result: Any) -> None: ...


class Runnable(Protocol):
    """A library or a module, as `verify` calls it. `Machine` explains the methods."""

    @property
    def device(self) -> Any: ...

    def shows_calls(self, name: str) -> bool: ...

    def function(self, name: str) -> Callable[..., Any] | None: ...

    def call_kernel(self, name: str, args: Sequence[Argument]) -> Results: ...

    def call(
        self, name: str, args: Sequence[Argument], watcher: Watcher | None = None
    ) -> Results: ...


class Machine(NamedTuple):
    """A runtime module, and the device that holds its tensors."""

    module: Any
    device: Any

    def shows_calls(self, name: str) -> bool:
        """Whether a watcher sees what a Relax function calls. It does not in compiled code."""
        return self.function(f"__vmtir__{name}") is None

    def function(self, name: str) -> Callable[..., Any] | None:
        if not self.module.implements_function(name, query_imports=True):
            return None
        found: Callable[..., Any] = self.module.get_function(name, query_imports=True)
        return found

    def call_kernel(self, name: str, args: Sequence[Argument]) -> Results:
        """All of its tensors afterwards, and what it returns."""
        values = [self.value(each) for each in args]
        result = self.module.get_function(name, query_imports=True)(*values)
        return dict([*tensors.arrays_in(values, "argument"), *tensors.arrays_in(result, "result")])

    def call(
        self,
        name: str,
        args: Sequence[Argument],
        watcher: Watcher | None = None,
        poisons: bool = True,
    ) -> Results:
        """A Relax function's result."""
        tvm = load_tvm()
        machine = tvm.runtime.vm.VirtualMachine(self.module, self.device)

        def instrument(_: object, callee: str, is_before: bool, result: Any, *values: Any) -> int:
            if poisons and callee == ALLOCATE and not is_before:
                tensors.poison(result)
            elif watcher and is_before:
                watcher.before(str(callee), values)
            elif watcher:
                watcher.after(str(callee), values, result)
            return 0

        machine.set_instrument(instrument)
        return dict(tensors.arrays_in(machine[name](*map(self.value, args)), "result"))

    def value(self, argument: Argument) -> Any:
        tvm = load_tvm()
        if isinstance(argument, ShapeArgument):
            from tvm_ffi import Shape

            return Shape(argument.sizes)
        if isinstance(argument, Sequence):
            return [self.value(each) for each in argument]
        if isinstance(argument, int | float):
            return argument
        return tvm.runtime.tensor(argument, self.device)


def on_this_cpu(module: Any) -> Machine:
    return Machine(module, load_tvm().cpu())


def local_device(device_type: int, number: int) -> Any:
    """None if TVM's runtime cannot reach it."""
    device = load_tvm().runtime.device(device_type, number)
    return device if device.exist else None


def loaded(path: str, device: Any) -> Machine:
    """TVM's own `load_module` would resolve the links in the path."""
    import tvm_ffi

    load_tvm()
    return Machine(tvm_ffi.load_module(path), device)
