"""Where TVM's functions, of today and of older releases, take a target."""

import re

TARGET = re.compile(r"tvm\.target\.(target\.)?Target")
DEVICE = re.compile(r"tvm(\.runtime|\.nd|\.runtime\.ndarray)?\.device")

# In these packages a target goes to Target(), which reads JSON. tvm.testing splits the text.
_COMPILERS = re.compile(
    r"tvm\.(build|compile|driver\.(build_module\.)?\w+"
    r"|(target|relax|relay|s_tir|tir|tirx|script|meta_schedule|auto_scheduler|autotvm)\..+)"
)
_KEYWORDS = ("target", "host", "target_host")
# By the function's name.
_POSITIONS = {
    "Target": (0, 1),
    "build": (1, 2, 3),  # The last two are for tvm.build(schedule, args, target, target_host).
    "compile": (1, 2),
    "compile_relax": (2,),
    "compile_relay": (2,),
    "compile_tir": (2,),
    "create": (2, 3),  # That of autotvm.task.
    "create_executor": (3,),
    "extract_from_program": (2, 3),
    "extract_tasks": (1, 2, 3),
    "optimize": (1,),
    "target": (0, 1),
    "tune_relax": (2,),
    "tune_relay": (2,),
    "tune_tir": (1,),
}


def takes_a_target(function: str, place: str | int | None) -> bool:
    """`function` is a full dotted name, and `place` an argument's keyword or position."""
    if not _COMPILERS.fullmatch(function):
        return False
    name = function.rpartition(".")[2]
    if name == "create" and place == 0:
        return function.startswith("tvm.target.")
    return place in _KEYWORDS or place in _POSITIONS.get(name, ())
