"""inspect and select, on libraries of tvmreg's and of others."""

import json
import random
import shutil
import struct
import tarfile
from pathlib import Path

import pytest

import tvmreg

import models
from helpers import process, python, refused, run, run_json, succeeded
from models import X86

ARM64 = "llvm -mtriple=aarch64-linux-gnu"
TARGETS = {
    "base": X86,
    "v3": {**X86, "mcpu": "x86-64-v3"},
    "v4": {**X86, "mcpu": "x86-64-v4"},
    "pi4": "raspberry-pi/4b-aarch64",
    "pi5": f"{ARM64} -mcpu=cortex-a76",
    "a100": {"kind": "cuda", "arch": "sm_80", "host": X86},
    "l4": {"kind": "cuda", "arch": "sm_89", "host": X86},
    "opencl": {"kind": "opencl", "host": ARM64},
}


@pytest.fixture(scope="module")
def built(tvm, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    mod = models.relax_model("return R.astype(R.cos(x), 'float16')")
    for name, target in TARGETS.items():
        tvmreg.build_config(target).compile(mod, folder / f"{name}.so")
    tvmreg.build_config(TARGETS["v3"]).compile(mod, folder / "objects.tar")
    return folder


@pytest.fixture
def dist(built, folder):
    return Path(shutil.copytree(built, "dist"))


def gpu(arch):
    return {"kind": "cuda", "arch": arch, "host": X86}


@pytest.mark.parametrize(
    ("device", "best"),
    [
        ({**X86, "mcpu": "nehalem"}, "base"),
        ({**X86, "mcpu": "znver3"}, "v3"),
        ({**X86, "mcpu": "znver4"}, "v4"),
        (f"{ARM64} -mcpu=cortex-a53", "pi4"),
        (f"{ARM64} -mcpu=neoverse-n1", "pi5"),
        (gpu("sm_86"), "a100"),
        (gpu("sm_89"), "l4"),
        (gpu("sm_90"), "base"),
    ],
)
def test_select_takes_the_most_specialised(dist, device, best):
    assert tvmreg.select(dist, device).path == f"dist/{best}.so"


def test_the_selected_library_loads_here_and_tvm_is_not_imported(dist, tvm):
    import numpy as np

    program = "import sys, tvmreg; print(tvmreg.select('dist').path, 'tvm' in sys.modules)"
    path, has_tvm = succeeded(python("-c", program)).split()
    assert (has_tvm, run("select", "dist").stdout) == ("False", f"{path}\n")
    assert models.call(tvm, path, np.zeros(40, "float32")).tolist() == [1] * 40


def test_a_stray_file_costs_only_itself(dist):
    whole = (dist / "v4.so").read_bytes()
    strays = {
        "v4.so": whole[: len(whole) // 2],
        "v4.so.bak": whole,
        "log.so": b"strings says: " + whole[whole.index(b"tvmreg-manifest") :],
        "damaged.so": whole.replace(b'"needs":{', b'"needs":['),
        "empty.so": b"",
    }
    for name, content in strays.items():
        (dist / name).write_bytes(content)
    (dist / "folder.so").mkdir()
    (dist / "link.so").symlink_to("nowhere")
    assert tvmreg.select(dist, {**X86, "mcpu": "znver4"}).path == "dist/v3.so"
    errors = refused(tvmreg.select, dist, "riscv/sifive-u74")
    named = {Path(error.file).name for error in errors}
    assert named >= {f"{name}.so" for name in TARGETS} | {"log.so", "link.so", "dist"}


def test_an_artifact_needs_its_glibc_its_driver_and_its_extensions(dist):
    def answer(name, *processors):
        rows = [{"target": tvmreg.target(t).export(), "facts": facts} for t, facts in processors]
        Path("d.json").write_text(
            json.dumps({"device_version": 1, "sought": [], "processors": rows})
        )
        return tvmreg.runs_on(dist / f"{name}.so", "d.json").answer

    assert [answer("pi4", (ARM64, {"glibc": each})) for each in ("2.9", "2.17")] == ["no", "yes"]
    drivers = ({"driver": version} for version in ("11.8", "99.0"))
    assert [answer("a100", (X86, {}), ("cuda -arch=sm_80", d)) for d in drivers] == ["no", "yes"]
    lists = ({"extensions": names} for names in ([], ["cl_khr_fp16"]))
    assert [answer("opencl", (ARM64, {}), ("opencl", each)) for each in lists] == ["no", "yes"]


@pytest.fixture
def pair(built, folder):
    """A folder with the plainest library."""
    Path("dist").mkdir()
    shutil.copy(built / "base.so", "dist")
    return Path("dist")


def test_a_library_whose_own_library_is_missing_is_passed_over(pair, tvm, tool, monkeypatch):
    Path("lib").mkdir()
    name = "libvendor.so.1"
    flags = ["-shared", "-fPIC", f"-Wl,-soname,{name}", "-o", f"lib/{name}"]
    succeeded(process(tool("gcc"), "-xc", "-", *flags, input="int f(void) { return 1; }"))
    flags = ["-Wl,--no-as-needed", str(Path(f"lib/{name}").resolve()), "-Wl,-rpath,$ORIGIN/own"]
    build = tvmreg.build_config({"target": {**X86, "mcpu": "nehalem"}, "link": {"flags": flags}})
    build.compile(models.small(tvm), pair / "vendor.so")
    assert run_json("inspect", "dist/vendor.so", "--json")["needs"]["libraries"] == [name]
    assert (tvmreg.select(pair).path, tvmreg.runs_on("dist/vendor.so").answer) == (
        "dist/base.so",
        "no",
    )
    assert name in str(tvmreg.select(pair, {**X86, "mcpu": "haswell"}).findings)
    with monkeypatch.context() as patch:
        patch.setenv("LD_LIBRARY_PATH", "lib")
        assert tvmreg.select(pair).path == "dist/vendor.so"
    Path("lib").rename("dist/own")
    tvm.runtime.load_module(tvmreg.select(pair).path)
    assert tvmreg.select(pair).path == "dist/vendor.so"


def test_a_gpu_that_is_emulated_or_has_no_runtime_comes_last(pair, tvm):
    from dataclasses import replace

    from tvmreg.devices.device import Processor

    def device(**facts):
        cpu, gpu = tvmreg.target(X86), tvmreg.target("opencl")
        return tvmreg.Device((Processor(cpu, {}), Processor(gpu, facts)))

    tvmreg.build_config({"kind": "opencl", "host": X86}).compile(models.small(tvm), pair / "cl.so")
    assert tvmreg.select(pair, device()).path == "dist/cl.so"
    assert tvmreg.select(pair, device(is_cpu=True)).path == "dist/base.so"
    here = replace(device(), is_here=True)
    assert (tvmreg.select(pair, here).path == "dist/cl.so") == tvm.runtime.enabled("opencl")
    (pair / "base.so").unlink()
    is_told = "no runtime for opencl" in str(tvmreg.select(pair, here).findings)
    assert is_told != tvm.runtime.enabled("opencl")
    ranks = [tvmreg.runs_on("vulkan", f"vulkan -device_type={t}").rank for t in ("cpu", "discrete")]
    assert ranks[0] < ranks[1]


def test_for_a_cpuinfo_only_the_usual_c_library_is_chosen(dist, tvm):
    Path("board").write_text("Features: fp asimd crc32\n")
    musl = "llvm -mtriple=aarch64-linux-musl -mcpu=cortex-a72"
    tvmreg.build_config(musl).compile(models.small(tvm), dist / "alpine.so")
    chosen = tvmreg.select(dist, "board")
    assert (chosen.path, "needs glibc" in chosen.findings[0].message) == ("dist/pi4.so", True)
    (dist / "pi4.so").unlink()
    with pytest.raises(tvmreg.ConfigError, match="needs musl"):
        tvmreg.select(dist, "board")


def test_inspect_shows_the_manifest(dist):
    shown = run_json("inspect", "dist/pi5.so", "--json")
    assert shown["fingerprint"] == tvmreg.build_config(TARGETS["pi5"]).fingerprint
    assert (shown["needs"]["architecture"], shown["needs"]["glibc"]) == ("aarch64", "2.17")
    text = run("inspect", "dist/pi5.so").stdout
    assert ("dotprod" in text, "fuse-aes" in text, "unknown" in text) == (True, False, False)


def compiled(tool, system, *flags, output="a.so"):
    source = "#include <stdlib.h>\nvoid *f(void) { return reallocarray(0, 2, 3); }"
    succeeded(process(tool(f"{system}-gcc"), "-xc", "-", *flags, "-o", output, input=source))
    return output


@pytest.mark.parametrize(
    ("system", "needs", "fitting"),
    [
        ("aarch64-linux-gnu", {"architecture": "aarch64", "glibc": "2.26"}, ARM64),
        ("arm-linux-gnueabihf", {"architecture": "arm", "abi": "hard"}, "arm/rasp3b"),
        ("riscv64-linux-gnu", {"architecture": "riscv64", "abi": "lp64d"}, "riscv/sifive-u74"),
        ("i686-linux-gnu", {"architecture": "i386", "bits": 32}, "llvm -mtriple=i686-linux-gnu"),
    ],
)
def test_a_foreign_library_tells_what_it_can_and_gets_no_yes(tool, folder, system, needs, fitting):
    shown = run_json("inspect", compiled(tool, system, "-shared", "-fPIC"), "--json")
    assert needs.items() <= shown["needs"].items()
    assert (shown["fingerprint"], shown["needs"]["features"]) == (None, None)
    assert "unknown" in run("inspect", "a.so").stdout
    assert [tvmreg.runs_on("a.so", device).answer for device in (fitting, X86)] == ["unknown", "no"]


def test_a_foreign_librarys_attributes_can_rule_a_device_out(tool, folder):
    compiled(tool, "riscv64-linux-gnu", "-shared", "-fPIC", "-march=rv64gc_zba")
    assert "zba" in tvmreg.runs_on("a.so", "riscv/sifive-u74").findings[-1].message


def test_a_tar_names_its_bad_member(tool, folder):
    with tarfile.open("mixed.tar", "w:gz") as archive:
        for system in ("aarch64-linux-gnu", "riscv64-linux-gnu"):
            archive.add(compiled(tool, system, "-c", output=f"{system}.o"))
    (finding,) = tvmreg.artifact("mixed.tar").findings
    assert (finding.code, "riscv64-linux-gnu.o" in finding.message) == ("mixed-architectures", True)
    assert (run("inspect", "mixed.tar").exit_code, tvmreg.runs_on("mixed.tar", ARM64).answer) == (
        1,
        "no",
    )
    with tarfile.open("cut.tar", "w", format=tarfile.GNU_FORMAT) as archive:
        archive.add("aarch64-linux-gnu.o")
    whole = (folder / "cut.tar").read_bytes()
    for size in (700, 512 + -(-(folder / "aarch64-linux-gnu.o").stat().st_size // 512) * 512):
        (folder / "cut.tar").write_bytes(whole[:size])
        assert "aarch64-linux-gnu.o" in tvmreg.artifact("cut.tar").findings[0].message


def test_a_tar_of_artifacts_has_no_manifest_of_its_own(dist):
    with tarfile.open("two.tar", "w") as archive:
        archive.add(dist / "base.so")
        archive.add(dist / "v4.so")
    assert tvmreg.runs_on("two.tar", X86).answer == "unknown"
    assert tvmreg.runs_on(dist / "objects.tar", TARGETS["v4"]).answer == "yes"


@pytest.mark.parametrize("name", ["source.so", "source.tar"])
def test_cuda_source_in_tvms_own_export_is_told(tvm, folder, name, monkeypatch):
    monkeypatch.setenv("TVM_COMPILE_FORCE_FALLBACK", "1")
    tvm.relax.build(models.small(tvm), tvmreg.target(gpu("sm_80")).to_tvm()).export_library(name)
    assert dict(tvmreg.artifact(name).needs["gpu"]) == {"kind": "cuda", "code": "source"}
    assert "CUDA source" in str(tvmreg.runs_on(name, gpu("sm_80")).findings)


def test_the_machine_code_of_a_library_without_a_manifest_is_told(dist):
    Path("a.so").write_bytes((dist / "l4.so").read_bytes().replace(b"tvmreg-manifest", b" " * 15))
    assert tvmreg.artifact("a.so").needs["gpu"]["machine"] == ("sm_89",)
    assert [tvmreg.runs_on("a.so", gpu(arch)).answer for arch in ("sm_89", "sm_90")] == [
        "unknown",
        "no",
    ]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--cubin -arch=sm_86", {"machine": ["sm_86"]}),
        ("--cubin -arch=sm_120", {"machine": ["sm_120"]}),
        ("--ptx -arch=sm_90a", {"ptx": ["sm_90a"]}),
        (
            "--fatbin -gencode=arch=compute_90a,code=sm_90a "
            "-gencode=arch=compute_100f,code=sm_100f "
            "-gencode=arch=compute_75,code=[sm_75,compute_75]",
            {"machine": ["sm_100f", "sm_75", "sm_90a"], "ptx": ["sm_75"]},
        ),
    ],
)
def test_nvccs_formats_are_read(tvm, folder, flags, expected):
    from tvmreg.builtin.nvidia import backend, images

    (folder / "k.cu").write_text("__global__ void k(int *p) { *p = 1; }")
    succeeded(process(backend._nvcc(), *flags.split(), "k.cu", "-o", "out"))
    found = images.needs_in(struct.pack("<Q", 3) + b"any" + (folder / "out").read_bytes())["gpu"]
    assert {key: found[key] for key in ("machine", "ptx") if key in found} == expected


def test_no_damage_to_a_file_gives_a_traceback_or_a_new_yes(dist):
    from fuzz_properties import artifact_holds

    choose = random.Random(0)
    for name in ("l4.so", "objects.tar", "pi4.so"):
        own = (dist / name).read_bytes()
        for whole in (own, own.replace(b"tvmreg-manifest", b" " * 15)):
            for _ in range(60):
                data = bytearray(whole)
                for _ in range(choose.choice([1, 5, 50])):
                    end = choose.choice([64, 4000, len(data)])
                    data[choose.choice([1, -1]) * choose.randrange(end)] = choose.randrange(256)
                artifact_holds(bytes(data))
            for size in range(0, len(whole) // 2, len(whole) // 40):
                Path("cut.so").write_bytes(whole[:size])
                assert run("runs-on", "cut.so", json.dumps(gpu("sm_89"))).exit_code == 1
