"""From a file's bytes to text, however an editor saved it."""

import codecs
import io
import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TextIO

from tvmreg.base.data import MAX_BYTES
from tvmreg.base.findings import ConfigError, refusal

STDIN = "-"

_HEAD = 4096

# Stands for bytes that are not valid in the encoding. In a comment they do no harm.
DAMAGE = "\ue7bd"
codecs.register_error("tvmreg", lambda error: (DAMAGE, getattr(error, "end", 0)))


def _encoding(head: bytes) -> str:
    """The UTF form of a file that starts with these four bytes."""
    encoding = json.detect_encoding(head)
    # That call presumes text. Binary data is read byte for byte, so that its zeros show.
    is_binary = re.match(r"[\0-\x08]", head.decode(encoding, "ignore"))
    return "utf-8" if is_binary else encoding


@contextmanager
def opened(name: str, errors: str = "tvmreg", newline: str | None = None) -> Iterator[TextIO]:
    if name == STDIN and sys.stdin is None:
        raise refusal("unreadable-file", "standard input is closed")
    try:
        with nullcontext(sys.stdin.buffer) if name == STDIN else open(name, "rb") as source:
            buffered = io.BufferedReader(source)  # type: ignore[type-var]
            text = io.TextIOWrapper(buffered, _encoding(buffered.peek(4)[:4]), errors, newline)
            try:
                yield text
            finally:
                text.detach().detach()
    except ConfigError:
        raise
    except IsADirectoryError:
        raise refusal("unreadable-file", "this is a folder, not a file") from None
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise refusal("unreadable-file", f"cannot read the file: {cause.lower()}") from None


def head_of(file: TextIO) -> str:
    """The start of a file that `opened` gave, which is still there to be read."""
    head: bytes = file.buffer.peek(_HEAD)[:_HEAD]  # type: ignore[attr-defined]
    return head.decode(file.encoding, "ignore")


def looks_binary(head: str) -> bool:
    """A tenth of random bytes are control characters. Text has a few at most."""
    return len(re.findall(r"[\x01-\x08\x0e-\x19\x1c-\x1f]", head)) > 8 + len(head) // 50


def binary() -> ConfigError:
    return refusal("unreadable-file", "this is a binary file, not text")


def too_long(what: str) -> ConfigError:
    return refusal("over-limit", f"the {what} is larger than {MAX_BYTES >> 20} MiB")


def read_text(name: str) -> str:
    """The whole file, with `\\n` for every line end."""
    with opened(name) as file:
        text = file.read(MAX_BYTES + 1)
    if "\0" in text:
        raise binary()
    if len(text.encode(errors="replace")) > MAX_BYTES:
        raise too_long("file")
    # Joining files can leave more than one mark, and DOS tools end a file with Ctrl-Z.
    return text.lstrip("\ufeff").removesuffix("\x1a")


def lines_of(file: TextIO) -> Iterator[str | None]:
    """Each line in turn, with its end; None for one that is too long."""
    while line := file.readline(MAX_BYTES + 1):
        if len(line) <= MAX_BYTES or line.endswith(("\n", "\r")):
            yield line
            continue
        while line and not line.endswith(("\n", "\r")):
            if "\0" in line:  # Perhaps a device, which never ends.
                raise binary()
            line = file.readline(MAX_BYTES)
        yield None


def read_lines(name: str) -> Iterator[str | None]:
    """Each line in turn, without its end; None for one that is too long."""
    with opened(name) as file:
        if looks_binary(head_of(file)):
            raise binary()
        for line in lines_of(file):
            if line and "\0" in line:
                raise binary()
            yield line and line.lstrip("\ufeff").rstrip("\n\x1a")
