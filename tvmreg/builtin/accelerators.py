"""Qualcomm's Hexagon and AWS's Trainium."""

import re
from collections.abc import Iterator

from tvmreg.base.wording import show
from tvmreg.builtin.common import MATTR, NUM_CORES, stock_kind
from tvmreg.catalog.defs.checks import CheckContext, CheckDef
from tvmreg.catalog.defs.kinds import DeviceType, TargetKindDef
from tvmreg.catalog.hookspecs import hookimpl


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
    # TVM's source passes numbers for three of these, but not in a way that makes them defaults.
    yield (
        stock_kind("trn", DeviceType.TRN, [], "AWS Trainium.", since="0.25")
        .def_option("num-cores", int, **NUM_CORES)
        .def_option("partition_size", int, minimum=1, doc="How many partitions the memories have.")
        .def_option(
            "max_sbuf_size_per_partition",
            int,
            minimum=0,
            unit="bytes",
            doc="The state buffer of one partition, in bytes.",
        )
        .def_option(
            "max_psum_size_per_partition",
            int,
            minimum=0,
            unit="bytes",
            doc="The partial-sum buffer of one partition, in bytes.",
        )
    )


@hookimpl
def tvmreg_checks() -> Iterator[CheckDef]:
    yield CheckDef("hexagon-triple", _hexagon_triple, kinds=["hexagon"])
    yield CheckDef("hvx-version", _hvx_version, kinds=["hexagon"])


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
    for index, flag in enumerate(context.get("mattr", ()) if core else ()):
        if (
            (unit := re.fullmatch(r"\+hvxv([0-9]{1,3})", flag))
            and core
            and int(unit[1]) > int(core[1])
        ):
            message = f"{core[0]} cannot run the instructions of {flag[1:]}"
            context.error(message, path=f"mattr[{index}]", hint=f'Use "+hvxv{core[1]}".')
