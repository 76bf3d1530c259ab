"""Function signatures as TVM describes them, with their checks and without TVM."""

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
