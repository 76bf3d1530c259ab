"""Applying a MetaSchedule database. A record fits only a kernel of the form that was tuned."""

import os
from collections.abc import Collection
from typing import Any, NamedTuple

from tvmreg.base.tuning_files import FORMS, RECORDS
from tvmreg.bridge import modules, parts
from tvmreg.bridge.kernels import is_kernel
from tvmreg.bridge.loading import load_tvm
from tvmreg.bridge.workloads import TENSORIZE, load_intrinsics

# The pattern of a kernel that FuseOps fuses with no other.
_OPAQUE = 8
_TRANSPOSED = ("conv1d_transpose", "conv2d_transpose", "conv3d_transpose")


class Coverage(NamedTuple):
    """The names of the kernels that a database `covered` in this `form`, and of the others."""

    form: str
    covered: list[str]
    untuned: list[str]

    @property
    def kernels(self) -> int:
        return len(self.covered) + len(self.untuned)

    def counts(self) -> dict[str, int]:
        return {"covered": len(self.covered), "kernels": self.kernels}


def are_readable() -> bool:
    """Whether the installed TVM has the MetaSchedule whose records tvmreg reads."""
    return parts.has_part("s_tir")


def in_form(mod: Any, target: Any, form: str, covered: Collection[str] | None = None) -> Any:
    """The module in one of `FORMS`.

    Unless a kernel of theirs is `covered`, transposed convolutions are left to the pipeline.
    """
    relax = parts.part("relax")
    transform = relax.transform
    with target:
        mod = relax.backend.DispatchSortScan()(relax.backend.DispatchSampling()(mod))
        if form == "simplified":
            mod = transform.CanonicalizeBindings()(transform.DecomposeOpsForInference()(mod))
        if form != "operators":
            return relax.get_pipeline("zero")(mod)
        left = [op for op in _TRANSPOSED if covered and not any(op in name for name in covered)]
        return transform.LegalizeOps({f"relax.nn.{op}": lambda _, call: call for op in left})(mod)


def tuned(mod: Any, target: Any, folder: str, is_fused_later: bool) -> tuple[Any, Coverage]:
    """The module in the form that the database covers best, with its schedules."""
    _load_intrinsics(folder)
    meta_schedule = parts.part("s_tir.meta_schedule")
    database = meta_schedule.database.JSONDatabase(work_dir=folder, allow_missing=False)
    forms = {form: in_form(mod, target, form) for form in FORMS}
    with target:
        coverages = [_coverage(form, forms[form], target, database) for form in FORMS]
        best = max(coverages, key=lambda each: len(each.covered) / (each.kernels or 1))
        unfused, covered = set(coverages[0].covered), set(best.covered)
        if covered < unfused or (is_fused_later and covered and covered == unfused):
            best = coverages[0]
        if not best.covered:
            return mod, best
        is_fused = best.form != FORMS[0]
        mod = forms[best.form] if is_fused else in_form(mod, target, best.form, best.covered)
        with database:
            mod = parts.part("relax").transform.MetaScheduleApplyDatabase()(mod)
    return as_settled(mod, best.covered), best


def as_settled(mod: Any, kernels: Collection[str]) -> Any:
    """With marks by which later passes neither schedule these kernels nor fuse them."""
    marks = {f"{parts.tir().__name__.rpartition('.')[2]}.is_scheduled": True, "op_pattern": _OPAQUE}
    present = modules.function_names(mod)
    return modules.with_attributes(mod, {}, {name: marks for name in kernels if name in present})


def _load_intrinsics(folder: str) -> None:
    with open(os.path.join(folder, RECORDS), "rb") as records:
        if any(f'"{TENSORIZE}"'.encode() in line for line in records):
            load_intrinsics()


def _coverage(form: str, mod: Any, target: Any, database: Any) -> Coverage:
    normalized = load_tvm().get_global_func("tvm.s_tir.meta_schedule.normalize_mod")
    kernels = {name: each for name, each in modules.functions_of(mod).items() if is_kernel(each)}
    covered = [
        name
        for name, kernel in kernels.items()
        if database.query_tuning_record(normalized(kernel), target, name) is not None
    ]
    return Coverage(form, covered, [name for name in kernels if name not in covered])
