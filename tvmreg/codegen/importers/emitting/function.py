"""The Relax function that is being written, and what is known of its open sizes."""

from collections import ChainMap
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

from tvmreg.bridge.loading import load_tvm
from tvmreg.codegen.names import identifier

tvm = load_tvm()
relax, tirx = tvm.relax, tvm.tirx

# Exporters write this, or more, for the end of an axis.
LARGEST_SIZE = 2**31 - 1

_current: ContextVar["FunctionBuilder"] = ContextVar("function")


class Unfit(Exception):
    """A node cannot be converted. The arguments are the cause, and perhaps a hint."""


class FunctionBuilder:
    """`place` names the node at hand, for the checks that run with the model."""

    def __init__(self) -> None:
        self.builder, self.analyzer = relax.BlockBuilder(), tvm.sym.Analyzer()
        self.place = ""
        # The node whose result each variable is, by the variable's name.
        self.nodes: dict[str, str] = {}
        # The model's names of the variables that the inputs' shapes settle.
        self.input_sizes: dict[Any, str] = {}
        self.variables: list[Any] = []
        # The variables that the inputs' shapes do not settle, since they depend on values.
        self.from_values: set[Any] = set()
        self.opened_by = ""
        # The variables that are bound only on the way, and the checks that need none of them.
        self.late: set[Any] = set()
        self.early: set[Any] = set()
        # What has been bound or checked. A branch's own entries end with it.
        self.memo: ChainMap[object, Any] = ChainMap()
        self._assumed = ExitStack()

    def new_size(self, wish: str) -> Any:
        taken = {str(variable.name) for variable in self.variables}
        name = identifier(wish)
        while name in taken:
            name = f"{identifier(wish)}_{len(self.variables)}{'_' * name.count('_')}"
        variable = tirx.Var(name, "int64")
        self.analyzer.update(variable, tvm.sym.ConstIntBound(0, LARGEST_SIZE))
        self.variables.append(variable)
        return variable

    def assume(self, condition: Any) -> None:
        """It has been checked, so sizes are simplified by it up to the end of the branch."""
        self._assumed.enter_context(self.analyzer.constraint_scope(condition))

    @contextmanager
    def writing(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            with self._assumed:
                yield
        finally:
            _current.reset(token)

    @contextmanager
    def branch(self) -> Iterator[list[Any]]:
        """What is emitted inside ends up in the list, as its one block."""
        blocks: list[Any] = []
        self.memo, outer, self._assumed = self.memo.new_child(), self._assumed, ExitStack()
        self.builder._begin_binding_block()  # noqa: SLF001
        try:
            with self._assumed:
                yield blocks
        finally:
            blocks.append(self.builder._end_block())  # noqa: SLF001
            self.memo, self._assumed = self.memo.parents, outer


def current() -> FunctionBuilder:
    return _current.get()
