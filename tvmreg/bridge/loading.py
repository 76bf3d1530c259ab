"""Importing TVM, and saying why it fails."""

import re
from typing import Any

from tvmreg.base.wording import printable

INSTALL = "pip install apache-tvm==0.27.0.post1 apache-tvm-ffi==0.1.14.post1"


def load_tvm() -> Any:
    try:
        import tvm
        import tvm.target
    except Exception as error:
        absent = isinstance(error, ModuleNotFoundError) and error.name == "tvm"
        cause = "is not installed" if absent else f"fails to import ({error})"
        raise ImportError(f"This needs Apache TVM, which {cause}. Run: {INSTALL}") from error
    return tvm


def describe_failure(error: BaseException) -> str:
    """TVM spells out each operator and value in its messages, and the cause often comes last."""
    # Up to 0.19, a message starts with the frames of C++.
    text = re.sub(r"(?m)^(Traceback \(most recent call last\):| +[0-9]+: .*)$", "", str(error))
    text = re.sub(
        r'ir\.Op\(.{0,80}?name="([^"]+)".*?support_level=[0-9]+\)',
        r"\1",
        " ".join(text.split()),
    )
    text = text if len(text) < 400 else f"{text[:150]} ... {text[-240:]}"
    return printable(f"{type(error).__name__}: {text}", 450)
