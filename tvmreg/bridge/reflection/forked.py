"""Asking questions in a child process, since TVM answers some with a crash."""

from __future__ import annotations

import faulthandler
import json
import os
import signal
import tempfile
from collections.abc import Callable, Sequence
from typing import IO, Any, NamedTuple, NoReturn

_SECONDS = 20


class Reply(NamedTuple):
    """`value` is None if there is an `error`. `log` is what TVM and LLVM printed."""

    value: Any
    error: str
    log: str


def ask(question: Callable[..., object], *arguments: object) -> Reply:
    """The value must be plain JSON."""
    return ask_each(lambda given: question(*given), [arguments])[0]


def ask_each(question: Callable[[Any], object], items: Sequence[Any]) -> list[Reply]:
    """One child answers until it dies, and then the next. A system without fork takes the risk."""
    if not hasattr(os, "fork"):
        return [Reply._make([*json.loads(_attempt(question, item)), ""]) for item in items]
    replies: list[Reply] = []
    while len(replies) < len(items):
        with tempfile.TemporaryFile() as results, tempfile.TemporaryFile(buffering=0) as log:
            if (child := os.fork()) == 0:
                _answer(question, items[len(replies) :], results, log)
            _, status = os.waitpid(child, 0)
            results.seek(0)
            replies += [Reply(*json.loads(line)) for line in results]
            if len(replies) < len(items):
                is_late = os.WIFSIGNALED(status) and os.WTERMSIG(status) == signal.SIGALRM
                replies.append(Reply(None, "it hangs" if is_late else "it crashes", _drained(log)))
    return replies


def _answer(
    question: Callable[[Any], object], items: Sequence[Any], results: IO[bytes], log: IO[bytes]
) -> NoReturn:
    try:
        faulthandler.disable()
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
        for item in items:
            signal.alarm(_SECONDS)
            reply = [*json.loads(_attempt(question, item)), _drained(log)]
            signal.alarm(0)
            results.write(json.dumps(reply).encode() + b"\n")
            results.flush()
    finally:
        os._exit(0)


def _drained(log: IO[bytes]) -> str:
    log.seek(0)
    text = log.read().decode(errors="replace")
    log.seek(0)
    log.truncate()
    return text


def _attempt(question: Callable[[Any], object], item: object) -> str:
    try:
        return json.dumps([question(item), ""], allow_nan=False)
    except Exception as error:
        lines = str(error).strip().splitlines() or [type(error).__name__]
        return json.dumps([None, lines[-1][-200:]])
