import ctypes
import importlib
import os
import subprocess
import sys

import pytest
import tvmreg_example_npu

import tvmreg
from tvmreg.testing import check_plugin
from tvmreg.tuning import Trace

registry = tvmreg.Registry(plugins=[tvmreg_example_npu])


@pytest.fixture
def tvm():
    load = importlib.import_module if os.environ.get("CI") else pytest.importorskip
    return load("tvm")


def test_the_declarations_are_sound():
    check_plugin(tvmreg_example_npu)


def test_the_devkit_lowers_to_its_host():
    lowered = registry.target("example/npu-devkit").lower()
    assert (lowered.kind.name, lowered.keys) == ("llvm", ("example_npu", "arm_cpu", "cpu"))
    assert (lowered.features.sram_kib, lowered.features.has_dotprod) == (512, True)


def test_its_rules():
    assert [f.code for f in registry.check("example_npu -sram_kib=262144")] == ["example-sram-unit"]
    assert "8 lanes" in registry.check("example_npu -lanes=16")[0].message
    with pytest.raises(tvmreg.ConfigError, match="does not fit"):
        registry.build_config({"target": "example_npu", "runtime": "example_rt -heap_kib=999"})


def test_its_hardware(monkeypatch):
    monkeypatch.setenv("EXAMPLE_NPUS", "128 1024")
    target = registry.target("example_npu -from_device=1")
    assert registry.flags(target, "example-cc") == ["--lanes=4", "--sram=1024K"]
    assert registry.check("llvm -mtriple=aarch64-linux-gnu -mcpu=example-core") == []


def test_a_pass_reads_an_option_and_the_kernel_runs(tvm):
    import numpy as np

    @tvm.transform.module_pass(opt_level=0)
    def vectorize(mod, _):
        schedule = tvm.s_tir.Schedule(mod)
        (loop,) = schedule.get_loops(schedule.get_sblock("b"))
        lanes = tvm.target.Target.current().features.lanes
        schedule.vectorize(schedule.split(loop, [None, lanes])[1])
        return schedule.mod

    a = tvm.te.placeholder((64,), name="a")
    b = tvm.te.compute((64,), lambda i: a[i] * 3, name="b")
    with registry.target("example/npu-simulator").to_tvm() as target:
        mod = vectorize(tvm.IRModule({"main": tvm.te.create_prim_func([a, b])}))
        kernel = tvm.tirx.build(mod, target=target)
    assert "T.vectorized(8)" in mod.script()
    values, result = (tvm.runtime.tensor(np.arange(64, dtype="float32")) for _ in range(2))
    kernel(values, result)
    np.testing.assert_array_equal(result.numpy(), np.arange(64) * 3)


def test_apply_runs_its_pass(tvm):
    mod = tvm.IRModule({"main": tvm.te.create_prim_func([tvm.te.compute((1,), lambda i: i)])})
    applied = registry.build_config("example/npu-simulator").apply(mod)
    assert applied["main"].attrs["example_npu.lanes"] == 8
    assert "example_npu.lanes" not in mod["main"].attrs
    assert registry.check_module(applied) == []


def product(tvm, inner):
    return tvm.script.from_source(f"""
@I.ir_module
class Module:
    @R.function
    def main(a: R.Tensor((2, 3), "float32"), b: R.Tensor(({inner}, 4), "float32")):
        return R.call_dps_packed("example_npu.matmul", (a, b), R.Tensor((2, 4), "float32"))
""")


def test_its_function_runs_and_a_wrong_call_is_caught_first(tvm):
    import numpy as np

    build = registry.build_config("example/npu-simulator")
    with pytest.raises(tvmreg.ConfigError, match="argument 1 has 5 for k"):
        build.apply(product(tvm, 5))
    tvmreg_example_npu.start_simulator()
    executable = tvm.relax.build(build.apply(product(tvm, 3)), **build.tvm_kwargs())
    a, b = (tvm.runtime.tensor(np.ones(shape, "float32")) for shape in ((2, 3), (3, 4)))
    result = tvm.relax.VirtualMachine(executable, tvm.cpu())["main"](a, b)
    np.testing.assert_array_equal(result.numpy(), np.full((2, 4), 3))


@pytest.mark.parametrize(("name", "function"), [("example_npu", "matmul"), ("example_rt", "echo")])
def test_describe_lists_each_function_under_its_provider(name, function):
    env = {**os.environ, "TVMREG_PLUGINS": "tvmreg-example-npu"}
    command = [sys.executable, "-m", "tvmreg", "describe", name]
    words = subprocess.check_output(command, env=env, text=True).split()
    assert [word for word in words if word.startswith("example_npu.")] == [
        f"example_npu.{function}"
    ]


def spread(attr):
    block = ["GetSBlock", [], ["B", "main"], ["b0"]]
    loops = ["GetLoops", ["b0"], [], ["l1"]]
    return [[block, loops, ["SpreadOverLanes", ["l1"], [attr], ["l2", "l3"]]], []]


def test_its_instruction_replays_and_so_does_its_python(tvm):
    from tvm import te

    a = te.placeholder((64,), name="A")
    function = te.create_prim_func([a, te.compute((64,), lambda i: a[i] + 1, name="B")])
    trace = Trace.from_json(spread("8xvector"), registry=registry)
    assert trace.as_json() == trace.simplified().as_json() == spread("8xvector")
    replayed, printed = tvm.s_tir.Schedule(function), tvm.s_tir.Schedule(function)
    trace.apply_to_schedule(replayed)
    exec("\n".join(trace.as_python()), {**vars(tvmreg_example_npu), "sch": printed})
    assert "T.vectorized(8)" in replayed.mod.script()
    tvm.ir.assert_structural_equal(replayed.mod, printed.mod)


def test_its_instruction_refuses_other_attrs():
    with pytest.raises(tvmreg.ConfigError, match=r"instructions\[2\]: SpreadOverLanes: its one"):
        Trace.from_json(spread("7xvector"), registry=registry)


def test_code_runs_on_a_chip_with_as_much_memory():
    def answer(needed, has):
        host = "-host='llvm -mtriple=aarch64-linux-gnu'"
        specs = (f"example_npu -sram_kib={size} {host}" for size in (needed, has))
        env = {**os.environ, "TVMREG_PLUGINS": "tvmreg-example-npu"}
        command = [sys.executable, "-m", "tvmreg", "runs-on", *specs]
        return subprocess.run(command, env=env, text=True, capture_output=True).stdout

    assert (answer(256, 512), answer(512, 256)) == ("yes\n", "no\n")


def test_its_board_runs_a_library(tvm, tmp_path, monkeypatch):
    from tvm import te

    a = te.placeholder((4,))
    mod = tvm.IRModule({"f": te.create_prim_func([a, te.compute((4,), lambda i: a[i] + 1)])})
    build = registry.build_config("llvm")
    artifact = build.compile(mod, tmp_path / "a.so")
    monkeypatch.setenv("EXAMPLE_BOARD", "env")
    assert build.verify(mod, artifact) == []
    monkeypatch.setenv("EXAMPLE_BOARD", "false")
    assert "the example board" in build.verify(mod, artifact)[0].message


@pytest.fixture
def model(tvm):
    return tvm.script.from_source("""
@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((4,), "float32")):
        return R.add(x, x)
""")


def test_its_executor_and_runtime_change_the_library(model, tmp_path):
    keys = {"executor": "example_stream -depth=3", "runtime": "example_rt -heap_kib=2"}
    build = registry.build_config({"target": "llvm", **keys})
    artifact = build.compile(model, tmp_path / "a.so")
    assert [f for f in build.verify(model, artifact) if f.severity != "note"] == []
    assert "#define EXAMPLE_STREAM_DEPTH 3\n" in (tmp_path / "a.h").read_text()
    assert artifact.needs["stream_depth"] == 3

    library = ctypes.CDLL(str(tmp_path / "a.so"), os.RTLD_LAZY)
    assert [library.example_stream_push() for _ in range(4)] == [0, 1, 2, -1]
    assert (library.example_stream_pop(), library.example_stream_push()) == (0, 0)
    alloc = library.example_rt_alloc
    alloc.argtypes, alloc.restype = [ctypes.c_size_t], ctypes.c_void_p
    assert [bool(alloc(size)) for size in (2049, 2048, 1)] == [False, True, False]


def test_its_runtime_and_linker_serve_bare_metal(model, tmp_path):
    target = "llvm -mtriple=thumbv7em-unknown-none-eabihf -mcpu=cortex-m4"
    keys = {"executor": "aot", "runtime": "example_rt", "link": {"linker": "example-ld"}}
    registry.build_config({"target": target, **keys}).compile(model, tmp_path / "a.a")
    members = tvmreg.run_program(["ar", "t", str(tmp_path / "a.a")]).split()
    assert {"example_rt.o", "run.o"} <= set(members)
