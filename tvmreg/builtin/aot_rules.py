"""Rules on builds for aot and crt from TVM 0.27 on, where they are tvmreg's own."""

import re
from collections.abc import Iterator

from tvmreg import BuildContext, CheckDef, hookimpl
from tvmreg.builtin.build_rules import C_NAME, POOLS, as_c_name, has_own_aot
from tvmreg.builtin.lowering import as_built
from tvmreg.wording import show

# The options that have only one value here, and why.
_FIXED = {
    "link-params": (True, "the weights are always in the library"),
    "interface-api": ("c", "there is only the C interface"),
    "unpacked-api": (True, "there is no packed interface"),
}
_MOST_ALIGNMENT = 4096


@hookimpl
def tvmreg_checks() -> Iterator[CheckDef]:
    yield CheckDef("aot-option", _aot_option, scope="build")
    yield CheckDef("aot-target", _aot_target, scope="build")
    yield CheckDef("aot-name", _aot_name, scope="build")


def _aot_option(context: BuildContext) -> None:
    """From TVM 0.27, aot has one interface, links its weights, and aligns to powers of two."""
    if not has_own_aot(context):
        return
    options = context.build.executor.attrs
    for option, (value, cause) in _FIXED.items():
        if options.get(option, value) != value:
            context.error(cause, path=f"executor.{option}", hint="Remove the option.")
    for option in ("workspace-byte-alignment", "constant-byte-alignment"):
        size = options.get(option, 1)
        if size.bit_count() != 1 or size > _MOST_ALIGNMENT:
            message = f"{size} is no power of two up to {_MOST_ALIGNMENT}"
            context.error(message, path=f"executor.{option}", hint="Write one, such as 16.")


def _aot_target(context: BuildContext) -> None:
    """From TVM 0.27, aot builds for a CPU of the kind llvm. Use vm for any other target."""
    if not has_own_aot(context):
        return
    for target in (*context.build.targets, context.build.host):
        if not target.kind.is_external_codegen and as_built(target, "llvm") is None:
            hint = 'Use the executor "vm".'
            if target.kind.is_like("c"):
                hint = "Write one such as 'llvm -mtriple=thumbv7em-none-eabi -mcpu=cortex-m4'."
            message = f"aot builds only for llvm targets, and {target.kind.name} is none"
            context.error(message, path="target", hint=hint)
            return


def _aot_name(context: BuildContext) -> None:
    """The names in aot's header come from main's global_symbol and from the pools. Rename one."""
    if not has_own_aot(context):
        return
    build = context.build
    symbol = build.functions.get("main", {}).get("global_symbol", "model")
    if not re.fullmatch(C_NAME, symbol):
        path, hint = ("functions", "main", "global_symbol"), f"Write {show(as_c_name(symbol))}."
        context.error(f"{show(symbol)} is no name in C", path=path, hint=hint)
    taken = set()
    for sort in POOLS:
        for index, pool in enumerate(getattr(build, sort)):
            name = pool.pool_name.upper()
            if name in taken or (name == "WORKSPACE" and pool.is_constant):
                message = f"the header would have {symbol.upper()}_{name}_BYTES twice"
                context.error(message, path=(sort, index, "pool_name"), hint="Rename the pool.")
            taken.add(name)
