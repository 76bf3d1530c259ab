"""Checked, canonical hardware targets for Apache TVM, without importing TVM.

The names below are the public API. Submodules are private, but for `tvmreg.llvm`,
`tvmreg.signatures`, `tvmreg.testing`, `tvmreg.tuning` and `tvmreg.wording`.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from tvmreg._version import __version__
from tvmreg.base.findings import ConfigError, ConfigWarning, Finding
from tvmreg.base.kernel import Kernel
from tvmreg.base.programs import run_program
from tvmreg.catalog.defs.attributes import AttributeDef
from tvmreg.catalog.defs.checks import BuildContext, CheckContext, CheckDef, ModelContext
from tvmreg.catalog.defs.components import ExecutorDef, RuntimeDef
from tvmreg.catalog.defs.functions import FunctionDef
from tvmreg.catalog.defs.hardware import (
    ArchitectureDef,
    CpuDef,
    CpuFeatureDef,
    DetectorDef,
    ToolchainDef,
)
from tvmreg.catalog.defs.instructions import InstructionKindDef
from tvmreg.catalog.defs.kinds import DeviceType, HintDef, TagDef, TargetKindDef
from tvmreg.catalog.defs.shipping import BackendDef, DeviceSource, LinkerDef, LinkJob, Plan
from tvmreg.catalog.hookspecs import hookimpl
from tvmreg.model.build_config import BuildConfig, MemoryPool
from tvmreg.model.kind import TargetKind
from tvmreg.model.target import Target
from tvmreg.model.value import Executor, Runtime
from tvmreg.registry import (
    Registry,
    build_config,
    check,
    check_module,
    executor,
    flags,
    kinds,
    load,
    register_tags,
    runtime,
    signature,
    tags,
    target,
)

__all__ = [
    "ArchitectureDef",
    "Artifact",
    "AttributeDef",
    "BackendDef",
    "BuildConfig",
    "BuildContext",
    "CheckContext",
    "CheckDef",
    "ConfigError",
    "ConfigWarning",
    "CpuDef",
    "CpuFeatureDef",
    "DetectorDef",
    "DeviceSource",
    "DeviceType",
    "Executor",
    "ExecutorDef",
    "Finding",
    "FunctionDef",
    "HintDef",
    "InstructionKindDef",
    "Kernel",
    "LinkJob",
    "LinkerDef",
    "MemoryPool",
    "ModelContext",
    "Plan",
    "Registry",
    "Runtime",
    "RuntimeDef",
    "TagDef",
    "Target",
    "TargetKind",
    "TargetKindDef",
    "ToolchainDef",
    "__version__",
    "artifact",
    "build_config",
    "check",
    "check_module",
    "executor",
    "flags",
    "hookimpl",
    "kinds",
    "load",
    "register_tags",
    "run_program",
    "runtime",
    "signature",
    "tags",
    "target",
]


if TYPE_CHECKING:
    from tvmreg.shipping.artifacts import Artifact, artifact
else:  # To a type checker, this would make every misspelt name exist.

    def __getattr__(name: str) -> object:
        """The public submodules and the names for artifacts cost nothing until they are used."""
        if name in ("Artifact", "artifact"):
            return getattr(_import_module("tvmreg.shipping.artifacts"), name)
        if name not in ("llvm", "signatures", "testing", "tuning", "wording"):
            raise AttributeError(f"module 'tvmreg' has no attribute {name!r}")
        return _import_module(f"tvmreg.{name}")
