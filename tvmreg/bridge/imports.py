"""What a compiled module asks of others: of LLVM's targets, of TVM's Python and of its runtime."""

import re
from typing import Any

from tvmreg.bridge import exporting

_OF_A_TARGET = r"(?m)^declare .*?@(llvm\.(?:aarch64|arm|x86|riscv|ppc|s390|loongarch)\.[\w.]+)"
_LONGEST_MESSAGE = 2048

# TVM's kernels import this one function. A loader finds it only if the runtime was opened globally,
# and Android's not even then. So the library gets its own, which joins the parts and calls through
# a slot that the runtime fills. tvm_ffi alone fills none, and there the weak symbol serves.
ERROR_FORWARDER = f"""
@__TVMFFIErrorSetRaisedFromCStr = weak global ptr null
declare extern_weak void @TVMFFIErrorSetRaisedFromCStr(ptr, ptr)

define hidden void @TVMFFIErrorSetRaisedFromCStrParts(ptr %kind, ptr %parts, i32 %count) nounwind {{
start:
  %text = alloca [{_LONGEST_MESSAGE + 1} x i8]
  br label %next_part
next_part:
  %index = phi i32 [0, %start], [%following, %part], [%following, %next_byte]
  %length = phi i32 [0, %start], [%length, %part], [%at, %next_byte]
  %has_part = icmp slt i32 %index, %count
  br i1 %has_part, label %part, label %end
part:
  %place = getelementptr ptr, ptr %parts, i32 %index
  %first = load ptr, ptr %place
  %following = add i32 %index, 1
  %is_null = icmp eq ptr %first, null
  br i1 %is_null, label %next_part, label %next_byte
next_byte:
  %source = phi ptr [%first, %part], [%later, %copy]
  %at = phi i32 [%length, %part], [%longer, %copy]
  %byte = load i8, ptr %source
  %is_text = icmp ne i8 %byte, 0
  %has_room = icmp ult i32 %at, {_LONGEST_MESSAGE}
  %goes_on = and i1 %is_text, %has_room
  br i1 %goes_on, label %copy, label %next_part
copy:
  %destination = getelementptr i8, ptr %text, i32 %at
  store i8 %byte, ptr %destination
  %later = getelementptr i8, ptr %source, i32 1
  %longer = add i32 %at, 1
  br label %next_byte
end:
  %last = getelementptr i8, ptr %text, i32 %length
  store i8 0, ptr %last
  %slot = load ptr, ptr @__TVMFFIErrorSetRaisedFromCStr
  %is_empty = icmp eq ptr %slot, null
  %function = select i1 %is_empty, ptr @TVMFFIErrorSetRaisedFromCStr, ptr %slot
  %is_absent = icmp eq ptr %function, null
  br i1 %is_absent, label %done, label %raise
raise:
  call void %function(ptr %kind, ptr %text)
  br label %done
done:
  ret void
}}
"""


def intrinsics(module: Any) -> list[str]:
    """Those that only one architecture has."""
    return intrinsics_in(*exporting.llvm_texts(module))


def intrinsics_in(*texts: str) -> list[str]:
    return sorted({name for text in texts for name in re.findall(_OF_A_TARGET, text)})


def python_functions(module: Any) -> list[str]:
    """Those that its bytecode calls, and that TVM registers only when Python imports it."""
    if not module.implements_function("stats"):
        return []
    called = str(module["stats"]()).rpartition("Globals")[2]
    return sorted(set(re.findall(r"\brelax\.run\.\w+|vm\.builtin\.call_py_func", called)))
