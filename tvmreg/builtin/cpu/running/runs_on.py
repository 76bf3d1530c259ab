"""Whether a CPU's code runs on a device: its system, its instructions and its vector length."""

from collections.abc import Iterator, Set

from tvmreg import Needs, RunsOnContext, RunsOnDef, Target, hookimpl
from tvmreg.builtin import comparing
from tvmreg.builtin.cpu import vectors
from tvmreg.builtin.cpu.code.backend import cpu_under, needs_of
from tvmreg.builtin.cpu.running import linked_code
from tvmreg.llvm import Cpu, Llvm, Triple
from tvmreg.wording import series

_ARM_MODE = "Arm mode"
_SYSTEMS = {
    **dict.fromkeys(["darwin", "macosx"], "macos"),
    **dict.fromkeys(["win32", "mingw32"], "windows"),
}
_SAVE = "`tvmreg detect --save` records it."


@hookimpl
def tvmreg_runs_on() -> Iterator[RunsOnDef]:
    yield RunsOnDef("llvm", compare)


def compare(context: RunsOnContext) -> float | None:
    code, device = _cpu_of(context.target, context.needs), context.device.cpu
    needs = (needs_of(code, context.target) if code and context.target else Needs()) | context.needs
    if not needs.architecture:
        hint = "Set mtriple." if context.target else ""
        context.unknown("the code's architecture is not known", hint=hint)
    elif device is None:
        context.unknown("the device's CPU is not known", hint="Set its mtriple and mcpu.")
    elif _is_same_machine(context, needs, has := needs_of(device, context.device)):
        _compare_systems(context, needs, has)
        if code and context.target:
            _compare_instructions(context, code, device)
            linked_code.compare(context, code, device)
            vectors.compare(context, context.target, code, device)
            use = len(code.instructions) + (code.name == device.name) / 2
            has_usual_abi = needs.abi in (None, has.abi)
            is_doubtful = context.facts.get("kernel_only") and not has_usual_abi
            return comparing.as_last_resort(use) if is_doubtful else use
        if linked_code.compare(context, None, device):
            message = "the file has no manifest, so the instructions that it uses are not known"
            context.unknown(message, hint="Build it with `tvmreg build`.")
    return None


def _cpu_of(target: Target | None, needs: Needs) -> Cpu | None:
    """A manifest has the features as they were built, whatever plugins are here."""
    if target is None or needs.features is None:
        return target.cpu if target else None
    return cpu_under(target, needs.triple or "")._replace(features=frozenset(needs.features))


def _is_same_machine(context: RunsOnContext, needs: Needs, has: Needs) -> bool:
    forms = {"architecture": "{}", "bits": "{} bits", "byte_order": "{} endian"}
    one, other = (
        context.device.llvm.triple(s.architecture or "").architecture for s in (needs, has)
    )
    if one and other and (one.family, one.bits) == (other.family, other.bits):
        del forms["architecture"]  # LLVM has several names for one, such as ppc and powerpc.
    for key, form in forms.items():
        if needs.get(key) not in (None, has[key]):
            ours, theirs = form.format(needs[key]), form.format(has[key])
            context.no(f"the code is for {ours}, and the device is {theirs}")
            if context.facts.get("kernel_only") and (needs.bits, has.bits) == (32, 64):
                context.note("cpuinfo does not show a 32-bit system on a 64-bit kernel", hint=_SAVE)
            return False
    return True


def _system(needs: Needs, triple: Triple) -> str | None:
    """None if it is not stated."""
    if not needs.system:
        return triple.any_system or ("bare metal" if "-" in triple.text else None)
    system = _SYSTEMS.get(needs.system, needs.system)
    return f"{system} {triple.environment}" if triple.is_apple and triple.environment else system


def _compare_systems(context: RunsOnContext, needs: Needs, has: Needs) -> None:
    ours, theirs = (context.device.llvm.triple(side.triple or "") for side in (needs, has))
    own, other = _system(needs, ours), _system(has, theirs)
    if context.facts.get("kernel_only") and own in ("linux", "android"):
        _compare_with_a_kernel(context, needs, has)
    elif own is None or other is None:
        context.note(f"the {'device' if own else 'code'} does not state its system")
        _compare_abis(context, needs, has)
    elif own != other:
        context.no(f"the code is for {own}, and the device has {other}")
    elif needs.libc not in (None, has.libc):
        context.no(f"the code is linked for {needs['libc']}, and the device has {has['libc']}")
    else:
        _compare_abis(context, needs, has)
        _compare_glibc(context, needs)
        if ours.is_android:
            versions = ours.environment_version, theirs.environment_version
            comparing.versions(context, "Android's API level", *versions)
        elif ours.is_apple and "darwin" not in (ours.system, theirs.system):
            comparing.versions(context, own, ours.system_version, theirs.system_version)


def _compare_abis(context: RunsOnContext, needs: Needs, has: Needs) -> None:
    if needs.abi and has.abi and needs.abi != has.abi:
        context.no(f"the code has the float ABI {needs['abi']}, and the device {has['abi']}")


def _compare_with_a_kernel(context: RunsOnContext, needs: Needs, has: Needs) -> None:
    """Any C library and either ABI can lie on top of a kernel."""
    library = " ".join(filter(None, [needs.libc or "a C library", needs.glibc]))
    abi = f" with the float ABI {needs['abi']}" if needs.abi else ""
    if needs.system == "android":
        message = "it needs Android, which cpuinfo does not tell from Linux"
        context.unknown(message, hint="If the device has it, give the device as a target.")
    elif needs.libc not in (None, "glibc"):
        hint = f"Give the device as a target or a device file. {_SAVE}"
        context.unknown(f"it needs {library}, which cpuinfo does not show", hint=hint)
    else:
        context.note(f"it needs {library}{abi}, which cpuinfo does not show", hint=_SAVE)
    if str(has.architecture).startswith("riscv"):  # Its distributions all have the same.
        _compare_abis(context, needs, has)


def _compare_glibc(context: RunsOnContext, needs: Needs) -> None:
    if needs.libc == "glibc" and not context.needs:
        context.note("which glibc the code needs is known only once it is linked")
    has = context.facts.get("glibc")
    hint = f'Build it with link.glibc = "{has}".' if has else _SAVE
    comparing.versions(context, "glibc", needs.glibc, has, hint)


def _instructions(cpu: Cpu) -> set[str]:
    """With what LLVM's features leave unsaid, and without the vector length."""
    found = {name for name in cpu.instructions if not name.startswith("zvl")}
    if cpu.architecture.family == "arm" and not cpu.features & {"thumb-mode", "noarm"}:
        found.add(_ARM_MODE)
    if cpu.architecture.family == "riscv" and found >= {"c", "d"}:
        found.add("zcd")
    return found


def _compare_instructions(context: RunsOnContext, code: Cpu, device: Cpu) -> None:
    has = _instructions(device)
    if "noarm" not in device.features:
        has.add(_ARM_MODE)
    for side, cpu in {"code": code, "device": device}.items():
        if not cpu.is_known and not (cpu is code and context.needs):
            context.unknown(f"LLVM does not know the {side}'s CPU {cpu.name}")
            return
    if missing := _instructions(code) - has:
        names = topmost(context.device.llvm, device.architecture.family, missing)
        context.lacks(f"the code may use {series(names, 'and')}, which the device lacks")


def topmost(llvm: Llvm, family: str, features: Set[str]) -> list[str]:
    """Of many features, only those that no other one brings."""
    brought = {each for name in features for each in llvm.implied(family, name) - {name}}
    return sorted(features - brought if len(features) > 12 else features)
