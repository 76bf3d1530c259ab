"""The option strings that TVM's removed constructors, such as tvm.target.cuda(), stood for.

Each function takes that constructor's arguments, and raises ValueError where it did.
"""

import re
from collections.abc import Callable

from tvmreg.base.wording import show

ExtraOptions = str | list[str] | None

_ARM = "-keys=arm_cpu,cpu -device=arm_cpu"
_HARD = "-linux-gnueabihf -mattr=+neon"
_ARM64 = "-mtriple=aarch64-linux-gnu -mattr=+neon"
_ANDROID = "-mtriple=arm64-linux-android -mattr=+neon"
_ARM_BOARDS = {
    "pixel2": f"-model=snapdragon835 {_ANDROID}",
    **dict.fromkeys(["mate10", "mate10pro", "p20", "p20pro"], f"-model=kirin970 {_ANDROID}"),
    "rasp3b": f"-model=bcm2837 -mtriple=armv7l{_HARD}",
    "rasp4b": f"-model=bcm2711 -mtriple=armv8l{_HARD} -mcpu=cortex-a72",
    "rasp4b64": f"-model=bcm2711 {_ARM64} -mcpu=cortex-a72",
    "rk3399": f"-model=rk3399 {_ARM64}",
    "pynq": "-model=pynq -mtriple=armv7a-linux-eabi -mattr=+neon",
    "ultra96": f"-model=ultra96 {_ARM64}",
    "beagleai": f"-model=beagleai -mtriple=armv7a{_HARD},+vfp4,+thumb2 -mcpu=cortex-a15",
    "stm32mp1": f"-model=stm32mp1 -mtriple=armv7a{_HARD},+vfp4,+thumb2 -mcpu=cortex-a7",
    "thunderx": f"-model=thunderx {_ARM64},+crc,+lse -mcpu=thunderxt88",
}
# By core, the names that have it.
_STM32 = {
    "m7 -march=armv7e-m": "H7",
    "m7": "F7",
    "m4": "F4 G4 F3 L4",
    "m3": "F2 F1 L1",
    "m0+": "G0 L0",
    "m0": "F0",
    "m33": "U5 L5",
}
_MICRO = {
    "": "host esp32",
    "m0": "rp2040",
    "m3": "sam3x8e",
    "m4": "atsamd51 cxd5602gg stm32l4r5zi",
    "m4+nodsp": "nrf52840",
    "m7": "imxrt10xx stm32h7xx",
    "m7 -march=armv7e-m": "stm32f746xx",
    "m33": "mps2_an521 nrf5340dk stm32u5xx",
    "m55": "mps3_an547",
    "r5": "zynq_mp_r5",
}
_VTCM_KIB = {"v65": 256, "v66": 256, "v68": 4096, "v69": 8192, "v73": 8192, "v75": 8192}


def _with(base: str, options: ExtraOptions) -> str:
    words = base.split()
    more = options.split() if isinstance(options, str) else options or []
    return " ".join([*words, *(word for word in more if word not in words)])


def _core(table: dict[str, str], name: str, spelling: str = "{}") -> str:
    for core, names in table.items():
        if name in map(spelling.format, names.split()):
            return f"-mcpu=cortex-{core}" if core else ""
    raise ValueError(f"it knew no {show(name)}")


def _plain(base: str) -> Callable[..., str]:
    return lambda model="unknown", options=None: _with(f"{base} -model={model}", options)


def _cuda(model: str = "unknown", arch: str | None = None, options: ExtraOptions = None) -> str:
    return _with(f"cuda -model={model}" + (f" -arch={arch}" if arch else ""), options)


def _arm_cpu(model: str = "unknown", options: ExtraOptions = None) -> str:
    return _with(f"llvm {_ARM} {_ARM_BOARDS.get(model, f'-model={model}')}", options)


def _riscv_cpu(model: str = "sifive-u54", options: ExtraOptions = None) -> str:
    base = f"llvm {_ARM} -model={model}"
    if model in ("sifive-e31", "sifive-e76", "sifive-u54", "sifive-u74"):
        bits, abi = (32, "ilp32") if "-e" in model else (64, "lp64d")
        base += f" -mtriple=riscv{bits}-unknown-linux-gnu -mcpu={model} -mabi={abi}"
    elif model == "licheepi3a":
        raise ValueError('use the tag "riscv/licheepi3a"')
    return _with(base, options)


def _stm32(series: str = "unknown", options: ExtraOptions = None) -> str:
    return _with(f"c {_ARM} {_core(_STM32, series, 'stm32{}xx')}", options)


def _micro(model: str = "unknown", options: ExtraOptions = None) -> str:
    return _with(f"c {_core(_MICRO, model)} -model={model}", options)


def _adreno(
    model: str = "unknown", options: ExtraOptions = None, cfg: str = "", backend: str = "opencl"
) -> str:
    keys = f" -keys=adreno,{backend},gpu,{cfg}" if cfg else ""
    return _with(f"{backend} -device=adreno{keys} -model={model}", options)


def _flag(feature: str, is_on: object) -> str:
    if not isinstance(is_on, int) or is_on not in (0, 1):
        raise ValueError(f"{show(is_on)} is neither True nor False")
    return f"+{feature}" if is_on else f"-{feature}"


def _hexagon(
    cpu_ver: str = "v68",
    *,
    hvx: int = 128,
    llvm_options: str | None = None,
    use_qfloat: bool = True,
    use_ieee_fp: bool = False,
    num_cores: int = 4,
    vtcm_capacity: int | None = None,
) -> str:
    found = re.search("v(6[5-9]|67t|7[135])$", cpu_ver.lower())
    if not found:
        raise ValueError(f"it knew no {show(cpu_ver)}")
    version, number = found[0], int(found[1][:2])
    flags = [f"+hvx{version}", f"+hvx-length{hvx}b"] if hvx else ["-hvx"]
    if number >= 68:
        flags += [_flag("hvx-qfloat", use_qfloat), _flag("hvx-ieee-fp", use_ieee_fp)]
    passed = (llvm_options or "").replace("=", "@").split()
    if number == 68:
        passed.append("-force-hvx-float")
    capacity = _VTCM_KIB.get(version, 0) * 1024 if vtcm_capacity is None else vtcm_capacity
    return _with(
        f"hexagon -mtriple=hexagon -mcpu=hexagon{version} -mattr={','.join(flags)}"
        f" -num-cores={num_cores} -vtcm-capacity={capacity}",
        [f"-llvm-options={','.join(passed)}"] if passed else None,
    )


CONSTRUCTORS: dict[str, Callable[..., object]] = {
    "adreno": _adreno,
    "arm_cpu": _arm_cpu,
    "bifrost": _plain("opencl -device=bifrost"),
    "create": lambda target: target,
    "cuda": _cuda,
    "hexagon": _hexagon,
    "intel_graphics": _plain("opencl -device=intel_graphics -thread_warp_size=16"),
    "mali": _plain("opencl -device=mali"),
    "micro": _micro,
    "rasp": lambda options=None: _arm_cpu("rasp3b", options),
    "riscv_cpu": _riscv_cpu,
    "rocm": _plain("rocm"),
    "stm32": _stm32,
    "vta": _plain("ext_dev -device=vta -keys=vta,cpu"),
}
# These only write their model into the target. The others look it up in a table.
MODEL_IS_A_LABEL = ("adreno", "bifrost", "cuda", "intel_graphics", "mali", "rocm", "vta")
