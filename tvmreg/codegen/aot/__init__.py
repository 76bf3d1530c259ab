"""The executor `aot`: a lowered module as a C library that needs nothing of TVM.

`compiler.py` has the sequence. `runtime/` has the C source of the runtime `crt`.
"""

import os

_RUNTIME = os.path.join(os.path.dirname(__file__), "runtime")
RUNTIME_HEADER = os.path.join(_RUNTIME, "tvmreg_runtime.h")
RUNTIME_SOURCES = tuple(os.path.join(_RUNTIME, name) for name in ("run.c", "threads.c", "sort.c"))
