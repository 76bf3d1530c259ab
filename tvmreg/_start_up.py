"""Ctrl-C while the command starts.

Python imports the whole package before any line of the command runs, so the package imports this
module first. In any other program it does nothing.
"""

import os
import sys


def _is_the_command() -> bool:
    arguments = getattr(sys, "argv", None) or [""]
    if arguments[0] != "-m":
        return os.path.basename(arguments[0]) in ("tvmreg", "tvmreg.exe")
    # Python is still looking for the module, whose name stands before the module's arguments.
    module = sys.orig_argv[-len(arguments) :][:1]
    return module in (["tvmreg"], ["-mtvmreg"])


def leave(*_: object) -> None:
    """Nothing is written yet, and an exception in the midst of an import can be lost or wrapped."""
    try:
        os.write(2, b"\nInterrupted.\n")
    finally:
        os._exit(130)


if _is_the_command():
    import signal

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # Else it is to be ignored.
        signal.signal(signal.SIGINT, leave)
