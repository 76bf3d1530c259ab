"""The targets of tilelang 0.1.16, a fork of TVM. Paths in comments are those of its wheel."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from tvmreg import (
    CheckContext,
    CheckDef,
    DeviceType,
    Finding,
    HintDef,
    Registry,
    Target,
    TargetKindDef,
    ToolchainDef,
    hookimpl,
)
from tvmreg.wording import series, show

# The key by which tilelang chooses CuTe DSL for a cuda target.
_CUTEDSL = "cutedsl"
_SM = r"sm_([0-9]{2,3})([a-z]?)"
# The modes that ROCm writes after a GPU's name, as in gfx90a:xnack-.
_MODES = ("sramecc", "xnack")
# The Ascend 950, for which the backend is written (ascend/README.md).
_NPU = "dav-3510"
# With 8 bits or with 256, a loop over float32 fails in the code generator.
_VECTOR_BITS = (32, 64, 128)


@hookimpl
def tvmreg_target_kinds() -> Iterator[TargetKindDef]:
    yield TargetKindDef("cuda").def_option(
        "code",
        list[str],
        pattern=f"^{_SM}$",
        validator=_refuse_empty,
        doc="For tilelang: the architectures whose machine code nvcc makes, in place of arch's.",
    )
    yield (
        TargetKindDef("cutedsl", like="cuda", doc="NVIDIA GPUs, through tilelang and CuTe DSL.")
        .set_default_keys(["cuda", "gpu", _CUTEDSL])
        .set_canonicalizer(_with_cutedsl_key)
    )
    hip = TargetKindDef("hip", like="rocm", doc="AMD GPUs, through tilelang and HIP C++.")
    yield hip.set_default_keys(["hip", "gpu"])
    yield (
        TargetKindDef("ascend", doc="Huawei's Ascend NPUs, through tilelang.")
        .set_default_device_type(DeviceType.EXT_DEV)
        .set_default_keys(["ascend"])
        .def_option(
            "arch",
            str,
            respell=_respell_npu,
            doc=f'The NPU\'s architecture. Unset, it is ASCEND_NPU_ARCH, or else "{_NPU}".',
        )
        .def_option("mcpu", str, respell=_respell_npu, doc="Stands for arch, where that is unset.")
        .def_option("max_vector_bits", int, 64, minimum=1, doc="The widest vector load or store.")
        .def_option("launch_grid_only", bool, True, doc="A launch gives cores, and no threads.")
        .def_option("supports_kernel_status_return", bool, False, doc="Kernels return a status.")
        .def_option("supports_vector_predicate", bool, True, doc="Conditions may differ by lane.")
    )


def _refuse_empty(code: list[str]) -> None:
    if not code:
        raise ValueError("tilelang refuses an empty code; name an architecture, or remove it")


def _with_cutedsl_key(config: dict[str, Any]) -> dict[str, Any]:
    if "keys" not in config or _CUTEDSL in config["keys"]:
        return config
    return {**config, "keys": [*config["keys"], _CUTEDSL]}


def _respell_npu(arch: object) -> str | None:
    """`dav-3510` for DAV_3510, dav3510 and 3510."""
    found = re.fullmatch(r"(?:dav[-_ ]?)?([0-9]{4})", str(arch).strip().lower())
    return f"dav-{found[1]}" if found else None


@hookimpl
def tvmreg_hints() -> Iterator[HintDef]:
    yield HintDef("asc", 'Write "ascend".')
    yield HintDef("pto", 'It is the kind "ascend" with the keys ["pto", "ascend"].')
    yield HintDef("code", _advice_on_code, kind="cuda")


def _advice_on_code(written: object) -> str:
    if "compute_" in str(written):
        return 'tilelang embeds no PTX. Name machine code, as in ["sm_100a", "sm_103a"].'
    return 'Write a list such as ["sm_100a", "sm_103a"].'


@hookimpl
def tvmreg_checks() -> Iterator[CheckDef]:
    yield CheckDef("unknown-cuda-code", _unknown_code, kinds=["cuda"], options=["code"])
    yield CheckDef("unfit-cuda-code", _unfit_code, kinds=["cuda"], options=["code"])
    yield CheckDef("cutedsl-code", _cutedsl_code, kinds=["cuda"], options=["code"])
    yield CheckDef("hip-warp-size", _hip_warp_size, kinds=["hip"], options=["mcpu"])
    yield CheckDef("hip-mattr", _hip_mattr, kinds=["hip"], options=["mattr"])
    yield CheckDef("ascend-arch", _ascend_arch, kinds=["ascend"], options=["arch", "mcpu"])
    yield CheckDef("ascend-ability", _ascend_ability, kinds=["ascend"])


@cache
def _stock() -> Registry:
    return Registry(plugins=[])


def _objection_to_arch(name: str) -> Finding | None:
    """What tvmreg's own table of NVIDIA's architectures has against a name."""
    for finding in _stock().check({"kind": "cuda", "arch": name}):
        if finding.code == "unknown-cuda-arch":
            return finding
    return None


def _unknown_code(context: CheckContext) -> None:
    """Each item of code must be an architecture that NVIDIA has made."""
    for index, name in enumerate(context.get("code")):
        if finding := _objection_to_arch(name):
            say = context.error if finding.severity == "error" else context.warning
            say(finding.message, path=("code", index), hint=finding.hint)


def _family(number: int) -> int:
    """sm_101 is the name that sm_110 had before CUDA 13."""
    return 11 if number == 101 else number // 10


def _misfit(arch: str, code: str) -> str | None:
    """Why nvcc cannot make this machine code from the PTX of arch."""
    source, made = re.fullmatch(_SM, arch), re.fullmatch(_SM, code)
    if not source or not made:
        return None
    if int(made[1]) < int(source[1]):
        return f"{code} is older"
    if source[2] == "a" and code != arch:
        return 'an "a" variant gives only its own machine code'
    if "f" in (source[2], made[2]) and _family(int(source[1])) != _family(int(made[1])):
        return 'an "f" variant stays within its family'
    return None


def _unfit_code(context: CheckContext) -> None:
    """nvcc makes each item of code from the PTX of arch, and makes no other machine code."""
    arch, code = context.get("arch"), context.get("code")
    if not arch or _CUTEDSL in context.target.keys:
        return
    for index, name in enumerate(code):
        if cause := _misfit(arch, name):
            message = f"nvcc cannot make {name} from {arch}: {cause}"
            context.error(message, path=("code", index), hint="Change arch, or remove this item.")
    own = arch.rstrip("af")
    if own not in (name.rstrip("af") for name in code) and not context.reported("unfit-cuda-code"):
        hint = f"If it must run there too, add {show(arch)}."
        context.note(f"there is no machine code for {own} itself", path="code", hint=hint)


def _cutedsl_code(context: CheckContext) -> None:
    """CuTe DSL compiles for arch alone (jit/adapter/cutedsl/wrapper.py)."""
    if _CUTEDSL in context.target.keys:
        hint = "Make one build for each architecture."
        context.repair({"code": None}, "CuTe DSL ignores code, and builds for arch", hint=hint)


def _hip_warp_size(context: CheckContext) -> None:
    """tilelang takes the size of a wavefront from mcpu, whatever else the target says."""
    gpu = context.get("mcpu")
    if re.fullmatch("gfx[678][0-9a-f]{2}", gpu):
        # TargetRocmGetWarpSize, in src/rocm/target_utils.cc
        message = f"tilelang's reductions take 32 threads for a wavefront, and {gpu} has 64"
        context.warning(message, path="mcpu")
    if not gpu.startswith(("gfx9", "gfx10", "gfx11", "gfx12")):
        return
    size, other = (64, 32) if gpu.startswith("gfx9") else (32, 64)
    message = f"tilelang always builds {gpu} for {size} threads"
    flag, mattr = f"+wavefrontsize{other}", context.get("mattr", ())
    if flag in mattr:
        changes = {"mattr": [f for f in mattr if f != flag] or None, "thread_warp_size": size}
        context.repair(changes, f"{message}, so {show(flag)} was removed", path="mattr")
    elif context.get("thread_warp_size") != size:
        is_unwritten = context.origin("thread_warp_size") == "default"
        context.repair({"thread_warp_size": size}, message, note=is_unwritten)


def _hip_mattr(context: CheckContext) -> None:
    """tilelang tells hipcc only the GPU's name (rocm/backend.py)."""
    for index, flag in enumerate(context.get("mattr")):
        if flag[1:] in _MODES:
            message = f"tilelang builds code that runs with {flag[1:]} on or off"
            context.note(message, path=("mattr", index))
        elif not flag.startswith("+wavefrontsize"):
            hint = "Give hipcc's flags in tilelang's compile_flags."
            context.warning(f"tilelang ignores {show(flag)}", path=("mattr", index), hint=hint)


def _ascend_arch(context: CheckContext) -> None:
    """tilelang gives its compiler arch, or else mcpu, unchecked (contrib/bisheng.py)."""
    arch, mcpu = context.get("arch"), context.get("mcpu")
    if arch is not None and mcpu not in (None, arch):
        context.warning("tilelang ignores mcpu where arch is set", path="mcpu", hint="Remove it.")
    option = "mcpu" if arch is None else "arch"
    if (name := context.get(option)) != _NPU:
        message = f"tilelang writes its kernels for {_NPU}, not for {show(name)}"
        context.warning(message, path=option, hint=f'The Ascend 950 is "{_NPU}".')


def _ascend_ability(context: CheckContext) -> None:
    """These options state what tilelang's backend can do (src/ascend/target.cc)."""
    hint = "Remove it."
    if context.get("supports_kernel_status_return"):
        message = "an Ascend kernel returns nothing"
        context.warning(message, path="supports_kernel_status_return", hint=hint)
    if not context.get("launch_grid_only"):
        message = "an Ascend kernel is launched on cores, without threads"
        context.warning(message, path="launch_grid_only", hint=hint)
    if (bits := context.get("max_vector_bits")) not in _VECTOR_BITS:
        message = f"with {bits} bits, loops may stay scalar or fail to compile"
        hint = f"Write {series(map(str, _VECTOR_BITS))}."
        context.warning(message, path="max_vector_bits", hint=hint)


@hookimpl
def tvmreg_toolchains() -> Iterator[ToolchainDef]:
    yield ToolchainDef("nvcc", _with_code, extends=True, options=["code"])
    yield ToolchainDef("hipcc", _without_mattr, extends=True, options=["mattr"])


def _with_code(target: Target, flags: list[str]) -> list[str]:
    """As in cuda/backend.py, code replaces the machine code of arch."""
    if not target.kind.is_like("cuda") or _CUTEDSL in target.keys or "code" not in target.attrs:
        return flags
    names = target.attrs["code"]
    code = names[0] if len(names) == 1 else f"[{','.join(names)}]"
    virtual = target.attrs["arch"].replace("sm_", "arch=compute_")
    own = f"{virtual},code={target.attrs['arch']}"
    return [f"{virtual},code={code}" if flag == own else flag for flag in flags]


def _without_mattr(target: Target, flags: list[str]) -> list[str]:
    if not target.kind.is_like("hip"):
        return flags
    kept = []
    for flag in flags:
        if flag.startswith("--offload-arch="):
            kept.append(flag.partition(":")[0])
        elif flag != "-mwavefrontsize64":
            kept.append(flag)
    return kept
