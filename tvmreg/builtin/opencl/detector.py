"""Finding this machine's OpenCL devices, in the order of TVM's runtime.

TVM keeps the platforms in a hash map, so the order of several is a guess: the last one first.
"""

import sys
from collections.abc import Iterator

from tvmreg import DetectorDef, hookimpl
from tvmreg.builtin import programs
from tvmreg.builtin.options import Options

LIBRARIES = {
    "win32": ("OpenCL.dll",),
    "darwin": ("/System/Library/Frameworks/OpenCL.framework/OpenCL",),
}.get(sys.platform, ("libOpenCL.so.1", "libOpenCL.so"))

_GUESSED_ORDER = (
    "TVM takes OpenCL's platforms in no fixed order, so the last was put first, as is usual on "
    "Linux. Leave it one platform, for example with OCL_ICD_VENDORS."
)


@hookimpl
def tvmreg_detectors() -> Iterator[DetectorDef]:
    yield DetectorDef("opencl", _devices, doc="Through OpenCL's loader.")


def _devices() -> list[Options]:
    answers = programs.ask_driver("opencl", LIBRARIES)
    if answers is None:
        raise FileNotFoundError(f"{LIBRARIES[0]} is not installed, or does not load")
    # TVM walks a hash map of the platforms, which GCC's library mostly gives back to front.
    answers.sort(key=lambda answer: -answer["platform"])
    devices = [_options(answer) for answer in answers]
    if len({answer["platform"] for answer in answers}) > 1:
        return programs.with_doubt(devices, _GUESSED_ORDER)
    return devices


def _options(answer: Options) -> Options:
    return {
        "max_num_threads": answer["max_work_group_size"],
        "max_threads_per_block": answer["max_work_group_size"],
        "max_shared_memory_per_block": answer["local_mem_size"],
        "texture_spatial_limit": min(answer["image2d_max_width"], answer["image2d_max_height"]),
        "texture_depth_limit": answer["image_max_array_size"],
        "fact.name": answer["name"],
        "fact.is_cpu": answer["is_cpu"],
        "fact.version": answer["version"],
        "fact.extensions": sorted(set(answer["extensions"].split())),
    }
