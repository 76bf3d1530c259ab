"""The command line. It renders results, and holds no rules."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click

from tvmreg import _start_up
from tvmreg._version import __version__
from tvmreg.cli.commands import DEBUG, Commands


@click.group(cls=Commands, params=[DEBUG], context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="tvmreg", message="%(prog)s %(version)s")
def cli() -> None:
    """Check hardware targets for Apache TVM, and build models for them.

    A target describes a CPU or a GPU. A SPEC is a target as you write it, such as the tag
    nvidia/nvidia-a100 or 'llvm -mcpu=skylake'. A build file, tvmreg.toml, lists the targets that
    you build for.

    \b
    To begin:
      tvmreg list-tags raspberry              # Find a ready-made target.
      tvmreg build model.onnx --target SPEC   # Make dist/default.so.
      tvmreg verify model.onnx --target SPEC  # Check its numbers.
      tvmreg bench model.onnx --target SPEC   # Time it.

    \b
    Exit status: 0 fine, 1 bad config or failed check, 2 wrong usage, 130 interrupted.
    """


def main() -> None:
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115  The shell may have closed it.
    if sys.stdout is None:
        sys.exit("Error: standard output is closed")
    with _private_stdout():
        try:
            _interrupt_on_signals()
            cli(prog_name="tvmreg")
        except KeyboardInterrupt:  # Before or after the command's own work.
            sys.exit(130)
        except OSError as error:  # In writing help, which no command is around to catch.
            sys.exit(f"Error: {error.strerror}")


def _interrupt_on_signals() -> None:
    """Ending by an exception removes half-written files."""
    # Only the main thread may set a handler, and Windows has no SIGHUP.
    with suppress(ValueError, AttributeError):
        if signal.getsignal(signal.SIGINT) is _start_up.leave:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As nohup leaves it.
            signal.signal(signal.SIGHUP, _hang_up)


def _hang_up(*_: object) -> None:
    # The shell and the closing terminal each send one, and the second would stop the clean-up.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    raise KeyboardInterrupt


@contextmanager
def _private_stdout() -> Iterator[None]:
    """What a plugin's C code, child process or exit handler prints goes to stderr instead."""
    original = sys.stdout
    try:
        copy = os.dup(original.fileno())
        original.flush()
        os.dup2(sys.stderr.fileno(), original.fileno())
    except (AttributeError, OSError, ValueError):
        copy = None
    if copy is None:
        yield
        return
    results = sys.stdout = os.fdopen(copy, "w", encoding="utf-8", errors="backslashreplace")
    try:
        yield
    finally:
        sys.stdout = original
        # Every result was flushed already, or its failure reported.
        os.dup2(os.open(os.devnull, os.O_WRONLY), copy)
        results.close()
