"""Checked hardware targets for Apache TVM, and fast, verified libraries from your models.

The names below are the public API. Submodules are private, but for `tvmreg.llvm`,
`tvmreg.signatures`, `tvmreg.testing`, `tvmreg.tuning` and `tvmreg.wording`.
"""

from tvmreg import _start_up  # noqa: F401  It must come first.

# isort: split
from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from tvmreg import _methods
from tvmreg._version import __version__
from tvmreg.base.findings import ConfigError, ConfigWarning, Finding
from tvmreg.base.kernel import Kernel
from tvmreg.catalog.defs.attributes import AttributeDef
from tvmreg.catalog.defs.backends import BackendDef, DeviceSource, LinkerDef, LinkJob, Plan
from tvmreg.catalog.defs.checks import BuildContext, CheckContext, CheckDef, ModelContext
from tvmreg.catalog.defs.compilers import Compiled, CompileJob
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
from tvmreg.catalog.defs.pipelines import PipelineDef
from tvmreg.catalog.defs.running import Emulation, EmulatorDef, RunJob, RunsOnContext, RunsOnDef
from tvmreg.catalog.plugins import hookimpl
from tvmreg.model.kind import TargetKind
from tvmreg.model.methods import provide as _provide
from tvmreg.model.needs import Needs
from tvmreg.model.target import Target
from tvmreg.model.value import Executor, Runtime
from tvmreg.processes.cores import usable_cores
from tvmreg.processes.programs import run_program
from tvmreg.registry import (
    Registry,
    build_config,
    check,
    check_module,
    executor,
    flags,
    kinds,
    load,
    pipeline,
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
    "CompileJob",
    "Compiled",
    "ConfigError",
    "ConfigWarning",
    "CpuDef",
    "CpuFeatureDef",
    "DetectorDef",
    "Device",
    "DeviceSource",
    "DeviceType",
    "Emulation",
    "EmulatorDef",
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
    "Needs",
    "PipelineDef",
    "Plan",
    "Registry",
    "RunJob",
    "RunsOnContext",
    "RunsOnDef",
    "Runtime",
    "RuntimeDef",
    "TagDef",
    "Target",
    "TargetKind",
    "TargetKindDef",
    "ToolchainDef",
    "Verdict",
    "__version__",
    "artifact",
    "build_config",
    "check",
    "check_module",
    "device",
    "executor",
    "flags",
    "hookimpl",
    "kinds",
    "load",
    "pipeline",
    "register_tags",
    "run_program",
    "runs_on",
    "runtime",
    "select",
    "signature",
    "tags",
    "target",
    "usable_cores",
]


_provide(_methods)

# The names that resolving a target does without, by their module.
_LATE = {
    "artifacts.reading": "artifact",
    "devices.device": "Device device",
    "devices.selecting": "select",
    "devices.verdicts": "Verdict runs_on",
    "model.build_config": "Artifact BuildConfig",
    "model.pools": "MemoryPool",
}

if TYPE_CHECKING:
    from tvmreg.artifacts.reading import artifact
    from tvmreg.devices.device import Device, device
    from tvmreg.devices.selecting import select
    from tvmreg.devices.verdicts import Verdict, runs_on
    from tvmreg.model.build_config import Artifact, BuildConfig
    from tvmreg.model.pools import MemoryPool
else:  # To a type checker, this would make every misspelt name exist.

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})

    def __getattr__(name: str) -> object:
        """The public submodules and the late names cost nothing until they are used."""
        for module, names in _LATE.items():
            if name in names.split():
                return getattr(_import_module(f"tvmreg.{module}"), name)
        if name not in ("llvm", "signatures", "testing", "tuning", "wording"):
            raise AttributeError(f"module 'tvmreg' has no attribute {name!r}")
        return _import_module(f"tvmreg.{name}")
