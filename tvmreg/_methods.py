"""Where each method of the public values leads. A job is imported only when it is called."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from tvmreg.base.findings import Finding

if TYPE_CHECKING:
    from tvmreg.model.build_config import Artifact, BuildConfig


def to_tvm(value: Any) -> Any:
    from tvmreg.codegen.handover import real_value

    return real_value(value)


def apply(build: "BuildConfig", mod: Any) -> Any:
    from tvmreg.codegen.handover import applied

    return applied(build, mod)


def tvm_kwargs(build: "BuildConfig") -> dict[str, Any]:
    from tvmreg.compiling.tvm_keywords import keywords_of

    return keywords_of(build)


def compile(build: "BuildConfig", mod: Any, path: str, force: bool) -> "Artifact":
    from tvmreg.compiling.building import build_one

    return build_one(build, mod, path, force)


def verify(
    build: "BuildConfig",
    mod: Any,
    path: str,
    on: object,
    inputs: Mapping[str, Any],
    rtol: float | None,
    atol: float | None,
) -> list[Finding]:
    from tvmreg.verifying.requests import verify_one

    return verify_one(build, mod, path, on, inputs, rtol, atol)


def load(path: str, threads: int | None) -> Callable[..., Any]:
    from tvmreg.running.models import load_model

    return load_model(path, threads)
