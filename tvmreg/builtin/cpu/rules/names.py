"""Rules on the names in mcpu and mattr, for any kind that hands them to LLVM."""

import re
from collections.abc import Collection, Iterator
from itertools import chain

from tvmreg import CheckContext, CheckDef, hookimpl
from tvmreg.builtin.cpu import riscv
from tvmreg.builtin.cpu.rules.conflicts import wrong_width
from tvmreg.llvm import STOCK
from tvmreg.wording import did_you_mean, only_match, series, show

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
    names = NameRules("llvm")
    yield CheckDef("cpu-with-features", names.cpu_with_features, kinds=["llvm"], options=["mcpu"])
    yield CheckDef("newer-cpu", riscv.newer_cpu, kinds=["llvm"], options=["mcpu"])
    yield from names.cpu_checks()
    yield from names.feature_checks()
    yield CheckDef("cpu-spelling", NameRules("c").cpu_spelling, kinds=["c"], options=["mcpu"])


class NameRules:
    """The rules for one kind. `triple` is for a kind that can have only one architecture."""

    def __init__(self, kind: str, triple: str = "") -> None:
        self._kind = kind
        self._triple = triple

    def cpu_checks(self) -> Iterator[CheckDef]:
        for name, check in ("cpu-spelling", self.cpu_spelling), ("unknown-cpu", self.unknown_cpu):
            yield CheckDef(name, check, kinds=[self._kind], options=["mcpu"])

    def feature_checks(self) -> Iterator[CheckDef]:
        checks = {
            "feature-spelling": self.feature_spelling,
            "unknown-feature": self.unknown_feature,
        }
        for name, check in checks.items():
            yield CheckDef(name, check, kinds=[self._kind], options=["mattr"])

    def _families(self, context: CheckContext) -> list[str]:
        """The triple's family. Without a triple, any; with an unknown one, none."""
        triple = context.llvm.triple(self._triple) if self._triple else context.triple
        if triple.architecture:
            return [triple.architecture.family]
        return [] if triple.text else context.llvm.families()

    def _has_cpu(self, context: CheckContext, cpu: str) -> bool:
        return any(cpu in context.llvm.cpus(family) for family in self._families(context))

    def _all_cpus(self, context: CheckContext) -> set[str]:
        return {cpu for family in self._families(context) for cpu in context.llvm.cpus(family)}

    def _all_features(self, context: CheckContext) -> set[str]:
        return set(chain.from_iterable(map(context.llvm.features, self._families(context))))

    def _for_family(self, context: CheckContext) -> str:
        families = self._families(context)
        return f" for {families[0]}" if len(families) == 1 else ""

    def cpu_spelling(self, context: CheckContext) -> None:
        """LLVM takes a CPU's name only as it spells it, and else builds for a generic CPU."""
        cpu = context.get("mcpu")
        if not cpu or self._has_cpu(context, cpu):
            return
        known = self._all_cpus(context)
        if meant := only_match(cpu, known) or only_match(self._kind + cpu, known):
            message = f"read {show(cpu)} as {show(meant)}"
            context.repair({"mcpu": meant}, message, hint=f"Write {show(meant)}.")

    def cpu_with_features(self, context: CheckContext) -> None:
        """LLVM does not read GCC's cpu+feature. Give the features in mattr."""
        written, llvm = context.get("mcpu", ""), context.llvm
        if "+" not in written or self._has_cpu(context, written):
            return
        name, *extensions = written.lower().split("+")
        cpu = only_match(name, self._all_cpus(context))
        if cpu is None:
            return
        families = [family for family in self._families(context) if cpu in llvm.cpus(family)]
        known = set(chain.from_iterable(map(llvm.features, families)))
        flags = []
        for extension in filter(None, extensions):
            own = f"+{extension}"
            if own in _TVM_FLAGS:
                flags += [own, _TVM_FLAGS[own]]
            elif own == "+fp16":  # To GCC it is arithmetic. To LLVM on 32-bit Arm, only conversion.
                flags.append("+fullfp16")
            else:
                flags.append(_flag_meant(own, known) or own)
        mattr = [*flags, *context.get("mattr", ())]
        message = f"read {show(written)} as the CPU {show(cpu)} with {show(flags)}"
        context.repair({"mcpu": cpu, "mattr": mattr}, message, hint="Give the features in mattr.")

    def unknown_cpu(self, context: CheckContext) -> None:
        """For a CPU that it lacks on the triple, LLVM builds generic code. Plugins can add CPUs."""
        cpu, llvm = context.get("mcpu"), context.llvm
        if cpu in ("", "generic") or self._has_cpu(context, cpu) or not self._families(context):
            return
        message = f"LLVM {llvm.version} knows no CPU {show(cpu)}{self._for_family(context)}"
        if cpu in riscv.NEWER_CPUS:
            hint = "TVM then builds for a generic CPU. Give its extensions in mattr."
            context.warning(message, path="mcpu", hint=hint)
            return
        if home := next((family for family in llvm.families() if cpu in llvm.cpus(family)), None):
            hint = f"It is a CPU for {home}. Change mtriple, or mcpu."
        else:
            spelt = re.sub("^zen[-_ ]?", "znver", cpu.lower())  # AMD's name, and LLVM's.
            hint = advice_on_architecture(cpu) or did_you_mean(spelt, self._fitting_cpus(context))
        context.error(message, path="mcpu", hint=hint)

    def _fitting_cpus(self, context: CheckContext) -> list[str]:
        """Less those of another word size, which would only be refused in turn."""
        triple = self._triple or context.get("mtriple", "")
        names = []
        for name in self._all_cpus(context):
            cpu = context.llvm.cpu(triple, name)
            if not cpu or not wrong_width(cpu.architecture, cpu.features):
                names.append(name)
        return names

    def _strange_flags(self, context: CheckContext) -> dict[int, str]:
        """By their index in mattr."""
        flags, families = context.get("mattr", ()), self._families(context)
        is_cortex_m = context.get("mcpu", "").startswith("cortex-m")
        strange = dict(enumerate(flags)) if families else {}
        for family in families:
            if strange:  # Else a further family's table need not be read.
                known = context.llvm.features(family)
                strange = {index: flag for index, flag in strange.items() if flag[1:] not in known}
        if is_cortex_m:
            return {i: flag for i, flag in strange.items() if _TVM_FLAGS.get(flag) not in flags}
        return strange

    def feature_spelling(self, context: CheckContext) -> None:
        """LLVM takes a feature's name only as it spells it, and else ignores it."""
        if not (strange := self._strange_flags(context)):
            return
        flags = [[flag] for flag in context.get("mattr")]
        spellings: dict[str, list[str]] = {}
        for name in self._all_features(context):
            spellings.setdefault(_bare(name), []).append(name)
        for index, flag in strange.items():
            if flag in _TVM_FLAGS and context.get("mcpu", "").startswith("cortex-m"):
                flags[index] = [flag, _TVM_FLAGS[flag]]
            elif len(meant := spellings.get(_bare(flag[1:]), [])) == 1:
                flags[index] = [flag[:1] + meant[0]]
            else:
                continue
            clean, mattr = ", ".join(map(show, flags[index])), list(chain.from_iterable(flags))
            message = f"read {show(flag)} as {clean}"
            context.repair({"mattr": mattr}, message, path=("mattr", index), hint=f"Write {clean}.")

    def unknown_feature(self, context: CheckContext) -> None:
        """LLVM ignores a feature that the architecture lacks. Plugins can add features."""
        for index, flag in self._strange_flags(context).items():
            message = f"LLVM knows no feature {show(flag)}{self._for_family(context)}"
            context.error(message, path=("mattr", index), hint=self._feature_hint(context, flag))

    def _feature_hint(self, context: CheckContext, flag: str) -> str:
        name, known, llvm = flag[1:], self._all_features(context), context.llvm
        if flag and (meant := _flag_meant(flag, known)):
            return f"LLVM spells it {show(meant)}."
        if advice := advice_on_architecture(name):
            return advice
        if (flag, self._families(context)) == ("+g", ["riscv"]):
            return _RISCV_G
        for family in llvm.families()[:4]:
            if name in llvm.features(family):
                return f"It is a feature of {family}. Change mtriple, or remove it."
        return did_you_mean(flag, (flag[:1] + feature for feature in known))


def _bare(name: str) -> str:
    return re.sub("[-_.]", "", name[:200].lower())


def _flag_meant(flag: str, known: Collection[str]) -> str | None:
    """LLVM's spelling of a flag, which may be another tool's."""
    sign, name = flag[0], flag[1:]
    if name not in known and name.startswith("no") and sign == "+":
        sign, name = "-", name[2:].lstrip("-")
    name = name if name in known else _ELSEWHERE.get(name, name)
    return sign + name if name in known else None


def advice_on_architecture(word: str) -> str:
    """For a value of GCC's -march that names no CPU. Empty for any other word."""
    if isa := riscv.read_isa(word):
        with_flags = f", and {show(isa.flags)} in mattr" if isa.flags else ""
        return f"That names an architecture. Give riscv{isa.bits} in mtriple{with_flags}."
    if level := re.fullmatch(r"arm(v[89](?:\.[1-9])?)-?a((?:\+[\w-]+)*)", word):
        known = STOCK.features("aarch64")
        extensions = [f"+{name}" for name in level[2].split("+") if name]
        flags = [f"+{level[1]}a", *(_flag_meant(flag, known) or flag for flag in extensions)]
        return f"That names an architecture. Give {series(map(show, flags), 'and')} in mattr."
    return ""
