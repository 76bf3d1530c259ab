"""Function signatures as TVM describes them, with their checks and without TVM.

An info is the type of a value. Infos are immutable, and compare by content. `str(info)` gives the
text that `parse` reads:

- `Object` is any value, and `Prim("int64")` a scalar.
- `Shape([n, 4])` and `Shape(ndim=2)` are shapes.
- `Tensor((n, 2 * n + 1), "float32")` and `Tensor(ndim=2)` are tensors.
- `Tuple(Object, Prim("bool"))` is a tuple.
- `(Object, Object) -> Object`, `Callable((Object,), Object, purity=False)` and
  `Callable(derive_func="by_ty_args")` are functions.

A dimension is a number, a variable, or an expression with `+`, `-`, `*`, `//` and `%`. tvmreg can
run the `derive_func` named `by_ty_args`, and those of plugins. For any other, such as TVM's `view`,
it only compares the name.

In a module, the calls that are checked are `call_packed`, `call_pure_packed`, `call_dps_packed` and
`call_inplace_packed` of declared functions. `call_builtin_with_ctx` and calls inside a PrimFunc are
not. As in TVM, an argument of unknown type is refused, but such a result passes.

```python
from tvmreg.signatures import derive_call, parse

matmul = parse('(Tensor((n, k), "int8"), Tensor((k, m), "int8")) -> Tensor((n, m), "int8")')
a, b = parse('Tensor((2, 3), "int8")'), parse('Tensor((3, 4), "int8")')
assert str(derive_call(matmul, [a, b])) == 'Tensor((2, 4), "int8")'
```
"""

from tvmreg.signatures.calls import derive_call
from tvmreg.signatures.checking import BaseCheckResult, base_check
from tvmreg.signatures.infos import (
    FuncStructInfo,
    ObjectStructInfo,
    PrimStructInfo,
    ShapeStructInfo,
    StructInfo,
    TensorStructInfo,
    TupleStructInfo,
    from_json,
)
from tvmreg.signatures.parsing import parse

__all__ = [
    "BaseCheckResult",
    "FuncStructInfo",
    "ObjectStructInfo",
    "PrimStructInfo",
    "ShapeStructInfo",
    "StructInfo",
    "TensorStructInfo",
    "TupleStructInfo",
    "base_check",
    "derive_call",
    "from_json",
    "parse",
]
