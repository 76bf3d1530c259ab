"""Rules on mtriple."""

import re
from collections.abc import Iterator

from tvmreg.base.wording import show
from tvmreg.builtin.llvm import view
from tvmreg.catalog.defs.checks import CheckContext, CheckDef
from tvmreg.catalog.hookspecs import hookimpl
from tvmreg.llvm import tables, triples

# Backends that cannot build TVM's host code, and the kind to use for each.
_NO_CPU = {"nvptx": "nvptx", "amdgcn": "rocm", "r600": "opencl", "spirv": "vulkan", "bpf": "c"}


@hookimpl
def tvmreg_checks() -> Iterator[CheckDef]:
    yield CheckDef("unset-triple", _unset_triple, kinds=["llvm"])
    yield CheckDef("unknown-architecture", _unknown_architecture, kinds=["llvm"])
    yield CheckDef("odd-triple", _odd_triple, kinds=["llvm"])


def _unset_triple(context: CheckContext) -> None:
    """Without mtriple, TVM builds for whichever machine runs the build. Set mtriple."""
    if context.get("mtriple", "") not in view.UNSET:
        return
    cpu, flags = context.get("mcpu"), context.get("mattr", ())
    message = "not set, so TVM builds for the machine that it runs on"
    if cpu and cpu not in view.cpus(context, "x86"):
        hint = f"Set mtriple to the system that has the {show(cpu)}."
        context.warning(message, path="mtriple", hint=hint)
    elif foreign := [f for f in flags if f[1:] not in view.feature_names(context, "x86")]:
        hint = f"Set mtriple to the system that has {show(foreign[0])}."
        context.warning(message, path="mtriple", hint=hint)
    else:
        context.note(message, path="mtriple")


def _unknown_architecture(context: CheckContext) -> None:
    """A triple starts with an architecture by LLVM's name for it. With any other, TVM dies."""
    triple = context.get("mtriple", "")
    arch = tables.architecture(triple)
    if arch is None and triple not in view.UNSET:
        message, hint = triples.unknown(triple)
        context.error(message, path="mtriple", hint=hint)
    elif arch and arch.family in _NO_CPU:
        hint = f"Use the kind {show(_NO_CPU[arch.family])}."
        context.error(f"the kind llvm cannot build for {arch.base}", path="mtriple", hint=hint)


def _odd_triple(context: CheckContext) -> None:
    """LLVM passes over a word of a triple that is misspelt or out of place, and builds for less."""
    text = context.get("mtriple", "")
    arch, triple = tables.architecture(text), triples.parse(text)
    if arch is None:
        return
    words = text.split("-")
    if text in triples.ANDROID_ABIS:
        context.warning("this names no system", path="mtriple", hint=triples.advice(text))
    elif arch.version and arch.version not in tables.arm_versions():
        message = f"LLVM knows no Arm version {show(arch.version)}, and builds for the oldest"
        context.warning(message, path="mtriple", hint=triples.advice(text))
    elif triple.strange:
        meant = triples.word_meant(word := triple.strange[0])
        mended = "-".join(meant or w if w == word else w for w in words)
        hint = f"Did you mean {show(mended)}?" if meant else ""
        context.warning(f"LLVM does not know the word {show(word)}", path="mtriple", hint=hint)
    elif "eabi" in triple.environment and triple.system == "linux" and arch.family == "aarch64":
        message = f"{triple.environment} is a system of 32-bit Arm, but this builds 64-bit code"
        hint = f"Write {show(re.sub('eabi[a-z0-9]*', '', text).rstrip('-'))}, or start with armv7a."
        context.warning(message, path="mtriple", hint=hint)
    elif triple.system in (*triples.APPLE, *triples.WINDOWS):
        rest = words[triple.system_index :]
        if triple.system in ("mingw32", "cygwin"):
            rest = ["windows", "gnu" if triple.system == "mingw32" else "cygnus"]
        if words[2:] != rest:
            mended = "-".join(
                [words[0], "apple" if triple.system in triples.APPLE else "pc", *rest]
            )
            message = f"as it stands here LLVM overlooks {triple.system}, and writes ELF files"
            context.warning(message, path="mtriple", hint=f"Write {show(mended)}.")
