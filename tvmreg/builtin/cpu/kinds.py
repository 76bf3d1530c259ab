"""The CPU kinds, `llvm` and `c`."""

from collections.abc import Iterator

from tvmreg import CheckContext, CheckDef, DeviceType, HintDef, TargetKindDef, hookimpl
from tvmreg.builtin import metaschedule
from tvmreg.builtin.cpu.rules import arm
from tvmreg.builtin.cpu.rules.names import advice_on_architecture
from tvmreg.builtin.options import MATTR, NUM_CORES, stock_kind
from tvmreg.llvm import STOCK
from tvmreg.wording import show

_FAST_MATH = {
    "fast-math": "Allow every shortcut in floating-point arithmetic, the ones below included.",
    "fast-math-nnan": "Assume that no value is NaN.",
    "fast-math-ninf": "Assume that no value is infinite.",
    "fast-math-nsz": "Ignore the sign of zero.",
    "fast-math-arcp": "Allow multiplying by a reciprocal instead of dividing.",
    "fast-math-contract": "Allow fusing operations, such as a multiply and an add.",
    "fast-math-reassoc": "Allow reordering floating-point operations.",
}


def _lower_case(triple: object) -> str | None:
    return triple.strip().lower() if isinstance(triple, str) else None


@hookimpl
def tvmreg_target_kinds() -> Iterator[TargetKindDef]:
    kind = (
        stock_kind("llvm", DeviceType.CPU, ["cpu"], "Machine code for a CPU, through LLVM.")
        .def_option(
            "mtriple",
            str,
            respell=_lower_case,
            renamed_from="target",
            doc='Architecture, OS and ABI, as in "aarch64-linux-gnu".',
        )
        .def_option("mcpu", str, doc='The CPU, by LLVM\'s name for it, as in "cortex-a76".')
        .def_option("mattr", list[str], **MATTR)
        .def_option(
            "mfloat-abi",
            str,
            choices=["hard", "soft"],
            doc="Whether floats are passed in float registers (hard) or integer ones (soft).",
        )
        .def_option("mabi", str, doc='The calling convention, as in "lp64d" on RISC-V.')
        .def_option("num-cores", int, **NUM_CORES)
        .def_option("opt-level", int, minimum=0, maximum=3, doc="How hard LLVM optimizes.")
        .def_option("cl-opt", list[str], doc='Options of LLVM itself, each "-name[:type][=value]".')
        .def_option(
            "jit",
            str,
            choices=["orcjit", "mcjit"],
            since="0.16",
            doc="The LLVM engine that runs the code in this process.",
        )
        .def_option(
            "vector-width",
            int,
            minimum=1,
            maximum=65536,
            since="0.20",
            doc="The width of a vector register in bits, instead of TVM's guess.",
        )
    )
    for name, doc in _FAST_MATH.items():
        kind.def_option(name, bool, doc=doc)
    yield arm.with_canonicalizers(kind)
    yield arm.with_canonicalizers(
        stock_kind("c", DeviceType.CPU, ["cpu"], "C source, for a compiler of your own.")
        .def_option("mcpu", str, doc='The CPU, by your compiler\'s name for it: "cortex-m55".')
        .def_option("march", str, doc='The architecture, by your compiler\'s name: "armv7e-m".')
        .def_option(
            "workspace-byte-alignment", int, minimum=1, doc="Alignment of scratch memory, in bytes."
        )
        .def_option(
            "constants-byte-alignment", int, minimum=1, doc="Alignment of constants, in bytes."
        )
    )


@hookimpl
def tvmreg_hints() -> Iterator[HintDef]:
    yield HintDef("march", _advice_on_march, kind="llvm")
    for name in ("bnns", "compute-library", "ethos-n*", "vitis-ai"):
        yield HintDef(name, "It was a name of tvmc's, never a kind. Partition for it in Python.")
    yield HintDef("cpu", 'The kinds for a CPU are "llvm" and "c".')


def _advice_on_march(written: object) -> str:
    word = str(written).strip().lower()
    if word == "native" or word in STOCK.cpus("x86"):
        return f"That names a CPU. Give {show(word)} in mcpu."
    general = "Give the architecture in mtriple, and its extensions in mattr."
    return advice_on_architecture(word) or general


@hookimpl
def tvmreg_checks() -> Iterator[CheckDef]:
    yield metaschedule.cpu_check("llvm")
    yield CheckDef("tuning-needs", _tuning_needs, kinds=["llvm"], purpose="tuning")


def _tuning_needs(context: CheckContext) -> None:
    if not context.get("mcpu") and not context.get("mattr"):
        context.note("not set, so tuning leaves the CPU's newer instructions unused", path="mcpu")
