"""Builds for TVM 0.19, given to its real Relay."""

import json
import pickle
import re
import tarfile
import warnings
from pathlib import Path

import pytest

import tvmreg

import models
from helpers import PI, ROOT, process, python, refused, succeeded, summary

EXAMPLE = ROOT / "docs/example/tvmreg.toml"
C_AOT = {"name": "aot", "unpacked-api": True, "interface-api": "c"}
MODEL = """
import numpy as np
import tvm
from tvm import relay

random = np.random.default_rng(0)
X, W, V = (random.standard_normal(s).astype("float32") for s in [(4, 16), (16, 16), (8, 16)])
EXPECTED = np.maximum(X @ W.T, 0) @ V.T
x = relay.var("x", shape=X.shape)
hidden = relay.nn.relu(relay.nn.dense(x, relay.const(W)))
mod = tvm.IRModule.from_expr(relay.Function([x], relay.nn.dense(hidden, relay.const(V))))
"""


class Model:
    def __init__(self, tvm):
        self.tvm, self.names = tvm, {}
        exec(MODEL, self.names)
        self.mod, self.x = self.names["mod"], self.names["X"]

    def check(self, result):
        self.names["np"].testing.assert_allclose(result, self.names["EXPECTED"], atol=1e-4)

    def check_library(self, library, executor, name=None):
        self.check(outcome(self.tvm, library, executor, self.x, name))


def outcome(tvm, library, executor, x, name=None):
    """What a library, or the file of one, gives for x."""
    from tvm.contrib.graph_executor import GraphModule
    from tvm.runtime.vm import VirtualMachine

    if isinstance(library, str | Path):
        library = tvm.runtime.load_module(str(library))
    if executor == "vm":
        return VirtualMachine(library, tvm.cpu()).invoke(name or "main", x).numpy()
    wrapper = GraphModule if executor == "graph" else tvm.runtime.executor.AotModule
    module = wrapper(library[name or "default"](tvm.cpu()))
    module.set_input("x", x)
    module.run()
    return module.get_output(0).numpy()


@pytest.fixture(scope="module")
def model(tvm, relay):
    return Model(tvm)


def build_of(target="llvm", **table):
    return tvmreg.build_config({"tvm": "0.19", "target": target, **table})


def pool(name, **more):
    return [{"pool_name": name, "targets": ["c"], **more}]


@pytest.mark.parametrize("symbol", [None, "run_model"])
@pytest.mark.parametrize("executor", ["graph", "aot", "vm"])
def test_the_keywords_build_what_numpy_gives(relay, model, executor, symbol, tmp_path):
    functions = {"main": {"global_symbol": symbol}} if symbol else {}
    build = build_of(executor=executor, functions=functions)
    if executor == "vm":
        built = relay.vm.compile(build.apply(model.mod), **build.tvm_kwargs()).mod
    else:
        built = relay.build(build.apply(model.mod), **build.tvm_kwargs())
        assert built.executor.name == executor
    built.export_library(str(tmp_path / "a.so"))
    model.check_library(tmp_path / "a.so", executor, symbol)
    if executor == "vm":
        model.check_library(tmp_path / "a.so", executor, "main")


@pytest.mark.parametrize("executor", ["graph", "graph -link-params", "aot", "vm"])
def test_compile_gives_a_library_with_its_manifest(model, executor, tmp_path):
    build = build_of(executor=executor, pass_context={"disabled_pass": ["FoldScaleAxis"]})
    artifact = build.compile(model.mod, tmp_path / "a.so")
    assert (artifact.build, models.loud(artifact.findings)) == (build, [])
    model.check_library(artifact.path, build.executor.name)


def test_a_build_for_another_machine(model, tmp_path):
    artifact = build_of(PI).compile(model.mod, tmp_path / "a.so")
    assert artifact.needs["architecture"] == "aarch64"
    assert (tmp_path / "a.so").read_bytes()[18] == 183  # ELF's number for AArch64.


def test_an_accelerator_beside_its_host(model, tmp_path):
    on_the_gpu = {"config": {"relay.fallback_device_type": 4}}
    artifact = build_of(["opencl", "llvm"], pass_context=on_the_gpu).compile(
        model.mod, tmp_path / "a.so"
    )
    assert artifact.needs["gpu"]["dtypes"] == ("float32",)
    assert b"__kernel void" in (tmp_path / "a.so").read_bytes()
    build = build_of(["llvm", "opencl"])
    assert [target.kind.name for target in build.tvm_kwargs()["target"]] == ["llvm", "opencl"]
    assert refused(build.compile, model.mod, tmp_path / "b.so")[0].code == "several-targets"


MAIN = """
#include <stdio.h>
#include <string.h>
#include "tvmgen_default.h"

static unsigned char sram[TVMGEN_DEFAULT_SRAM_WORKSPACE_POOL_SIZE] __attribute__((aligned(16)));
static float x[TVMGEN_DEFAULT_X_SIZE / 4], y[TVMGEN_DEFAULT_OUTPUT_SIZE / 4];
%s

int main(void) {
  struct tvmgen_default_inputs inputs = {x};
  struct tvmgen_default_outputs outputs = {y};
  struct tvmgen_default_workspace_pools pools = {%s};
  static const unsigned char untouched[sizeof sram];
  if (fread(x, sizeof x, 1, fopen("x", "rb")) != 1) return 1;
  if (tvmgen_default_run(&inputs, &outputs, &pools)) return 2;
  if (!memcmp(sram, untouched, sizeof sram)) return 3;
  return fwrite(y, sizeof y, 1, fopen("y", "wb")) != 1;
}
"""
FLASH = (
    "static unsigned char flash[] __attribute__((aligned(16))) = "
    "{TVMGEN_DEFAULT_FLASH_CONSTANT_POOL_DATA};"
)


def gcc(tvm, tool, *arguments):
    root = Path(tvm.__file__).parent
    includes = [f"-I{root / 'include'}", f"-I{root / '3rdparty/dlpack/include'}", "-I."]
    return process(tool("gcc"), *includes, *arguments)


def unpacked(artifact):
    with tarfile.open(artifact.path) as archive:
        for member in archive:
            Path(member.name).write_bytes(archive.extractfile(member).read())
        return archive.getnames()


@pytest.mark.parametrize("has_flash", [False, True])
def test_the_c_of_an_aot_build_runs_in_its_pools(tvm, tool, model, folder, has_flash):
    build = tvmreg.load(EXAMPLE)["mcu"]
    main = MAIN % ("", ".sram = sram")
    if has_flash:  # This one leaves it to compile to turn vectorizing off.
        pools = {"workspace_memory_pools": pool("sram"), "constant_memory_pools": pool("flash")}
        build = build_of("c", runtime="crt", executor=C_AOT, **pools)
        main = MAIN % (FLASH, ".sram = sram, .flash = flash")
    artifact = build.compile(model.mod, "mcu.tar")
    assert summary(artifact.findings) == [("note", "not-linked", "")]
    assert artifact.build == build
    sources = [name for name in unpacked(artifact) if name.endswith(".c")]
    (folder / "main.c").write_text(main)
    model.x.tofile("x")
    succeeded(gcc(tvm, tool, "main.c", *sources, "-lm", "-o", "firmware"))
    succeeded(process("./firmware"))
    model.check(model.names["np"].fromfile("y", "float32").reshape(4, 8))


def test_a_pool_that_is_too_small_is_an_error(model, folder):
    pools = pool("sram", size_hint_bytes=16)
    build = build_of("c", runtime="crt", executor=C_AOT, workspace_memory_pools=pools)
    (error,) = refused(build.compile, model.mod, "mcu.tar")
    assert (error.code, "increase the size_hints" in error.message) == ("compile-failed", True)


@pytest.mark.parametrize("runtime", ["cpp", "crt"])
def test_pools_draw_a_warning_where_relay_ignores_them(tvm, relay, model, runtime):
    build = build_of("c", runtime=runtime, executor="aot", workspace_memory_pools=pool("sram"))
    built = relay.build(model.mod, **build.tvm_kwargs())
    is_used = any("sram" in each.name for each in built.executor_codegen_metadata.pools)
    assert [finding.code for finding in build.findings] == ([] if is_used else ["pools-unused"])


def test_the_c_runtime_gets_the_graph_as_files(tvm, model, folder):
    names = unpacked(build_of("c", runtime="crt").compile(model.mod, "a.tar"))
    assert "lib0.c" in names
    inputs = {node["name"] for node in json.loads(Path("graph.json").read_text())["nodes"]}
    weights = set(tvm.runtime.load_param_dict(Path("graph.params").read_bytes()))
    assert len(weights & inputs) == 2


@pytest.mark.parametrize("executor", ["graph", "aot"])
def test_sources_for_the_cpp_runtime_make_a_library(tvm, tool, model, folder, executor):
    names = unpacked(build_of("c", executor=executor).compile(model.mod, "a.tar"))
    succeeded(gcc(tvm, tool, "-x", "c++", "-shared", "-fPIC", *names, "-o", "a.so"))
    model.check_library(folder / "a.so", executor)


@pytest.mark.parametrize("is_off", [False, True])
def test_the_keywords_warn_where_gcc_rejects_vectors(tvm, relay, tool, model, folder, is_off):
    with tvm.transform.PassContext(config={"tir.disable_vectorize": is_off}):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            keywords = build_of("c").tvm_kwargs()
        (folder / "a.c").write_text(relay.build(model.mod, **keywords).lib.get_source())
    is_taken = gcc(tvm, tool, "-c", "a.c").returncode == 0
    assert is_taken == is_off == (not any("vectors-in-c" in str(w.message) for w in caught))


def test_runtimes_executors_and_pools_become_real(tvm, relay):
    sram = pool("sram", size_hint_bytes="4 KiB", target_burst_bytes={"c": 8}, read_latency_cycles=3)
    pools = {"workspace_memory_pools": sram, "constant_memory_pools": pool("flash")}
    executor = {**C_AOT, "workspace-byte-alignment": 8}
    build = pickle.loads(
        pickle.dumps(build_of("c", runtime="crt -system-lib", executor=executor, **pools))
    )
    runtime, executor = build.runtime.to_tvm(), build.executor.to_tvm()
    assert (runtime.name, bool(runtime["system-lib"])) == ("crt", True)
    assert (executor["interface-api"], executor["workspace-byte-alignment"]) == ("c", 8)
    real = build.workspace_memory_pools[0].to_tvm()
    assert isinstance(real, tvm.WorkspacePoolInfo)
    assert (real.pool_name, real.size_hint_bytes, real.read_latency_cycles) == ("sram", 4096, 3)
    assert real.target_burst_bytes[real.targets[0]] == 8
    assert isinstance(build.constant_memory_pools[0].to_tvm(), tvm.ConstantPoolInfo)
    assert refused(tvmreg.executor("vm", tvm="0.19").to_tvm)[0].code == "refused-by-tvm"


@pytest.mark.parametrize("has_clone", [True, False])
def test_apply_records_real_parts_on_a_copy(tvm, relay, model, has_clone, monkeypatch):
    if not has_clone:  # As before TVM 0.16.
        monkeypatch.delattr(tvm.IRModule, "clone")
    mod = model.mod.with_attr("mine", "kept")
    before = tvm.ir.save_json(mod)
    applied = build_of(executor="aot", functions={"main": {"tir.noalias": True}}).apply(mod)
    assert tvm.ir.save_json(mod) == before
    assert isinstance(applied.attrs["executor"], relay.backend.Executor)
    assert (applied.attrs["mine"], bool(applied["main"].attrs["tir.noalias"])) == ("kept", True)
    assert tvmreg.check_module(applied) == []


def test_a_relay_function_is_held_against_its_signature(model):
    def build(result):
        signature = f'(x: Tensor((4, 16), "float32")) -> Tensor({result}, "float32")'
        return build_of(functions={"main": {"signature": signature}})

    assert "signature" not in dict(build((4, 8)).apply(model.mod)["main"].attrs)
    assert refused(build((4, 9)).apply, model.mod)[0].code == "signature-mismatch"


@pytest.mark.parametrize("runtime", ["crt", "cpp -system-lib"])
def test_a_kernel_alone_is_built_for_its_runtime(tvm, relay, folder, runtime):
    a = tvm.te.placeholder((4,))
    kernel = tvm.te.create_prim_func([a, tvm.te.compute((4,), lambda i: a[i] + 1)])
    build = build_of("c" if runtime == "crt" else "llvm", runtime=runtime)
    *_, name = unpacked(build.compile(tvm.IRModule({"add_one": kernel}), "a.tar"))
    assert (b"RegisterSystemLibSymbol" in Path(name).read_bytes()) == (runtime != "crt")


def test_a_build_for_a_later_release_is_refused(model, tmp_path):
    build = tvmreg.build_config("llvm")
    for errors in (
        refused(build.apply, model.mod),
        refused(build.compile, model.mod, tmp_path / "a.so"),
    ):
        assert summary(errors) == [("error", "not-in-release", "tvm")]
    with pytest.warns(tvmreg.ConfigWarning, match="still has Relay"):
        assert build.tvm_kwargs()["exec_mode"] == "bytecode"


@pytest.mark.parametrize(
    ("table", "path"),
    [
        ({"pipeline": "zero"}, "pipeline"),
        ({"executor": "vm -exec-mode=compiled"}, "executor.exec-mode"),
        ({"executor": "vm", "runtime": "cpp -system-lib"}, "runtime.system-lib"),
    ],
)
def test_what_relay_would_ignore_is_refused(model, table, path, tmp_path):
    errors = refused(build_of(**table).compile, model.mod, tmp_path / "a.tar")
    assert summary(errors) == [("error", "misfit-model", path)]


def test_a_relax_model_needs_the_virtual_machine(relay, relax_model, tmp_path):
    mod, path = relax_model, tmp_path / "a.so"
    findings = build_of(PI).compile(mod, path).findings
    assert summary(findings) == [("warning", "misfit-model", "executor")]
    errors = refused(build_of(executor="aot").compile, mod, path)
    assert summary(errors) == [("error", "misfit-model", "executor")]


def test_the_command_builds_python_and_onnx(tvm, model, folder):
    (folder / "model.py").write_text(MODEL)
    builds = {name: build_of(executor=name).export() for name in ("graph", "vm")}
    models.write_builds(folder, **builds)
    succeeded(python("-m", "tvmreg", "build", "model.py"))
    for name in builds:
        model.check_library(folder / f"dist/{name}.so", name)
    import onnx
    from onnx.reference import ReferenceEvaluator

    models.write_onnx(folder / "model.onnx")
    succeeded(python("-m", "tvmreg", "build", "model.onnx", "--build=graph", "--shape=x=2,16"))
    x = model.names["np"].ones((2, 16), "float32")
    (expected,) = ReferenceEvaluator(onnx.load("model.onnx")).run(None, {"x": x})
    assert outcome(tvm, "dist/graph.so", "graph", x) == pytest.approx(expected, abs=1e-3)


def test_the_recipe_in_the_manual_runs(relay, folder):
    page = (ROOT / "docs/tvm-versions.md").read_text()
    (folder / "tvmreg.toml").write_text(*re.findall(r"(?ms)^```toml\n(.*?)^```", page))
    (folder / "page.py").write_text("\n".join(re.findall(r"(?ms)^```py\n(.*?)^```", page)))
    assert succeeded(python("page.py")) == "[0. 0. 1. 2.]\n"
