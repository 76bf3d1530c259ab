"""Rules on mcpu and mattr."""

import re
from collections.abc import Collection, Iterator
from itertools import chain

from tvmreg.base.wording import did_you_mean, only_match, show
from tvmreg.builtin.llvm import view
from tvmreg.catalog.defs.checks import CheckContext, CheckDef
from tvmreg.catalog.hookspecs import hookimpl
from tvmreg.llvm import conflicts, riscv, tables

# TVM's own tags name these, though its LLVM lacks them.
_NEWER_CPUS = ("spacemit-x100",)

# TVM reads these from mattr on a Cortex-M. LLVM needs the other spelling beside them.
_TVM_FLAGS = {"+nodsp": "-dsp", "+nomve": "-mve"}

_RISCV_G = 'Write out what it stands for: "+m", "+a", "+f", "+d", "+zicsr" and "+zifencei".'

# Other tools' names for features: GCC's extensions, and the flags of Linux's /proc/cpuinfo.
_ELSEWHERE = {
    "asimd": "neon",
    "asimddp": "dotprod",
    "asimdhp": "fullfp16",
    "fp": "fp-armv8",
    "fp16": "fullfp16",
    "memtag": "mte",
    "profile": "spe",
    "rdma": "rdm",
    "rng": "rand",
    "simd": "neon",
}


@hookimpl
def tvmreg_checks() -> Iterator[CheckDef]:
    yield CheckDef("cpu-spelling", _cpu_spelling, kinds=["llvm", "c", "hexagon"], options=["mcpu"])
    yield CheckDef("cpu-with-features", _cpu_with_features, kinds=["llvm"], options=["mcpu"])
    yield CheckDef(
        "feature-spelling", _feature_spelling, kinds=["llvm", "hexagon", "rocm"], options=["mattr"]
    )
    yield CheckDef("unknown-cpu", _unknown_cpu, kinds=["llvm", "hexagon"], options=["mcpu"])
    yield CheckDef(
        "unknown-feature", _unknown_feature, kinds=["llvm", "hexagon", "rocm"], options=["mattr"]
    )
    yield CheckDef("word-size", _word_size, kinds=["llvm"])
    yield CheckDef("feature-conflict", _feature_conflict, kinds=["llvm"])


def _families(context: CheckContext) -> list[str]:
    """The triple's family. Without a triple, any; with an unknown one, none."""
    if arch := view.architecture(context):
        return [arch.family]
    return tables.families() if context.get("mtriple", "") in view.UNSET else []


def _families_with(context: CheckContext, cpu: str) -> Iterator[str]:
    return (family for family in _families(context) if cpu in view.cpus(context, family))


def _all_cpus(context: CheckContext) -> set[str]:
    return {cpu for family in _families(context) for cpu in view.cpus(context, family)}


def _cpu_spelling(context: CheckContext) -> None:
    """LLVM takes a CPU's name only as it spells it, and else builds for a generic CPU."""
    cpu = context.get("mcpu")
    if not cpu or any(_families_with(context, cpu)):
        return
    known = _all_cpus(context)
    if meant := only_match(cpu, known) or only_match(context.target.kind.name + cpu, known):
        context.repair(
            {"mcpu": meant}, f"read {show(cpu)} as {show(meant)}", hint=f"Write {show(meant)}."
        )


def _cpu_with_features(context: CheckContext) -> None:
    """LLVM does not read GCC's cpu+feature. Give the features in mattr."""
    written = context.get("mcpu", "")
    if "+" not in written or any(_families_with(context, written)):
        return
    name, *extensions = written.lower().split("+")
    cpu = only_match(name, _all_cpus(context))
    if cpu is None:
        return
    known = {
        f for family in _families_with(context, cpu) for f in view.feature_names(context, family)
    }
    flags = []
    for extension in filter(None, extensions):
        if (own := f"+{extension}") in _TVM_FLAGS:
            flags += [own, _TVM_FLAGS[own]]
        else:
            # To GCC, fp16 is arithmetic. To LLVM on 32-bit Arm, it is only conversion.
            flags.append("+fullfp16" if own == "+fp16" else _flag_meant(own, known) or own)
    mattr = [*flags, *context.get("mattr", ())]
    message = f"read {show(written)} as the CPU {show(cpu)} with {show(flags)}"
    context.repair({"mcpu": cpu, "mattr": mattr}, message, hint="Give the features in mattr.")


def _flag_meant(flag: str, known: Collection[str]) -> str | None:
    """LLVM's spelling of a flag, which may be another tool's."""
    sign, name = flag[0], flag[1:]
    if name not in known and name.startswith("no") and sign == "+":
        sign, name = "-", name[2:].lstrip("-")
    name = name if name in known else _ELSEWHERE.get(name, name)
    return sign + name if name in known else None


def _strange_flags(context: CheckContext) -> dict[int, str]:
    flags, cpu = context.get("mattr", ()), context.get("mcpu", "")
    families = _families(context) if flags else []
    return {
        index: flag
        for index, flag in enumerate(flags)
        if families
        and not any(flag[1:] in view.feature_names(context, family) for family in families)
        and not (cpu.startswith("cortex-m") and _TVM_FLAGS.get(flag) in flags)
    }


def _all_features(context: CheckContext) -> set[str]:
    return {f for family in _families(context) for f in view.feature_names(context, family)}


def _feature_spelling(context: CheckContext) -> None:
    """LLVM takes a feature's name only as it spells it, and else ignores it."""

    def bare(name: str) -> str:
        return re.sub("[-_.]", "", name[:200].lower())

    if not (strange := _strange_flags(context)):
        return
    flags = [[flag] for flag in context.get("mattr")]
    spellings: dict[str, list[str]] = {}
    for name in _all_features(context):
        spellings.setdefault(bare(name), []).append(name)
    for index, flag in strange.items():
        if flag in _TVM_FLAGS and context.get("mcpu", "").startswith("cortex-m"):
            flags[index] = [flag, _TVM_FLAGS[flag]]
        elif len(meant := spellings.get(bare(flag[1:]), [])) == 1:
            flags[index] = [flag[:1] + meant[0]]
        else:
            continue
        clean, mattr = ", ".join(map(show, flags[index])), list(chain.from_iterable(flags))
        message = f"read {show(flag)} as {clean}"
        context.repair({"mattr": mattr}, message, path=f"mattr[{index}]", hint=f"Write {clean}.")


def _isa_hint(word: str) -> str:
    if isa := riscv.flags_of(word):
        features = f", and {show(isa[1])} in mattr" if isa[1] else ""
        return f"That names an architecture. Give riscv{isa[0]} in mtriple{features}."
    if level := re.match(r"arm(v[89](?:\.[1-9])?)-?a", word):
        return f'That names an architecture. Give "+{level[1]}a" in mattr.'
    return ""


def _unknown_cpu(context: CheckContext) -> None:
    """For a CPU that it lacks on the triple, LLVM builds generic code. Plugins can add CPUs."""
    cpu, families = context.get("mcpu"), _families(context)
    if cpu in (None, "", "generic") or not families or any(_families_with(context, cpu)):
        return
    where = f" for {families[0]}" if len(families) == 1 else ""
    message = f"LLVM {tables.index()['llvm']} knows no CPU {show(cpu)}{where}"
    if cpu in _NEWER_CPUS:
        hint = "TVM then builds for a generic CPU. Give its extensions in mattr."
        context.warning(message, path="mcpu", hint=hint)
        return
    home = next((family for family in tables.families() if cpu in view.cpus(context, family)), None)
    hint = f"It is a CPU for {home}. Change mtriple, or mcpu." if home else _isa_hint(cpu)
    spelt = re.sub("^zen[-_ ]?", "znver", cpu.lower())  # AMD's name, and LLVM's.
    context.error(message, path="mcpu", hint=hint or did_you_mean(spelt, _all_cpus(context)))


def _unknown_feature(context: CheckContext) -> None:
    """LLVM ignores a feature that the architecture lacks. Plugins can add features."""
    for index, flag in _strange_flags(context).items():
        name, known, families = flag[1:], _all_features(context), _families(context)
        meant = _flag_meant(flag, known) if flag else None
        homes = (f for f in tables.families()[:4] if name in view.feature_names(context, f))
        hint = (
            (meant and f"LLVM spells it {show(meant)}.")
            or _isa_hint(name)
            or (_RISCV_G if (flag, families) == ("+g", ["riscv"]) else "")
            or next(
                (f"It is a feature of {home}. Change mtriple, or remove it." for home in homes), ""
            )
            or did_you_mean(flag, (flag[:1] + feature for feature in known))
        )
        where = f" for {families[0]}" if len(families) == 1 else ""
        context.error(
            f"LLVM knows no feature {show(flag)}{where}", path=f"mattr[{index}]", hint=hint
        )


def _word_size(context: CheckContext) -> None:
    """The CPU and its features must have the triple's word size, or LLVM ends the process."""
    arch, on = view.architecture(context), view.features(context)
    if not arch or on is None or not (wrong := conflicts.width_conflict(arch, on)):
        return
    by_cpu = conflicts.width_conflict(arch, view.features(context, with_mattr=False) or on)
    other = tables.other_width(arch)
    subject = show(context.get("mcpu")) if by_cpu else "with these features the CPU"
    hint = f"Use a triple that starts with {other}, or a {arch.bits}-bit CPU." if by_cpu else ""
    message = f"{subject} {by_cpu or wrong}, but the triple is {arch.bits}-bit"
    context.error(message, path="mcpu" if by_cpu else "mattr", hint=hint)


def _feature_conflict(context: CheckContext) -> None:
    """On some sets of features LLVM ends the process. Remove one of the features."""
    arch, on = view.architecture(context), view.features(context)
    for conflict in conflicts.conflicts(arch, on) if arch and on is not None else ():
        context.error(conflict, path="mattr" if context.get("mattr") else "mcpu")
