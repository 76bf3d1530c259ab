"""What a module's functions take, as plain data."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tvmreg.bridge.interfaces import stated_interface
from tvmreg.bridge.kernels import is_kernel
from tvmreg.bridge.loading import load_tvm


class AxisSize(NamedTuple):
    """One dimension: TVM's `expression`, and the names of its `variables`."""

    expression: Any
    variables: tuple[str, ...]

    @property
    def is_variable(self) -> bool:
        return type(self.expression).__name__.endswith("Var")

    def value(self, sizes: Mapping[str, int]) -> int:
        """Raises ValueError if it is no number."""
        from tvm_ffi import structural_map

        tvm = load_tvm()

        def number(variable: Any) -> Any:
            return tvm.tirx.const(sizes[str(variable.name)], variable.ty.dtype)

        known = structural_map(self.expression, (tvm.ir.Var, number))
        result = tvm.sym.Analyzer().simplify(known) if self.variables else known
        if not isinstance(result, tvm.tirx.IntImm):
            raise ValueError(f"its size {self.expression} is no number")
        return int(result.value)


class Parameter(NamedTuple):
    """`sort` is tensor, shape, number, tuple or object. None stands for what the type leaves open.

    A number that sizes use has itself as its one size.
    """

    name: str
    sort: str
    dtype: str | None = None
    sizes: tuple[AxisSize | None, ...] | None = None
    fields: tuple["Parameter", ...] = ()


class PublicFunction(NamedTuple):
    """`bounds` are the most that the module allows some of its sizes.

    An imported function has the model's own names for its parameters and its `outputs`.
    """

    name: str
    is_kernel: bool
    parameters: tuple[Parameter, ...]
    bounds: Mapping[str, int]
    outputs: tuple[str, ...] = ()


def public_functions(mod: Any) -> list[PublicFunction]:
    """Those that a program can call, the Relax functions first."""
    found = []
    for function in mod.functions.values():
        attrs = dict(getattr(function, "attrs", None) or {})
        if "global_symbol" in attrs and hasattr(function, "params") and "Codegen" not in attrs:
            stated = stated_interface(function) or {"inputs": [], "outputs": []}
            names = [each["name"] for each in stated["inputs"]] or [p.name for p in function.params]
            pairs = zip(names, function.params, strict=True)
            parameters = tuple(_parameter(str(name), each.ty, each) for name, each in pairs)
            outputs = tuple(each["name"] for each in stated["outputs"])
            bounds = {str(k): int(v) for k, v in dict(attrs.get("tir_var_upper_bound", {})).items()}
            name = str(attrs["global_symbol"])
            found.append(PublicFunction(name, is_kernel(function), parameters, bounds, outputs))
    return sorted(found, key=lambda function: (function.is_kernel, function.name))


def _parameter(name: str, type_: Any, variable: Any = None) -> Parameter:
    sort = type(type_).__name__.removesuffix("Type")
    if sort == "Tuple":
        fields = (_parameter(f"{name}[{i}]", field) for i, field in enumerate(type_.fields))
        return Parameter(name, "tuple", fields=tuple(fields))
    if sort == "Shape":
        return Parameter(name, "shape", "int64", _sizes(type_.values, type_.ndim))
    if sort == "Prim":
        own = None if variable is None else (AxisSize(variable, (name,)),)
        return Parameter(name, "number", str(type_.dtype), own)
    if sort not in ("Tensor", "Buffer"):
        return Parameter(name, "object")
    dtype = None if type_.dtype is None else str(getattr(type_.dtype, "dtype", type_.dtype))
    if sort == "Buffer":
        return Parameter(name, "tensor", dtype, _sizes(type_.shape, -1))
    values = getattr(type_.shape, "values", None)
    return Parameter(name, "tensor", dtype or None, _sizes(values, type_.ndim))


def _sizes(values: Sequence[Any] | None, rank: int) -> tuple[AxisSize | None, ...] | None:
    from tvm_ffi import structural_walk

    if values is None:
        return (None,) * rank if rank >= 0 else None
    sizes = []
    for value in values:
        variables: list[Any] = []
        structural_walk(value, (load_tvm().ir.Var, variables.append))
        sizes.append(AxisSize(value, tuple(str(variable.name) for variable in variables)))
    return tuple(sizes)
