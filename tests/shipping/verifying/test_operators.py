"""The operators of scripts/prove.py, on one target of each distinct kind of code."""

import pytest

import prove

X86, ARM64 = "llvm -mtriple=x86_64-linux-gnu", "llvm -mtriple=aarch64-linux-gnu"
RIGHT = [
    X86,
    f"{X86} -mcpu=x86-64-v3",
    "llvm -mtriple=i686-linux-gnu -mcpu=pentium4",
    "llvm -mtriple=armv5te-linux-gnueabi",
    "llvm -mtriple=armv6-linux-gnueabihf -mcpu=arm1176jzf-s",
    "arm/rasp3b",
    "arm/rasp4b",
    f"{ARM64} -mcpu=cortex-a53",
    f"{ARM64} -mcpu=cortex-a76",
    f"{ARM64} -mcpu=neoverse-v1",
    f"{ARM64} -mcpu=neoverse-v2",
    "riscv/sifive-u74",
]
# AVX-512 needs such a CPU here, and RISC-V's vector casts a later qemu than Debian 12 has.
MAY_NOT_RUN = [f"{X86} -mcpu=x86-64-v4", "riscv/licheepi3a"]


@pytest.fixture(scope="module")
def rows(tvm, tool):
    for name in ("x86_64", "i386", "arm", "aarch64", "riscv64"):
        tool(f"qemu-{name}")
    return prove.verify({spec: spec for spec in RIGHT + MAY_NOT_RUN})


def test_each_kind_of_code_is_right(rows):
    found = {spec: (row["status"], prove.reason(row)) for spec, row in rows.items()}
    allowed = {spec: ("right", "not-run") if spec in MAY_NOT_RUN else ("right",) for spec in rows}
    assert {spec: each for spec, each in found.items() if each[0] not in allowed[spec]} == {}
    assert [f for row in rows.values() for f in row["findings"] if "kernel" in f["code"]] == []
