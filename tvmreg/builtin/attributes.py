"""The attributes that TVM reads from functions, modules and kinds."""

from collections.abc import Iterator

from tvmreg import AttributeDef, Target, hookimpl

_NOALIAS = "A promise that the function's buffers don't overlap."
_OWN_KEY = {
    "runtime": "The runtime that Relay builds for.",
    "executor": "The executor that Relay builds for.",
    "workspace_memory_pools": "The memories for intermediate values.",
    "constant_memory_pools": "The memories for weights.",
}


@hookimpl
def tvmreg_attributes() -> Iterator[AttributeDef]:
    yield AttributeDef(
        "calling_conv",
        int,
        "function",
        choices={"default": 0, "c_packed_func": 1, "device_kernel_launch": 2},
        doc="How the function is called. TVM sets it as it lowers a kernel.",
    )
    yield AttributeDef("target", Target, "function", doc="The function's own target.")
    yield AttributeDef(
        "global_symbol",
        str,
        "function",
        unique=True,
        pattern=r"^\S+$",
        doc="The name under which the compiled module offers the function.",
    )
    doc = "What the module's function must take and return. It is checked, and not set."
    yield AttributeDef("signature", str, "function", is_signature=True, doc=doc)
    old, new = "tir.noalias", "tirx.noalias"
    yield AttributeDef(
        old, bool, "function", until="0.23", renamed_from=[new, "noalias"], doc=_NOALIAS
    )
    yield AttributeDef(
        new, bool, "function", since="0.24", renamed_from=[old, "noalias"], doc=_NOALIAS
    )
    yield AttributeDef(
        "system_lib_prefix",
        str,
        "module",
        since="0.13",
        doc="A prefix for the symbols of a system library, so that several can be linked together.",
    )
    for name, doc in _OWN_KEY.items():
        reason = f"Write it as the build's own key {name}, beside target."
        yield AttributeDef(name, object, "module", until="0.19", refused=reason, doc=doc)
    # Only TVM 0.9 spelt it with a capital.
    for name, until in (("Constants", "0.9"), ("constants", "0.19")):
        reason = "The compiler writes it, as it gathers the model's constant tensors. Remove it."
        doc = "The constant tensors that lowering has gathered."
        yield AttributeDef(name, object, "module", until=until, refused=reason, doc=doc)
    doc = "Whether the kind is an outside library that takes over parts of a model."
    yield AttributeDef("is_external_codegen", bool, "kind", doc=doc)
    doc = "A function from module to module that `BuildConfig.apply` runs; true if TVM has its own."
    yield AttributeDef("RelayToTIR", object, "kind", doc=doc)
