"""Reading a lowered Relax function as a list of steps on tensors of fixed sizes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from tvmreg.base.arrays import Array
from tvmreg.base.findings import ConfigError, refusal
from tvmreg.base.wording import show
from tvmreg.bridge.interfaces import Interface
from tvmreg.bridge.kernels import is_for_the_host, is_kernel, stored_to
from tvmreg.bridge.loading import load_tvm
from tvmreg.bridge.modules import attributes
from tvmreg.bridge.running import tensors
from tvmreg.codegen.support import OPENED_BY

tvm = load_tvm()
relax = tvm.relax

USE_VM = 'Or build with executor = "vm".'
_FIX_SIZES = "Fix it with --shape."
# The sizes are all known by now, so these calls have nothing left to do.
_IDLE = (
    *("relax.null_value", "relax.vm.alloc_storage", "relax.vm.kill_object"),
    *("vm.builtin.check_tensor_info", "vm.builtin.check_tuple_info"),
)
# In a call of vm.builtin.match_shape, these codes need no heap of sizes.
_EQUAL_TO_A_NUMBER, _ANY_SIZE = 0, 2


@dataclass(eq=False)
class Block:
    """The memory of a tensor. `name` is for messages, and a `weight` has its `array`."""

    name: str
    size: int
    item_size: int
    sort: Literal["given", "weight", "temporary"] = "temporary"
    array: Array | None = None
    # A temporary one that is computed right where it is wanted lies in that other block.
    home: "Block | None" = None

    @property
    def settled(self) -> "Block":
        return self.home.settled if self.home else self


class View(NamedTuple):
    """A tensor: a block in some shape."""

    block: Block
    shape: tuple[int, ...]
    dtype: str


class Invoke(NamedTuple):
    """A call of the kernel `name`. An argument is a view or a number."""

    name: str
    function: Any
    arguments: Sequence[View | int | float]

    @property
    def views(self) -> list[View]:
        return [each for each in self.arguments if isinstance(each, View)]

    @property
    def form(self) -> tuple[object, ...]:
        """Calls of one form share their machine code."""
        return self.name, *(a.shape if isinstance(a, View) else a for a in self.arguments)


class Copy(NamedTuple):
    destination: Block
    source: Block


class Fork(NamedTuple):
    """The steps of `yes` run if the condition holds, and else those of `no`."""

    condition: Block
    yes: list["Step"]
    no: list["Step"]


Step = Invoke | Copy | Fork


class Program(NamedTuple):
    inputs: list[View]
    outputs: list[View]
    steps: list[Step]


def in_order(steps: Sequence[Step]) -> Iterator[Step]:
    """With those of both sides after each fork."""
    for step in steps:
        yield step
        if isinstance(step, Fork):
            yield from in_order([*step.yes, *step.no])


def unfit(cause: str, advice: str = "") -> ConfigError:
    hint = f"{advice} {USE_VM}" if advice else 'Build with executor = "vm".'
    return refusal("misfit-executor", f"aot cannot build it, since {cause}", hint, ("executor",))


def program_of(mod: Any, function: Any, interface: Interface) -> Program:
    """Raises ConfigError for what a program cannot hold."""
    inputs = [_given(entry, "input") for entry in interface["inputs"]]
    outputs = [_given(entry, "output", _opener_of(mod)) for entry in interface["outputs"]]
    reader = _StepReader(mod)
    results = list(_leaves(reader.call(function, inputs)))
    for result, output in zip(results, outputs, strict=True):
        reader.deliver(result, output.block, made_since=0)
    return Program(inputs, outputs, reader.steps)


def _given(entry: dict[str, Any], side: str, cause: str = "") -> View:
    subject, shape = f"its {side} {show(entry['name'])}", entry["shape"]
    if "kind" in entry or entry["dtype"] is None:
        raise unfit(f"{subject} is no tensor of a known type", "Make it one.")
    if shape is None or not all(isinstance(size, int) for size in shape):
        size = next((show(size) for size in shape or () if isinstance(size, str)), "of its rank")
        if side == "input":
            raise unfit(f"{subject} has the open size {size}", _FIX_SIZES)
        by = f" from {cause}" if cause else ""
        advice = "Give that operator constant sizes, or take it out and run it in your program."
        raise unfit(f"{subject} has the size {size}, which only a run can tell{by}", advice)
    view = _new_view(entry["name"], tuple(shape), entry["dtype"])
    view.block.sort = "given"
    return view


def _opener_of(mod: Any) -> str:
    return str(attributes(mod)[0].get(OPENED_BY, ""))


def _new_view(name: str, shape: tuple[int, ...], dtype: str) -> View:
    type_ = tvm.DataType(dtype)
    if type_.bits % 8 or type_.lanes != 1:
        raise unfit(f"{show(name)} has the type {dtype}, whose elements are no whole bytes")
    width = type_.bits // 8
    return View(Block(name, math.prod(shape) * width, width), shape, dtype)


def _leaves(value: Any) -> Iterator[View]:
    if isinstance(value, View):
        yield value
    elif isinstance(value, list):
        for field in value:
            yield from _leaves(field)
    else:
        raise unfit("a function or a branch gives something that is no tensor")


class _StepReader:
    """A value is a view, a list for a tuple, a tuple for a shape, a number, or None."""

    def __init__(self, mod: Any) -> None:
        self._mod, self.steps = mod, list[Step]()
        self._values: dict[Any, Any] = {}
        self._weights: dict[object, Block] = {}
        # The temporary blocks, each with its number in the order in which they were made.
        self._made: dict[Block, int] = {}
        self._under_way: list[Any] = []
        self._written: dict[str, list[int]] = {}

    def call(self, function: Any, arguments: Sequence[Any]) -> Any:
        if any(map(function.same_as, self._under_way)):
            raise unfit("one of its functions calls itself", "Unroll that loop.")
        self._values |= zip(function.params, arguments, strict=True)
        self._under_way.append(function)
        result = self._value(function.body)
        self._under_way.pop()
        return result

    def deliver(self, view: View, destination: Block, made_since: int) -> None:
        """A block that was made for this, and has no other use outside, needs no copy."""
        source = view.block.settled
        if self._made.get(source, -1) >= made_since:
            source.home = destination
        else:
            self.steps.append(Copy(destination, source))

    def _value(self, expression: Any) -> Any:
        sort = type(expression).__name__
        if sort == "SeqExpr":
            for binding in (each for block in expression.blocks for each in block.bindings):
                self._values[binding.var] = self._value(binding.value)
            return self._value(expression.body)
        if sort == "Tuple":
            return list(map(self._value, expression.fields))
        if sort == "TupleGetItem":
            return self._value(expression.tuple_value)[expression.index]
        if sort == "ShapeExpr":
            return tuple(map(self._value, expression.values))
        if sort in ("IntImm", "FloatImm"):
            return expression.value
        if sort == "GenericConst" and tensors.is_tensor(expression.value):
            return self._weight(expression.value)
        if sort == "If":
            return self._fork(expression)
        if sort == "Call":
            return self._call(expression)
        if expression in self._values:
            return self._values[expression]
        raise self._open_size()

    def _open_size(self) -> ConfigError:
        last = next((s.name for s in reversed(self.steps) if isinstance(s, Invoke)), None)
        place = f" after the kernel {show(last)}" if last else ""
        place = f" from {opener}" if (opener := _opener_of(self._mod)) else place
        advice = "Give the operator constant sizes, or take it out and run it in your program."
        return unfit(f"only a run can tell a size{place}", advice)

    def _weight(self, tensor: Any) -> View:
        array = tensors.view(tensor)
        view = _new_view(
            f"a weight {array.dtype}{list(array.shape)}", array.shape, str(tensor.dtype)
        )
        view.block.sort, view.block.array = "weight", array
        return view._replace(block=self._weights.setdefault(tensors.key_of(array), view.block))

    def _temporary(self, name: str, shape: tuple[int, ...], dtype: str) -> View:
        view = _new_view(name, shape, dtype)
        self._made[view.block] = len(self._made)
        return view

    def _fork(self, choice: Any) -> Any:
        condition, outer, start = self._value(choice.cond), self.steps, len(self._made)
        if not isinstance(condition, View):
            return self._value(choice.true_branch if condition else choice.false_branch)
        sides = []
        for branch in (choice.true_branch, choice.false_branch):
            self.steps = []
            sides.append((self.steps, self._value(branch)))
        (yes, first), (no, second) = sides
        end, joined = len(self._made), self._joined(first, second)
        for steps, result in sides:
            self.steps = steps
            for view, into in zip(_leaves(result), _leaves(joined), strict=True):
                # A block that is a result already lies in a joined one, which is newer than `end`.
                is_taken = self._made.get(view.block.settled, -1) >= end
                self.deliver(view, into.block, len(self._made) if is_taken else start)
        self.steps = outer
        outer.append(Fork(condition.block, yes, no))
        return joined

    def _joined(self, yes: Any, no: Any) -> Any:
        """New tensors for what either side gives."""
        if isinstance(yes, list) and isinstance(no, list):
            return [self._joined(*pair) for pair in zip(yes, no, strict=True)]
        if not (isinstance(yes, View) and isinstance(no, View) and yes[1:] == no[1:]):
            raise unfit("the two sides of a branch differ in their shapes", "Pad one of them.")
        return self._temporary("the result of a branch", yes.shape, yes.dtype)

    def _call(self, call: Any) -> Any:
        callee = call.op
        if isinstance(callee, tvm.ir.GlobalVar) and not isinstance(
            self._mod[callee], relax.ExternFunc
        ):
            return self._call_function(str(callee.name_hint), self._mod[callee], call.args)
        callee = self._mod[callee] if isinstance(callee, tvm.ir.GlobalVar) else callee
        name = str(getattr(callee, "global_symbol", None) or getattr(callee, "name", "a closure"))
        if name in _IDLE:
            return None
        if name == "relax.vm.alloc_tensor" and self._value(call.args[1]) == 0:
            return self._temporary("", self._value(call.args[2]), str(call.args[3].value))
        if name == "vm.builtin.reshape":
            view = self._value(call.args[0])._replace(shape=self._value(call.args[1]))
            # An empty tensor may be a view of one that is not.
            return view if all(view.shape) else self._temporary("an empty tensor", *view[1:])
        if name == "vm.builtin.shape_of":
            return self._value(call.args[0]).shape
        if name == "vm.builtin.copy":
            return self._value(call.args[0])
        if name == "vm.builtin.match_shape":
            return self._match(call.args)
        if "shape" in name or name == "relax.call_builtin_with_ctx":
            raise self._open_size()
        raise unfit(f"it calls {show(name)}, which only TVM's runtime has", "Take that call out.")

    def _match(self, args: Sequence[Any]) -> None:
        value, *rest = self._value(args[0]), *map(self._value, args[3:-1])
        shape = value.shape if isinstance(value, View) else value
        for size, code, wanted in zip(shape, rest[::2], rest[1::2], strict=True):
            if code not in (_EQUAL_TO_A_NUMBER, _ANY_SIZE):
                raise self._open_size()
            if code == _EQUAL_TO_A_NUMBER and size != wanted:
                raise unfit(f"a check of its sizes always fails: {args[-1].value}")

    def _call_function(self, name: str, function: Any, args: Sequence[Any]) -> Any:
        if is_kernel(function) and is_for_the_host(function):
            raise self._open_size()
        arguments = list(map(self._value, args))
        if not is_kernel(function):
            return self.call(function, arguments)
        if not all(isinstance(each, View | int | float) for each in arguments):
            raise unfit(f"the kernel {show(name)} takes something that is no tensor or number")
        if name not in self._written:
            self._written[name] = stored_to(function)
        for view in (arguments[index] for index in self._written[name]):
            if view.block.sort != "temporary":
                cause = f"the kernel {show(name)} changes {show(view.block.name)} in place"
                raise unfit(cause, "Let it write a new tensor.")
        self.steps.append(step := Invoke(name, function, arguments))
        for view in step.views:
            shape = f"{np.dtype(view.dtype)}{list(view.shape)}"
            view.block.name = view.block.name or f"{shape} from {show(name)}"
        return None
