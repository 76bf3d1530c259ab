"""Putting one of TVM's errors into a sentence."""

import re

from tvmreg.base.wording import printable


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
