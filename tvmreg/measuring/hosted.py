"""A process that loads one model, in TVM's runtime or in onnxruntime, and times it on request.

Requests and answers are pickles. The first request names the class, and the others its methods.
"""

import os
import pickle
import re
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from tvmreg.bridge.failures import describe_failure


def _bytes_of(key: str) -> int:
    with suppress(OSError):
        if found := re.search(rf"{key}:\s*([0-9]+)", Path("/proc/self/status").read_text()):
            return 1024 * int(found[1])
    return 0


class _InOnnxRuntime:
    def __init__(self, path: str, threads: int, feed: Mapping[str, Any]) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 4
        self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self._feed = feed

    def times(self, repeats: int) -> list[float]:
        found = []
        for _ in range(repeats):
            start = time.perf_counter()
            self._session.run(None, self._feed)
            found.append(time.perf_counter() - start)
        return found


def _class_named(name: str) -> Any:
    """With what it needs imported, which is no part of a model's memory."""
    if name == "onnxruntime":
        __import__(name)
        return _InOnnxRuntime
    from tvmreg.bridge.running.timing import TimedLibrary

    return TimedLibrary


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # A kernel may print.
    sys.modules.setdefault("torch", None)  # type: ignore[arg-type]  # tvm_ffi would import it.
    model, before = None, 0
    while True:
        name, *arguments = pickle.load(sys.stdin.buffer)
        failure, answer = "", None
        try:
            if model is None:
                sort, before = _class_named(name), _bytes_of("VmRSS")
                with suppress(OSError):  # This forgets the imports' own peak.
                    Path("/proc/self/clear_refs").write_text("5")
                model = sort(*arguments)
            elif name == "peak_bytes":
                answer = _bytes_of("VmHWM") - before
            else:
                answer = getattr(model, name)(*arguments)
        except Exception as error:
            failure = f"it fails: {describe_failure(error)}"
        pickle.dump((failure, answer), answers)
        answers.flush()


if __name__ == "__main__":
    main()
