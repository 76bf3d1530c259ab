"""Relax's types and calls, to and from the JSON form of infos. TVM renamed them in 0.26."""

import keyword
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from tvmreg.base.data import Config
from tvmreg.bridge import relay
from tvmreg.bridge.loading import load_tvm
from tvmreg.bridge.modules import functions_of
from tvmreg.bridge.parts import is_function_of, part

_NAMES = {
    "object": ("ObjectStructInfo", "AnyType"),
    "prim": ("PrimStructInfo", "PrimType"),
    "shape": ("ShapeStructInfo", "ShapeType"),
    "tensor": ("TensorStructInfo", "TensorType"),
    "tuple": ("TupleStructInfo", "TupleType"),
    "func": ("FuncStructInfo", "FuncType"),
}
_OLD_BY_TY_ARGS = "tvm.relax.struct_info.infer_by_sinfo_args"
_NEW_BY_TY_ARGS = "tvm.relax.type.infer_by_ty_args"
_OPERATORS = {"Add": "+", "Sub": "-", "Mul": "*", "FloorDiv": "//", "FloorMod": "%"}
_STYLES = {"call_pure_packed": "pure", "call_dps_packed": "dps", "call_inplace_packed": "packed"}


def _relax() -> tuple[Any, bool]:
    """The module, and whether it has the newer names."""
    relax = part("relax")
    return relax, not hasattr(relax, "StructInfo")


def leaf(value: int | str) -> Any:
    tvm = load_tvm()
    scalars = getattr(tvm, "tirx", None) or tvm.tir
    return scalars.IntImm("int64", value) if isinstance(value, int) else scalars.Var(value, "int64")


def make_type(info: Config, size: Callable[[Any], Any]) -> Any:
    """`size` makes TVM's expression for a dimension."""
    relax, is_new = _relax()
    old_name, new_name = _NAMES[info["kind"]]
    name = new_name if is_new else old_name
    sort = getattr(relax, name, None) or getattr(load_tvm().ir, name)
    parts = {key: value for key, value in info.items() if key != "kind"}
    for key in parts.keys() & {"shape", "values"}:
        parts[key] = list(map(size, parts[key]))
    for key in parts.keys() & {"params", "fields"}:
        parts[key] = [make_type(inner, size) for inner in parts[key]]
    if info["kind"] != "func":
        return sort(**{"dtype": None, **parts} if info["kind"] == "tensor" else parts)
    ret = make_type(info["ret"], size) if "ret" in info else None
    if "params" in info:
        return sort(parts["params"], ret, info["pure"])
    # TVM swaps a rule that is given as text for another, so give it the function itself.
    rule = info.get("derive")
    if rule == "by_ty_args":
        rule = _NEW_BY_TY_ARGS if is_new else _OLD_BY_TY_ARGS
    derive = rule and load_tvm().ir.EnvFunc.get(rule)
    return sort.opaque_func(ret=ret, derive_func=derive, purity=info["pure"])


def register_rule(name: str, rule: Callable[[list[Config], list[Config]], Any]) -> None:
    def derive(call: Any, _: Any) -> Any:
        return rule(*_TypeReader().call(call, call.args))

    load_tvm().register_global_func(name, derive, override=True)


class _TypeReader:
    """TVM tells variables apart by identity, so a reader gives namesakes different names."""

    def __init__(self) -> None:
        self._variables: dict[str, Any] = {}

    def call(self, call: Any, args: Any) -> tuple[list[Config], list[Config]]:
        ty_args = call.ty_args if _relax()[1] else call.sinfo_args
        return list(map(self.type_of, args)), list(map(self.read, ty_args))

    def type_of(self, expression: Any) -> Config:
        if _relax()[1]:
            return self.read(expression.ty)
        # In TVM 0.19, a PrimFunc has only the second.
        name = "struct_info_" if hasattr(expression, "struct_info_") else "struct_info"
        return self.read(getattr(expression, name))

    def read(self, real: Any) -> Config:
        """What the JSON form cannot say counts as unknown."""
        kind = next((k for k, names in _NAMES.items() if type(real).__name__ in names), "object")
        parts: Config = {}
        if kind in ("prim", "tensor"):
            parts["dtype"] = str(getattr(real.dtype, "dtype", real.dtype) or "void")
        if kind in ("shape", "tensor"):
            values = getattr(real if kind == "shape" else real.shape, "values", None)
            sizes = [None] if values is None else list(map(self._size, values))
            key = "values" if kind == "shape" else "shape"
            parts |= {"ndim": int(real.ndim)} if None in sizes else {key: sizes}
        if kind == "tuple":
            parts["fields"] = list(map(self.read, real.fields))
        if kind == "func":
            if real.params is not None:
                parts["params"] = list(map(self.read, real.params))
            parts |= {"ret": self.read(real.ret), "pure": bool(real.purity)}
        return {"kind": kind, **parts}

    def _size(self, size: Any) -> int | str | None:
        sort = type(size).__name__
        if sort == "IntImm":
            return int(size.value) if size.value >= 0 else f"0 - {-size.value}"
        if sort in _OPERATORS:
            a, b = self._size(size.a), self._size(size.b)
            return None if None in (a, b) else f"({a}) {_OPERATORS[sort]} ({b})"
        name = str(getattr(size, "name", "")) if sort.endswith("Var") else ""
        if not name.isidentifier():
            return None
        while keyword.iskeyword(name) or not self._variables.setdefault(name, size).same_as(size):
            name += "_"
        return name


def function_type(mod: Any, name: str) -> Config:
    if is_function_of("relay", mod[name]):
        return relay.function_type(mod, name)
    return _TypeReader().type_of(mod[name])


class PackedCall(NamedTuple):
    """A call of a packed function. `style` is `packed`, `pure` or `dps`."""

    caller: str
    name: str
    style: str
    args: list[Config]
    ty_args: list[Config]


def packed_calls(mod: Any) -> Iterator[PackedCall]:
    for caller, function in functions_of(mod).items():
        if not is_function_of("relax", function):
            continue
        relax, _ = _relax()
        nodes: list[Any] = []
        relax.analysis.post_order_visit(function, nodes.append)
        values = relax.analysis.get_var2val(function)
        for call in nodes:
            if not isinstance(call, relax.Call):
                continue
            is_operator = type(call.op).__name__ == "Op"
            style = _STYLES.get(call.op.name.removeprefix("relax.")) if is_operator else "packed"
            callee, *args = call.args if is_operator and style else [call.op, *call.args]
            while isinstance(callee, relax.Var) and callee in values:
                callee = values[callee]
            if style and isinstance(callee, relax.ExternFunc):
                types, ty_args = _TypeReader().call(call, args)
                types = types[0].get("fields", types) if style == "dps" else types
                yield PackedCall(caller, str(callee.global_symbol), style, types, ty_args)


class Shapeless(NamedTuple):
    """An operator whose result has no known shape, though its arguments have these `shapes`."""

    operator: str
    shapes: list[list[int | str]]


def shapeless_calls(mod: Any) -> Iterator[Shapeless]:
    """TVM makes no kernel for these."""
    for function in functions_of(mod).values():
        if not is_function_of("relax", function):
            continue
        relax, _ = _relax()
        nodes: list[Any] = []
        relax.analysis.post_order_visit(function, nodes.append)
        for call in nodes:
            if isinstance(call, relax.Call) and type(call.op).__name__ == "Op":
                result, *args = map(_TypeReader().type_of, [call, *call.args])
                shapes = [arg.get("shape") for arg in args if arg["kind"] == "tensor"]
                if result["kind"] == "tensor" and "shape" not in result and None not in shapes:
                    yield Shapeless(call.op.name.removeprefix("relax."), [s or [] for s in shapes])
