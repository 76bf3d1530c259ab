"""Write tvmreg/builtin/toolchains/spellings.json: which of LLVM's names clang and GCC take.

It needs clang-22 and Debian's cross compilers. An old GCC is the better judge, since newer ones
take all that it takes.
"""

import json
import os
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path

from tvmreg.builtin.cpu import riscv
from tvmreg.builtin.cpu.toolchains import compilers
from tvmreg.llvm import STOCK, Architecture

OUT = Path(__file__).parent.parent / "tvmreg/builtin/cpu/toolchains/data/spellings.json"

# GCC's name for an AArch64 extension, where it is not LLVM's.
GCC_NAMES = {
    "fp-armv8": "fp",
    "neon": "simd",
    "fullfp16": "fp16",
    "rdm": "rdma",
    "spe": "profile",
    "rand": "rng",
    "mte": "memtag",
}


# The AArch64 extensions that C code tests for before it uses their intrinsics.
WITH_MACROS = ["aes", "bf16", "crc", "dotprod", "fullfp16", "i8mm", "lse", "sme", "sve", "sve2"]


def taken(command: str, names: Iterable[str]) -> list[str]:
    """The names that the compiler takes in place of `{}`, without a word of complaint."""

    def takes(name: str) -> bool:
        arguments = [*command.format(name).split(), "-c", "-o", os.devnull, "-xc", "-"]
        result = subprocess.run(arguments, input=b"", capture_output=True)
        return result.returncode == 0 and not result.stderr

    return list(filter(takes, names))


def version(compiler: str) -> str:
    option = "-dumpversion" if "clang" in compiler else "-dumpfullversion"
    return subprocess.check_output([compiler, option], text=True).strip()


def left_off(extensions: Iterable[str]) -> dict[str, list[str]]:
    """By AArch64 CPU, the extensions that LLVM's backend gives it and clang's driver does not."""
    arch = Architecture("aarch64", 64, "aarch64")
    found = {}
    for cpu in STOCK.cpus("aarch64"):
        command = ["clang-22", "--target=aarch64", f"-mcpu={cpu}", "-###", "-c", "-xc", "-"]
        printed = subprocess.run(command, capture_output=True, text=True).stderr
        given = set(re.findall(r'"-target-feature" "\+([^"]+)"', printed))
        found[cpu] = sorted(compilers.stock_features(arch, cpu).intersection(extensions) - given)
    return {cpu: names for cpu, names in found.items() if names}


def main() -> None:
    gcc, gcc64, gcc32 = (
        f"{t}-gcc" for t in ("x86_64-linux-gnu", "aarch64-linux-gnu", "arm-linux-gnueabihf")
    )
    clang = "clang-22 --target="
    extensions = {GCC_NAMES.get(name, name): name for name in STOCK.features("aarch64")}
    levels = {
        f"arm{n[:-1]}-a": n
        for n in sorted(STOCK.features("aarch64"), key=lambda n: len(STOCK.implied("aarch64", n)))
        if n[:2] in ("v8", "v9") and n[-1] == "a"
    }
    table = {
        "generator": "scripts/generate_compiler_tables.py",
        "clang": {
            "version": version("clang-22"),
            "x86": taken(f"{clang}i686 -march={{}}", STOCK.cpus("x86")),
            "x86 features": taken(f"{clang}x86_64 -m{{0}} -mno-{{0}}", STOCK.features("x86")),
            "aarch64": taken(f"{clang}aarch64 -mcpu={{}}", STOCK.cpus("aarch64")),
            "aarch64 left off": left_off(WITH_MACROS),
            "arm": taken(f"{clang}arm-none-eabi -mcpu={{}}", STOCK.cpus("arm")),
        },
        "gcc": {
            "version": version(gcc),
            "x86": taken(f"{gcc} -m32 -march={{}}", STOCK.cpus("x86")),
            "x86 features": taken(f"{gcc} -mno-{{0}} -m{{0}}", STOCK.features("x86")),
            "aarch64": taken(f"{gcc64} -mcpu={{}}", STOCK.cpus("aarch64")),
            "aarch64 levels": {levels[n]: n for n in taken(f"{gcc64} -march={{}}", levels)},
            "aarch64 features": {
                extensions[n]: n for n in taken(f"{gcc64} -march=armv8-a+{{0}}+no{{0}}", extensions)
            },
            "arm": taken(f"{gcc32} -mfloat-abi=soft -mcpu={{}}", STOCK.cpus("arm")),
            "arm levels": taken(
                f"{gcc32} -mfloat-abi=soft -march={{}}",
                (n for n in STOCK.features("arm") if n[:4] == "armv"),
            ),
            "riscv features": [
                "i",
                *taken(
                    "riscv64-linux-gnu-gcc -mabi=lp64 -march=rv64i_{}",
                    filter(riscv.is_extension, STOCK.features("riscv")),
                ),
            ],
        },
    }
    text = json.dumps(table, separators=(", ", ": "))
    for key in ("clang", "gcc", *table["clang"], *table["gcc"]):
        text = text.replace(f', "{key}": ', f',\n "{key}": ')
    OUT.write_text(text + "\n")


if __name__ == "__main__":
    main()
