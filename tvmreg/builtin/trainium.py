"""AWS's Trainium."""

from collections.abc import Iterator

from tvmreg import DeviceType, TargetKindDef, hookimpl
from tvmreg.builtin.options import NUM_CORES, stock_kind


@hookimpl
def tvmreg_target_kinds() -> Iterator[TargetKindDef]:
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
