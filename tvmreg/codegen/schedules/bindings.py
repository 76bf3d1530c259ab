"""Replacing a run of Relax bindings by calls of new kernels."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tvmreg.bridge.loading import load_tvm
from tvmreg.bridge.running.tensors import key_of
from tvmreg.codegen.schedules.formulas.indices import Index, flattened
from tvmreg.codegen.schedules.formulas.tensors import Load, Tensor, constant
from tvmreg.codegen.schedules.graph import folding, layouts
from tvmreg.codegen.schedules.graph.reading import (
    DTYPES,
    ExpressionReader,
    KernelReader,
    NotCovered,
    sort_of,
)
from tvmreg.codegen.schedules.graph.rows import RowGroup
from tvmreg.codegen.schedules.kernels import functions
from tvmreg.codegen.schedules.kernels.choosing import kernel_for
from tvmreg.codegen.schedules.kernels.expressions import size_as_tir
from tvmreg.codegen.schedules.uses import Uses
from tvmreg.codegen.schedules.vector_unit import VectorUnit
from tvmreg.codegen.support import PART

tvm = load_tvm()
relax = tvm.relax

_MOST_NAMES = 4

BoundValue = Tensor | tuple[Tensor, ...]


def op_of(value: Any) -> str:
    is_operator = sort_of(value) == "Call" and sort_of(value.op) == "Op"
    return str(value.op.name) if is_operator else ""


class BindingRun:
    """Bindings among which no tensor is changed in place, so that reading one can wait.

    `kernels` are the module's private ones, and `add` puts a new one there under about that name.
    """

    def __init__(
        self, kernels: dict[Any, Any], add: Callable[[Any, str], Any], unit: VectorUnit, uses: Uses
    ) -> None:
        self._kernels, self._add, self._unit = kernels, add, unit
        self._users, self._reader = uses.users, ExpressionReader(uses.extents)
        # The variables that the rules compute, and each one's tensor.
        self._values: dict[Any, BoundValue] = {}
        # The tensors with a formula, by the binding that they come from.
        self._computed: dict[Any, list[Tensor]] = {}
        self._given: dict[Any, Tensor] = {}
        # What holds each tensor, in its own layout and in the model's.
        self._stored: dict[Tensor, Any] = {}
        self._plain: dict[Tensor, Any] = {}
        # The tensors whose memory other code gets.
        self._shared: set[Tensor] = set()
        self._constants: dict[object, Any] = {}
        self._bindings: list[Any] = []
        self._variable = relax.Var
        self.operations = 0

    def rewritten(self, bindings: Sequence[Any]) -> list[Any]:
        for binding in bindings:
            try:
                self._read(binding)
            except NotCovered:
                continue
        if any(isinstance(binding.var, relax.DataflowVar) for binding in bindings):
            self._variable = relax.DataflowVar
        wanted = set(filter(self._is_wanted, self._values))
        needed = {t for variable in wanted for t in _tensors(self._values[variable]) if t.formula}
        self._shared |= needed
        tensors = [tensor for group in self._computed.values() for tensor in group]
        plan = functions.StoragePlan(tensors, needed, self._unit)
        groups = {group.output: group for group in plan.groups}
        for binding in bindings:
            variable = binding.var
            if variable not in self._values:
                self._bindings.append(binding)
                continue
            for tensor in self._computed.get(variable, ()):
                if tensor in groups:
                    self._call(plan, groups[tensor], self._name_for(tensor, variable))
            if variable in wanted:
                value = self._values[variable]
                fields = [self._in_plain_layout(plan, t, variable) for t in _tensors(value)]
                whole = relax.Tuple(fields) if isinstance(value, tuple) else fields[0]
                self._bindings.append(relax.VarBinding(variable, whole))
        return self._bindings

    def _read(self, binding: Any) -> None:
        variable, value = binding.var, binding.value
        if not isinstance(binding, relax.VarBinding):
            raise NotCovered
        if isinstance(value, relax.Var) and value in self._values:
            self._values[variable] = self._values[value]
        elif sort_of(value) == "GenericConst":
            self._values[variable] = self._tensor(value)
        elif sort_of(value) == "TupleGetItem" and value.tuple_value in self._values:
            self._values[variable] = _tensors(self._values[value.tuple_value])[value.index]
        elif op_of(value) == "relax.call_tir" and value.args[0] in self._kernels:
            self._read_call(variable, value)

    def _read_call(self, variable: Any, call: Any) -> None:
        if len(call.args) != 2 or sort_of(call.args[1]) != "Tuple":
            raise NotCovered
        is_tuple = sort_of(call.ty_args[0]) == "TupleType"
        types = call.ty_args[0].fields if is_tuple else call.ty_args
        # The outputs come first, since TVM passes their open sizes in no fixed order.
        outputs, found = [self._tensor_of(type_) for type_ in types], []
        arguments = [self._argument(each) for each in call.args[1].fields]

        def finish(tensor: Tensor) -> None:
            tensor.origins = (str(call.args[0].name_hint),)
            folding.fold(tensor)
            found.append(tensor)

        KernelReader(self._kernels[call.args[0]], finish).read(arguments, outputs)
        self._computed[variable] = [tensor for tensor in found if tensor.formula]
        self._values[variable] = tuple(outputs) if is_tuple else outputs[0]

    def _argument(self, argument: Any) -> Tensor | Index:
        if sort_of(argument.ty) == "PrimType":
            return self._reader.index(argument)
        return self._tensor(argument)

    def _tensor(self, argument: Any) -> Tensor:
        if isinstance(value := self._values.get(argument), Tensor):
            return value
        if argument not in self._given:
            tensor = self._tensor_of(argument.ty)
            if sort_of(argument) == "GenericConst":
                tensor = constant(np.from_dlpack(argument.value))
            self._given[argument] = tensor
            self._stored[tensor] = self._plain[tensor] = argument
        return self._given[argument]

    def _tensor_of(self, type_: Any) -> Tensor:
        if sort_of(type_) != "TensorType" or sort_of(type_.shape) != "ShapeExpr":
            raise NotCovered
        dtype = str(getattr(type_.dtype, "dtype", type_.dtype))
        if dtype not in DTYPES or type_.vdevice is not None:
            raise NotCovered
        return Tensor(self._reader.shape(type_.shape.values), dtype)

    def _is_wanted(self, variable: Any) -> bool:
        """Whether other code reads it."""
        return any(user not in self._values for user in self._users.get(variable, ()))

    def _name_for(self, tensor: Tensor, variable: Any) -> str:
        """By the name of its variable, `verify` finds a kernel's value in the model."""
        return str(variable.name) + ("" if tensor is self._values[variable] else PART)

    def _call(self, plan: functions.StoragePlan, group: RowGroup, name: str) -> None:
        output = group.output
        if (source := self._reshaped_by(output)) is not None:
            self._stored[output] = self._bind(relax.op.reshape(source, self._shape(output)), name)
            return
        kernel = kernel_for(plan, group, self._unit)
        self.operations += functions.operations_of(group).usual
        arguments = [*map(self._holder, kernel.inputs), *(size.variable for size in kernel.sizes)]
        type_ = relax.TensorType(self._shape(output), output.dtype)
        call = relax.call_tir(self._add(kernel.function, _name_of(output)), arguments, type_)
        self._stored[output] = self._bind(call, name)

    def _reshaped_by(self, tensor: Tensor) -> Any:
        """What holds the same bytes already. No two tensors that other code gets share memory."""
        element = tensor.value
        if (
            not isinstance(element, Load)
            or not element.data.formula
            or element.data in self._shared
        ):
            return None
        own = flattened([axis.index for axis in tensor.axes], tensor.shape)
        is_same = element.cell.offset is own and element.data.size is tensor.size
        if not is_same:
            return None
        self._shared.add(element.data)
        return self._stored[element.data]

    def _holder(self, tensor: Tensor) -> Any:
        if tensor not in self._stored:
            assert tensor.array is not None
            # A weight that several layers share is packed for each, and must be kept only once.
            key = key_of(tensor.array)
            if key not in self._constants:
                self._constants[key] = relax.const(tensor.array, tensor.dtype)
            return self._constants[key]
        return self._stored[tensor]

    def _in_plain_layout(self, plan: functions.StoragePlan, tensor: Tensor, variable: Any) -> Any:
        if tensor not in self._plain:
            # Other code may write to it, so it must not get a constant that folding made.
            is_fit = layouts.is_plain(tensor) and tensor.array is None
            copy = tensor if is_fit else layouts.plain_copy(tensor)
            if not is_fit:
                self._call(plan, RowGroup(copy, [], []), self._name_for(tensor, variable))
            self._plain[tensor] = self._stored[copy]
        return self._plain[tensor]

    def _shape(self, tensor: Tensor) -> Any:
        return relax.ShapeExpr(
            [size_as_tir(n, lambda size: size.variable) for n in tensor.stored_shape]
        )

    def _bind(self, call: Any, name: str) -> Any:
        call = relax.BlockBuilder().normalize(call)
        variable = self._variable(name, call.ty)
        self._bindings.append(relax.VarBinding(variable, call))
        return variable


def _tensors(value: BoundValue) -> tuple[Tensor, ...]:
    return value if isinstance(value, tuple) else (value,)


def _name_of(tensor: Tensor) -> str:
    if len(tensor.origins) == 1:
        return tensor.origins[0]
    names = dict.fromkeys(
        name.removeprefix("fused_").rstrip("0123456789") for name in tensor.origins
    )
    return "_".join(["fused", *list(names)[:_MOST_NAMES]])
