"""Arm: the keys and features that TVM derives, quirks included, and the names of Cortex cores."""

from collections.abc import Iterator
from functools import partial

from tvmreg import CheckContext, CheckDef, ConfigError, Finding, TargetKindDef, hookimpl
from tvmreg.builtin.cpu.rules.triples import unknown_architecture
from tvmreg.builtin.options import Options
from tvmreg.llvm import Llvm
from tvmreg.wording import did_you_mean, only_match, show, typo_of

# TVM tells M-profile cores by how their names start. It misses cortex-m1, m23 and m52.
_WITH_MVE = ("cortex-m55", "cortex-m85")
_WITH_DSP = (*_WITH_MVE, "cortex-m4", "cortex-m7", "cortex-m33", "cortex-m35p")
_M_PROFILE = (*_WITH_DSP, "cortex-m0", "cortex-m3")

# TVM's name for each A-profile feature, and LLVM's.
_A_PROFILE = {
    "feature.has_asimd": "neon",
    "feature.has_dotprod": "dotprod",
    "feature.has_fp16_simd": "fullfp16",
    "feature.has_matmul_i8": "i8mm",
    "feature.has_sme": "sme",
    "feature.has_sve": "sve",
}


def with_canonicalizers(kind: TargetKindDef) -> TargetKindDef:
    for release in (10, 11, 12):
        kind.set_canonicalizer(
            partial(_canonicalize, release), since=f"0.{release}", with_llvm=True
        )
    return kind


def _canonicalize(release: int, config: Options, llvm: Llvm) -> Options:
    """The A profile came in 0.11, at first with one key, and the Cortex-M85 in 0.12."""
    cpu, triple = config.get("mcpu", ""), config.get("mtriple", "")
    mattr, added = tuple(config.get("mattr", ())), ["arm_cpu", "cpu"]
    is_a_profile = triple.startswith("aarch64") or (triple[:3] == "arm" and cpu[:8] != "cortex-m")
    if cpu.startswith(_M_PROFILE) and (release >= 12 or not cpu.startswith("cortex-m85")):
        features = _m_profile(cpu, mattr)
    elif is_a_profile and release >= 11:
        features, added = (
            _a_profile(llvm, triple, cpu, mattr),
            added[:1] if release == 11 else added,
        )
    else:
        return config
    return {**config, **features, "keys": list(dict.fromkeys([*config.get("keys", ()), *added]))}


def _m_profile(cpu: str, mattr: tuple[str, ...]) -> Options:
    written = " ".join((cpu, *mattr))
    dsp = cpu.startswith(_WITH_DSP) and "+nodsp" not in written
    mve = dsp and cpu.startswith(_WITH_MVE) and "+nomve" not in written
    return {"feature.has_dsp": dsp, "feature.has_mve": mve}


def _a_profile(llvm: Llvm, triple: str, cpu: str, mattr: tuple[str, ...]) -> Options:
    known = llvm.cpu(triple, cpu, mattr)
    if known is None:  # TVM would die here.
        message, hint = unknown_architecture(llvm, triple)
        raise ConfigError([Finding("unknown-architecture", "error", message, hint, "mtriple")])
    return {
        # Going by the spelling, TVM says no for arm64.
        "feature.is_aarch64": triple.startswith("aarch64"),
        **{name: feature in known.features for name, feature in _A_PROFILE.items()},
    }


@hookimpl
def tvmreg_checks() -> Iterator[CheckDef]:
    yield CheckDef("unknown-cpu", _mistyped_cortex, kinds=["c"], options=["mcpu"])


def _mistyped_cortex(context: CheckContext) -> None:
    """Your compiler may know CPUs that LLVM lacks, so only a name like a Cortex's is suspect."""
    llvm = context.llvm
    # GCC takes extensions after a plus, and variants such as cortex-m0.small-multiply after a dot.
    name, plus, extensions = context.get("mcpu").partition("+")
    cores = {cpu for family in ("arm", "aarch64") for cpu in llvm.cpus(family) if "cortex" in cpu}
    if name.partition(".")[0] in cores or not (name.startswith("cortex") or typo_of(name, cores)):
        return
    if not plus and only_match(name, cores):  # That is the rule cpu-spelling's to repair.
        return
    message = f"Arm has no core {show(name)} that LLVM {llvm.version} knows"
    hint = did_you_mean(name + plus + extensions, (core + plus + extensions for core in cores))
    context.warning(message, path="mcpu", hint=hint)
