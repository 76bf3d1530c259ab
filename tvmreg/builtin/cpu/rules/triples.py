"""Rules on mtriple."""

import re
from collections.abc import Iterator

from tvmreg import CheckContext, CheckDef, hookimpl
from tvmreg.builtin.cpu import riscv
from tvmreg.llvm import Architecture, Llvm, Triple
from tvmreg.wording import nearest, show

# Backends that cannot build TVM's host code, and the kind to use for each.
_NO_CPU = {
    "nvptx": "nvptx",
    "amdgcn": "rocm",
    "r600": "opencl",
    "spirv": "vulkan",
    "bpf": "c",
    "xcore": "c",
}
# The triples that Android's NDK uses for its ABI names.
_ANDROID_ABIS = {
    "armeabi": "armv7a-linux-androideabi",
    "armeabi-v7a": "armv7a-linux-androideabi",
    "arm64-v8a": "aarch64-linux-android",
    "x86": "i686-linux-android",
}
_OTHER_NAMES = {
    "x64": "x86_64",
    "x86": "i686",
    "armhf": "armv7a",
    "armel": "arm",
    "rv64": "riscv64",
}
# Environments with another word size or calling convention than their architecture's own.
_OWN_ABI = ("x32", "ilp32", "abin32", "sf", "f32")


@hookimpl
def tvmreg_checks() -> Iterator[CheckDef]:
    yield CheckDef("unset-triple", _unset_triple, kinds=["llvm"])
    for name, check in {
        "unknown-architecture": _unknown_architecture,
        "short-triple": _short_triple,
        "odd-triple": _odd_triple,
        "impossible-triple": _impossible_triple,
    }.items():
        yield CheckDef(name, check, kinds=["llvm"], options=["mtriple"])


def _unset_triple(context: CheckContext) -> None:
    """Without mtriple, TVM builds for whichever machine runs the build. Set mtriple."""
    if context.triple.text:
        return
    cpu, llvm = context.get("mcpu"), context.llvm
    foreign = [cpu] if cpu and cpu not in llvm.cpus("x86") else []
    foreign += [flag for flag in context.get("mattr", ()) if flag[1:] not in llvm.features("x86")]
    foreign += filter(None, [context.get("mabi")])
    message = "not set, so TVM builds for the machine that it runs on"
    if foreign:
        hint = f"Set mtriple to the system that has {show(foreign[0])}."
        context.warning(message, path="mtriple", hint=hint)
    else:
        context.note(message, path="mtriple")


def _unknown_architecture(context: CheckContext) -> None:
    """A triple starts with an architecture by LLVM's name for it. With any other, TVM dies."""
    triple = context.triple
    arch = triple.architecture
    if arch is None and triple.text:
        message, hint = unknown_architecture(context.llvm, triple.text)
        context.error(message, path="mtriple", hint=hint)
    elif arch and arch.family in _NO_CPU:
        hint = f"Use the kind {show(_NO_CPU[arch.family])}."
        context.error(f"the kind llvm cannot build for {arch.base}", path="mtriple", hint=hint)


def unknown_architecture(llvm: Llvm, text: str) -> tuple[str, str]:
    """The message and the hint for a triple whose architecture LLVM lacks."""
    return f"LLVM knows no architecture {show(text.partition('-')[0])}", _advice(llvm, text)


def _advice(llvm: Llvm, text: str) -> str:
    """For a triple whose architecture LLVM lacks or reads only in part."""
    if text in _ANDROID_ABIS:
        return f"That is Android's name for an ABI. Write {show(_ANDROID_ABIS[text])}."
    word, dash, rest = re.sub("^x86-64", "x86_64", text).partition("-")
    if isa := riscv.read_isa(word):
        with_flags = f", with {show(isa.flags)} in mattr" if isa.flags else ""
        return f"Write {show(f'riscv{isa.bits}{dash}{rest}')}{with_flags}."
    if word.endswith("neon"):
        plain = f"{word.removesuffix('neon')}a{dash}{rest}"
        return f'Write {show(plain)}, with "+neon" in mattr.'
    if word == "armhf":  # Debian's name says how floats are passed, and the triple must too.
        rest = re.sub("(gnu|musl|uclibc)(eabi)?$", r"\1eabihf", rest)
    near = [_OTHER_NAMES[word]] if word in _OTHER_NAMES else nearest(word, llvm.architectures())
    if not near:
        return 'A triple looks like "aarch64-linux-gnu" or "x86_64-pc-windows-msvc".'
    return f"Did you mean {show(near[0] + dash + rest)}?"


def _short_triple(context: CheckContext) -> None:
    """LLVM reads a triple's words by position, so without a vendor it overlooks the system.

    Where that changes the calling convention, tvmreg puts the words in their places.
    """
    triple = context.triple
    arch = triple.architecture
    if not arch or triple.unknown_words or triple.is_apple or triple.is_windows:
        return
    if not _is_in_order(triple) and (harm := _harm_of_overlooking(triple, arch)):
        overlooked = triple.environment or triple.system
        message = f"read as {show(triple.ordered)}, or LLVM would overlook {overlooked} and {harm}"
        context.repair({"mtriple": triple.ordered}, message, note=True)


def _is_in_order(triple: Triple) -> bool:
    """Whether the system is the third word and the environment the fourth."""
    words = [*triple.text.split("-"), "", "", ""]
    return words[2].startswith(triple.system) and words[3].startswith(triple.environment)


def _harm_of_overlooking(triple: Triple, arch: Architecture) -> str:
    """Each case was found by comparing TVM's code for both spellings. Empty for no harm."""
    system, environment = triple.system, triple.environment
    if environment.endswith(_OWN_ABI):
        return "use another ABI"
    if arch.family == "arm" and is_eabi(triple):
        return "call the wrong helper functions"
    if arch.family == "aarch64" and (
        triple.is_android or environment == "ohos" or system == "fuchsia"
    ):
        return "use the register x18, which that system reserves"
    if (arch.family, arch.bits) == ("x86", 32) and system in ("linux", "kfreebsd"):
        return "misalign the stack"
    if arch.family == "powerpc" and not arch.base.endswith("64le"):
        return "use another ABI" if environment == "musl" or system.endswith("bsd") else ""
    return ""


def is_eabi(triple: Triple) -> bool:
    """Whether LLVM calls the helper functions of Arm's EABI here. It does not know uClibc."""
    environment = triple.environment
    is_named = environment.startswith(("eabi", "gnueabi", "musleabi"))
    return is_named or triple.is_android or environment == "ohos"


def _odd_triple(context: CheckContext) -> None:
    """LLVM passes over a word of a triple that is misspelt or out of place, and builds for less."""
    triple, llvm = context.triple, context.llvm
    text, arch = triple.text, triple.architecture
    if arch is None:
        return
    if text in _ANDROID_ABIS:
        message, hint = "this names no system", _advice(llvm, text)
    elif arch.version and arch.version not in llvm.arm_versions():
        message = f"LLVM knows no Arm version {show(arch.version)}, and builds for the oldest"
        hint = _advice(llvm, text)
    elif triple.unknown_words:
        word = triple.unknown_words[0]
        message, hint = f"LLVM does not know the word {show(word)}", ""
        if near := nearest(word, llvm.system_words()):
            mended = "-".join(near[0] if each == word else each for each in text.split("-"))
            hint = f"Did you mean {show(_for_its_vendor(llvm.triple(mended)))}?"
    elif "eabi" in triple.environment and triple.system == "linux" and arch.family == "aarch64":
        message = f"{triple.environment} is a system of 32-bit Arm, but this builds 64-bit code"
        hint = f"Write {show(re.sub('eabi[a-z0-9]*', '', text).rstrip('-'))}, or start with armv7a."
    elif (mended := _for_its_vendor(triple)) != text:
        message = f"as it stands here LLVM overlooks {triple.system}, and writes ELF files"
        hint = f"Write {show(mended)}."
    else:
        return
    context.warning(message, path="mtriple", hint=hint)


def _for_its_vendor(triple: Triple) -> str:
    """A spelling in which LLVM sees Apple's or Microsoft's system. Any other triple stays."""
    first, _, *rest = triple.ordered.split("-")
    if triple.system in ("mingw32", "cygwin"):
        return f"{first}-pc-windows-{'gnu' if triple.system == 'mingw32' else 'cygnus'}"
    if (triple.is_apple or triple.is_windows) and not _is_in_order(triple):
        return "-".join([first, "apple" if triple.is_apple else "pc", *rest])
    return triple.text


def _impossible_triple(context: CheckContext) -> None:
    """LLVM writes the object files of Windows, Apple and IBM only for their own architectures."""
    triple = context.triple
    arch = triple.architecture
    if arch is None or _can_be_written(triple, arch):
        return
    first, _, rest = triple.text.partition("-")
    if triple.is_windows and arch.base == "arm" and not triple.object_format:
        thumb = f"thumb{arch.version or 'v7a'}-{rest}"
        hint = f"Windows runs only Arm's Thumb instructions. Write {show(thumb)}."
    else:
        hint = 'Change the architecture or the system, or use the kind "c".'
    context.error(f"LLVM cannot write {first} code for {show(rest)}", path="mtriple", hint=hint)


def _can_be_written(triple: Triple, arch: Architecture) -> bool:
    """Found by compiling with real TVM. What it writes for a system that cannot exist is no use."""
    object_format, is_wide = triple.object_format, arch.bits == 64
    if arch.family == "wasm" or object_format == "wasm":
        return arch.family == "wasm" and object_format in ("", "wasm")
    if triple.is_windows:
        is_thumb = arch.base == "thumb" and object_format != "elf"
        return arch.family == "x86" or is_thumb or (arch.family == "aarch64" and is_wide)
    if triple.system == "uefi":
        return arch.family in ("x86", "aarch64") and is_wide
    if triple.is_apple or object_format == "macho":
        return arch.family in ("x86", "aarch64", "arm")
    if triple.system == "aix":
        return arch.family == "powerpc"
    return triple.system != "zos" and object_format not in ("coff", "xcoff")
