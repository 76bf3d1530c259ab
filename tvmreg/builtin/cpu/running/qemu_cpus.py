"""The nearest of qemu's CPUs to a real one, and how the two differ.

What qemu has is as of 7.2, the oldest that is tested.
"""

import re
from collections.abc import Callable, Iterable, Set
from typing import NamedTuple

from tvmreg import run_program
from tvmreg.builtin.cpu.vectors import SVE_BITS
from tvmreg.llvm import STOCK, Cpu

# qemu's name for each of the x86 features that it emulates.
_X86 = {
    **{name: name for name in ("cmov", "sse", "sse2", "ssse3", "sse4.1", "sse4.2", "sse4a")},
    **{name: name for name in ("popcnt", "movbe", "bmi2", "avx", "avx2", "f16c", "fma")},
    "sse3": "pni",
    "sahf": "lahf-lm",
    "lzcnt": "abm",
    "bmi": "bmi1",
}
# Each model of qemu's, with LLVM's CPU and further features that it has.
_AARCH64 = {
    "cortex-a53": "cortex-a53",
    "cortex-a72": "cortex-a72",
    "cortex-a76": "cortex-a76",
    "a64fx": "a64fx",
    "neoverse-v1": "neoverse-v1",
    "cortex-a710": "cortex-a710",
    "max": "cortex-a710 +sha3 +sve-sha3 +sme",
}
_ARM = {
    "arm926": "arm926ej-s +vfp2",
    "arm1176": "arm1176jzf-s",
    "cortex-a8": "cortex-a8",
    "cortex-a9": "cortex-a9",
    "cortex-a15": "cortex-a15 +hwdiv +hwdiv-arm",
    "max": "cortex-a76 +fp16fml +bf16 +i8mm",
}
# Since 8.1, qemu takes the second only with the third.
_ARM_UNITS = {"": (), ",neon=off": ("-neon",), ",neon=off,vfp-d32=off": ("-d32",)}
# What Debian's C library needs itself, on hard-float Arm and on RISC-V.
_ARMHF = ("v7", "thumb2", "vfp3d16")
_RISCV_OF_DEBIAN = "mafdc"
# The extensions that qemu's rv64 has unless they are switched off.
_RISCV_DEFAULTS = ("m", "a", "f", "d", "c", "zba", "zbb", "zbs", "zfa")


class Qemu(NamedTuple):
    """`any_file` exists and is no program, so that qemu stops once it has made its CPU."""

    path: str
    any_file: str

    def refusal(self, option: str) -> str:
        """What it says against a CPU. Empty if it takes it."""
        try:
            run_program([self.path, "-cpu", option, self.any_file], seconds=60)
        except ValueError as error:
            if re.search("not found|unable to find|must have", str(error)):
                return str(error)
        return ""


class Wish(NamedTuple):
    cpu: Cpu
    vector_bits: int
    is_debians_libc: bool


class QemuCpu(NamedTuple):
    name: str
    option: str
    lacks: Set[str]
    extra: Set[str]


def model_for(qemu: Qemu, wish: Wish) -> QemuCpu:
    return FAMILIES[wish.cpu.architecture.family](qemu, wish)


def _x86(qemu: Qemu, wish: Wish) -> QemuCpu:
    wanted, is_wide = wish.cpu.instructions, wish.cpu.architecture.bits == 64
    if misread := sorted(wanted & ({"egpr", "ppx"} if is_wide else {"avx512f"})):
        raise ValueError(
            f"qemu takes the instructions of {misread[0]} for others. Run verify on such a CPU."
        )
    found = re.search(r"version ([0-9]+)\.([0-9]+)", run_program([qemu.path, "--version"]))
    has_avx = found and (int(found[1]), int(found[2])) >= (7, 2)
    on = {f for f in wanted & _X86.keys() if has_avx or "avx" not in STOCK.implied("x86", f)}
    on |= {"cmov"} if wish.is_debians_libc or is_wide else set()
    flags = [f"{name}={'on' if feature in on else 'off'}" for feature, name in _X86.items()]
    option = ",".join(["qemu64" if is_wide else "qemu32", "xsave=on", *flags])
    name = f"x86 as {wish.cpu.name or 'generic'}"
    return QemuCpu(name, option, wanted - on - {"x87", "nopl"}, on - wanted)


def _instructions(wish: Wish, description: str, *more: str) -> frozenset[str]:
    name, *flags = description.split()
    family = wish.cpu.architecture.family
    cpu = STOCK.cpu(f"{family}-linux-gnu", name, [*flags, *more])
    return cpu.instructions if cpu else frozenset()


def _nearest(qemu: Qemu, wish: Wish, models: Iterable[QemuCpu]) -> QemuCpu:
    """Of models with the same instructions, the CPU's own comes first."""
    ranked = sorted(models, key=lambda m: (len(m.lacks), len(m.extra), m.name != wish.cpu.name))
    for model in ranked:
        if not qemu.refusal(model.option):
            return model
    raise ValueError(f"this qemu has no such CPU: {qemu.refusal(ranked[0].option)}")


def _aarch64(qemu: Qemu, wish: Wish) -> QemuCpu:
    wanted, models = wish.cpu.instructions, []
    # A later qemu gives its "max" more than is known here.
    everything = wish.cpu._replace(features=frozenset(STOCK.features("aarch64"))).instructions
    for name, description in _AARCH64.items():
        has = may_have = _instructions(wish, description)
        options = [name]
        if name == "max":
            off = [] if "sme" in wanted else ["sme"] if "sve" in wanted else ["sme", "sve"]
            options += [f"{unit}=off" for unit in off]
            may_have = frozenset(each for each in everything if each[:3] not in off)
            has &= may_have
            if wish.vector_bits:
                options.append(f"sve-default-vector-length={wish.vector_bits // 8}")
        elif "sve" in has and wish.vector_bits != SVE_BITS[name]:
            continue
        models.append(QemuCpu(name, ",".join(options), wanted - has, may_have - wanted))
    return _nearest(qemu, wish, models)


def _arm(qemu: Qemu, wish: Wish) -> QemuCpu:
    wanted, models = wish.cpu.instructions, []
    is_armhf = wish.is_debians_libc and "eabihf" in wish.cpu.triple.environment
    for name, description in _ARM.items():
        for option, flags in _ARM_UNITS.items():
            has = _instructions(wish, description, *flags)
            if not is_armhf or has.issuperset(_ARMHF):
                models.append(QemuCpu(name, name + option, wanted - has, has - wanted))
    return _nearest(qemu, wish, models)


def _riscv(qemu: Qemu, wish: Wish) -> QemuCpu:
    """qemu names one unknown extension at a time. Before 8, some names start with a capital."""
    wanted = {name for name in wish.cpu.instructions if not name.startswith("zvl")}
    brought = {each for name in wanted for each in STOCK.implied("riscv", name) - {name}}
    names = sorted({*(wanted - brought - {"unaligned-vector-mem"}), *_RISCV_DEFAULTS})
    names += sorted(wanted & {"v", "zfh", "zfhmin"} - set(names))
    of_libc = set(_RISCV_OF_DEBIAN if wish.is_debians_libc else "a")
    options = {name: str(name in wanted | of_libc).lower() for name in names}
    if wish.vector_bits:
        if not 128 <= wish.vector_bits <= 1024:
            raise ValueError(f"qemu has no vectors of {wish.vector_bits} bits")
        # Elements that the standard leaves open become ones, so that code cannot rely on them.
        open_elements = {"rvv_ta_all_1s": "true", "rvv_ma_all_1s": "true"}
        options |= {"vlen": str(wish.vector_bits), "vext_spec": "v1.0", **open_elements}
    base = f"rv{wish.cpu.architecture.bits}"

    def spelt() -> str:
        return ",".join([base, *(f"{name}={value}" for name, value in options.items())])

    while unknown := re.search(r"\.([\w-]+)' not found", qemu.refusal(spelt())):
        value = options.pop(unknown[1])
        if unknown[1].startswith(("zfh", "zve")):
            options[unknown[1].capitalize()] = value
    on = (name.lower() for name, value in options.items() if value == "true")
    has = {"unaligned-vector-mem"}.union(*(STOCK.implied("riscv", name) for name in on))
    if options.get("Zfh") == "true" and "v" in has:  # Such a qemu takes the two to mean zvfh.
        has |= STOCK.implied("riscv", "zvfh")
    if has >= {"c", "d"}:
        has.add("zcd")
    return QemuCpu(base, spelt(), wanted - has, has & {"zvfh", "zvfhmin", *of_libc} - wanted)


FAMILIES: dict[str, Callable[[Qemu, Wish], QemuCpu]] = {
    "x86": _x86,
    "aarch64": _aarch64,
    "arm": _arm,
    "riscv": _riscv,
}
