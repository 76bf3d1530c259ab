"""Files that are cut, wrapped or unusual are read rightly, or refused with the cause."""

import io
import struct
import tarfile
import textwrap
from pathlib import Path

import pytest

import tvmreg

from helpers import refused, run

pytestmark = pytest.mark.usefixtures("folder")

FLAGS = (
    "fpu vme de pse tsc msr pae mce cx8 apic sep mtrr pge mca cmov pat pse36 clflush mmx fxsr sse "
    "sse2 ht syscall nx lm constant_tsc pni ssse3 sse4_1 sse4_2 popcnt"
)
X86 = f"processor\t: 0\nvendor_id\t: X\nflags\t\t: {FLAGS}\naddress sizes\t: 48 bits virtual\n"
LSCPU = (
    f"Architecture: x86_64\nVendor ID: X\n    Flags:               {FLAGS}\nCaches (sum of all):\n"
)
ARM = "half thumb fastmult vfp edsp neon vfpv3 tls vfpv4 idiva idivt vfpd32 lpae evtstrm crc32"
ARMV7 = f"processor : 0\nFeatures : {ARM}\nCPU implementer : 0x41\nCPU architecture: 7\n"


def core(number, part):
    features = "fp asimd crc32 atomics fphp asimdhp asimddp"
    return (
        f"processor : {number}\nFeatures : {features}\nCPU implementer : 0x41\nCPU part : {part}\n"
    )


def wrapped(text, indent=""):
    lines = (textwrap.fill(line, 80, subsequent_indent=indent) for line in text.splitlines())
    return "\n".join(lines)


def device(text):
    Path("board").write_text(text)
    return tvmreg.device("board")


@pytest.mark.parametrize(
    ("text", "triple"),
    [
        (X86, "x86_64"),
        (LSCPU, "x86_64"),
        (ARMV7, "armv7l"),
        (f"Architecture: armv7l\nFlags: {ARM}\n", "armv7l"),
        (core(0, "0xd0b") + "\n", "aarch64"),
        ("ISA : loongarch64\nAddress Sizes : 48 bits virtual\nFeatures : fpu lsx\n", "loongarch64"),
    ],
)
def test_a_whole_copy_is_read(text, triple):
    assert device(text).targets[0].attrs["mtriple"].startswith(triple)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (wrapped(X86), "wrapped"),
        (wrapped(LSCPU, " " * 25), "wrapped"),
        (wrapped(ARMV7).replace("\n", "\r\n"), "wrapped"),
        ("\n".join(line[:80] for line in X86.splitlines()), "cut off"),
        ("\n".join(line[:80] for line in LSCPU.splitlines()), "cut off"),
        (X86[:100], "cut off"),
        (core(0, "0xd05") + "\n", "cut off"),
        (core(0, "0xd05") + "\nprocessor : 1\n", "cut off"),
        ("CPU(s): 8\nModel name: A55\nCore(s) per socket: 4\nFlags: fp asimd fphp\n", "cut off"),
        (f"Features : {ARM}\n", "version of Arm"),
    ],
)
def test_a_wrapped_or_cut_copy_is_refused(text, cause):
    assert cause in refused(device, text)[0].message


@pytest.mark.parametrize("system", ["linux-musl", "linux-android"])
def test_cpuinfo_does_not_show_musl_or_android(system):
    board = device(core(0, "0xd0b"))
    assert tvmreg.runs_on(f"llvm -mtriple=aarch64-{system}", board).answer == "unknown"
    assert tvmreg.runs_on("llvm -mtriple=aarch64-linux-gnu", board)


def elf(machine, order, bits):
    ident = b"\x7fELF" + bytes([bits // 32, 1 if order == "<" else 2, 1]) + bytes(9)
    word = "I" if bits == 32 else "Q"
    return ident + struct.pack(f"{order}HHI3{word}I6H", 1, machine, 1, *[0] * 10).ljust(64, b"\0")


@pytest.mark.parametrize(
    ("header", "same", "other"),
    [
        (elf(8, "<", 32), "mipsel", "mips"),
        (elf(8, ">", 64), "mips64", "mips"),
        (elf(20, ">", 32), "powerpc", "powerpc64"),
        (elf(21, "<", 64), "ppc64le", "ppc64"),
    ],
)
def test_an_architecture_is_the_same_under_each_of_its_names(header, same, other):
    Path("a.o").write_bytes(header)
    assert tvmreg.runs_on("a.o", f"llvm -mtriple={same}-linux-gnu").answer == "unknown"
    assert tvmreg.runs_on("a.o", f"llvm -mtriple={other}-linux-gnu").answer == "no"


def test_mach_o_does_not_run_on_linux():
    Path("a.dylib").write_bytes(struct.pack("<II24x", 0xFEEDFACF, 0x0100000C))
    assert tvmreg.runs_on("a.dylib", "llvm -mtriple=aarch64-linux-gnu").answer == "no"
    assert tvmreg.runs_on("a.dylib", "llvm -mtriple=arm64-apple-macos").answer == "unknown"


def test_webassembly_is_a_library_unless_it_is_cut():
    Path("a.wasm").write_bytes(b"\0asm\1\0\0\0" + b"\0\x82\1" + bytes(130))
    found = tvmreg.artifact("a.wasm")
    assert (found.needs["architecture"], found.findings) == ("wasm32", ())
    Path("a.wasm").write_bytes(Path("a.wasm").read_bytes()[:-1])
    assert "cut off" in tvmreg.artifact("a.wasm").findings[0].message


def test_what_macos_adds_to_a_tar_is_named():
    with tarfile.open("a.tar", "w") as archive:
        for name, data in {"lib0.o": elf(62, "<", 64), "._lib0.o": b"\0\5\x16\7"}.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    result = run("inspect", "a.tar")
    assert (result.exit_code, "._lib0.o" in result.stderr) == (1, True)


def test_qnx_is_no_bare_metal():
    qnx = "llvm -mtriple=aarch64-unknown-nto-qnx7.1.0"
    assert "for qnx" in tvmreg.runs_on(qnx, "llvm -mtriple=aarch64-none-elf").findings[0].message
    assert tvmreg.runs_on(qnx, qnx)


@pytest.mark.parametrize("kind", ["cuda", "rocm", "opencl", "vulkan", "metal"])
@pytest.mark.parametrize("threads", [{}, {"max_num_threads": 256}])
def test_thread_limits_that_contradict_each_other_warn(kind, threads):
    target = tvmreg.target({"kind": kind, "max_threads_per_block": 64, **threads})
    assert "thread-limits" in [finding.code for finding in target.findings]


@pytest.mark.parametrize(
    "line",
    [
        "tvm.device(str(target), 0)",
        "name = str(target); tvm.device(name)",
        'tvm.device("%s" % target)',
        'tvm.device("{}".format(target))',
        'tvm.device(f"{target}")',
        "tvm.device(target.kind.name)",
        "remote.device(str(target), 0)",
        'tvm.target.Target({"kind": "llvm", "mtriple": "armv7l-linux-gnueabihf"})',
    ],
)
def test_migrate_reports_what_would_fail_or_be_wrong(line):
    Path("a.py").write_text(f"import tvm\n\ndef f(target, remote):\n    {line}\n")
    result = run("migrate", "a.py", "--write")
    assert (result.exit_code, "Left to do by hand: 1" in result.output) == (1, True)


def test_migrate_repairs_a_float_abi_that_gives_wrong_numbers():
    old = "llvm -device=arm_cpu -mtriple=armv7l-linux-gnueabihf -mattr=+neon"
    Path("a.py").write_text(f'import tvm\n\nt = tvm.target.Target("{old}")\n')
    assert run("migrate", "a.py", "--write").exit_code == 0
    assert "armv7l-unknown-linux-gnueabihf" in Path("a.py").read_text()
    Path("a.py").write_text(f'import tvm\n\nt = tvm.target.Target("{old} -mfloat-abi=soft")\n')
    assert run("migrate", "a.py", "--write").exit_code == 1
