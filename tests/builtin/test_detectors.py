import os

import archspec.cpu
import pytest

import tvmreg
from tvmreg.builtin.cpu.detecting import detector

from helpers import errors, refused


def test_native_code_runs_here(tvm):
    import numpy as np

    target = tvmreg.target("llvm -mcpu=native")
    assert (target.attrs.get("mcpu") != "native", tvmreg.check(target)) == (True, [])
    a = tvm.te.placeholder((64,), name="a")
    function = tvm.te.create_prim_func([a, tvm.te.compute((64,), lambda i: a[i] * a[i] + 1)])
    values, result = (tvm.runtime.tensor(np.arange(64, dtype="float32")) for _ in range(2))
    tvm.tirx.build(function, target=target.to_tvm())(values, result)
    np.testing.assert_array_equal(result.numpy(), np.arange(64) ** 2 + 1)


def test_native_on_another_architecture_is_refused():
    assert refused(tvmreg.target, "llvm -mcpu=native -mtriple=wasm32-wasi")[0].code == "native-cpu"


def test_each_cpu_that_archspec_knows_gives_a_valid_target():
    systems = {
        "x86_64": "x86_64",
        "aarch64": "aarch64",
        "ppc64le": "powerpc64le",
        "riscv64": "riscv64",
    }
    found = {}
    for name, cpu in archspec.cpu.TARGETS.items():
        if system := systems.get(cpu.family.name):
            found[name] = detector.llvm_options(cpu, system)
            assert not errors(tvmreg.check({"kind": "llvm", "mtriple": system, **found[name]})), (
                name
            )
    assert [found[name] for name in ("icelake", "neoverse_n1", "m2", "armv8.2a")] == [
        {"mcpu": "icelake-client"},
        {"mcpu": "neoverse-n1"},
        {"mcpu": "apple-m2"},
        {"mattr": ["+v8.2a"]},
    ]


@pytest.mark.parametrize(
    ("own", "files", "cores"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "max 100000"}, 8),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "max 100000"}, 3),
        ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "10000 100000"}, 1),
        ("0::/a", {"other/cpu.max": "100000 100000"}, 8),
        ("3:cpu,cpuacct:/docker/x", {"cpu,cpuacct/cpu.cfs_quota_us": "400000"}, 4),
        ("3:cpu:/a\n2:memory:/b", {"cpu/a/cpu.cfs_quota_us": "200000"}, 2),
        ("3:cpu:/a", {"cpu/a/cpu.cfs_quota_us": "-1"}, 8),
    ],
)
def test_cores_follow_affinity_and_quota(tmp_path, monkeypatch, own, files, cores):
    for name, text in {**files, "own": own}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
        (tmp_path / name).with_name("cpu.cfs_period_us").write_text("100000\n")
    monkeypatch.setattr("tvmreg.processes.cores.OWN_GROUPS", str(tmp_path / "own"))
    monkeypatch.setattr("tvmreg.processes.cores.GROUPS", str(tmp_path))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8))
    assert tvmreg.usable_cores() == cores


def native(monkeypatch, tmp_path, triple, cpuinfo):
    (tmp_path / "cpuinfo").write_text(cpuinfo)
    monkeypatch.setattr(detector, "CPU_INFO", tmp_path / "cpuinfo")
    monkeypatch.setattr(detector, "triple", lambda: triple)
    target = tvmreg.target("llvm -mcpu=native")
    return target.cpu.features, [f.code for f in target.findings if f.severity != "note"]


@pytest.mark.parametrize(
    ("cpuinfo", "has", "lacks"),
    [
        ("", "m a f d c", "v"),
        ("isa : rv64imafdc_zicntr_zba_zbb_sstc\nmvendorid : 0x489\n", "d c zba zbb", "v sstc"),
        ("isa\t: rv64imafdcv_zicbom\nmvendorid\t: 0x710\n", "d v", "zba"),
        ("isa : rv64imafdcv\nmvendorid : 0x5b7\n", "d", "v"),
        ("isa : rv64imafdcvsu\n", "d", "v"),
        ("isa : rv64imafdc_zba_zbb\nisa : rv64imafdc_zbb\n", "d zbb", "zba"),
    ],
)
def test_native_risc_v_has_the_extensions_of_all_cores(monkeypatch, tmp_path, cpuinfo, has, lacks):
    features, loud = native(monkeypatch, tmp_path, "riscv64-linux-gnu", cpuinfo)
    assert (set(has.split()) - features, set(lacks.split()) & features, loud) == (set(), set(), [])


@pytest.mark.parametrize(
    ("first", "words", "has", "lacks"),
    [
        ("armv7l", "swp half thumb vfp edsp vfpv3 vfpv3d16", "vfp3d16", "neon d32"),
        ("armv7l", "half vfp neon vfpv3 vfpv4 idiva idivt vfpd32", "neon vfp4d16 hwdiv-arm", "crc"),
        ("armv7l", None, "vfp3d16", "neon d32"),
        ("armv6", "half thumb fastmult vfp edsp", "vfp2", "neon vfp3d16"),
        ("armv8l", "fp asimd evtstrm crc32 cpuid", "neon crc", "aes sha2"),
    ],
)
def test_native_arm_gains_no_feature(monkeypatch, tmp_path, first, words, has, lacks):
    cpuinfo = f"Features\t: {words} \n" if words else ""
    features, loud = native(monkeypatch, tmp_path, f"{first}-linux-gnueabihf", cpuinfo)
    assert (set(has.split()) - features, set(lacks.split()) & features, loud) == (set(), set(), [])


@pytest.mark.parametrize("machine", ["armv5tel", "armv5tejl", "armv6l", "armv7l", "aarch64"])
def test_llvm_knows_the_arm_version_of_this_machine(monkeypatch, machine):
    monkeypatch.setattr(detector.sys, "platform", "linux")
    monkeypatch.setattr(detector.platform, "machine", lambda: machine)
    monkeypatch.setattr(detector.sysconfig, "get_config_var", lambda _: "arm-linux-gnueabi")
    assert "odd-triple" not in [f.code for f in tvmreg.check(f"llvm -mtriple={detector.triple()}")]


def test_this_machines_triple_knows_musl_and_apple_silicon(monkeypatch):
    monkeypatch.setattr(detector.sysconfig, "get_config_var", lambda _: "x86_64-linux-gnu")
    monkeypatch.setattr(detector.sys, "platform", "linux")
    monkeypatch.setattr(detector, "glibc", lambda: None)
    assert detector.triple() == "x86_64-linux-musl"
    monkeypatch.setattr(detector.sys, "platform", "darwin")
    monkeypatch.setattr(detector.platform, "machine", lambda: "arm64")
    assert tvmreg.target(f"llvm -mtriple={detector.triple()}").features.is_aarch64


V3 = "fpu lm cmov nopl sse sse2 pni ssse3 sse4_1 sse4_2 popcnt lahf_lm abm bmi1 bmi2 movbe f16c fma"
V3 += " avx avx2"
V4 = f"{V3} avx512f avx512bw avx512cd avx512dq avx512vl"
ZEN_4 = f"{V4} sse4a gfni avx512ifma avx512vbmi avx512_vbmi2 avx512_vnni avx512_bitalg avx512_bf16"


def x86(vendor, family, model, *cores):
    head = f"vendor_id\t: {vendor}\ncpu family\t: {family}\nmodel\t\t: {model}\n"
    return "\n".join(f"{head}flags\t\t: {flags}\n" for flags in cores)


def arm(words, *parts):
    return "".join(
        f"Features: {words}\nCPU implementer: {p[:4]}\nCPU part: {p[5:]}\n\n" for p in parts
    )


@pytest.mark.parametrize(
    ("cpuinfo", "name", "has", "lacks"),
    [
        (x86("AuthenticAMD", 25, 97, ZEN_4), "znver4", "avx512vnni avx512bf16", "avx512vpopcntdq"),
        (x86("AuthenticAMD", 25, 1, f"{V3} sse4a"), "znver3", "avx2 sse4a", "avx512f"),
        (
            x86("GenuineIntel", 6, 85, f"{V4} avx512_vnni"),
            "cascadelake",
            "avx512vnni",
            "avx512bf16",
        ),
        (x86("GenuineIntel", 6, 175, V3), "sierraforest", "avx2", "avxvnni avxifma"),
        (x86("GenuineIntel", 6, 151, V4, V3), "alderlake", "avx2", "avx512f"),
        (x86("CentaurHauls", 7, 1, f"{V3} gfni"), "x86-64-v3", "gfni", "avx512f"),
        (x86("GenuineIntel", 5, 4, "fpu mmx"), "", "x87", "sse cmov"),
        (arm("fp asimd crc32", "0x41 0xd08"), "cortex-a72", "neon crc", "aes sha2"),
        (arm("fp asimd fphp asimdhp asimddp i8mm sve", "0x99 0x1"), "", "dotprod i8mm sve", "sve2"),
        (arm("fp asimd asimddp", "0x41 0xd0b", "0x41 0xd05"), "cortex-a76", "dotprod", "fullfp16"),
        (
            arm("fp asimd atomics fphp asimdhp", "0x41 0xd05", "0x53 0x2"),
            "exynos-m3",
            "",
            "fullfp16",
        ),
        ("cpu\t\t: POWER9 (raw), altivec supported\n", "pwr9", "power9-vector", "mma"),
    ],
)
def test_a_copy_of_cpuinfo_gives_what_all_cores_have(tmp_path, cpuinfo, name, has, lacks):
    (tmp_path / "board").write_text(cpuinfo)
    (target,) = tvmreg.device(tmp_path / "board").targets
    features = target.cpu.features
    assert (target.cpu.name, set(has.split()) - features, set(lacks.split()) & features) == (
        name,
        set(),
        set(),
    )
