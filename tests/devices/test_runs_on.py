"""What runs where, for specs and devices. None of it needs TVM."""

import json
import re
import shlex

import pytest

import tvmreg

from helpers import ROOT, npu, plugin, refused, run, with_boards

X86, ARM64 = "llvm -mtriple=x86_64-linux-gnu", "llvm -mtriple=aarch64-linux-gnu"
ARMHF, RISCV = "llvm -mtriple=armv7a-linux-gnueabihf", "llvm -mtriple=riscv64-linux-gnu"
RVV = f"{RISCV} -mcpu=sifive-u74 -mattr=+v"
SVE_256 = "-cl-opt=-aarch64-sve-vector-bits-min:uint=256,-aarch64-sve-vector-bits-max:uint=256"
VULKAN = "vulkan -supports_float16=1 -max_shared_memory_per_block=32768 -max_spirv_version=66304"
DUMPS = ROOT.parent / "shared/public/cpuinfo"

CASES = [
    (f"{X86} -mcpu=x86-64-v3", f"{X86} -mcpu=znver1", "yes", ""),
    (f"{X86} -mcpu=skylake", f"{X86} -mcpu=znver3", "yes", ""),
    (f"{X86} -mcpu=x86-64-v3", "llvm -mcpu=nehalem", "no", "avx2"),
    (f"{X86} -mcpu=znver3", f"{X86} -mcpu=skylake", "no", "sse4a"),
    (f"{X86} -mcpu=cascadelake", "aws/cpu/c5.large", "no", "avx512vnni"),
    (X86, "llvm -mtriple=i686-linux-gnu", "no", "x86_64"),
    ("llvm -mtriple=x86_64-linux-gnux32", X86, "no", "32 bits"),
    (X86, "llvm -mtriple=x86_64-linux-musl", "no", "musl"),
    (X86, "llvm -mtriple=x86_64-pc-windows-msvc", "no", "windows"),
    ("raspberry-pi/4b-aarch64", f"{ARM64} -mcpu=cortex-a72 -mattr=-aes,-sha2", "yes", ""),
    (f"{ARM64} -mcpu=cortex-a76", f"{ARM64} -mcpu=cortex-a55", "yes", ""),
    (f"{ARM64} -mcpu=cortex-a76", "raspberry-pi/4b-aarch64", "no", "fullfp16"),
    (f"{ARM64} -mcpu=neoverse-v1 -mattr=-sve", f"{ARM64} -mcpu=cortex-a710", "no", "sha3"),
    (f"{ARM64} -mattr=+sve", f"{ARM64} -mcpu=neoverse-v2", "yes", ""),
    (f"{ARM64} -mattr=+sve {SVE_256}", f"{ARM64} -mcpu=neoverse-v1", "yes", ""),
    (f"{ARM64} -mattr=+sve {SVE_256}", f"{ARM64} -mcpu=a64fx", "no", "512"),
    (f"{ARM64} -mattr=+sve {SVE_256}", f"{ARM64} -mattr=+sve2", "unknown", "length"),
    ("llvm -mtriple=aarch64_be-linux-gnu", ARM64, "no", "big endian"),
    (ARM64, "arm/pixel2", "no", "android"),
    ("llvm -mtriple=aarch64-linux-android30", "llvm -mtriple=aarch64-linux-android24", "no", "30"),
    ("llvm -mtriple=arm64-apple-macos14", "llvm -mtriple=aarch64-apple-macos14.0", "yes", ""),
    ("llvm -mtriple=arm64-apple-ios-simulator", "llvm -mtriple=arm64-apple-ios", "no", "simulator"),
    ("llvm -mtriple=aarch64-none-elf", ARM64, "no", "bare metal"),
    ("arm/rasp3b", "arm/rasp4b", "yes", ""),
    ("arm/rasp4b", "arm/stm32mp1", "no", "v8"),
    ("arm/rasp4b", "arm/rasp4b64", "no", "aarch64"),
    (ARMHF, "llvm -mtriple=armv7a-linux-gnueabi", "no", "float ABI"),
    ("llvm -mtriple=armv5te-none-eabi", "llvm -mtriple=thumbv7em-none-eabi", "no", "Arm mode"),
    ("riscv/sifive-u74", "riscv/licheepi3a", "yes", ""),
    ("riscv/licheepi3a", "riscv/sifive-u74", "no", "zvfh"),
    (f"{RVV},+zvl256b", RVV, "no", "128"),
    (RVV, f"{RVV},+zvl512b", "yes", ""),
    (f"{RISCV} -mcpu=sifive-u74 -mabi=lp64", "riscv/sifive-u74", "no", "lp64d"),
    ("llvm", X86, "unknown", "architecture"),
    (X86, "llvm", "unknown", "CPU"),
    (X86, "nvidia/nvidia-a100", "unknown", "CPU"),
    ("c", X86, "unknown", "kind c"),
    ("cuda -arch=sm_80", "cuda -arch=sm_89", "yes", "no CPU"),
    ("cuda -arch=sm_86", "nvidia/nvidia-a100", "no", "sm_86"),
    ("nvidia/nvidia-a100", "nvidia/nvidia-h100", "no", "sm_90"),
    ("cuda -arch=sm_90a", "cuda -arch=sm_90", "yes", "driver"),
    ("cuda -arch=sm_100a", "cuda -arch=sm_103", "no", "sm_100a"),
    ("cuda -arch=sm_100f", "cuda -arch=sm_103", "yes", ""),
    ("cuda -arch=sm_100f", "cuda -arch=sm_120", "no", ""),
    ("cuda -arch=sm_86", "cuda -arch=sm_87", "no", ""),
    ("cuda -arch=sm_87", "cuda -arch=sm_89", "no", ""),
    ("nvptx -mcpu=sm_70", "cuda -arch=sm_120", "yes", ""),
    ("nvptx -mcpu=sm_90a", "cuda -arch=sm_100", "no", "PTX"),
    ("cuda -arch=sm_80 -max_shared_memory_per_block=160000", "nvidia/nvidia-a100", "yes", ""),
    ("cuda -arch=sm_80 -max_shared_memory_per_block=160000", "cuda -arch=sm_86", "no", "101376"),
    (f"cuda -arch=sm_87 -host='{X86}'", "nvidia/jetson-agx-orin-64gb", "no", "aarch64"),
    ("cuda", "nvidia/nvidia-a100", "unknown", "code's"),
    ("nvidia/nvidia-a100", X86, "no", "cuda device"),
    ("rocm -mcpu=gfx1030", "rocm -mcpu=gfx1031", "no", "gfx1030"),
    ("rocm -mcpu=gfx10-3-generic", "rocm -mcpu=gfx1031", "yes", ""),
    ("rocm -mcpu=gfx90a", "rocm -mcpu=gfx90a -mattr=-xnack", "yes", ""),
    ("rocm -mcpu=gfx90a -mattr=+xnack", "rocm -mcpu=gfx90a -mattr=-xnack", "no", "xnack on"),
    ("vulkan", VULKAN, "yes", ""),
    (VULKAN, "vulkan", "no", "supports_float16"),
    (VULKAN, VULKAN.replace("32768", "16384"), "no", "16384"),
    (VULKAN, VULKAN.replace("66304", "65536"), "no", "1.3"),
    (VULKAN, "vulkan -supports_float16=1", "unknown", "max_shared_memory_per_block"),
    ("vulkan -thread_warp_size=64", "vulkan -thread_warp_size=32", "no", "64"),
    ("opencl -max_num_threads=512 -max_threads_per_block=512", "opencl", "no", "512"),
    ("apple/m1-gpu-restricted", "apple/m2-gpu", "yes", ""),
    ("webgpu -supports_subgroups=1", "webgpu", "no", "subgroups"),
    ("qcom/hexagon-v68", "qcom/hexagon-v73", "yes", ""),
    ("qcom/hexagon-v73", "qcom/hexagon-v68", "no", "v73"),
]


@pytest.mark.parametrize(("what", "device", "answer", "said"), CASES)
def test_the_answer_and_its_reason(what, device, answer, said):
    verdict = tvmreg.runs_on(what, device)
    assert (verdict.answer, bool(verdict)) == (answer, answer == "yes"), verdict.findings
    assert said in " ".join(finding.message for finding in verdict.findings)


@pytest.mark.parametrize(("what", "device"), [case[:2] for case in CASES if case[2] == "no"])
def test_following_the_hint_gives_a_build_that_runs(what, device):
    for finding in tvmreg.runs_on(what, device).findings:
        assert finding.hint or finding.severity != "error"
        if found := re.search(r"--target (.*)\.$", finding.hint):
            assert tvmreg.runs_on(shlex.split(found[1])[0], device).answer == "yes"


def test_every_tag_runs_on_itself():
    registry = with_boards()
    targets = {name: registry.target(name) for name in registry.tags()}
    answers = {name: tvmreg.runs_on(target, target).answer for name, target in targets.items()}
    # No rule says what runs on a Trainium.
    assert {targets[name].kind.name for name in answers if answers[name] != "yes"} == {"trn"}


@pytest.mark.skipif(not DUMPS.exists(), reason="needs the published copies of /proc/cpuinfo")
@pytest.mark.parametrize(
    ("dump", "fitting", "misfit"),
    [
        ("BCM2711B0", "raspberry-pi/4b-aarch64", "raspberry-pi/5"),
        ("BCM2712", "raspberry-pi/5", "aws/graviton3"),
        ("BCM2710A1", "raspberry-pi/zero-2-w-armhf", "raspberry-pi/zero-2-w"),
        ("BCM2836", "arm/rasp3b", "arm/rasp4b"),
        ("BCM2835", "llvm -mtriple=armv6-linux-gnueabihf -mcpu=arm1176jzf-s", "arm/rasp3b"),
        ("Marvell", f"{ARMHF} -mattr=-neon,-d32", "arm/rasp3b"),
        ("Exynos", f"{ARM64} -mattr=+neon", f"{ARM64} -mattr=+fullfp16"),
        ("Nvidia", f"{ARM64} -mcpu=cortex-a78", f"{ARM64} -mattr=+i8mm"),
        ("Ampere", f"{ARM64} -mcpu=ampere1a", f"{ARM64} -mattr=+sve"),
        ("Apple", f"{ARM64} -mcpu=apple-m1", "apple/m1"),
        ("SpacemiT", "riscv/licheepi3a", f"{RVV},+zvl512b"),
        ("StarFive", "riscv/sifive-u74", "riscv/licheepi3a"),
        ("Allwinner", "riscv/sifive-u54", RVV),
        ("Loongson", "llvm -mtriple=loongarch64-linux-gnu -mcpu=la464", ARM64),
    ],
)
def test_a_build_runs_on_its_own_boards_dump(dump, fitting, misfit):
    (path,), registry = DUMPS.glob(f"{dump}*"), with_boards()
    answers = [tvmreg.runs_on(registry.target(spec), path).answer for spec in (fitting, misfit)]
    assert answers == ["yes", "no"]


def test_cpuinfo_shows_neither_a_gpu_nor_a_vector_length(folder):
    (folder / "orin").write_text("Features: fp asimd\n")
    assert tvmreg.runs_on(f"cuda -arch=sm_87 -host='{ARM64}'", "orin").answer == "unknown"
    (folder / "rvv").write_text("isa: rv64imafdcv_zve64d\n")
    answers = [tvmreg.runs_on(spec, "rvv").answer for spec in (RVV, f"{RVV},+zvl256b")]
    assert answers == ["yes", "unknown"]


def test_a_folder_in_a_files_place_is_a_finding(folder):
    for name in ("dist", "cuda"):
        (folder / name).mkdir()
    assert "tvmreg select" in refused(tvmreg.runs_on, "dist", X86)[0].hint
    assert tvmreg.runs_on("cuda", "nvidia/nvidia-a100").answer == "unknown"
    result = run("detect", "--save", "dist")
    assert (result.exit_code, "error[unwritable-file]" in result.stderr) == (1, True)


def saved(folder, *processors, sought=("cuda", "llvm")):
    rows = [{"target": tvmreg.target(spec).export(), "facts": facts} for spec, facts in processors]
    data = {"device_version": 1, "sought": list(sought), "processors": rows}
    (folder / "device.json").write_text(json.dumps(data, indent=1))
    return "device.json"


def test_a_device_file_gives_the_driver_and_the_number_of_the_gpu(folder):
    old, new = ({"driver": version} for version in ("11.4", "12.2"))
    device = saved(folder, (X86, {}), ("cuda -arch=sm_75", new), ("cuda -arch=sm_90a", new))
    verdict = tvmreg.runs_on("cuda -arch=sm_90a", device)
    assert (verdict.answer, verdict.findings[0].code) == ("yes", "other-device")
    assert tvmreg.runs_on("rocm -mcpu=gfx90a", device).answer == "unknown"
    verdict = tvmreg.runs_on(
        "cuda -arch=sm_90a", saved(folder, (X86, {}), ("cuda -arch=sm_90a", old))
    )
    assert (verdict.answer, "CUDA 12.0" in verdict.findings[0].message) == ("no", True)
    assert tvmreg.runs_on("cuda -arch=sm_90a", saved(folder, (X86, {}))).answer == "no"


def test_detect_saves_this_machine_and_spares_other_files(folder):
    assert run("detect", "--save", "here.json").exit_code == 0
    assert run("detect", "--save", "here.json").exit_code == 0
    device = tvmreg.device("here.json")
    assert device == tvmreg.device()
    assert tvmreg.runs_on("llvm -mcpu=native", device).answer == "yes"
    (folder / "mine.json").write_text("{}")
    result = run("detect", "--save", "mine.json")
    assert (result.exit_code, (folder / "mine.json").read_text()) == (1, "{}")


def test_a_device_file_of_format_1_opens():
    device = tvmreg.device(ROOT / "tests/data/device-1.json")
    assert [target.kind.name for target in device.targets] == ["llvm", "cuda"]
    assert [dict(facts).get("driver") for _, facts in device.processors] == [None, "13.0"]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"device_version": 1', '"device_version": 2', "format 2"),
        ('"2.36"', "2.36", "expected text"),
        ('"x86_64-linux-gnu"', "7", "mtriple"),
        ('"processors"', '"cores"', "expected a list"),
    ],
)
def test_a_damaged_device_file_is_refused_with_its_place(folder, old, new, said):
    path = folder / saved(folder, (X86, {"glibc": "2.36"}))
    path.write_text(path.read_text().replace(old, new))
    (error,) = refused(tvmreg.device, path)
    assert (said in str(error), error.file, bool(error.line)) == (True, str(path), True)


@pytest.mark.parametrize("content", [b"", b"hello: world\n", b"processor: 0\n", b"\x7fELF\0\0"])
def test_a_file_that_is_no_device_is_refused(folder, content):
    (folder / "board").write_bytes(content)
    assert refused(tvmreg.device, "board")[0].file == "board"
    assert refused(tvmreg.device, "absent.json")[0].code == "unreadable-file"


def test_the_command_exits_0_only_for_yes(folder):
    (folder / "tvmreg.toml").write_text(
        '[builds.a]\ntarget = "arm/rasp3b"\n[builds.b]\ntarget = "c"'
    )
    for words, answer in [
        (["arm/rasp3b", "arm/rasp4b"], "yes"),
        (["-f", "tvmreg.toml", "--build", "a", "arm/rasp4b"], "yes"),
        (["--build", "a", "arm/rasp4b64"], "no"),
        (["--build", "b"], "unknown"),
        (["arm/rasp3b", "arm/nosuch"], "unknown"),
    ]:
        result = run("runs-on", *words, "--json")
        assert (json.loads(result.stdout)["answer"], result.exit_code) == (answer, answer != "yes")
    assert run("runs-on").exit_code == run("runs-on", "-f", "tvmreg.toml").exit_code == 2


def test_a_plugins_rule_answers_and_its_crash_is_no_yes(monkeypatch):
    def answer(compare):
        rules = [tvmreg.RunsOnDef("npu", compare)] if compare else []
        registry = tvmreg.Registry(plugins=[plugin(target_kinds=[npu()], runs_on=rules)])
        monkeypatch.setattr(tvmreg.registry, "_default", registry)
        return tvmreg.runs_on("npu", "npu").answer

    assert answer(lambda context: None) == "yes"
    assert answer(lambda context: context.no("too small")) == "no"
    assert answer(lambda context: 1 / 0) == answer(None) == "unknown"


def test_diff_sets_instructions_apart():
    text = run("diff", f"{X86} -mcpu=znver3", f"{X86} -mcpu=nehalem").stdout
    lost, _, rest = text.partition("features lost:")[2].partition("does not need:")
    assert ("avx2" in lost, "fast-lzcnt" in lost, "-fast-lzcnt" in rest) == (True, False, True)
