"""Libraries of aot for each system: all are linked, and those that can be are run."""

import pytest

pytest.importorskip("onnx", reason="needs pip install '.[build]'")

import onnx
from aot_models import build_of, network

import tvmreg

import models
import onnx_models
from helpers import process, refused, succeeded
from models import X86, relax_model

pytestmark = pytest.mark.usefixtures("tvm", "folder")

M4 = "llvm -mtriple=thumbv7em-unknown-none-eabihf -mcpu=cortex-m4"
WASM = "llvm -mtriple=wasm32-unknown-unknown -mattr=+simd128"
RUN = {
    "native.so": (X86, "this machine"),
    "musl.so": ("llvm -mtriple=aarch64-linux-musl -mcpu=cortex-a72", "qemu's cortex-a72"),
    "android.so": ("llvm -mtriple=aarch64-linux-android -mcpu=cortex-a53", "qemu's cortex-a53"),
    "pi3.so": ("arm/rasp3b", "qemu's cortex-a8"),
    "armel.so": ("llvm -mtriple=armv5te-linux-gnueabi", "qemu's arm926"),
    "riscv.so": ("riscv/sifive-u74", "qemu's rv64"),
    "web.wasm": (WASM, "node"),
    "m0.a": ("llvm -mtriple=thumbv6m-none-eabi -mcpu=cortex-m0plus", "qemu's cortex-m0"),
    "m4.a": (M4, "qemu's cortex-m4"),
    "m55.a": ("llvm -mtriple=thumbv8.1m.main-none-eabihf -mcpu=cortex-m55", "qemu's cortex-m55"),
    "rv32.a": ("llvm -mtriple=riscv32-unknown-elf -mattr=+m,+a,+c -mabi=ilp32", "qemu's rv32"),
}
LINKED = {
    "mac.dylib": ("llvm -mtriple=arm64-apple-macos -mcpu=apple-m1", "Mach-O"),
    "ios.a": ("llvm -mtriple=arm64-apple-ios", "Mach-O"),
    "windows.dll": ("llvm -mtriple=x86_64-pc-windows-msvc", "COFF"),
}


def test_each_system_gets_a_library_and_each_emulator_finds_it_right(folder, tool):
    for name in ("qemu-aarch64", "qemu-system-arm", "node"):
        tool(name)
    onnx.save(network(), "m.onnx")
    targets = {file.partition(".")[0]: target for file, (target, _) in (RUN | LINKED).items()}
    models.write_builds(folder, **{n: {"target": t, "executor": "aot"} for n, t in targets.items()})
    rows = models.verify("m.onnx", "--allow-not-run").values()
    found = {row["path"].removeprefix("dist/"): (row["status"], row.get("ran_on")) for row in rows}
    expected = {file: ("right", place) for file, (_, place) in RUN.items()}
    assert found == expected | dict.fromkeys(LINKED, ("not-run", None)), rows
    for file, (_, format_) in LINKED.items():
        listed = succeeded(
            process(tool("llvm-readobj-22"), "--syms", "--coff-exports", f"dist/{file}")
        )
        assert f"Format: {format_}" in listed
        assert "model_run" in listed
    for file, (target, _) in (RUN | LINKED).items():
        assert tvmreg.runs_on(f"dist/{file}", target), file
    assert tvmreg.select("dist", M4).path.endswith("m4.a")
    assert tvmreg.select("dist").path.endswith("native.so")
    assert refused(tvmreg.artifact("dist/web.wasm").load)[0].code == "does-not-run"


@pytest.mark.parametrize(("target", "path"), [(X86, "m.so"), (M4, "m.a"), (WASM, "m.wasm")])
def test_verify_names_a_wrong_kernel(target, path, tool):
    tool("qemu-system-arm")
    tool("node")
    text = "return R.cumsum(R.nn.leakyrelu(x, {}), 0)"
    build = build_of(target)
    artifact = build.compile(relax_model(text.format(0.25)), path)
    (finding,) = [
        f for f in build.verify(relax_model(text.format(0.5)), artifact) if f.severity == "error"
    ]
    assert (finding.code, "leaky_relu" in finding.message) == ("wrong-result", True)


def test_verify_finds_a_weight_that_no_input_reaches_and_a_wrong_program(folder, monkeypatch):
    from tvmreg.codegen.aot import layout

    def lookup(last):
        table = f"R.const([1.0] * 999 + [{last}])"
        return relax_model(f"return R.take({table}, i, 0)", parameters='i: R.Tensor((1,), "int64")')

    build = build_of()
    (finding,) = models.loud(build.verify(lookup(2.0), build.compile(lookup(3.0), "m.so")))
    assert "its weights" in finding[1]
    monkeypatch.setattr(layout, "_overlapping", lambda lives: dict.fromkeys(lives, ()))
    mod = onnx_models.imported(network())
    assert [code for code, _ in models.loud(build.verify(mod, build.compile(mod, "n.so")))] == [
        "wrong-result"
    ]


def test_a_library_does_not_run_on_a_board_that_it_does_not_fit():
    def board(size):
        pool = {"pool_name": "sram", "size_hint_bytes": size, "targets": ["llvm"]}
        return build_of(M4, workspace_memory_pools=[pool])

    artifact = board(10**6).compile(onnx_models.imported(network()), "m.a")
    needed = artifact.needs["workspace_bytes"]
    assert [tvmreg.runs_on(artifact, board(n)).answer for n in (needed, needed - 1)] == [
        "yes",
        "no",
    ]
    crowded = board(needed).compile(onnx_models.imported(network()), "m.a")
    assert [code for code, _ in models.loud(crowded.findings)] == ["pool-too-small"]


def test_an_instruction_that_the_microcontroller_lacks_is_found(tool):
    tool("qemu-system-arm")
    mod, build = relax_model("return R.multiply(x, x)"), build_of(M4)
    artifact, m3 = (
        build.compile(mod, "m.a"),
        M4.replace("cortex-m4", "cortex-m3").replace("v7em", "v7m"),
    )
    messages = [f.message for f in build.verify(mod, artifact, on=m3) if f.severity == "error"]
    assert len(messages) == 1
    assert "illegal instruction" in messages[0] or "float" in messages[0]
