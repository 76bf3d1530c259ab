"""The target's features choose the instructions, also for CPUs that cannot run here."""

import re

import pytest

import tvmreg

import rules

X86, ARM64 = "llvm -mtriple=x86_64-linux-gnu", "llvm -mtriple=aarch64-linux-gnu"
RISCV = "llvm -mtriple=riscv64-linux-gnu -mabi=lp64d"
SVE_512 = {
    "kind": "llvm",
    "mtriple": "aarch64-linux-gnu",
    "mcpu": "a64fx",
    "cl-opt": ["-aarch64-sve-vector-bits-min:uint=512"],
}
LAUNCH = "ParallelLaunch"


def layer(tvm, np, rows=60):
    weights = tvm.relax.const(np.ones((256, 192), "float32"))
    return rules.function_of(
        lambda x: tvm.relax.op.sigmoid(tvm.relax.op.matmul(x, weights)), (rows, 256)
    )


@pytest.mark.parametrize(
    ("target", "wanted", "unwanted"),
    [
        (X86, r"\bmulps\s.*xmm", r"ymm|vfmadd"),
        (f"{X86} -mcpu=sandybridge", r"vmulps.*ymm", r"vfmadd"),
        (f"{X86} -mcpu=x86-64-v3", r"vfmadd231ps.*ymm", r"zmm"),
        (f"{X86} -mcpu=x86-64-v4", r"vfmadd231ps.*zmm", r"vfmadd231ps.*ymm"),
        (f"{X86} -mcpu=icelake-server", r"vfmadd231ps.*zmm", r"vfmadd231ps.*ymm"),
        (f"{X86} -mcpu=x86-64-v4 -vector-width=256", r"vfmadd231ps.*ymm", r"vfmadd231ss"),
        (f"{ARM64} -mcpu=cortex-a53", r"fmla\sv\d+\.4s", r"fmadd\ss"),
        (f"{ARM64} -mcpu=neoverse-v1", r"fmla\sv\d+\.4s", r"fmadd\ss"),
        (SVE_512, r"fmla\sz\d+\.s", r"fmla\sv"),
        ("arm/rasp4b", r"vfma\.f32\sq", r"vfma\.f32\ss"),
        ("llvm -mtriple=thumbv8.1m.main-none-eabihf -mcpu=cortex-m55", r"vfma\.f32\sq", LAUNCH),
        (f"{RISCV} -mcpu=spacemit-x60", r"vfmacc\.v[fv]", r"fmadd\.s"),
        (f"{RISCV} -mcpu=sifive-u74", r"fmadd\.s", r"vsetivli"),
        ("llvm -mtriple=wasm32-unknown-unknown -mattr=+simd128", r"f32x4\.mul", LAUNCH),
        ("llvm -mtriple=wasm32-unknown-unknown", r"f32\.mul", r"f32x4"),
    ],
)
def test_a_product_and_its_activation_use_the_vector_unit(tvm, np, target, wanted, unwanted):
    text = rules.assembly(layer(tvm, np), target)
    assert len(re.findall(wanted, text)) >= 6
    assert re.findall(f"{unwanted}|expf", text) == []


@pytest.mark.parametrize(
    ("target", "lanes"),
    [
        (f"{RISCV} -mattr=+v,+d", 4),
        (f"{RISCV} -mattr=+v,+d,+zvl512b", 16),
        (f"{ARM64} -mcpu=a64fx", 4),
        (f"{ARM64} -mcpu=cortex-a53 -vector-width=512", 4),
        (f"{X86} -mcpu=haswell -mattr=-avx", 4),
    ],
)
def test_a_vector_is_as_long_as_the_target_promises(target, lanes):
    from tvmreg.builtin.cpu.code.vector_units import unit_of

    assert unit_of(tvmreg.target(target)).lanes == lanes


@pytest.mark.parametrize(
    ("target", "rows", "launches"),
    [(X86, 60, True), (X86, 1, False), (f"{X86} -num-cores=1", 60, False)],
)
def test_only_a_large_kernel_starts_threads(tvm, np, target, rows, launches):
    assert ("T.parallel" in rules.optimized(layer(tvm, np, rows), target).script()) == launches


def test_an_open_size_starts_threads_only_when_it_is_large(tvm):
    script = rules.optimized(rules.function_of(tvm.relax.op.exp, ("n",))).script()
    assert re.search(r"if size.*\n +for task in T.parallel", script)


@pytest.mark.parametrize("cpu", ["cortex-a72", "neoverse-v1"])
def test_the_inner_loop_keeps_its_tile_in_registers(cpu):
    import benchmark_loops

    text = benchmark_loops.assembly_of("matmul", f"{ARM64} -mcpu={cpu}")
    (loop, *_) = benchmark_loops.inner_loops(text, "^fmla")
    assert benchmark_loops.count(loop, "^fmla") >= 24
    assert benchmark_loops.count(loop, r"^st|\[sp") == 0
