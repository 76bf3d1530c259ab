"""The system that a dynamic loader stands for."""

import os
import re

_GLIBC = {
    "ld-linux-x86-64.so.2": "x86_64-linux-gnu",
    "ld-linux.so.2": "i686-linux-gnu",
    "ld-linux-aarch64.so.1": "aarch64-linux-gnu",
    "ld-linux-armhf.so.3": "arm-linux-gnueabihf",
    "ld-linux.so.3": "arm-linux-gnueabi",
    "ld-linux-riscv64-lp64d.so.1": "riscv64-linux-gnu",
}
_MUSL = {
    "x86_64": "x86_64-linux-musl",
    "i386": "i686-linux-musl",
    "aarch64": "aarch64-linux-musl",
    "armhf": "arm-linux-musleabihf",
    "arm": "arm-linux-musleabi",
    "riscv64": "riscv64-linux-musl",
}
# By the kernel's architecture, the systems of `linker64` and of `linker`.
_ANDROID = {
    "x86_64": ("x86_64-linux-android", "i686-linux-android"),
    "i686": ("", "i686-linux-android"),
    "aarch64": ("aarch64-linux-android", "arm-linux-androideabi"),
    "riscv64": ("riscv64-linux-android", ""),
}


def triple_of(path: str, kernels: str) -> str:
    """Empty for one that is not known. `kernels` is the triple that the kernel suggests."""
    name, machine = os.path.basename(path), kernels.partition("-")[0]
    if name.startswith("linker"):
        triple = _ANDROID.get(machine, ("", "arm-linux-androideabi"))[name == "linker"]
    else:
        triple = _GLIBC.get(name) or _MUSL.get(name.removeprefix("ld-musl-").partition(".")[0], "")
    arm = machine if machine.startswith("armv") else "armv8l" if machine == "aarch64" else "armv7l"
    return re.sub("^arm-", f"{arm}-", triple).replace("-linux", "-unknown-linux")
