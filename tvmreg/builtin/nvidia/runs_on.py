"""Whether CUDA code runs on a GPU.

The rules are those of "Binary Compatibility" and "PTX Compatibility" in NVIDIA's CUDA programming
guide. A driver runs the machine code of any toolkit with its major version, from 11 on.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from tvmreg import RunsOnContext, RunsOnDef, hookimpl
from tvmreg.builtin import comparing
from tvmreg.builtin.nvidia import architectures
from tvmreg.builtin.nvidia.kinds import arch_option, other_machine_code
from tvmreg.wording import series

# Before CUDA 13, Thor was sm_101.
_TEGRA = (*architectures.JETSON, 101)


class Image(NamedTuple):
    """Machine code or PTX for one architecture."""

    number: int
    variant: str
    is_ptx: bool

    def __str__(self) -> str:
        return f"{'PTX' if self.is_ptx else 'machine code'} for sm_{self.number}{self.variant}"

    def runs_on(self, number: int) -> bool:
        if number == self.number:
            return True
        if number < self.number or self.variant == "a":
            return False
        if self.is_ptx and not self.variant:
            return True
        return number // 10 == self.number // 10 and not {number, self.number} & set(_TEGRA)


@hookimpl
def tvmreg_runs_on() -> Iterator[RunsOnDef]:
    for kind in ("cuda", "nvptx"):
        yield RunsOnDef(kind, _compare, on=["cuda", "nvptx"])


def _images(context: RunsOnContext, gpu: Mapping[str, Any]) -> list[Image]:
    if context.target is None:
        names = [(name, code == "ptx") for code in ("machine", "ptx") for name in gpu.get(code, ())]
    else:
        kind = context.target.kind
        built = other_machine_code(context.target) or [
            context.target.attrs.get(arch_option(kind), "")
        ]
        names = [(name, kind.is_like("nvptx")) for name in built]
    return [Image(*parts, is_ptx) for name, is_ptx in names if (parts := architectures.split(name))]


def _compare(context: RunsOnContext) -> float | None:
    gpu = context.needs.gpu
    images = _images(context, gpu)
    device = architectures.split(context.device.attrs.get(arch_option(context.device.kind)))
    if gpu.code == "source":
        hint = "`tvmreg build` embeds machine code."
        context.unknown("it holds CUDA source, which loads only beside a compiler", hint=hint)
    elif not images or not device:
        side = "device's" if images else "code's"
        context.unknown(f"the {side} GPU architecture is not known", hint="Set its arch.")
    elif fitting := [image for image in images if image.runs_on(device[0])]:
        best = max(fitting, key=lambda image: (not image.is_ptx, image.number))
        _compare_driver(context, best, gpu.toolkit)
        _compare_jetpack(context, device[0], gpu.toolkit)
        _compare_limits(context, device[0])
        return 1000 * (not best.is_ptx) + best.number + {"a": 0.6, "f": 0.3}.get(best.variant, 0)
    else:
        context.no(f"it holds {series(map(str, images), 'and')}, and the GPU is sm_{device[0]}")
    return None


def _compare_driver(context: RunsOnContext, image: Image, toolkit: str | None) -> None:
    """Without a toolkit, it is the first that has the architecture."""
    toolkit = toolkit or architectures.toolkits(image.number, image.variant)[0]
    if toolkit:
        major, minor, _ = comparing.numbers_in(toolkit)
        needed = f"{major}.{minor if image.is_ptx or major < 11 else 0}"
        has = context.facts.get("driver")
        hint = f"Update the driver, or build with the nvcc of CUDA {has}." if has else ""
        comparing.versions(context, "a driver for CUDA", needed, has, hint)


def _compare_jetpack(context: RunsOnContext, number: int, toolkit: str | None) -> None:
    """A Jetson's driver comes with its JetPack."""
    if not toolkit or context.facts.get("driver") or number not in architectures.JETPACKS:
        return
    jetpack, cuda = architectures.JETPACKS[number]
    if comparing.numbers_in(toolkit)[0] > comparing.numbers_in(cuda)[0]:
        message = f"it is built with CUDA {toolkit}, and a Jetson with JetPack {jetpack} has {cuda}"
        hint = f"Build with the nvcc of CUDA {cuda}, unless the board's driver is newer."
        context.unknown(message, hint=hint)


def _compare_limits(context: RunsOnContext, number: int) -> None:
    """A tag states what a kernel may declare, and a kernel can ask for more."""
    comparing.threads(context, architectures.MAX_THREADS)
    known = architectures.ARCHITECTURES.get(number)
    of_architecture = known.shared_kib * 1024 if known and known.shared_kib else None
    most = context.facts.get("max_shared_memory_optin") or of_architecture
    stated = context.device.attrs.get(comparing.SHARED_MEMORY, architectures.STATIC_SHARED_BYTES)
    comparing.limits(context, [comparing.SHARED_MEMORY], {comparing.SHARED_MEMORY: most or stated})
