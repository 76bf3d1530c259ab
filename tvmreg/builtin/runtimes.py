"""TVM's runtimes and executors. The first of each that a release has is its default."""

from collections.abc import Iterator

from tvmreg import ExecutorDef, RuntimeDef, hookimpl
from tvmreg.builtin.options import Options

_SYSTEM_LIB = "Register the functions when the program starts, for static linking."
_LINK_PARAMS = "Put the model's weights into the compiled code."


def _alignment(of: str) -> Options:
    return {"minimum": 1, "doc": f"Alignment of {of}, in bytes. Unset, it is 16."}


@hookimpl
def tvmreg_runtimes() -> Iterator[RuntimeDef]:
    for runtime in (
        RuntimeDef("cpp", doc="The full C++ runtime."),
        RuntimeDef("crt", doc="The small C runtime, for bare metal.", until="0.19", flag_value="c"),
    ):
        yield runtime.def_option("system-lib", bool, once_on_target=True, doc=_SYSTEM_LIB)


@hookimpl
def tvmreg_executors() -> Iterator[ExecutorDef]:
    graph = ExecutorDef("graph", doc="Walks a static graph of kernels.", until="0.19")
    yield graph.def_option("link-params", bool, False, once_on_target=True, doc=_LINK_PARAMS)
    yield (
        ExecutorDef("aot", doc="Compiles the whole model into one function.", until="0.19")
        .def_option("link-params", bool, True, once_on_target=True, doc=_LINK_PARAMS)
        .def_option(
            "interface-api",
            str,
            choices=["packed", "c"],
            once_on_target=True,
            doc="How the program calls the model. Unset, it is packed.",
        )
        .def_option(
            "unpacked-api", bool, once_on_target=True, doc="Call the kernels as plain C functions."
        )
        .def_option("workspace-byte-alignment", int, **_alignment("scratch memory"))
        .def_option("constant-byte-alignment", int, **_alignment("constants"))
    )
    yield ExecutorDef(
        "vm", doc="The virtual machine of Relax, or up to 0.19 of Relay too."
    ).def_option(
        "exec-mode",
        str,
        "bytecode",
        choices=["bytecode", "compiled"],
        since="0.16",
        doc="Whether a Relax model's control flow is interpreted, or compiled like the kernels.",
    )
