import json
import re

import pytest

import tvmreg
from tvmreg import CpuDef, CpuFeatureDef
from tvmreg.bridge.reflection.forked import ask_each
from tvmreg.bridge.workloads import load_intrinsics
from tvmreg.llvm import STOCK

from helpers import A100, PI, errors, process, registry_with, rows, run, run_json, summary
from random_targets import TAGS


def loud(findings):
    return [finding for finding in findings if finding.severity != "note"]


@pytest.mark.parametrize("row", rows("mistakes.jsonl"), ids=lambda row: json.dumps(row["input"]))
def test_each_known_mistake_gets_its_answer(row):
    findings = tvmreg.check(row["input"])
    assert bool(errors(findings)) == (row["expect"] == "error")
    if row["expect"] == "repair":
        export = tvmreg.target(row["input"]).export()
        assert {name: export[name] for name in row["set"]} == row["set"]
        assert any(finding.repaired for finding in findings)
    else:
        said = [f"{f.message} {f.hint}" for f in findings if f.severity == row["expect"]]
        assert any(row.get("hint", "") in text for text in said), said


X86 = "llvm -mtriple=x86_64-linux-gnu"
ARM = "llvm -mtriple=armv7a-linux-gnueabihf"
ARM64 = "llvm -mtriple=aarch64-linux-gnu"
RV = "llvm -mtriple=riscv64-linux-gnu -mcpu=sifive-u74"
HEXAGON = "hexagon -mtriple=hexagon -vtcm-capacity=0"


@pytest.mark.parametrize(
    ("spec", "severity", "code", "said"),
    [
        ("llvm -mtriple=x86-64-linux-gnu", "error", "unknown-architecture", '"x86_64-linux-gnu"'),
        ("llvm -mtriple=x64-pc-windows-msvc", "error", "unknown-architecture", '"x86_64-pc-'),
        ("llvm -mtriple=riscv32imac-unknown-none-elf", "error", "unknown-architecture", '"+a"'),
        ("llvm -mtriple=nvptx64-nvidia-cuda", "error", "unknown-architecture", '"nvptx"'),
        ("llvm -mtriple=x86_64-linux-gnu -mcpu=zen3", "error", "unknown-cpu", '"znver3"'),
        ("llvm -mtriple=riscv64-unknown-elf -mattr=+g", "error", "unknown-feature", '"+zicsr"'),
        ("llvm -mtriple=arm64-v8a", "warning", "odd-triple", "aarch64-linux-android"),
        ("llvm -mtriple=thumbv7neon-linux-androideabi", "warning", "odd-triple", '"thumbv7a-'),
        ("llvm -mtriple=armv7a-linux-gnueabhf", "warning", "odd-triple", "-gnueabihf"),
        ("llvm -mtriple=aarch64-unknown-linx-gnu", "warning", "odd-triple", "unknown-linux-gnu"),
        ("llvm -mtriple=x86_64-windows-msvc", "warning", "odd-triple", "x86_64-pc-windows-msvc"),
        ("llvm -mtriple=x86_64-w64-mingw32", "warning", "odd-triple", "x86_64-pc-windows-gnu"),
        (f"{ARM64}eabihf", "warning", "odd-triple", 'Write "aarch64-linux-gnu"'),
        ("llvm -mtriple=s390x-ibm-zos", "error", "impossible-triple", "zos"),
        ("llvm -mtriple=powerpc64-apple-darwin", "error", "impossible-triple", "apple-darwin"),
        ("llvm -mtriple=wasm32-unknown-unknown-elf", "error", "impossible-triple", "elf"),
        ("llvm -mtriple=i686-unknown-uefi", "error", "impossible-triple", "uefi"),
        ("llvm -mattr=-sse", "error", "feature-conflict", "SSE"),
        ("llvm -mabi=lp64d", "warning", "unset-triple", "lp64d"),
        (f"{X86} -mattr=+soft-float", "warning", "no-float-unit", "+soft-float"),
        ("llvm -mtriple=i686-linux-gnu -mcpu=lakemont", "warning", "no-float-unit", "+x87"),
        (f"{ARM64} -mattr=+sve2,-neon", "warning", "unsafe-feature", "neon"),
        (f"{ARM64} -mattr=-fp-armv8", "warning", "no-float-unit", "-fp-armv8"),
        ("llvm -mtriple=riscv64-linux-gnu -mcpu=sifive-s21", "warning", "no-float-unit", '"+d"'),
        ("rocm -mcpu=gfx1100 -mattr=+xnack", "warning", "gfx-mode", "xnack"),
        ("rocm -mcpu=gfx1250 -mattr=+wavefrontsize64", "error", "wavefront-size", "64"),
        ("rocm -mcpu=gfx90a -mattr=+wavefrontsize32", "error", "wavefront-size", "32"),
        ("cuda -arch=sm_80 -host=qcom/hexagon-v68", "warning", "foreign-host", "Hexagon"),
        ("llvm -mattr=+neon", "warning", "unset-triple", "+neon"),
        (f"{ARM64} -mcpu=cortex-a7", "error", "unknown-cpu", "for arm"),
        (f"{ARM64} -mcpu=armv8.2-a+dotprod", "error", "unknown-cpu", '"+v8.2a"'),
        (f"{ARM64} -mattr=+fp16", "error", "unknown-feature", '"+fullfp16"'),
        (f"{ARM64} -mattr=+nocrypto", "error", "unknown-feature", '"-crypto"'),
        ("llvm -mtriple=riscv64-linux-gnu -mcpu=rv64gc_zba", "error", "unknown-cpu", '"+zba"'),
        (f"{RV} -mattr=+32bit", "error", "word-size", "32 and 64-bit"),
        (f"{RV} -mattr=+zfinx", "error", "feature-conflict", "zfinx"),
        (f"{RV} -mattr=-d -mabi=lp64d", "error", "wrong-abi", '"+d"'),
        (f"{X86} -mabi=lp64", "error", "wrong-abi", "Remove"),
        ("llvm -mtriple=armv7a-linux-androideabi -mfloat-abi=hard", "error", "float-abi", '"soft"'),
        ("llvm -mtriple=arm-linux-gnueabihf", "warning", "no-float-unit", "mcpu"),
        (f"{X86} -cl-opt=-unroll-count=3", "error", "cl-opt-syntax", "-unroll-count:uint=3"),
        (f"{X86} -cl-opt=print-after-all", "error", "cl-opt-syntax", '"-print-after-all"'),
        (f"{X86} -vector-width=16", "warning", "vector-width", "bits"),
        (f"{X86} -host='{X86} -mattr=+avx2'", "warning", "host-differs", "mattr"),
        (f"{RV} -host='{RV} -mabi=lp64'", "warning", "host-differs", "mabi"),
        (f"c -host='{X86}'", "warning", "host-differs", "kind"),
        (f"metal -host='{X86}'", "warning", "foreign-host", "apple"),
        (f"webgpu -host='{X86}'", "warning", "foreign-host", "wasm32"),
        (f"cuda -arch=sm_87 -host='{X86}'", "warning", "foreign-host", "aarch64"),
        ("cuda -arch=sm_90f", "error", "unknown-cuda-arch", '"sm_90a"'),
        ("cuda -arch=12", "error", "bad-value", "sm_86"),
        ("nvptx -mcpu=sm_85", "error", "unknown-cuda-arch", "sm_86"),
        ("cuda -arch=sm_86 -max_shared_memory_per_block=166912", "error", "cuda-limit", "101376"),
        ("cuda -arch=sm_80 -max_num_threads=2048", "error", "cuda-limit", "1024"),
        ("cuda -arch=sm_80 -mcpu=cortex-a78", "warning", "cuda-mcpu", "host"),
        ("cuda -arch=sm_80 -keys=cuda", "warning", "gpu-keys", '"gpu"'),
        ("rocm -mcpu=gfx90a -thread_warp_size=32", "error", "wavefront-size", "64"),
        ("rocm -mcpu=gfx1100 -thread_warp_size=64", "warning", "wavefront-size", "wavefrontsize64"),
        ("rocm -mcpu=gfxmi300", "error", "unknown-gfx", "gfxmi300"),
        ("rocm -mcpu=gfx90a -mattr=+neon", "error", "unknown-feature", "aarch64"),
        ("rocm -mcpu=gfx90a -max_shared_memory_per_block=163840", "error", "rocm-limit", "65536"),
        (f"{HEXAGON} -mcpu=hexagonv70", "error", "unknown-cpu", "hexagonv7"),
        (f"{HEXAGON} -mcpu=hexagonv66 -mattr=+hvxv68", "error", "hvx-version", "+hvxv66"),
        ("hexagon -mtriple=aarch64", "error", "hexagon-triple", '"hexagon"'),
        ("vulkan -vulkan_api_version=13", "warning", "packed-version", "4206592"),
        ("opencl -thread_warp_size=24", "warning", "odd-warp-size", "power of two"),
    ],
)
def test_further_mistakes(spec, severity, code, said):
    (finding,) = loud(tvmreg.check(spec))
    assert (finding.severity, finding.code) == (severity, code)
    assert said in f"{finding.message} {finding.hint}"
    if code != "bad-value":
        assert code not in [f.code for f in tvmreg.check(spec, ignore=[code])]
    assert len(run_json("describe", code, "--json")["doc"]) > 30


@pytest.mark.parametrize(
    ("slip", "clean"),
    [
        (
            f"{ARM64} -mcpu=Cortex-A76+fp16+nocrypto",
            f"{ARM64} -mcpu=cortex-a76 -mattr=+fullfp16,-crypto",
        ),
        (f"{X86} -mattr=+AVX512_VNNI,+sse4_2", f"{X86} -mattr=+avx512vnni,+sse4.2"),
        ("llvm -mtriple=AArch64-Linux-GNU", ARM64),
        (
            "llvm -mtriple=thumb-unknown-none-eabi -mcpu=cortex-m55+nomve",
            "llvm -mtriple=thumb-unknown-none-eabi -mcpu=cortex-m55 -mattr=+nomve,-mve",
        ),
        (f"{HEXAGON} -mcpu=v73", f"{HEXAGON} -mcpu=hexagonv73"),
        ("rocm -mcpu=gfx90a:sramecc+:xnack-", "rocm -mcpu=gfx90a -mattr=+sramecc,-xnack"),
        (
            "llvm -mtriple=thumbv7em-unknown-none-eabihf -mcpu=cortex-m4",
            "llvm -mtriple=thumbv7em-unknown-none-eabihf -mcpu=cortex-m4 -mfloat-abi=hard",
        ),
    ],
)
def test_further_repairs(slip, clean):
    assert tvmreg.target(slip) == tvmreg.target(clean)
    assert all(finding.repaired for finding in tvmreg.check(slip))
    assert tvmreg.check(clean) == []


@pytest.mark.parametrize(
    "spec",
    [
        *(
            f"llvm -mtriple={triple}"
            for triple in [
                "aarch64-none-linux-gnu",
                "aarch64-poky-linux",
                "aarch64-linux-android24",
                "aarch64-gnu-linux",
                "arm64-apple-ios17.0-simulator",
                "arm64-apple-darwin20.1.0",
                "armv7a-linux-androideabi21",
                "armv7-unknown-linux-musleabihf",
                "thumbv8m.main-none-eabi",
                "riscv32-esp-elf",
                "riscv64-unknown-elf",
                "x86_64--",
                "x86_64-conda-linux-gnu",
                "x86_64-pc-windows-msvc19.29",
                "wasm32-wasip1",
                "wasm32-unknown-emscripten",
                "powerpc64le-linux-gnu",
            ]
        ),
        f"{ARM64} -mattr=+neon -host='llvm -mtriple=arm64-unknown-linux-gnu -mcpu=generic'",
        f"{ARM} -mfloat-abi=hard -cl-opt=-a,--b=TRUE,-c:int=-1,-d:string=",
        "cuda -arch=sm_87",
        "cuda -arch=sm_100f -max_shared_memory_per_block=232448 -libs=cublaslt,cutlass",
        "rocm -mcpu=gfx1100 -mattr=+wavefrontsize64",
        "metal -max_num_threads=1024",
        "opencl -device=adreno -host='llvm -mtriple=x86_64-pc-windows-msvc'",
        "c -mcpu=cortex-m55+nomve",
    ],
)
def test_a_correct_target_draws_no_warning(spec):
    assert loud(tvmreg.check(spec)) == []


def test_tvms_tags_warn_only_of_real_faults():
    warned = {name: f.code for name in TAGS for f in loud(tvmreg.check(name))}
    boards = ("nvidia/jetson-nano", "nvidia/jetson-tx1", "nvidia/jetson-tx2", "nvidia/tegra-x1")
    phones = [name for name in TAGS if name.startswith("qcom/adreno")]
    expected = dict.fromkeys([*boards, *phones], "board-without-host")
    expected["riscv/spacemit-k3"] = "newer-cpu"
    assert warned == expected
    assert all(tvmreg.target(name).kind for name in warned)


@pytest.mark.parametrize(
    "triple",
    [
        "i686-linux-gnu",
        "x86_64-linux-gnu",
        "aarch64-linux-gnu",
        "arm-none-eabi",
        "riscv32-none-elf",
        "riscv64-none-elf",
        "wasm32-wasi",
        "s390x-linux-gnu",
    ],
)
def test_no_cpu_draws_a_warning_on_its_own_triple(triple):
    arch = STOCK.triple(triple).architecture
    cpus = STOCK.cpus(arch.family)
    if arch.family == "riscv" or triple.startswith("x86_64"):
        cpus = [cpu for cpu in cpus if f"{arch.bits}bit" in STOCK.cpu(triple, cpu).features]
    cpus = [cpu for cpu in cpus if cpu != "lakemont"]  # It has no float unit.
    assert len(cpus) > 3
    assert [
        c for c in cpus if loud(tvmreg.check({"kind": "llvm", "mtriple": triple, "mcpu": c}))
    ] == []


def test_no_gpu_draws_a_warning():
    specs = [f"rocm -mcpu={name}" for name in STOCK.cpus("amdgcn") if name[:3] == "gfx"]
    specs += [f"{kind}={n}" for kind in ("cuda -arch", "nvptx -mcpu") for n in STOCK.cpus("nvptx")]
    assert [spec for spec in specs if loud(tvmreg.check(spec))] == []


def test_a_plugin_adds_cpus_and_features_for_a_fork():
    registry = registry_with(
        cpus=[CpuDef("acme-1", "riscv64", like="sifive-s21", features=["xacme"])],
        cpu_features=[CpuFeatureDef("xacme", "riscv64", implies=["d"])],
    )
    base = "llvm -mtriple=riscv64-linux-gnu -mabi=lp64d"
    for spec in (f"{base} -mcpu=acme-1", f"{base} -mattr=+xacme"):
        assert (registry.check(spec), bool(errors(tvmreg.check(spec)))) == ([], True)
    assert '"acme-1"' in registry.check(f"{base} -mcpu=acme-2")[0].hint
    assert errors(registry.check(f"{ARM64} -mcpu=acme-1"))


def test_complete_fills_only_what_is_open():
    lowered = {**A100, "max_threads_per_block": 512, "max_num_threads": 512}
    target = tvmreg.target(lowered, complete=True)
    added = target.attrs.items() - tvmreg.target(lowered).attrs.items()
    assert added == {("max_shared_memory_per_block", 49152), ("registers_per_block", 65536)}
    assert [(f.severity, f.repaired) for f in target.findings] == [("note", True)]
    assert tvmreg.target(target.export(), complete=True).findings == ()
    rocm = run_json("resolve", "rocm -mcpu=gfx950", "--complete")
    assert (rocm["max_threads_per_block"], rocm["max_shared_memory_per_block"]) == (1024, 163840)
    assert tvmreg.target("cuda", complete=True) == tvmreg.target("cuda")


def test_completed_limits_agree_with_tvms_tags():
    for name in ("nvidia/nvidia-a100", "nvidia/jetson-tx2", "nvidia/nvidia-h100"):
        tagged = tvmreg.target(name).attrs
        completed = tvmreg.target({"kind": "cuda", "arch": tagged["arch"]}, complete=True).attrs
        assert completed.items() <= tagged.items()


def for_tuning(folder, spec, *more):
    (folder / "a.json").write_text(json.dumps({"builds": {"a": {"target": spec}}}))
    findings = run_json("validate", "a.json", "--for", "tuning", "--json", *more)["findings"]
    return [
        f["path"].split(".")[-1]
        for f in findings
        if (f["code"], f["severity"]) == ("tuning-needs", "warning")
    ]


def test_validate_for_tuning(folder):
    assert for_tuning(folder, PI) == ["num-cores"]
    limits = ["max_threads_per_block", "max_shared_memory_per_block"]
    assert for_tuning(folder, {**A100, "host": PI}) == limits
    assert for_tuning(folder, A100, "--complete") == []
    assert for_tuning(folder, "webgpu") == ["kind"]
    assert summary(tvmreg.check(PI)) == []


def test_tuning_warns_exactly_where_metaschedule_stops(tvm, folder):
    load_intrinsics()  # It is slow, so once for all children.

    def start(target):
        from tvm.s_tir import meta_schedule as ms

        a = tvm.te.placeholder((64,), name="a")
        kernel = tvm.te.create_prim_func([a, tvm.te.compute((64,), lambda i: a[i] + 1)])
        ms.TuneContext(kernel, target=target, space_generator="post-order-apply", num_threads=1)

    specs = [PI, {**PI, "num-cores": 2}, A100, "nvidia/nvidia-v100", "metal", "vulkan", "webgpu"]
    answers = ask_each(start, [tvmreg.target(spec).to_tvm() for spec in specs])
    assert [bool(for_tuning(folder, spec)) for spec in specs] == [bool(a.error) for a in answers]


def test_diff_shows_features_gained_and_lost():
    changes = run_json("diff", f"{X86} -mcpu=haswell", "llvm -mcpu=skylake-avx512", "--json")
    assert "avx512f" in changes["cpu_features"][0]["gained"]
    text = run("diff", "nvidia/jetson-agx-orin-64gb", "nvidia/jetson-orin-nano").stdout
    assert "dotprod" in text.partition("The host's features lost:")[2]


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ("llvm -mtriple=armhf-linux-gnu", '"armv7a-linux-gnueabihf"'),
        ("llvm -mtriple=armhf-linux-musleabi", '"armv7a-linux-musleabihf"'),
        ("rocm -arch=gfx90a", "goes in mcpu"),
    ],
)
def test_hints_keep_what_was_meant(spec, said):
    assert said in tvmreg.check(spec)[0].hint


def test_any_number_of_misspelt_features_is_repaired():
    target = tvmreg.target({"kind": "llvm", "mtriple": "aarch64-linux", "mattr": ["+NEON"] * 300})
    assert (target.attrs["mattr"], len(target.findings)) == (("+neon",) * 300, 300)


def test_an_unknown_cpu_hides_no_abi():
    spec = "llvm -mtriple=riscv64-linux-gnu -mcpu=nosuch -mabi=lp64d"
    assert summary(tvmreg.check(spec, ignore=["unknown-cpu"])) == [("warning", "wrong-abi", "mabi")]
    arm = "llvm -mtriple=arm-unknown-linux-gnueabihf -mcpu=nosuch -mfloat-abi=hard"
    assert [f.code for f in tvmreg.check(arm, ignore=["unknown-cpu"])] == ["no-float-unit"]


def test_risc_v_vectors_note_their_length_until_it_is_given():
    (note,) = tvmreg.check(f"{RV} -mattr=+v")
    assert (note.severity, "128 bits" in note.message) == ("note", True)
    for spec in (f"{RV} -mattr=+v,+zvl128b", f"{RV} -mattr=+v,+zvl512b", "riscv/licheepi3a"):
        assert tvmreg.check(spec) == []


@pytest.mark.parametrize("gpu", ["gfx906", "gfx90a", "gfx1030", "gfx1100", "gfx1201", "gfx1250"])
def test_the_warp_size_is_the_one_that_llvm_builds_for(tool, gpu):
    for mattr in ("", "+64", "+32", "+64,-64", "-64,+64", "-32", "+32,+64"):
        flags = re.sub("(32|64)", r"wavefrontsize\1", mattr)
        command = [tool("llc-22"), "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={gpu}", f"-mattr={flags}"]
        built = process(*command, input="define amdgpu_kernel void @f() { ret void }")
        sizes = re.findall(r"\.wavefront_size: *([0-9]+)", built.stdout)
        spec = {"kind": "rocm", "mcpu": gpu, "mattr": flags.split(",") if flags else []}
        if built.returncode or not sizes:
            assert errors(tvmreg.check(spec)), mattr
        else:
            assert tvmreg.target(spec).attrs["thread_warp_size"] == int(sizes[0]), mattr


def test_tvm_builds_for_a_hexagon_only_after_the_repair(tvm):
    a = tvm.te.placeholder((4,), name="a")
    kernel = tvm.te.create_prim_func([a, tvm.te.compute((4,), lambda i: a[i] + 1)])

    host = tvm.target.Target({"kind": "llvm", "mtriple": "hexagon"})

    def build(checks):
        target = tvmreg.target("hexagon -mtriple=hexagon -mcpu=hexagonv73", checks=checks).to_tvm()
        tvm.tirx.build(kernel, target=target.with_host(host))

    assert [bool(answer.error) for answer in ask_each(build, [False, True])] == [True, False]


def test_tuning_asks_for_no_option_that_the_release_lacks(folder):
    assert for_tuning(folder, "opencl", "--tvm", "0.12") == ["kind"]
    assert for_tuning(folder, "opencl", "--tvm", "0.13") == []
