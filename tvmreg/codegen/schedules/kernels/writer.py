"""Writing statements of TIR: loops, conditions, scratch memory and stores."""

from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from tvmreg.bridge.loading import load_tvm
from tvmreg.codegen.choices import Chooser, Picks
from tvmreg.codegen.schedules.formulas.indices import INT, ONE, ZERO, Axis, Index, OpenSize
from tvmreg.codegen.schedules.formulas.nodes import Node
from tvmreg.codegen.schedules.formulas.tensors import Cell, Tensor
from tvmreg.codegen.schedules.formulas.values import FLOAT
from tvmreg.codegen.schedules.kernels.expressions import (
    Expressions,
    lanes,
    width_of,
)
from tvmreg.codegen.schedules.kernels.steps import step_by_step
from tvmreg.codegen.schedules.vector_unit import VectorUnit

tirx = load_tvm().tirx

# In bytes for each lane of a vector, since a device without vectors has a small stack.
_MOST_ON_THE_STACK = 512


class Writer(Expressions):
    """The body of one kernel."""

    def __init__(self, unit: VectorUnit, picks: Picks) -> None:
        super().__init__()
        self.chooser = Chooser(picks)
        self.pick = self.chooser.pick
        self.unit, self.may_share = unit, unit.has_threads
        # Where scratch memory is set up: at the start of the kernel, or of a thread's task.
        self._setup: list[Any] = []

    def body(self) -> Any:
        return _sequence([*self._setup, *self.statements])

    @contextmanager
    def loop(self, extent: Index | int, part: tuple[Index, Index] | None = None) -> Iterator[Index]:
        """With `part`, only from its first index up to below its second."""
        axis = Axis(extent)
        if axis.extent is ONE and part is None:
            yield ZERO
            return
        start, end = part or (ZERO, axis.extent)
        limits = self.value(start), self.value(end - start)
        with self.scope() as inner:
            variable = self.known[axis] = tirx.Var("i", INT)
            yield Index.of(axis)
        self.statements.append(tirx.For(variable, *limits, tirx.ForKind.SERIAL, _sequence(inner)))

    @contextmanager
    def parallel_loop(self, extent: Index) -> Iterator[Index]:
        axis, limits = Axis(extent), (self.value(ZERO), self.value(extent))
        outer, known, self._setup = self._setup, self.known, []
        # A thread gets a copy of each variable that it uses, so it works values out again.
        self.known = ChainMap({k: v for k, v in known.items() if isinstance(k, Axis)})
        with self.scope() as inner, self.on_one_thread():
            variable = self.known[axis] = tirx.Var("task", INT)
            yield Index.of(axis)
        body = _sequence([*self._setup, *inner])
        self._setup, self.known = outer, known
        self.statements.append(tirx.For(variable, *limits, tirx.ForKind.PARALLEL, body))

    @contextmanager
    def on_one_thread(self) -> Iterator[None]:
        before, self.may_share = self.may_share, False
        yield
        self.may_share = before

    def cases(self, condition: Node) -> Iterator[bool]:
        """What the caller writes for True runs if the condition holds, and else that for False."""
        if condition.op == "Number":
            yield condition.data == "1"
            return
        test, sides = self.value(condition), []
        for truth in (True, False):
            with self.scope() as inner:
                yield truth
            sides.append(inner)
        other = _sequence(sides[1]) if sides[1] else None
        self.statements.append(tirx.IfThenElse(test, _sequence(sides[0]), other))

    def scratch(self, size: Index | int, dtype: str = FLOAT) -> Tensor:
        tensor = Tensor([size], dtype)
        self.allocate(tensor)
        return tensor

    def allocate(self, tensor: Tensor) -> None:
        """LLVM keeps a small tensor in registers if all offsets into it are numbers."""
        self.buffers.pop(tensor, None)
        buffer, count = self.buffer(tensor), tensor.size.number
        self.own.add(tensor)
        size = (count or 0) * np.dtype(tensor.dtype).itemsize
        if not 0 < size <= _MOST_ON_THE_STACK * self.unit.lanes:
            self._setup.append(tirx.AllocBuffer(buffer))
            return
        # TVM would move an AllocBuffer of a kilobyte to the heap, or merge it with others.
        memory = tirx.tvm_stack_alloca("shape", -(-size // 8))
        pointer = tirx.Var("stack", memory.ty)
        self._setup += [tirx.Bind(pointer, memory), tirx.DeclBuffer(buffer, data=pointer)]

    def store(self, cell: Cell, value: Node) -> None:
        self._store(cell, step_by_step(value, self._stored))

    def _stored(self, value: Node) -> Cell:
        cell = self.scratch(width_of(value), value.dtype)[lanes(width_of(value))]
        self._store(cell, value)
        return cell

    def _store(self, cell: Cell, value: Node) -> None:
        width = width_of(cell)
        stored = self.wide(value, width)
        self.statements.append(
            tirx.BufferStore(self.buffer(cell.data), stored, [self.value(cell.offset)])
        )
        self.forget(cell.data)

    def pinned(self, index: Index, end: Index) -> Index:
        """An index below `end`, worked out here and hidden from TVM, which would repeat that."""
        if index.is_linear and all(isinstance(f, Axis | OpenSize) for f in index.args):
            return index
        place, axis = self.scratch(1, INT)[0], Axis(end)
        self.store(place, index)
        self.known[axis] = self.value(place)
        return Index.of(axis)

    def prefetch(self, cell: Cell) -> None:
        """The cell may be outside its tensor."""
        element = tirx.BufferLoad(self.buffer(cell.data), [self.value(cell.offset)])
        for_reading, into_second_level, data = 0, 2, 1
        arguments = tirx.address_of(element), for_reading, into_second_level, data
        self.statements.append(
            tirx.Evaluate(tirx.call_llvm_intrin("void", "llvm.prefetch", *arguments))
        )


def _sequence(statements: list[Any]) -> Any:
    if len(statements) < 2:
        return statements[0] if statements else tirx.Evaluate(0)
    return tirx.SeqStmt(statements)
