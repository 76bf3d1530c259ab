"""Flags for nvcc and hipcc."""

from collections.abc import Iterator

from tvmreg.builtin.llvm import view
from tvmreg.llvm import tables
from tvmreg.model.target import Target


def _device(target: Target, kinds: tuple[str, ...]) -> Target:
    target = view.as_built(target)
    if target.kind.name not in kinds:
        raise ValueError(f"it builds for {kinds[0]}, not for {target.kind.name}")
    return target


def cuda_arch(target: Target) -> str:
    """As in `90a`."""
    target = _device(target, ("cuda", "nvptx"))
    option = "arch" if target.kind.name == "cuda" else "mcpu"
    if option not in target.attrs:
        raise ValueError(f"{option} is not set")
    return str(target.attrs[option]).removeprefix("sm_")


def hip_arch(target: Target) -> str:
    """As in `gfx90a:xnack-`."""
    attrs = _device(target, ("rocm",)).attrs
    if "mcpu" not in attrs:
        raise ValueError("mcpu is not set")
    signs = {flag[1:]: flag[0] for flag in tables.flags(attrs.get("mattr", ()))}
    return ":".join([attrs["mcpu"], *(n + signs[n] for n in ("sramecc", "xnack") if n in signs)])


def nvcc(target: Target) -> Iterator[str]:
    arch = cuda_arch(target)
    yield from ("-gencode", f"arch=compute_{arch},code=sm_{arch}")


def hipcc(target: Target) -> Iterator[str]:
    yield f"--offload-arch={hip_arch(target)}"
    if "+wavefrontsize64" in _device(target, ("rocm",)).attrs.get("mattr", ()):
        yield "-mwavefrontsize64"
