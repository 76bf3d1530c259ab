"""How a CPU's code is shipped: what it needs, its helpers, and whether it can be linked here."""

from collections.abc import Iterator

from tvmreg import BackendDef, Needs, Plan, Target, hookimpl
from tvmreg.builtin.cpu import riscv
from tvmreg.builtin.cpu.code import arm_helpers, float16
from tvmreg.llvm import Cpu

# The ends of the names of big-endian architectures.
_BIG_ENDIAN = (
    "eb",
    "be",
    "powerpc",
    "powerpc64",
    "ppc",
    "ppc64",
    "s390x",
    "systemz",
    "mips",
    "mips64",
    "sparc",
    "sparcv9",
    "sparc64",
)
_FFI_PACKAGE_SINCE = 22
_MACOS = ("darwin", "macos", "macosx")


@hookimpl
def tvmreg_backends() -> Iterator[BackendDef]:
    yield BackendDef("llvm", _plan)
    yield BackendDef("c", _plan_sources)


def _plan_sources(target: Target) -> Plan:
    headers = "that `tvm-ffi-config --cxxflags` names"
    if target.release < _FFI_PACKAGE_SINCE:
        headers = "of TVM and DLPack"
    return Plan(finish=f"Compile its C files as C++, with the headers {headers}.")


def _plan(target: Target) -> Plan:
    cpu = settled_cpu(target)
    helpers = float16.helpers_for(cpu) + arm_helpers.helpers_for(cpu)
    return Plan(needs_of(cpu, target), {}, cpu.triple.text, helpers, _finish(cpu))


def settled_cpu(target: Target) -> Cpu:
    """Without mtriple, code is for this machine."""
    triple = target.llvm.triple(target.attrs.get("mtriple", "")).text
    return cpu_under(target, triple or _this_machine())


def cpu_under(target: Target, triple: str) -> Cpu:
    """The target's CPU under a triple that is settled, even where mtriple is not set."""
    cpu = target.llvm.cpu(triple, target.attrs.get("mcpu", ""), target.attrs.get("mattr", ()))
    if cpu is None:
        raise ValueError(f"LLVM has no backend for {triple}")
    return cpu


def _this_machine() -> str:
    from tvmreg.builtin.cpu.detecting import detector

    return detector.triple()


def needs_of(cpu: Cpu, target: Target) -> Needs:
    """What the code needs of a device. Linking adds the version of glibc."""
    arch, triple = cpu.architecture, cpu.triple
    names = {"x86": "x86_64" if arch.bits == 64 else "i386", "riscv": f"riscv{arch.bits}"}
    names |= {"aarch64": "aarch64", "arm": "arm"}
    abi = target.attrs.get("mabi")
    if arch.family == "arm":
        abi = target.attrs.get("mfloat-abi", "hard" if "eabihf" in triple.environment else "soft")
    elif arch.family == "riscv":
        abi = abi or riscv.default_abi(arch.bits, cpu.features)
    stated = {
        "architecture": names.get(arch.family, arch.base),
        "bits": 32 if triple.environment.endswith(("x32", "ilp32")) else arch.bits,
        "byte_order": "big" if arch.base.endswith(_BIG_ENDIAN) else "little",
        "abi": abi,
        "system": "android" if triple.is_android else triple.any_system or None,
        "libc": libc_of(cpu),
        "triple": triple.text,
        "cpu": cpu.name or None,
        "features": sorted(cpu.features),
    }
    return Needs(stated)


def libc_of(cpu: Cpu) -> str | None:
    """A triple for Linux that names no library is taken to mean glibc."""
    triple = cpu.triple
    if triple.is_android:
        return "bionic"
    if triple.system != "linux" or triple.environment == "ohos":
        return None
    return next((name for name in ("musl", "uclibc") if name in triple.environment), "glibc")


def _finish(cpu: Cpu) -> str:
    """Empty where a shared library can be linked on any machine."""
    triple = cpu.triple
    if cpu.architecture.family == "wasm":
        return (
            "Link its objects with Emscripten and TVM's wasm_runtime.bc, as tvm.contrib.tvmjs does."
        )
    if triple.is_apple and triple.system not in _MACOS:
        return "Add its objects to your app in Xcode, beside TVM's runtime."
    if triple.any_system != triple.system:
        return f"Link its objects with the compiler of {triple.any_system}, beside TVM's runtime."
    if not triple.system and not triple.is_android:
        return "Link its objects into your firmware, beside TVM's runtime."
    return ""
