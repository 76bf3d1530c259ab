"""Importing TVM, and saying why that fails."""

from typing import Any

_WHEEL = "0.27.0"
INSTALL = f"pip install apache-tvm=={_WHEEL}.post1 apache-tvm-ffi==0.1.14.post1"


def load_tvm() -> Any:
    """The installed TVM's module, whatever its name."""
    from tvmreg.bridge.reflection import finding

    try:
        return finding.find_tvm()
    except Exception as error:
        name = finding.module_name()
        if isinstance(error, ModuleNotFoundError) and error.name == name:
            advice = f"Run: {INSTALL}" if name == "tvm" else f"{finding.MODULE} names {name}."
            raise ImportError(f"This needs Apache TVM, which is not installed. {advice}") from error
        message = f"This needs Apache TVM, but {name} fails to import ({error})."
        raise ImportError(f"{message} {_advice_on_repair(name)}") from error


def _advice_on_repair(module: str) -> str:
    """Only Apache's own wheels are known to fit one FFI. A fork may forbid that one."""
    from importlib.metadata import packages_distributions, version

    owners = packages_distributions().get(module, [])
    if owners == ["apache-tvm"] and version("apache-tvm").startswith(_WHEEL):
        return f"Run: {INSTALL}"
    if owners:
        return f"Install the versions that {owners[0]} asks for; `pip check` names what differs."
    return "Check how it was built, and that its own requirements are installed."
