"""Following a hint that spells a value gives a config without errors or warnings."""

import json
import re

import pytest

import tvmreg

from helpers import errors


def llvm(triple, **more):
    return {"kind": "llvm", "mtriple": triple, **{k.replace("_", "-"): v for k, v in more.items()}}


def loud(spec, **keywords):
    return [f for f in tvmreg.check(spec, **keywords) if f.severity != "note"]


def values_in(hint):
    """The texts, lists, tables and numbers that a hint spells, in order."""
    found, index = [], 0
    while start := re.search(r'["[{]|(?<= )[0-9]+\b', hint[index:]):
        value, index = json.JSONDecoder().raw_decode(hint, index + start.start())
        found.append(value)
    return found


def replaced(holder, steps, value):
    if not steps:
        return value
    copy = holder.copy()
    copy[steps[0]] = replaced(holder[steps[0]] if steps[1:] else None, steps[1:], value)
    return copy


X86, ARM64, RISCV = "x86_64-linux-gnu", "aarch64-linux-gnu", "riscv64-linux-gnu"
HEXAGON = {"kind": "hexagon", "mtriple": "hexagon"}
SIMULATOR = llvm("arm64-apple-ios14.0-simulator")


@pytest.mark.parametrize(
    ("spec", "code", "value"),
    [
        (llvm("x86-64-linux-gnu"), "unknown-architecture", "x86_64-linux-gnu"),
        (llvm("armeabi-v7a"), "unknown-architecture", "armv7a-linux-androideabi"),
        (llvm("armhf-linux-gnu"), "unknown-architecture", "armv7a-linux-gnueabihf"),
        (llvm("arm64-v8a"), "odd-triple", "aarch64-linux-android"),
        (llvm("armv7a-linux-gnueabhf"), "odd-triple", "armv7a-linux-gnueabihf"),
        (llvm("x86_64-windos-msvc"), "odd-triple", "x86_64-pc-windows-msvc"),
        (llvm("arm64-macos13"), "odd-triple", "arm64-apple-macos13"),
        (llvm("x86_64-w64-mingw32"), "odd-triple", "x86_64-pc-windows-gnu"),
        (llvm("aarch64-linux-gnueabihf"), "odd-triple", ARM64),
        (llvm("armv7-pc-windows-msvc"), "impossible-triple", "thumbv7-pc-windows-msvc"),
        (llvm("armv7a-linux-uclibceabihf"), "float-abi", "armv7a-unknown-linux-musleabihf"),
        (llvm("armv7a", mfloat_abi="hard"), "float-abi", "armv7a-unknown-unknown-eabihf"),
        (llvm("armv7a-linux-gnueabihf", mfloat_abi="soft"), "float-abi", "hard"),
        (llvm(X86, mcpu="zen3"), "unknown-cpu", "znver3"),
        (llvm(X86, mcpu="athlon6"), "unknown-cpu", "athlon64"),
        (llvm(ARM64, mcpu="Cortex-A76"), "cpu-spelling", "cortex-a76"),
        (llvm(ARM64, mattr=["+fp16"]), "unknown-feature", "+fullfp16"),
        (llvm(X86, mattr=["\u2013avx2"]), "repaired-value", ["-avx2"]),
        (llvm(X86, mattr=["\u2212avx2", "fma"]), "repaired-value", ["-avx2", "+fma"]),
        (llvm(X86, cl_opt=["-unroll-count=3"]), "cl-opt-syntax", "-unroll-count:uint=3"),
        (llvm(X86, cl_opt=["-unroll-count:string=3"]), "cl-opt-syntax", "-unroll-count:uint=3"),
        (llvm(X86, cl_opt=["-inline-threshold=-5"]), "cl-opt-syntax", "-inline-threshold:int=-5"),
        (llvm(X86, cl_opt=["-cfg-func-name=f"]), "cl-opt-syntax", "-cfg-func-name:string=f"),
        (llvm(X86, vector_width=384), "vector-width", 256),
        ({"kind": "c", "mcpu": "cortex-m555"}, "unknown-cpu", "cortex-m55"),
        ({"kind": "c", "mcpu": "cortx-m4+nofp"}, "unknown-cpu", "cortex-m4+nofp"),
        ({**HEXAGON, "mcpu": "hexagonv66", "mattr": ["+hvxv68"]}, "hvx-version", "+hvxv66"),
        ({"kind": "cuda", "arch": ["sm_80", "sm_90"]}, "wrong-type", "sm_80"),
        ({"kind": "cuda", "arch": "sm_80,sm_90"}, "unknown-cuda-arch", "sm_80"),
        ({"kind": "cuda", "arch": "8.0;9.0+PTX"}, "bad-value", "sm_80"),
        ({"kind": "cuda", "arch": "sm_90f"}, "unknown-cuda-arch", "sm_90"),
        ({"kind": "rocm", "mcpu": "gfx90a", "thread_warp_size": 32}, "wavefront-size", 64),
        ({"kind": "rocm", "mcpu": "gfx1250", "thread_warp_size": 64}, "wavefront-size", 32),
        ({"kind": "webgpu", "max_num_threads": 4096}, "gpu-limit", 1024),
        ({"kind": "metal", "max_threads_per_block": 2048}, "gpu-limit", 1024),
        ({"kind": "opencl", "max_threads_per_block": 1024}, "thread-limits", 1024),
        ({"kind": "vulkan", "max_threads_per_block": 128}, "thread-limits", 128),
        (
            {"tag": "qcom/adreno-opencl"},
            "board-without-host",
            llvm("aarch64-unknown-linux-android"),
        ),
        ({"kind": "vulkan", "device": "mali"}, "board-without-host", llvm(ARM64)),
        ({"tag": "nvidia/jetson-nano"}, "board-without-host", llvm(ARM64)),
        ({"kind": "metal", "host": llvm(X86)}, "foreign-host", "arm64-apple-macos"),
        (
            {"kind": "metal", "libs": ["iphoneos"], "host": SIMULATOR},
            "wrong-sdk",
            "iphonesimulator",
        ),
        ({"tag": "apple/m1-gpu", "libs": ["iphoneos"]}, "wrong-sdk", "macosx"),
        ({"kind": "cuda", "arch": "sm_80", "host": "composite"}, "host-not-cpu", "llvm"),
    ],
)
def test_the_first_value_of_a_hint_belongs_where_the_finding_points(spec, code, value):
    (finding,) = loud(spec)
    assert (finding.code, values_in(finding.hint)[0]) == (code, value)
    assert loud(replaced(spec, finding.steps, value)) == []


@pytest.mark.parametrize(
    ("spec", "code", "changes"),
    [
        ({"kind": "llvm", "mcpu": "pentium4"}, "word-size", {"mtriple": "i686-unknown-linux-gnu"}),
        (
            llvm("riscv32-linux-gnu", mcpu="sifive-u74"),
            "word-size",
            {"mtriple": RISCV},
        ),
        (
            llvm("armv6-unknown-linux-gnueabihf", mcpu="arm1176jz-s"),
            "no-float-unit",
            {"mtriple": "armv6-unknown-linux-gnueabi"},
        ),
        (
            llvm("thumbv6-unknown-linux-gnueabihf", mcpu="arm1176jzf-s"),
            "no-float-unit",
            {"mtriple": "armv6-unknown-linux-gnueabihf"},
        ),
        (llvm(RISCV, march="rv64imv", mabi="lp64"), "unknown-option", {"mattr": ["+m", "+v"]}),
        (llvm(X86, march="x86-64-v3"), "unknown-option", {"mcpu": "x86-64-v3"}),
    ],
)
def test_a_hint_on_another_option_names_it(spec, code, changes):
    (finding,) = loud(spec)
    ((option, value),) = changes.items()
    assert (finding.code, values_in(finding.hint)[0]) == (code, value)
    mended = {name: given for name, given in spec.items() if name not in ("march", "mabi")}
    assert loud({**mended, **changes}) == []
    assert option in finding.hint or "system" in finding.hint


@pytest.mark.parametrize("system", ["gnueabi", "gnueabihf", "androideabi"])
def test_softfp_is_told_to_go_whatever_the_system(system):
    (finding,) = loud(llvm(f"armv7a-linux-{system}", mfloat_abi="softfp"))
    assert (finding.hint.startswith("Remove it"), values_in(finding.hint)) == (True, [])
    assert loud(llvm(f"armv7a-linux-{system}")) == []


def test_the_k3s_hint_spells_its_repair():
    (finding,) = loud("riscv/spacemit-k3")
    cpu, mattr = values_in(finding.hint)
    spec = {"tag": "riscv/spacemit-k3", "mcpu": cpu, "mattr": mattr.split(",")}
    assert (loud(spec), tvmreg.target(spec)) == ([], tvmreg.target("riscv/spacemit-k3"))


@pytest.mark.parametrize("option", ["-x86-asm-syntax=intel", "-x86-asm-syntax:string=intel"])
def test_no_spelling_is_offered_for_an_option_that_tvm_cannot_set(option):
    (error,) = errors(tvmreg.check(llvm(X86, cl_opt=[option])))
    assert (error.hint.endswith("Remove it."), values_in(error.hint)) == (True, [])


def build_findings(table):
    try:
        return list(tvmreg.build_config(table, ignore=["unset-triple"]).findings)
    except tvmreg.ConfigError as error:
        return error.findings


AOT = {"tvm": "0.19", "target": "c", "runtime": "crt", "executor": "aot"}


@pytest.mark.parametrize(
    ("table", "value"),
    [
        ({"target": "llvm", "functions": {"main": {"global_symbol": "run.v1"}}}, "run_v1"),
        ({**AOT, "functions": {"main": {"global_symbol": "run-v1"}}}, "run_v1"),
        (
            {**AOT, "workspace_memory_pools": [{"pool_name": "my-sram", "targets": ["c"]}]},
            "my_sram",
        ),
        ({**AOT, "constant_memory_pools": [{"pool_name": "2 rom", "targets": ["c"]}]}, "_2_rom"),
    ],
)
def test_a_name_that_cannot_be_kept_gets_one_that_can(table, value):
    (finding,) = build_findings(table)
    assert values_in(finding.hint) == [value]
    assert build_findings(replaced(table, finding.steps, value)) == []
