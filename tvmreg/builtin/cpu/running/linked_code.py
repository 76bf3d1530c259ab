"""What a file needs beyond its target's instructions: by its attributes, and by its intrinsics."""

import re
from collections.abc import Mapping, Set
from typing import Any

from tvmreg import RunsOnContext
from tvmreg.builtin.cpu import riscv
from tvmreg.builtin.cpu.toolchains import compilers
from tvmreg.llvm import Cpu
from tvmreg.wording import series, show

# The values of Arm's build attributes, as in ARMBuildAttributes.h of LLVM.
_ARM_ATTRIBUTES = {
    "cpu_arch": {2: "v4t", 3: "v5t", 4: "v5te", 5: "v5te", 6: "v6", 7: "v6k", 8: "v6t2", 9: "v6k"}
    | {10: "v7", 13: "v7", 14: "v8", 15: "v8", 22: "v8"},
    "fp_arch": {2: "vfp2sp", 3: "vfp3d16sp d32", 4: "vfp3d16sp", 5: "vfp4d16sp d32"}
    | {6: "vfp4d16sp", 7: "fp-armv8d16sp d32", 8: "fp-armv8d16sp"},
    "advanced_simd_arch": dict.fromkeys((1, 2, 3, 4), "neon"),
}
# How the names of intrinsics start, with the feature that they need. The first that fits holds.
# None stands for those features that `Cpu.instructions` has.
_INTRINSICS = {
    r"aarch64\.(crypto\.aes|neon\.pmull64)|arm\.neon\.aes|x86\.aesni\.aes\w+$": "aes",
    r"(aarch64\.crypto|arm\.neon)\.sha(1|256)": "sha2",
    r"(aarch64|arm)\.crc32": "crc",
    r"aarch64\.neon\.sqrdml[as]h": "rdm",
    r"x86\.pclmulqdq$": "pclmul",
    r"x86\.sha(1|256)": "sha",
    r"(aarch64|arm)\.neon\.|arm\.mve\.|x86\.(s?sse|avx|fma|bmi|vcvtp|xop)": None,
    r"aarch64\.sve\.(?!aes|sm4|pmull|bdep|bext|bgrp|fmmla)": None,
    r"riscv\.v(?!aes|sha|sm[34]|clmul|ghsh|gmul)": None,
}


def compare(context: RunsOnContext, code: Cpu | None, device: Cpu) -> bool:
    """`code` is None for a file without a manifest. False if the answer is now no."""
    beyond = _stated(context, device) - (code.features if code else frozenset())
    if missing := sorted(beyond - device.features):
        names = series(missing, "and")
        if code:
            message = f"the linker added code for {names}, which the device lacks"
            context.no(message, hint="Link with zig, or with a toolchain for the device's CPU.")
        else:
            context.no(f"the file states {names}, which the device lacks")
    if code:
        _compare_intrinsics(context, code, compilers.features_of_the_chip(context.device, device))
    return not missing


def _stated(context: RunsOnContext, device: Cpu) -> set[str]:
    attributes: Mapping[str, Any] = context.needs.attributes or {}
    if device.architecture.family == "arm":
        words = (names.get(attributes.get(key, 0), "") for key, names in _ARM_ATTRIBUTES.items())
        return set(" ".join(words).split())
    if device.architecture.family != "riscv":
        return set()
    extensions = frozenset(riscv.extensions_in(str(attributes.get("arch", ""))))
    # These follow from c beside d or f, and LLVM's CPUs do not list them.
    implied = {"zcd", "zcf"} if extensions >= {"c", "f"} else {"zcd"}
    known = set(context.device.llvm.features("riscv")) - implied
    return known & device._replace(features=extensions).instructions


def _compare_intrinsics(context: RunsOnContext, code: Cpu, has: Set[str]) -> None:
    lacking: dict[str, str] = {}
    unjudged = []
    for name in map(str, context.needs.intrinsics or ()):
        pattern = next((p for p in _INTRINSICS if re.match(p, name.removeprefix("llvm."))), None)
        if pattern is None:
            unjudged.append(name)
        elif (feature := _INTRINSICS[pattern]) and feature not in has:
            lacking.setdefault(feature, name)
    for feature, name in lacking.items():
        message = f"a kernel calls {show(name)}, which needs {feature}, and the device lacks that"
        context.no(message, hint="Write that kernel without the intrinsic.")
    if unjudged and not code.features <= has:
        message = f"a kernel calls {show(unjudged[0])}, and whether the device has it is not known"
        context.unknown(message, hint="Build for the device's own CPU.")
