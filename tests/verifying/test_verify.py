"""verify passes right builds, and fails each sort of wrong one."""

import os
import shutil

import pytest

import tvmreg

import models
from helpers import plugin, refused, summary
from models import X86, loud, relax_model, verified

PI = "llvm -mtriple=aarch64-linux-gnu -mcpu=cortex-a76"
PLACES = {"native": X86, "aarch64": PI, "armhf": "arm/rasp3b"}
COMPILED = {"name": "vm", "exec-mode": "compiled"}
# Each returns 0 at once, traps, or loops for ever.
PATCHES = {
    "native": {"idle": "31c0c3", "illegal": "0f0b", "endless": "ebfe"},
    "aarch64": {"idle": "00008052c0035fd6", "illegal": "00000000", "endless": "00000014"},
}

WHOLE = """
@I.ir_module
class Model:
    @T.prim_func(private=True, s_tir=True)
    def spread(a: T.Buffer((7, 600), "float32"), b: T.Buffer((7, 600), "float32")):
        room = T.alloc_buffer((7, 600), "float32")
        for i in T.parallel(7):
            for j in range(600):
                room[i, j] = a[i, j] * T.float32(2)
        for i in T.parallel(7):
            for j in T.vectorized(600):
                b[i, j] = room[6 - i, j] + T.float32(1)

    @R.function
    def other(a: R.Tensor((7, 600), "float32")):
        return R.call_tir(Model.spread, (a,), R.Tensor((7, 600), "float32"))

    @R.function(private=True)
    def inner(x: R.Tensor(("n", 5), "float32")):
        return R.exp(x)

    @R.function
    def main(
        x: R.Tensor(("n", 5), "float32"), pair: R.Tuple(R.Tensor((3,), "int64"), R.Shape(["n"]))
    ):
        y = Model.inner(x)
        return (R.sort(y), R.take(y, pair[0], axis=1), R.astype(x, "uint8"), R.astype(x, "float16"))
"""


FUSED = """
@I.ir_module
class M:
    @R.function
    def main(x: R.Tensor((40,), "float32")):
        with R.dataflow():
            y = R.add(R.nn.relu(x), x)
            R.output(y)
        return y
"""


@pytest.fixture(autouse=True)
def emulators(tvm, tool, folder):
    for name in ("qemu-aarch64", "qemu-arm", "qemu-riscv64", "qemu-x86_64"):
        tool(name)


@pytest.mark.parametrize("executor", ["vm", COMPILED], ids=["bytecode", "compiled"])
@pytest.mark.parametrize("place", PLACES)
def test_threads_workspaces_open_shapes_and_calls_of_the_runtime_are_right(place, executor):
    assert verified(models.parse(WHOLE), PLACES[place], keys={"executor": executor}) == []


def test_it_finds_the_pis_wrong_cast_when_the_repair_is_ignored(folder):
    (folder / "m.py").write_text(
        models.HEAD + "@I.ir_module\nclass M:\n    @R.function\n"
        "    def main(x: R.Tensor((1, 3, 8, 8), 'float32')):\n"
        "        return R.image.resize2d(R.nn.relu(x), size=(13, 13), method='linear')\n"
    )
    pi = {"target": "arm/rasp3b"}
    models.write_builds(folder, good=pi, bad={**pi, "ignore": ["short-triple"]})
    rows = models.verify("m.py")
    assert models.statuses(rows) == {"good": "right", "bad": "wrong"}
    ((code, message),) = models.errors_of(rows["bad"])
    assert (rows["bad"]["kernel"], code) == ("resize2d", "wrong-result")
    assert ": expected " in message
    assert ", got " in message


@pytest.mark.parametrize("executor", ["vm", COMPILED], ids=["bytecode", "compiled"])
@pytest.mark.parametrize("place", PATCHES)
@pytest.mark.parametrize(
    ("patch", "code", "said"),
    [
        ("idle", "wrong-result", 'the kernel "fused_relu_add" is wrong'),
        ("illegal", "run-failed", '"fused_relu_add" has an illegal instruction'),
        ("endless", "run-failed", '"fused_relu_add" did not end within its time limit'),
    ],
)
def test_a_corrupted_kernel_is_named(tvm, monkeypatch, place, executor, patch, code, said):
    build, mod = (
        tvmreg.build_config({"target": PLACES[place], "executor": executor}),
        models.small(tvm),
    )
    artifact = build.compile(mod, "a.so")
    assert build.verify(mod, artifact) == []
    models.patch("a.so", "__tvm_ffi_fused_relu_add", bytes.fromhex(PATCHES[place][patch]))
    if patch == "endless":
        monkeypatch.setenv("TVMREG_TIME_LIMIT", "3")
    ((found, message),) = loud(build.verify(mod, artifact))
    assert (found, said in message) == (code, True), message


@pytest.mark.parametrize("place", PATCHES)
def test_corrupted_compiled_code_is_found(tvm, place):
    build, mod = (
        tvmreg.build_config({"target": PLACES[place], "executor": COMPILED}),
        models.small(tvm),
    )
    build.compile(mod, "a.so")
    models.patch("a.so", "__tvm_ffi___vmtir__main", bytes.fromhex(PATCHES[place]["idle"]))
    ((code, message),) = loud(build.verify(mod, "a.so"))
    assert (code, "compiled code" in message) == ("wrong-result", True)


@pytest.mark.parametrize("place", PATCHES)
def test_corrupted_weights_are_found(folder, place):
    import numpy as np

    from tvmreg.codegen.importers.onnx.loading import from_onnx

    models.write_onnx("m.onnx")
    models.write_builds(folder, a={"target": PLACES[place]})
    assert models.statuses(models.verify("m.onnx")) == {"a": "right"}
    weights = np.random.default_rng(0).normal(size=(16, 8)).astype("float32")
    library = folder / "dist/a.so"
    library.write_bytes(library.read_bytes().replace(weights.tobytes(), weights[::-1].tobytes()))
    built = tvmreg.artifact(library).build
    ((code, message),) = loud(built.verify(from_onnx("m.onnx", {}), library))
    assert (code, '"main" is wrong in its weights' in message) == ("wrong-result", True)
    assert models.statuses(models.verify("m.onnx")) == {"a": "right"}  # It is built anew.


@pytest.mark.parametrize("pipeline", ["cpu", "default"])
def test_a_fault_that_the_result_hides_is_found(pipeline):
    mod = relax_model("return R.multiply(R.sort(R.exp(x)), R.const(0, 'float32'))")
    build = tvmreg.build_config({"target": X86, "pipeline": pipeline})
    build.compile(mod, "a.so")
    models.patch("a.so", "__tvm_ffi_tir_exp", bytes.fromhex(PATCHES["native"]["idle"]))
    assert "tir_exp" in loud(build.verify(mod, "a.so"))[0][1]


def test_a_write_outside_a_tensor_is_found():
    def kernel(count):
        return models.parse(
            "@I.ir_module\nclass M:\n    @T.prim_func(s_tir=True)\n"
            f"    def fill(a: T.Buffer((8,), 'int32')):\n        for i in range({count}):\n"
            "            a[i] = 1\n"
        )

    build = tvmreg.build_config(PI)
    ((code, message),) = loud(build.verify(kernel(8), build.compile(kernel(9), "a.so")))
    assert (code, '"fill" writes outside' in message) == ("run-failed", True)


@pytest.mark.parametrize("pipeline", [None, "zero"])
@pytest.mark.parametrize("is_sound", [True, False])
def test_tuned_and_fused_kernels_are_held_to_their_untuned_form(tvm, folder, pipeline, is_sound):
    from tvm.s_tir import meta_schedule

    mod = models.parse(FUSED)
    target = tvmreg.target(f"{PI} -num-cores=2")
    form = tvm.relax.get_pipeline("zero")(mod)
    name = next(v.name_hint for v, f in form.functions_items() if "fused" in v.name_hint)
    workload = tvm.get_global_func("tvm.s_tir.meta_schedule.normalize_mod")(form[name])
    schedule = tvm.s_tir.Schedule(workload)
    block = schedule.get_sblock("T_add")
    (loop,) = schedule.get_loops(block)
    schedule.parallel(schedule.split(loop, [None, 8])[0])
    if not is_sound:
        schedule.unsafe_set_dtype(schedule.get_sblock("compute"), 0, "int8")
    (folder / "db").mkdir()
    database = meta_schedule.database.JSONDatabase(work_dir=str(folder / "db"))
    database.commit_tuning_record(
        meta_schedule.database.TuningRecord(
            schedule.trace, database.commit_workload(workload), [0.1], target.to_tvm(), []
        )
    )
    keys = {"tuning": "db", **({"pipeline": pipeline} if pipeline else {})}
    found = loud(verified(mod, target, keys=keys))
    assert b"TVMBackendParallelLaunch" in (folder / "a.so").read_bytes()
    assert [name in message for _, message in found] == ([] if is_sound else [True]), found


def test_a_pipeline_that_changes_the_numbers_is_found(tvm):
    other = relax_model("return R.subtract(R.nn.relu(x), x)")
    tvm.relax.pipeline.PIPELINE_MAP["faulty"] = lambda: lambda mod: other
    try:
        found = verified(relax_model("return R.nn.relu(x) + x"), X86, keys={"pipeline": "faulty"})
    finally:
        del tvm.relax.pipeline.PIPELINE_MAP["faulty"]
    assert [(f.code, "passes change" in f.message) for f in found] == [("wrong-result", True)]


@pytest.mark.parametrize(
    ("target", "on", "codes", "said"),
    [
        ("riscv/licheepi3a", None, [], ""),
        (
            "riscv/licheepi3a",
            "llvm -mtriple=riscv64-linux-gnu -mcpu=spacemit-x60 -mattr=-zvl256b",
            ["wrong-result", "device-lacks"],
            "128 bits",
        ),
        ({**X86, "mcpu": "x86-64-v3"}, "llvm -mcpu=haswell", [], ""),
        (
            {**X86, "mcpu": "x86-64-v3"},
            "llvm -mcpu=nehalem",
            ["run-failed", "device-lacks"],
            "illegal",
        ),
        (PI, "raspberry-pi/4b-aarch64", ["device-lacks"], "fullfp16"),
        (PI, "arm/rasp4b", ["does-not-run"], "aarch64"),
        (PI, "llvm", ["not-run"], "not known"),
    ],
)
def test_it_runs_as_another_cpu_would(target, on, codes, said):
    mod = relax_model("return R.add(x, x)", parameters='x: R.Tensor((16,), "float32")')
    found = loud(verified(mod, target, on=on))
    assert [code for code, _ in found] == codes
    assert said in str(found)


def test_float16_code_of_a_pi_5_fails_on_a_pi_4(tvm):
    found = loud(verified(models.small(tvm, "float16"), PI, on="raspberry-pi/4b-aarch64"))
    assert found[0][0] == "run-failed"


def test_an_emulator_with_more_than_the_device_gives_no_yes(tvm):
    target = "llvm -mtriple=aarch64-linux-gnu -mattr=+fullfp16"
    found = verified(models.small(tvm, "float16"), target, on=f"{PI} -mattr=-fullfp16")
    assert {"not-run", "emulated-cpu"} <= {finding.code for finding in found}
    (note,) = verified(models.small(tvm), target)
    assert (note.code, note.severity, "dotprod" in note.message) == ("emulated-cpu", "note", True)


def test_an_instruction_beyond_qemu_is_not_blamed_on_the_build(tvm):
    build, mod = tvmreg.build_config({**X86, "mcpu": "bdver2"}), models.small(tvm)
    build.compile(mod, "a.so")
    vfmaddss = bytes.fromhex("c4e3f96ac000")  # It is FMA4's.
    models.patch("a.so", "__tvm_ffi_fused_relu_add", vfmaddss)
    ((code, message),) = loud(build.verify(mod, "a.so"))
    assert (code, "fma4" in message) == ("not-run", True)


@pytest.mark.parametrize("system", ["musl", "android"])
def test_a_library_for_another_libc_is_run_without_a_sysroot(system):
    build = tvmreg.build_config(f"llvm -mtriple=aarch64-linux-{system}")
    mod = relax_model("return R.exp(x)")
    assert loud(build.verify(mod, build.compile(mod, "a.so"))) == []
    other = relax_model("return R.exp(R.negative(x))")
    assert loud(build.verify(other, "a.so"))[0][0] == "wrong-result"


def test_what_cannot_be_run_says_why_and_fails_unless_allowed(folder):
    (folder / "empty").mkdir()
    builds = {
        "mac": {"target": "llvm -mtriple=arm64-apple-macos"},
        "archive": {"target": X86, "runtime": {"system-lib": True}},
        "gpu": {"target": {"kind": "webgpu", "host": X86}},
        "sysroot": {"target": PI, "link": {"sysroot": "empty"}},
        "qemu": {"target": "arm/rasp3b"},
    }
    (folder / "m.py").write_text(models.script())
    (folder / "bin").mkdir()
    (folder / "bin/qemu-aarch64").symlink_to(shutil.which("qemu-aarch64"))
    models.write_builds(folder, **builds)
    rows = models.verify("m.py", env={"PATH": folder / "bin"})
    assert set(models.statuses(rows).values()) == {"not-run"}
    words = ["for Linux", "archive", "webgpu", "ld-linux-aarch64", "qemu-user"]
    for row, word in zip(rows.values(), words, strict=True):
        assert word in str([f for f in row["findings"] if f["code"] == "not-run"])
    assert models.verify("m.py", "--build=archive", "--strict", "--allow-not-run")


def test_a_library_of_tvms_own_export_is_verified_as_the_build(tvm):
    build, mod = tvmreg.build_config("llvm"), models.small(tvm)
    tvm.relax.build(mod, **build.tvm_kwargs()).export_library("a.so")
    assert build.verify(mod, "a.so") == []
    assert loud(build.verify(relax_model("return R.exp(x)"), "a.so"))[0][0] == "run-failed"
    os.truncate("a.so", 5000)
    assert summary(build.verify(mod, "a.so")) == [("error", "bad-artifact", "")]


def test_it_works_after_the_script_has_used_tvms_threads(tvm):
    import numpy as np

    mod, build = models.parse(WHOLE), tvmreg.build_config(X86)
    models.call(tvm, build.compile(mod, "used.so").path, np.ones((7, 600), "float32"), "other")
    assert build.verify(mod, "used.so") == []


def test_a_plugins_emulator_goes_first_and_costs_only_itself(tvm):
    def with_emulator(prepare):
        emulator = tvmreg.EmulatorDef("board", prepare)
        build = tvmreg.Registry(plugins=[plugin(emulators=[emulator])]).build_config(X86)
        return build.verify(models.small(tvm), build.compile(models.small(tvm), "a.so"))

    def board(job):
        return tvmreg.Emulation([job.compile(), job.library], "the board", extra=["avx"])

    assert "the board has avx" in with_emulator(board)[0].message
    assert with_emulator(lambda job: None) == []
    for command in (["true"], ["echo", "Welcome to the board"], ["/nowhere"]):
        found = with_emulator(lambda job, command=command: tvmreg.Emulation(command, "the board"))
        assert summary(found) == [("warning", "not-run", "")]
    assert "acme" in with_emulator(lambda job: 1 / 0)[0].message


def test_a_tolerance_must_be_a_number(tvm):
    build = tvmreg.build_config(X86)
    for value in (-1, float("nan"), "1e-3"):
        assert refused(build.verify, models.small(tvm), "a.so", rtol=value)[0].code == "bad-value"
