"""The operators of scripts/prove.py, on one target of each distinct kind of code."""

import pytest

import emulated
import prove

X86, ARM64 = "llvm -mtriple=x86_64-linux-gnu", "llvm -mtriple=aarch64-linux-gnu"
RIGHT = [
    X86,
    f"{X86} -mcpu=x86-64-v3",
    "llvm -mtriple=i686-linux-gnu -mcpu=pentium4",
    "llvm -mtriple=armv5te-linux-gnueabi",
    "llvm -mtriple=armv6-linux-gnueabihf -mcpu=arm1176jzf-s",
    "arm/rasp3b",
    f"{ARM64} -mcpu=cortex-a53",
    f"{ARM64} -mcpu=cortex-a76",
    f"{ARM64} -mcpu=neoverse-v2",
    "riscv/sifive-u74",
    "riscv/licheepi3a",
]
AVX512 = f"{X86} -mcpu=x86-64-v4"


@pytest.fixture(scope="module")
def rows(tvm, tool):
    for name in ("x86_64", "i386", "arm", "aarch64", "riscv64"):
        tool(f"qemu-{name}")
    return prove.verify({spec: spec for spec in [*RIGHT, AVX512]})


def test_each_kind_of_code_is_right(rows):
    found = {spec: (row["status"], prove.reason(row)) for spec, row in rows.items()}
    if not emulated.has_avx512():  # No qemu has it, and no other cause may keep it from running.
        status, reason = found.pop(AVX512)
        assert (status, "avx512" in reason) == ("not-run", True), reason
    assert {spec: each for spec, each in found.items() if each[0] != "right"} == {}
    assert [f for row in rows.values() for f in row["findings"] if "kernel" in f["code"]] == []
