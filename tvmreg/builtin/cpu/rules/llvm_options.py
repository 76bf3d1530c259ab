"""Rules on cl-opt and vector-width.

TVM sets an option of LLVM as if it had the type that cl-opt names, so a wrong one corrupts memory.
"""

import re
from collections.abc import Iterator

from tvmreg import CheckContext, CheckDef, hookimpl
from tvmreg.builtin.tables import table_beside
from tvmreg.wording import show

_CL_OPT = (
    r"(?s)--?[^-:=][^:=]*(:u?int=\s*[+-]?[0-9]{1,18}|:string=.*|((:bool)?=(0|1|(?i:true|false)))?)"
)
_NO_WAY = "TVM cannot set an option that takes a list or a named value. Remove it."


@hookimpl
def tvmreg_checks() -> Iterator[CheckDef]:
    yield CheckDef("cl-opt-syntax", _cl_opt_syntax, kinds=["llvm"], options=["cl-opt"])
    yield CheckDef("vector-width", _vector_width, kinds=["llvm"], options=["vector-width"])


def _type_in_llvm(name: str) -> str | None:
    """From scripts/generate_llvm_options.py: bool, int, uint, string or other. None if unknown."""
    types: dict[str, list[str]] = table_beside(__file__, "llvm_options")["types"]
    return next((type_ for type_, names in types.items() if name in names), None)


def _cl_opt_syntax(context: CheckContext) -> None:
    """Each cl-opt is -name or -name:type=value, with LLVM's type: bool, int, uint or string."""
    for index, option in enumerate(context.get("cl-opt", ())):
        head, _, value = option.lstrip("-").partition("=")
        name, _, given = head.partition(":")
        real, path = _type_in_llvm(name), ("cl-opt", index)
        if not re.fullmatch(_CL_OPT, option):
            message = f"TVM cannot read {show(option)}"
        elif real and (given == "string") != (real == "string"):
            message = (
                f"TVM would crash: in LLVM, {name} is {'not ' if given == 'string' else ''}text"
            )
        else:
            continue
        context.error(message, path=path, hint=_advice(name or "name", real, value))


def _advice(name: str, real: str | None, value: str) -> str:
    is_number = bool(re.fullmatch("[+-]?[0-9]{1,18}", value))
    is_truth = value.lower() in ("", "0", "1", "true", "false")
    if real == "other":
        return _NO_WAY
    if real == "string" or (real in ("int", "uint") and is_number):
        return f"Write {show(f'-{name}:{real}={value}')}."
    if real in ("int", "uint"):
        return f"It takes a whole number, after -{name}:{real}=."
    if is_truth:
        return f"Write {show(f'-{name}={value}'.removesuffix('='))}."
    if real == "bool":
        return "It takes true or false."
    return f"Write -{name}:TYPE=VALUE, with the type that LLVM gives it: int, uint or string."


def _vector_width(context: CheckContext) -> None:
    """vector-width counts the bits of a register, so it is a power of two such as 128."""
    width = context.get("vector-width")
    if width and width & (width - 1):
        hint = f"The nearest are {1 << width.bit_length() - 1} and {1 << width.bit_length()}."
        context.error(f"no register has {width} bits", path="vector-width", hint=hint)
    elif width and width < 32:
        context.warning(f"{width} bits hold no float", path="vector-width", hint="Count bits.")
