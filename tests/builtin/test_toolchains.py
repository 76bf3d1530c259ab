import json
import shlex
import shutil

import pytest

import tvmreg
from tvmreg import ToolchainDef
from tvmreg.bridge.reflection.forked import ask_each
from tvmreg.llvm import STOCK

import emulated
from helpers import (
    A100,
    PI,
    npu,
    process,
    refused,
    registry_with,
    run,
    succeeded,
    with_boards,
)
from random_targets import TAGS

SYSTEMS = {
    "x86": ("x86_64-linux-gnu", "qemu-x86_64"),
    "aarch64": ("aarch64-linux-gnu", "qemu-aarch64"),
    "arm": ("arm-linux-gnueabihf", "qemu-arm"),
    "riscv": ("riscv64-linux-gnu", "qemu-riscv64"),
}
PI_4_TAGS = ["arm/rasp4b", "arm/rasp4b64", "raspberry-pi/4b-aarch64"]
BROKEN_TAGS = ["arm/rasp3b", "arm/rasp4b", "arm/beagleai", "arm/stm32mp1"]


def libm_under_qemu(tvm, tool, folder, target, compiler, flags):
    def compile_kernels(_):
        tvm.tirx.build(emulated.kernels(tvm), target=target.to_tvm()).write_to_file("kernel.o")

    assert not ask_each(compile_kernels, [None])[0].error
    (folder / "main.c").write_text(emulated.MAIN)
    system, qemu = SYSTEMS[STOCK.triple(target.attrs["mtriple"]).architecture.family]
    command = [tool(f"{system}-gcc")]
    if compiler == "clang":
        libraries = succeeded(process(*command, "-print-libgcc-file-name")).rpartition("/")[0]
        command = [tool("clang-22"), "-fuse-ld=lld", f"--gcc-install-dir={libraries}"]
        if system != "x86_64-linux-gnu":
            command += [
                f"-isystem/usr/{system}/include",
                f"-B/usr/{system}/lib",
                f"-L/usr/{system}/lib",
            ]
    succeeded(process(*command, *flags, "-static", "main.c", "kernel.o", "-lm", "-o", "run"))
    command = [tool(qemu), *([] if "riscv" in qemu else ["-cpu", "max"]), "run"]
    return emulated.verdicts_of(command)["libm"]


@pytest.mark.parametrize("compiler", ["clang", "gcc"])
@pytest.mark.parametrize(
    "spec",
    [
        *BROKEN_TAGS,
        "raspberry-pi/4b-aarch64",
        "riscv/sifive-u74",
        "llvm -mtriple=riscv64-linux-gnu -mattr=+m,+a,+d,+c",
        "llvm -mtriple=x86_64-linux-gnu -mcpu=nehalem -mattr=+avx",
    ],
)
def test_a_kernel_that_calls_libm_links_and_runs(tvm, tool, folder, spec, compiler):
    target = tvmreg.target(spec)
    flags = tvmreg.flags(target, compiler)
    assert libm_under_qemu(tvm, tool, folder, target, compiler, flags) == "right"


def test_without_the_repair_tvms_tag_computes_garbage(tvm, tool, folder):
    flags = [*tvmreg.flags("arm/rasp4b", "gcc"), "-Wl,--no-warn-mismatch"]
    target = tvmreg.target("arm/rasp4b", checks=False)
    assert libm_under_qemu(tvm, tool, folder, target, "gcc", flags) != "right"


X86 = ["avx", "avx2", "fma", "avx512f", "avx512vnni", "avxvnni", "bmi2"]
ARM = {"neon": "__ARM_NEON", "dotprod": "__ARM_FEATURE_DOTPROD", "crc": "__ARM_FEATURE_CRC32"}
MACROS = {
    "x86": {name: f"__{name.upper()}__" for name in X86},
    "arm": {**ARM, "aes": "__ARM_FEATURE_AES"},
    "aarch64": {
        **ARM,
        "aes": "__ARM_FEATURE_AES",
        "sve": "__ARM_FEATURE_SVE",
        "sve2": "__ARM_FEATURE_SVE2",
        "lse": "__ARM_FEATURE_ATOMICS",
        "i8mm": "__ARM_FEATURE_MATMUL_INT8",
        "fullfp16": "__ARM_FEATURE_FP16_SCALAR_ARITHMETIC",
    },
    "riscv": {name: f"__riscv_{name}" for name in ["m", "a", "f", "d", "c", "v", "zba", "zbb"]},
    "wasm": {"simd128": "__wasm_simd128__"},
    "hexagon": {"hvx": "__HVX__"},
}


def cpu_targets():
    registry = with_boards()
    specs = [
        *registry.catalog.tags,
        "llvm -mtriple=x86_64-linux-gnu -mcpu=skylake-avx512 -mattr=-avx2",
        "llvm -mtriple=x86_64-linux-gnu -mcpu=core_4th_gen_avx -mattr=+avx512vnni",
        "llvm -mtriple=aarch64-linux-gnu -mattr=+v8.4a,+sve2,+i8mm",
        "llvm -mtriple=aarch64-linux-gnu -mcpu=neoverse-v1 -mattr=-sve,-dotprod",
        "llvm -mtriple=armv7a-linux-gnueabihf -mcpu=cortex-a9 -mattr=-neon",
        "llvm -mtriple=thumbv7em-none-eabihf -mcpu=cortex-m4",
        "llvm -mtriple=thumbv8.1m.main-none-eabihf -mcpu=cortex-m55",
        "llvm -mtriple=riscv64-linux-gnu -mcpu=sifive-u74 -mattr=+v,+zba,-c",
    ]
    assert len(specs) > len(TAGS) + 40
    targets = ((spec, registry.target(spec)) for spec in specs)
    unique = {target.host or target: spec for spec, target in targets}
    return [
        pytest.param(spec, t, id=spec)
        for t, spec in unique.items()
        if t.kind.name in ("llvm", "hexagon")
    ]


@pytest.mark.parametrize(("spec", "target"), cpu_targets())
@pytest.mark.parametrize("compiler", ["clang", "gcc"])
def test_the_compilers_macros_agree_with_the_features(tool, spec, target, compiler):
    triple = target.attrs.get("mtriple", "x86_64")
    family = STOCK.triple(triple).architecture.family
    if compiler == "gcc" and (family not in SYSTEMS or "apple" in triple or "android" in triple):
        assert refused(tvmreg.flags, target, "gcc")[0].code == "not-expressible"
        return
    command = [tool("clang-22" if compiler == "clang" else f"{SYSTEMS[family][0]}-gcc")]
    if compiler == "clang" and "mtriple" not in target.attrs:
        command.append("--target=x86_64-linux-gnu")
    result = process(
        *command, *tvmreg.flags(target, compiler), "-nostdinc", "-dM", "-E", "-xc", "-", input=""
    )
    defined = {line.split()[1] for line in succeeded(result).splitlines()}
    assert "warning" not in result.stderr
    # GCC 12 has no macro for these.
    untold = {"riscv": "v", "arm": "aes"}.get(family) if compiler == "gcc" else None
    known = {name: macro for name, macro in MACROS[family].items() if name != untold}
    if spec in PI_4_TAGS:
        assert MACROS[family]["aes"] not in defined
        known.pop("aes", None)
    assert {
        n for n, macro in known.items() if macro in defined
    } == target.cpu.features & known.keys()


@pytest.mark.parametrize(
    ("spec", "tool", "flags"),
    [
        ("nvidia/jetson-agx-orin-64gb", "clang", "--target=aarch64-linux-gnu -mcpu=cortex-a78"),
        ("nvidia/nvidia-h100", "nvcc", "-gencode arch=compute_90a,code=sm_90a"),
        ("rocm -mcpu=gfx90a:xnack-", "hipcc", "--offload-arch=gfx90a:xnack-"),
        (
            "rocm -mcpu=gfx1100 -mattr=+wavefrontsize64",
            "hipcc",
            "--offload-arch=gfx1100 -mwavefrontsize64",
        ),
        ("rocm -mcpu=gfx1100 -mattr=-xnack", "hipcc", "--offload-arch=gfx1100"),
        (
            "rocm -mcpu=gfx1100 -mattr=+wavefrontsize64,-wavefrontsize64",
            "hipcc",
            "--offload-arch=gfx1100",
        ),
        (
            "llvm -mtriple=aarch64-linux-android",
            "clang",
            "--target=aarch64-unknown-linux-android21",
        ),
        ("llvm -mtriple=x86_64-linux-android29", "clang", "--target=x86_64-linux-android29"),
        ("c -mcpu=cortex-m55", "clang", "--target=arm-none-eabi -mcpu=cortex-m55"),
        ("c -mcpu=cortex-m55", "gcc", "-mcpu=cortex-m55"),
        ("llvm", "gcc", ""),
    ],
)
def test_flags(spec, tool, flags):
    assert tvmreg.flags(spec, tool) == flags.split()
    assert run("flags", spec, "--for", tool).stdout == f"{flags}\n"


@pytest.mark.parametrize(
    ("spec", "tool", "said"),
    [
        (A100, "gcc", "host"),
        (PI, "nvcc", "not for llvm"),
        ("cuda", "nvcc", "arch is not set"),
        (A100, "hipcc", "not for cuda"),
        ("llvm -mcpu=cortex-a72", "clang", "mtriple"),
        ("c -mcpu=cortex-a72", "clang", "triple"),
        ({**PI, "mattr": ["+sme2"]}, "gcc", "+sme2"),
        ("metal", "cmake", "host"),
        (PI, "clnag", "clang"),
    ],
)
def test_what_a_tool_cannot_express_is_said(spec, tool, said):
    assert said in str(refused(tvmreg.flags, spec, tool)[0])


def test_a_plugins_kind_gets_the_flags_of_its_lowering_and_its_own_tools():
    tools = [ToolchainDef("mine", lambda t: [t.kind.name]), ToolchainDef("broken", lambda t: "-x")]
    registry = registry_with(npu().set_lowering(lambda config: PI), toolchains=tools)
    assert registry.flags("npu", "clang") == tvmreg.flags(PI, "clang")
    assert registry.flags("npu", "mine") == ["npu"]
    assert "acme" in refused(registry.flags, "npu", "broken")[0].message


ODD = 'a b"; $(touch x) ${y} \\'


def test_values_stay_text_in_a_shell():
    printed = run("flags", "-", "--for", "gcc", input=f'{{"kind": "c", "mcpu": {json.dumps(ODD)}}}')
    assert shlex.split(printed.stdout) == [f"-mcpu={ODD}"]


def test_values_stay_text_in_cmake(tool, folder):
    lines = tvmreg.flags({"kind": "c", "march": ODD}, "cmake")
    (folder / "a.cmake").write_text("\n".join([*lines, 'message("${CMAKE_C_FLAGS_INIT}")']))
    assert shlex.split(process(tool("cmake"), "-P", "a.cmake").stderr) == [f"-march={ODD}"]


def test_cmake_builds_with_the_toolchain_file(tool, folder):
    (folder / "tools.cmake").write_text(
        run("flags", "nvidia/jetson-agx-orin-64gb", "--for", "cmake").stdout
    )
    project = "cmake_minimum_required(VERSION 3.18)\nproject(a C)\nadd_library(a a.c)\n"
    (folder / "CMakeLists.txt").write_text(project + "message(${CMAKE_CUDA_ARCHITECTURES})")
    (folder / "a.c").write_text("int dot_products = __ARM_FEATURE_DOTPROD;\n")
    options = ["-DCMAKE_TOOLCHAIN_FILE=tools.cmake", f"-DCMAKE_C_COMPILER={tool('clang-22')}"]
    assert process(tool("cmake"), "-B", "out", *options).stderr == "87\n"
    succeeded(process("cmake", "--build", "out"))


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs NVIDIA's nvcc")
@pytest.mark.parametrize("arch", ["sm_80", "sm_90a"])
def test_nvcc_takes_its_flags(folder, arch):
    check = f"#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ != {arch[3:5]}0\n#error\n#endif\n"
    (folder / "a.cu").write_text(check + "__global__ void f() {}\n")
    succeeded(process("nvcc", *tvmreg.flags(f"cuda -arch={arch}", "nvcc"), "-cubin", "a.cu"))


@pytest.mark.parametrize(("mattr", "more"), [([], []), (["-mmx"], ["-mno-mmx"])])
def test_gcc_keeps_the_x86_64_baseline_for_a_generic_cpu(mattr, more):
    spec = {"kind": "llvm", "mtriple": "x86_64-linux-gnu", "mcpu": "generic", "mattr": mattr}
    result = run("flags", json.dumps(spec), "--for", "gcc")
    assert result.stdout.split() == ["-m64", "-march=x86-64", *more]


def test_the_k3_keeps_its_abi():
    for compiler in ("gcc", "clang"):
        assert tvmreg.flags("riscv/spacemit-k3", compiler)[-1] == "-mabi=lp64d"


@pytest.mark.parametrize(
    ("triple", "settings"),
    [
        (
            "arm64-linux-android",
            {
                "SYSTEM_NAME": "Android",
                "SYSTEM_VERSION": "21",
                "ANDROID_ARCH_ABI": "arm64-v8a",
                "C_COMPILER": "",
            },
        ),
        ("armv7a-linux-androideabi24", {"SYSTEM_VERSION": "24", "ANDROID_ARCH_ABI": "armeabi-v7a"}),
        (
            "aarch64-apple-ios14.0-simulator",
            {"SYSTEM_NAME": "iOS", "OSX_SYSROOT": "iphonesimulator", "OSX_ARCHITECTURES": "arm64"},
        ),
        ("arm64-apple-ios14.0", {"OSX_SYSROOT": "iphoneos", "OSX_DEPLOYMENT_TARGET": "14.0"}),
        ("x86_64-apple-tvos", {"OSX_SYSROOT": "appletvsimulator"}),
    ],
)
def test_cmake_is_told_the_system_and_its_sdk(tool, folder, triple, settings):
    shown = [f'message("${{CMAKE_{name}}}")' for name in settings]
    lines = tvmreg.flags({"kind": "llvm", "mtriple": triple}, "cmake")
    (folder / "a.cmake").write_text("\n".join([*lines, *shown]))
    assert process(tool("cmake"), "-P", "a.cmake").stderr.splitlines() == list(settings.values())


@pytest.mark.parametrize("gpu", ["gfx900", "gfx90a", "gfx1010", "gfx1100"])
def test_clang_takes_each_offload_name(tool, gpu):
    (flag,) = tvmreg.flags(f"rocm -mcpu={gpu} -mattr=-xnack,+sramecc", "hipcc")
    options = ["-xhip", "-nogpuinc", "-nogpulib", "-fsyntax-only", "-"]
    succeeded(process(tool("clang-22"), flag, *options, input=""))
