"""Write tvmreg/llvm/data/ by asking the LLVM inside the installed TVM wheel.

One file a family holds its CPUs' features and what each feature implies. Only the shortest
lists are stored; the rest follows by implication. `index.json` maps the first word of a triple
to its family, and records the versions that answered.
"""

import json
import re
import string
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import tvm

from tvmreg.bridge.reflection.forked import Reply, ask_each

OUT = Path(__file__).parent.parent / "tvmreg" / "llvm" / "data"

# Each family's spellings by pointer width, from parseArch in LLVM's Triple.cpp. The first adds
# the fewest features of its own, so CPUs are measured on it.
FAMILIES = {
    "aarch64": {64: "aarch64 aarch64_be arm64 arm64e arm64ec", 32: "aarch64_32 arm64_32"},
    "amdgcn": {64: "amdgcn"},
    "arm": {32: "arm armeb thumb thumbeb xscale xscaleeb"},
    "avr": {16: "avr"},
    "bpf": {64: "bpf bpfel bpfeb bpf_le bpf_be"},
    "hexagon": {32: "hexagon"},
    "lanai": {32: "lanai"},
    "loongarch": {64: "loongarch64", 32: "loongarch32"},
    "mips": {
        32: "mips mipseb mipsel mipsallegrex mipsallegrexel mipsisa32r6 mipsisa32r6el mipsr6 "
        "mipsr6el",
        64: "mips64 mips64eb mips64el mips64r6 mips64r6el mipsisa64r6 mipsisa64r6el mipsn32 "
        "mipsn32el mipsn32r6 mipsn32r6el",
    },
    "msp430": {16: "msp430"},
    "nvptx": {64: "nvptx64", 32: "nvptx"},
    "powerpc": {
        32: "powerpc powerpcspe powerpcle ppc ppc32 ppcle ppc32le",
        64: "powerpc64 powerpc64le ppc64 ppc64le ppu",
    },
    "r600": {32: "r600"},
    "riscv": {64: "riscv64 riscv64be", 32: "riscv32 riscv32be"},
    "sparc": {32: "sparc sparcel", 64: "sparcv9 sparc64"},
    "spirv": {64: "spirv64", 32: "spirv spirv32"},
    "systemz": {64: "s390x systemz"},
    "wasm": {32: "wasm32", 64: "wasm64"},
    "x86": {32: "i386 i486 i586 i686 i786 i886 i986", 64: "x86_64 x86_64h amd64"},
    "xcore": {32: "xcore"},
}

# What may follow "arm" in a triple. LLVM is asked which of these mean something.
ARM_SUFFIXES = "- a l r m s k t e j z hl te tej t2 kz zk sm em ve m.base m.main"
ARM_VERSIONS = [
    *string.ascii_lowercase,
    *string.digits,
    *(
        f"v{major}{minor}{suffix.strip('-')}"
        for major in range(2, 10)
        for minor in ["", *(f".{n}" for n in range(1, 10) if major >= 8)]
        for suffix in ARM_SUFFIXES.split()
    ),
]

# LLVM takes these, but leaves them out of its help text.
HIDDEN_CPUS = ["apple-latest"]

Query = tuple[str, str, list[str]]
Implied = dict[str, set[str]]


def _features(query: Query) -> list[str]:
    arch, cpu, mattr = query
    config = {"kind": "llvm", "mtriple": f"{arch}--", "mcpu": cpu, "mattr": mattr}
    return list(map(str, tvm.target.codegen.llvm_get_cpu_features(tvm.target.Target(config))))


def ask(queries: Iterable[Query]) -> list[Reply]:
    replies = ask_each(_features, list(queries))
    return [each if each.error else each._replace(value=set(each.value)) for each in replies]


def names(arch: str) -> tuple[list[str], list[str]]:
    """The CPUs and features of LLVM's help text, which also has the aliases."""
    (answer,) = ask([(arch, "generic", ["+help"])])
    cpus, _, features = answer.log.partition("Available features")
    row = re.compile(r"^  (\S+) +- ", re.MULTILINE)
    is_cpu = tvm.get_global_func("target.llvm_is_valid_cpu")
    hidden = [cpu for cpu in HIDDEN_CPUS if is_cpu(cpu, f"{arch}--")]
    return sorted({*row.findall(cpus), *hidden}), sorted(set(row.findall(features)))


def shortest(features: set[str], implied: Implied) -> list[str]:
    return sorted(
        name
        for name in features
        if not any(name in implied[other] and other not in implied[name] for other in features)
    )


def implications(arch: str, features: list[str]) -> Implied:
    nothing = [f"-{name}" for name in features]
    floor, *answers = ask(
        (arch, "generic", nothing + plus) for plus in [[], *([f"+{name}"] for name in features)]
    )
    # Where LLVM dies on a feature that stands alone, nothing is known to follow from it.
    return {
        name: (answer.value or set()) - (floor.value or set()) - {name}
        for name, answer in zip(features, answers, strict=True)
    }


def cpu_features(arch: str, cpus: list[str]) -> dict[str, set[str]]:
    answers = ask((arch, cpu, []) for cpu in cpus)
    return {cpu: a.value for cpu, a in zip(cpus, answers, strict=True) if not a.error}


def family(name: str) -> dict[str, Any]:
    spellings = " ".join(FAMILIES[name].values()).split()
    cpus, features = names(spellings[0])
    implied = implications(spellings[0], features)
    measured = {arch: cpu_features(arch, sorted({*cpus, "generic"})) for arch in spellings}
    own: dict[str, set[str]] = {}
    for found in reversed(measured.values()):
        own.update(found)
    triples = {}
    for arch, found in measured.items():
        named = [cpu for cpu in found if cpu != "generic"]
        added = {f for cpu in named for f in found[cpu] - own[cpu]}
        dropped = {f for cpu in named for f in own[cpu] - found[cpu]}
        triples[arch] = {
            "generic": shortest(found["generic"], implied),
            "flags": [f"-{f}" for f in sorted(dropped)] + [f"+{f}" for f in sorted(added)],
        }
    table = {
        "triples": triples,
        "cpus": {cpu: shortest(own.get(cpu, set()), implied) for cpu in cpus},
        "features": {f: shortest(implied[f], implied) for f in features},
    }
    if name == "arm":
        answers = ask((f"arm{version}", "generic", []) for version in ARM_VERSIONS)
        table["versions"] = {
            version: shortest(answer.value, implied)
            for version, answer in zip(ARM_VERSIONS, answers, strict=True)
            if answer.value
        }
    return table


def index() -> dict[str, Any]:
    (complaint,) = ask([("aarch64", "no-such-cpu", [])])
    return {
        "generator": "scripts/generate_llvm_tables.py",
        "llvm": re.findall(r"Using LLVM (\S+)", complaint.log)[0],
        "tvm": tvm.__version__,
        "architectures": {
            arch: [name, bits]
            for name, widths in FAMILIES.items()
            for bits, spellings in widths.items()
            for arch in spellings.split()
        },
    }


def render(table: dict[str, Any]) -> str:
    """JSON with one entry a line, so that a new LLVM gives a readable diff."""

    def section(value: Any) -> str:
        if not isinstance(value, dict):
            return json.dumps(value)
        rows = (f"  {json.dumps(key)}: {json.dumps(row)}" for key, row in value.items())
        return "{\n" + ",\n".join(rows) + "\n }"

    return "{\n" + ",\n".join(f' "{k}": {section(v)}' for k, v in table.items()) + "\n}\n"


def main() -> None:
    OUT.mkdir(exist_ok=True)
    (OUT / "index.json").write_text(render(index()))
    for name in FAMILIES:
        (OUT / f"{name}.json").write_text(render(family(name)))


if __name__ == "__main__":
    main()
