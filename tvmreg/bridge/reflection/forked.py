"""Asking one question in a process of its own, since TVM answers some with a crash."""

from __future__ import annotations

import faulthandler
import json
import os
import signal
import tempfile
from collections.abc import Callable
from typing import Any, NamedTuple

_SECONDS = 20


class Answer(NamedTuple):
    """`value` is None if there is an `error`. `log` is what TVM and LLVM printed."""

    value: Any
    error: str
    log: str


def ask(question: Callable[..., object], *arguments: object) -> Answer:
    """The value must be plain JSON. A system without fork takes the risk."""
    if not hasattr(os, "fork"):
        value, error = json.loads(_attempt(question, arguments))
        return Answer(value, error, "")
    with tempfile.TemporaryFile() as result, tempfile.TemporaryFile() as log:
        if (child := os.fork()) == 0:
            try:
                faulthandler.disable()
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(_SECONDS)
                os.dup2(log.fileno(), 1)
                os.dup2(log.fileno(), 2)
                result.write(_attempt(question, arguments).encode())
                result.flush()
            finally:
                os._exit(0)
        _, status = os.waitpid(child, 0)
        result.seek(0)
        log.seek(0)
        written, printed = result.read(), log.read().decode(errors="replace")
    if status or not written:
        is_late = os.WIFSIGNALED(status) and os.WTERMSIG(status) == signal.SIGALRM
        return Answer(None, "it hangs" if is_late else "it crashes", printed)
    value, error = json.loads(written)
    return Answer(value, error, printed)


def _attempt(question: Callable[..., object], arguments: tuple[object, ...]) -> str:
    try:
        return json.dumps([question(*arguments), ""], allow_nan=False)
    except Exception as error:
        lines = str(error).strip().splitlines() or [type(error).__name__]
        return json.dumps([None, lines[-1][-200:]])
