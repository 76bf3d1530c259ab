"""The TVM that builds, where it is not the wheel that tvmreg's own tables describe."""

from contextlib import suppress

from tvmreg.base.findings import ConfigError
from tvmreg.base.releases import INSTALLED, NEWEST
from tvmreg.bridge.reflection.finding import module_name
from tvmreg.catalog.catalog import Catalog
from tvmreg.compiling.freshness import installed_compilers
from tvmreg.tvms.choice import Tvm


def other_tvm(catalog: Catalog) -> Tvm | None:
    """None for that wheel, which needs no asking, and for a TVM that cannot be asked."""
    wheel = installed_compilers()["apache-tvm"] or ""
    if module_name() == "tvm" and wheel.startswith(f"0.{NEWEST}."):
        return None
    with suppress(ConfigError):  # Compiling will say what is wrong with it.
        return Tvm.of(catalog, INSTALLED)
    return None
