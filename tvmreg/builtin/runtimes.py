"""TVM's runtimes and executors. The first of each that a release has is its default."""

from collections.abc import Iterator

from tvmreg import Compiled, CompileJob, ConfigError, ExecutorDef, Finding, RuntimeDef, hookimpl
from tvmreg.builtin.options import Options

# TVM dropped aot and crt with Relay. From this release on, they are tvmreg's own.
OWN_AOT, _WITHOUT_AOT = "0.27", ("0.20", "0.26")
_SYSTEM_LIB = "Build for static linking. With cpp, the functions register when the program starts."
_EXEC_MODE = "Whether a Relax model's control flow is interpreted, or compiled like the kernels."
_LINK_PARAMS = "Put the model's weights into the compiled code."


def _alignment(of: str) -> Options:
    unset = "Unset, it is 16, but from TVM 0.27 with an operating system 64."
    return {"minimum": 1, "doc": f"Alignment of {of}, in bytes. {unset}"}


@hookimpl
def tvmreg_runtimes() -> Iterator[RuntimeDef]:
    cpp = RuntimeDef("cpp", doc="The full C++ runtime.").set_sources(_sources_of_cpp)
    doc = "The small C runtime, which needs no operating system."
    crt = RuntimeDef("crt", doc=doc, absent=_WITHOUT_AOT, flag_value="c")
    crt.set_sources(_sources_of_crt, since=OWN_AOT).set_partner("aot", since=OWN_AOT)
    for runtime in (cpp, crt):
        yield runtime.def_option("system-lib", bool, once_on_target=True, doc=_SYSTEM_LIB)


@hookimpl
def tvmreg_executors() -> Iterator[ExecutorDef]:
    graph = ExecutorDef("graph", doc="Walks a static graph of kernels.", until="0.19")
    yield graph.def_option("link-params", bool, False, once_on_target=True, doc=_LINK_PARAMS)
    yield (
        ExecutorDef("vm", doc="The virtual machine of Relax, or up to 0.19 of Relay too.")
        .set_compiler(_compile_for_vm)
        .def_option(
            "exec-mode",
            str,
            "bytecode",
            choices=["bytecode", "compiled"],
            since="0.16",
            doc=_EXEC_MODE,
        )
    )
    yield (
        ExecutorDef("aot", doc="Compiles the whole model into one function.", absent=_WITHOUT_AOT)
        .set_compiler(_compile_ahead, standalone=True, since=OWN_AOT)
        .set_partner("crt", since=OWN_AOT)
        .def_option("link-params", bool, True, once_on_target=True, doc=_LINK_PARAMS)
        .def_option(
            "interface-api",
            str,
            choices=["packed", "c"],
            once_on_target=True,
            doc="How the program calls the model. Unset, it is packed, but from TVM 0.27 it is c.",
        )
        .def_option(
            "unpacked-api", bool, once_on_target=True, doc="Call the kernels as plain C functions."
        )
        .def_option("workspace-byte-alignment", int, **_alignment("scratch memory"))
        .def_option("constant-byte-alignment", int, **_alignment("constants"))
    )


def _compile_for_vm(job: CompileJob) -> Compiled:
    from tvmreg.codegen.vm.compiler import compile_model

    return compile_model(job)


def _sources_of_cpp(job: CompileJob) -> list[str]:
    from tvmreg.codegen.vm.compiler import runtime_sources

    return runtime_sources(job)


def _compile_ahead(job: CompileJob) -> Compiled:
    from tvmreg.codegen.support import SINCE, is_supported

    if not is_supported():
        message = f"aot needs TVM 0.{SINCE} or later, and an earlier one is installed"
        hint = "Install tvmreg with its extra [build]."
        raise ConfigError([Finding("not-in-release", "error", message, hint, "executor")])
    from tvmreg.codegen.aot.compiler import compile_model

    return compile_model(job)


def _sources_of_crt(job: CompileJob) -> list[str]:
    from tvmreg.codegen.aot import RUNTIME_SOURCES

    return list(RUNTIME_SOURCES)
