"""The keys and features that TVM derives for Arm CPUs, quirks included."""

from functools import partial

from tvmreg.base.data import Config
from tvmreg.base.findings import refusal
from tvmreg.catalog.defs.kinds import TargetKindDef
from tvmreg.llvm import tables, triples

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
        kind.set_canonicalizer(partial(_canonicalize, release), since=f"0.{release}")
    return kind


def _canonicalize(release: int, config: Config) -> Config:
    """The A profile came in 0.11, at first with one key, and the Cortex-M85 in 0.12."""
    cpu, triple = config.get("mcpu", ""), config.get("mtriple", "")
    mattr, added = tuple(config.get("mattr", ())), ["arm_cpu", "cpu"]
    is_a_profile = triple.startswith("aarch64") or (triple[:3] == "arm" and cpu[:8] != "cortex-m")
    if cpu.startswith(_M_PROFILE) and (release >= 12 or not cpu.startswith("cortex-m85")):
        features = _m_profile(cpu, mattr)
    elif is_a_profile and release >= 11:
        features, added = _a_profile(triple, cpu, mattr), added[: 1 if release == 11 else 2]
    else:
        return config
    return {**config, **features, "keys": list(dict.fromkeys([*config.get("keys", ()), *added]))}


def _m_profile(cpu: str, mattr: tuple[str, ...]) -> Config:
    written = " ".join((cpu, *mattr))
    dsp = cpu.startswith(_WITH_DSP) and "+nodsp" not in written
    mve = dsp and cpu.startswith(_WITH_MVE) and "+nomve" not in written
    return {"feature.has_dsp": dsp, "feature.has_mve": mve}


def _a_profile(triple: str, cpu: str, mattr: tuple[str, ...]) -> Config:
    architecture = tables.architecture(triple)
    if architecture is None:  # TVM would die here.
        raise refusal("unknown-architecture", *triples.unknown(triple), ("mtriple",))
    present = tables.features(architecture, cpu, mattr)
    return {
        # Going by the spelling, TVM says no for arm64.
        "feature.is_aarch64": triple.startswith("aarch64"),
        **{name: feature in present for name, feature in _A_PROFILE.items()},
    }
