"""A yes holds for the linked file, and for the runtime that loads it."""

import json
import os
from pathlib import Path

import pytest

import tvmreg

import models
from helpers import process, python
from models import X86, loud, relax_model, verified

PI = "raspberry-pi/4b-aarch64"
pytestmark = pytest.mark.usefixtures("tvm", "folder")


def compiled(mod, target, path="a.so", **keys):
    with pytest.warns(tvmreg.ConfigWarning) as caught:
        tvmreg.build_config({"target": target, **keys}).compile(mod, path)
    return " ".join(str(each.message) for each in caught)


@pytest.mark.parametrize("triple", ["aarch64-linux-android", "armv7a-linux-androideabi", "native"])
def test_a_library_imports_nothing_of_tvms(tvm, triple):
    target = X86 if triple == "native" else {"kind": "llvm", "mtriple": triple}
    tvmreg.build_config(target).compile(models.small(tvm), "a.so")
    assert not [name for name in models.undefined("a.so") if "TVM" in name]
    if target is X86:
        assert python("-c", "import ctypes; ctypes.CDLL('./a.so')").returncode == 0


def test_a_kernels_error_reaches_the_caller_whole(tvm):
    import numpy as np

    kernel = (
        "@T.prim_func(s_tir=True)\n    def main(A: T.Buffer((4,), 'float32')):\n        A[0] = 1"
    )
    tvmreg.build_config(X86).compile(models.parse(f"@I.ir_module\nclass M:\n    {kernel}"), "a.so")
    with pytest.raises(ValueError, match=r"(?s)A\.shape\[0\].*main.*expected 4"):
        tvm.runtime.load_module("a.so")["main"](tvm.runtime.tensor(np.zeros(5, "float32")))
    alone = "import tvm_ffi; tvm_ffi.load_module('./a.so')['main']()"
    assert "Expected 1 argument" in python("-c", alone).stderr


def test_an_extension_that_others_imply_is_not_taken_for_the_linkers(tvm):
    """On RV32 the file states zcf, which is c with f."""
    artifact = tvmreg.build_config("riscv/sifive-e76").compile(models.small(tvm), "a.so")
    assert "zcf" in artifact.needs["attributes"]["arch"]
    assert tvmreg.runs_on(artifact, "riscv/sifive-e76")
    assert tvmreg.runs_on(artifact, "riscv/sifive-e31").answer == "no"


@pytest.mark.parametrize(
    ("linker", "target", "better", "feature"),
    [
        (
            "arm-linux-gnueabihf-gcc",
            "llvm -mtriple=armv6-unknown-linux-gnueabihf -mcpu=arm1176jzf-s",
            "llvm -mtriple=armv7l-unknown-linux-gnueabihf -mcpu=cortex-a7",
            "v7",
        ),
        (
            "riscv64-linux-gnu-gcc",
            "llvm -mtriple=riscv64-unknown-linux-gnu -mattr=+m,+a,+f,+d -mabi=lp64d",
            "llvm -mtriple=riscv64-unknown-linux-gnu -mcpu=sifive-u74",
            "for c",
        ),
    ],
)
def test_start_up_code_for_a_later_cpu_gives_no(tvm, tool, linker, target, better, feature):
    tool(linker)
    mod = models.small(tvm)
    assert loud(verified(mod, target)) == []
    assert tvmreg.runs_on("a.so", target)
    assert feature in compiled(mod, target, link={"linker": "gcc"})
    assert tvmreg.runs_on("a.so", target).answer == "no"
    assert tvmreg.runs_on("a.so", better)
    for on in (None, target):
        findings = tvmreg.artifact("a.so").build.verify(mod, "a.so", on=on)
        assert [code for code, _ in loud(findings)] == ["does-not-run"]


def test_a_kernels_own_intrinsic_counts():
    call = 'T.call_llvm_pure_intrin("uint8x16", "llvm.aarch64.crypto.aesmc", A[T.Ramp(0, 1, 16)])'
    mod = models.parse(
        "@I.ir_module\nclass M:\n    @T.prim_func(s_tir=True)\n"
        '    def main(A: T.Buffer((16,), "uint8"), B: T.Buffer((16,), "uint8")):\n'
        f"        B[T.Ramp(0, 1, 16)] = {call}\n"
    )
    assert "needs aes" in compiled(mod, PI)
    Path("pi.cpuinfo").write_text(
        "Features: fp asimd crc32\nCPU implementer: 0x41\nCPU part: 0xd08\n"
    )
    assert [tvmreg.runs_on("a.so", device).answer for device in (PI, "pi.cpuinfo")] == ["no"] * 2
    assert tvmreg.runs_on("a.so", "llvm -mtriple=aarch64-linux-gnu -mcpu=neoverse-n1")


@pytest.mark.parametrize(("version", "answer"), [("0.16.0", "no"), ("0.99.dev0", "unknown")])
def test_another_release_of_tvm_is_no_yes(tvm, folder, version, answer):
    tvmreg.build_config(X86).compile(models.small(tvm), "a.so")
    (folder / "other/tvm/_ffi").mkdir(parents=True)
    (folder / "other/tvm/__init__.py").write_text("raise ImportError")
    (folder / "other/tvm/_ffi/libinfo.py").write_text(f'__version__ = "{version}"\n')
    path = os.pathsep.join(["other", os.environ.get("PYTHONPATH", "")])
    result = python("-m", "tvmreg", "runs-on", "a.so", "--json", env={"PYTHONPATH": path})
    assert json.loads(result.stdout)["answer"] == answer
    assert tvmreg.runs_on("a.so")


def test_a_runtime_that_lacks_its_own_library_does_not_count(folder, tool, monkeypatch):
    from tvmreg.devices.installed_tvm import lack_of_runtime

    Path("empty.c").write_text("")
    link = [tool("gcc"), "-shared", "empty.c", "-Wl,--no-as-needed,-rpath,$ORIGIN", "-o"]
    process(*link, "libabsent.so.13", "-Wl,-soname,libabsent.so.13")
    process(*link, "libtvm_runtime_made.so", "./libabsent.so.13")
    monkeypatch.setenv("TVM_LIBRARY_PATH", str(folder))
    assert lack_of_runtime(["made"]) is None
    os.remove("libabsent.so.13")
    assert "libabsent.so.13" in lack_of_runtime(["made"])


def test_a_need_of_python_is_stated():
    assert "relax.run.unique" in compiled(relax_model("return R.unique(x)"), X86)
    assert tvmreg.artifact("a.so").needs["python"] == ("relax.run.unique",)


def test_a_webgpu_kernel_with_too_many_buffers_gives_no():
    target = {"kind": "webgpu", "host": "llvm -mtriple=wasm32-unknown-unknown-wasm"}
    names = [f"x{number}" for number in range(12)]
    parameters = ", ".join(f'{name}: R.Tensor((4,), "float32")' for name in names)
    mod = relax_model(f"return R.concat([{', '.join(names)}])", parameters=parameters)
    assert "13 buffers" in compiled(mod, target, "a.tar")
    assert tvmreg.runs_on("a.tar", target).answer == "no"


def test_a_jetson_is_held_to_its_jetpack(tvm):
    with pytest.raises(tvmreg.ConfigError, match=r"to 10\.2.*JetPack 4\.6"):
        tvmreg.build_config("nvidia/jetson-nano").compile(models.small(tvm), "a.so")
    assert "JetPack 6" in compiled(models.small(tvm), "nvidia/jetson-orin-nano")
    assert tvmreg.runs_on("a.so", "nvidia/jetson-orin-nano").answer == "unknown"


def test_a_home_that_cannot_be_written_does_not_stop_zig(project):
    home = {"HOME": "/proc/none", "XDG_CACHE_HOME": "", "ZIG_GLOBAL_CACHE_DIR": ""}
    models.write_builds(project, cpu={"target": "llvm -mtriple=aarch64-linux-android"})
    assert models.statuses(models.build("m.onnx", env=home)) == {"cpu": "built"}


def test_a_crash_on_a_full_disk_is_blamed_on_the_disk(project):
    full = (
        "import os, shutil\n"
        "usage = shutil.disk_usage('.')._replace(free=0)\n"
        "shutil.disk_usage = lambda path: usage\n"
        "from tvmreg.bridge import exporting\n"
        "exporting.export = lambda *_: os.abort()\n"
        "from tvmreg.cli import main; main()"
    )
    assert "no space left" in python("-c", full, "build", "m.onnx").stderr


@pytest.mark.parametrize("pipeline", ["default", "zero"])
@pytest.mark.parametrize(
    "name", ["serving_default/input-1:0", "x\n#error here", "class", "linux", "expf"]
)
def test_names_stay_text_in_c(tvm, tool, name, pipeline):
    relax, builder = tvm.relax, tvm.relax.BlockBuilder()
    x = relax.Var(name, relax.TensorType((tvm.tirx.Var(name, "int64"), 4), "float32"))
    with builder.function("main", [x]):
        with builder.dataflow():
            y = builder.emit_output(relax.op.add(relax.op.exp(x), x))
        builder.emit_func_output(y)
    tvmreg.build_config({"target": "c", "pipeline": pipeline}).compile(builder.get(), "a.tar")
    process("tar", "xf", "a.tar")
    folders = [Path(tvm.__file__).parent, Path(tvm.__file__).parent.with_name("tvm_ffi")]
    includes = [f"-I{folder}/include" for folder in folders]
    result = process(tool("g++"), "-fsyntax-only", "-xc++", *includes, "lib0.c")
    assert result.returncode == 0, result.stderr


def test_a_function_whose_name_is_no_identifier_is_refused_for_source(tvm):
    x = tvm.te.placeholder((4,))
    kernel = tvm.te.create_prim_func([x, tvm.te.compute((4,), lambda i: x[i] + 1)])
    mod = tvm.IRModule({"a/b": kernel.with_attr("global_symbol", "a/b")})
    with pytest.raises(tvmreg.ConfigError, match='a function named "a/b"'):
        tvmreg.build_config("c").compile(mod, "a.tar")


def test_renaming_for_a_gpus_source_changes_only_names(project, tvm):
    from tvm_ffi import structural_equal

    from tvmreg.bridge import compiling
    from tvmreg.codegen import names
    from tvmreg.codegen.importers.onnx.loading import from_onnx

    target = tvm.target.Target("nvidia/nvidia-a100", host="llvm")
    mod = compiling.lowered(from_onnx("m.onnx", {}), target, "default")
    renamed = names.fit_for_source(mod)
    assert structural_equal(renamed, mod)
    assert renamed.script() != mod.script()


def test_compiled_bytecode_for_android_must_name_the_runtime(tvm):
    executor = {"name": "vm", "exec-mode": "compiled"}
    build = tvmreg.build_config(
        {"target": "llvm -mtriple=aarch64-linux-android", "executor": executor}
    )
    with pytest.raises(tvmreg.ConfigError, match="nothing defines TVMBackendAnyList"):
        build.compile(models.small(tvm), "a.so")
