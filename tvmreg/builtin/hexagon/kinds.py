"""Qualcomm's Hexagon DSPs."""

import re
from collections.abc import Iterator

from tvmreg import CheckContext, CheckDef, DeviceType, TargetKindDef, hookimpl
from tvmreg.builtin import gpu_rules, metaschedule
from tvmreg.builtin.cpu.rules.names import NameRules
from tvmreg.builtin.options import MATTR, NUM_CORES, stock_kind
from tvmreg.wording import show


@hookimpl
def tvmreg_target_kinds() -> Iterator[TargetKindDef]:
    yield (
        stock_kind("hexagon", DeviceType.HEXAGON, ["hexagon"], "Qualcomm's Hexagon DSPs.")
        .set_default_keys(["hexagon", "cpu"], since="0.13")
        .def_option("mtriple", str, doc='LLVM\'s triple, usually "hexagon".')
        .def_option("mcpu", str, doc='The DSP\'s version, as in "hexagonv73".')
        .def_option("mattr", list[str], **MATTR)
        .def_option("llvm-options", list[str], doc='Options of LLVM itself, with "@" for "=".')
        .def_option("num-cores", int, **NUM_CORES)
        .def_option(
            "vtcm-capacity",
            int,
            minimum=0,
            unit="bytes",
            since="0.11",
            doc="The vector memory that kernels may use, in bytes; 0 for no limit.",
        )
    )


@hookimpl
def tvmreg_checks() -> Iterator[CheckDef]:
    names = NameRules("hexagon", triple="hexagon")
    yield from names.cpu_checks()
    yield from names.feature_checks()
    yield CheckDef("tiny-size", gpu_rules.tiny_size, kinds=["hexagon"])
    yield CheckDef("hexagon-triple", _hexagon_triple, kinds=["hexagon"])
    yield CheckDef("hvx-version", _hvx_version, kinds=["hexagon"])
    yield CheckDef("unset-vtcm", _unset_vtcm, kinds=["hexagon"])
    yield metaschedule.cpu_check("hexagon")


def _hexagon_triple(context: CheckContext) -> None:
    """The kind hexagon needs a triple that starts with hexagon. TVM does not fill it in."""
    triple, hint = context.get("mtriple"), 'Set it to "hexagon".'
    if triple is None:
        context.note("not set, so TVM takes the build machine's", path="mtriple", hint=hint)
    elif triple.partition("-")[0] != "hexagon":
        context.error(f"{show(triple)} is no Hexagon", path="mtriple", hint=hint)


def _hvx_version(context: CheckContext) -> None:
    """A Hexagon's vector unit is no newer than its core. Lower the hvxv feature, or raise mcpu."""
    core = re.fullmatch("hexagonv([0-9]{1,3})t?", context.get("mcpu", ""))
    if not core:
        return
    for index, flag in enumerate(context.get("mattr", ())):
        unit = re.fullmatch(r"\+hvxv([0-9]{1,3})", flag)
        if unit and int(unit[1]) > int(core[1]):
            message = f"{core[0]} cannot run the instructions of {flag[1:]}"
            context.error(message, path=("mattr", index), hint=f'Use "+hvxv{core[1]}".')


def _unset_vtcm(context: CheckContext) -> None:
    """TVM builds nothing for a Hexagon without vtcm-capacity, so tvmreg sets 0 for no limit."""
    if "vtcm-capacity" in context.target.kind.options and context.get("vtcm-capacity") is None:
        message = "set to 0 for no limit, since TVM's build fails without it"
        context.repair({"vtcm-capacity": 0}, message, note=True)
