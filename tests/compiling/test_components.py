"""Executors, runtimes and linkers of plugins, in real builds."""

import ctypes
from pathlib import Path

import pytest

from tvmreg import ExecutorDef, LinkerDef, RuntimeDef, run_program

import models
from helpers import refused, registry_with, summary
from models import X86

CORTEX_M4 = "llvm -mtriple=thumbv7em-unknown-none-eabihf -mcpu=cortex-m4"


@pytest.fixture
def compile_with(tvm, folder):
    def compile(keys, path="a.so", **hooks):
        build = registry_with(**hooks).build_config({"target": X86, **keys})
        return build.compile(models.small(tvm), path)

    return compile


def hooks_of(role, callback=None):
    if role == "executor":
        executor = ExecutorDef("mine")
        return {"executors": [executor.set_compiler(callback) if callback else executor]}
    runtime = RuntimeDef("mine")
    return {"runtimes": [runtime.set_sources(callback) if callback else runtime]}


def raising(error):
    def callback(job):
        raise error

    return callback


@pytest.mark.parametrize("role", ["executor", "runtime"])
def test_one_without_a_callback_draws_a_warning(compile_with, role):
    with pytest.warns(match=r"(?s)idle-component.*the plugin acme must call set_"):
        compile_with({role: "mine"}, **hooks_of(role))


@pytest.mark.parametrize(
    ("role", "callback", "cause"),
    [
        ("executor", raising(KeyError("lanes")), "KeyError"),
        ("runtime", raising(SystemExit(3)), "SystemExit"),
        ("executor", lambda job: None, "must give a Compiled"),
        ("executor", lambda job: job.compile_as("nope", job), "no executor"),
        ("executor", lambda job: job.compile_as("vm", job)._replace(files={"/x": b""}), "suffixes"),
        ("runtime", lambda job: ["absent.c"], "is no file"),
    ],
)
def test_a_faulty_callback_is_blamed_on_its_plugin(compile_with, folder, role, callback, cause):
    (error,) = refused(compile_with, {role: "mine"}, **hooks_of(role, callback))
    assert error.code == "plugin-error"
    assert all(part in error.message for part in ("acme", f"the {role} mine", cause)), error
    assert list(folder.iterdir()) == []


def test_a_value_error_refuses_the_model(compile_with):
    hooks = hooks_of("executor", raising(ValueError("it has too many layers")))
    found = refused(compile_with, {"executor": "mine"}, **hooks)
    assert summary(found) == [("error", "misfit-executor", "executor")]
    assert "too many layers" in found[0].message


def test_tvms_error_under_a_wrapper_is_not_the_plugins(compile_with, monkeypatch):
    monkeypatch.setattr("tvmreg.codegen.vm.compiler.compile_model", raising(RuntimeError("LLVM")))
    hooks = hooks_of("executor", lambda job: job.compile_as("vm", job))
    (wrapped,) = refused(compile_with, {"executor": "mine"}, **hooks)
    (plain,) = refused(compile_with, {})
    assert (wrapped.code, wrapped.message) == (plain.code, plain.message)


def test_an_executor_builds_on_aot_and_a_runtime_on_crt(compile_with, tvm):
    def compile(job):
        compiled = job.compile_as("aot", job)
        return compiled._replace(exports=[*compiled.exports, "revision"])

    def sources(job):
        path = Path(job.folder, "revision.ll")
        path.write_text("define i32 @revision() { ret i32 7 }")
        return [*job.sources_of("crt", job), path]

    executor = ExecutorDef("mine").set_compiler(compile, standalone=True).set_partner("my_rt")
    runtime = RuntimeDef("my_rt").set_sources(sources)
    artifact = compile_with({"executor": "mine"}, executors=[executor], runtimes=[runtime])
    assert ctypes.CDLL(str(Path("a.so").resolve())).revision() == 7
    assert "model_run" in Path("a.h").read_text()
    assert models.loud(artifact.build.verify(models.small(tvm), artifact)) == []


def test_a_plugins_linker_links_bare_metal(compile_with, tvm, tool):
    forms = []

    def link(job):
        forms.append(job.form)
        run_program([tool("ar"), "rcs", job.output, *job.objects])

    tool("qemu-system-arm")
    keys = {"target": CORTEX_M4, "executor": "aot", "link": {"linker": "mine"}}
    artifact = compile_with(keys, "a.a", linkers=[LinkerDef("mine", link, lambda job: "1")])
    assert (forms, Path("a.a").read_bytes()[:7]) == (["static"], b"!<arch>")
    assert models.loud(artifact.build.verify(models.small(tvm), artifact)) == []
