"""Calling a backend or a linker, so that what it raises becomes a finding."""

from collections.abc import Callable
from typing import TypeVar

from tvmreg.base import guard
from tvmreg.base.findings import ConfigError, refusal
from tvmreg.base.wording import printable, show
from tvmreg.catalog.defs.definition import Definition
from tvmreg.catalog.entries import Declared

R = TypeVar("R")


def ask(declared: Declared[Definition], call: Callable[[], R], result: type[R], code: str) -> R:
    """`code` is for a ValueError, by which it says that it cannot do the job."""
    what = f"the {declared.definition.role} {declared.definition.name}"

    def guarded() -> R:
        try:
            return call()
        except ConfigError:
            raise
        except (OSError, ValueError) as error:
            # What follows the first sentence is advice.
            cause, _, hint = printable(str(error), 1000).partition(". ")
            is_absent = isinstance(error, FileNotFoundError)
            raise refusal("missing-tool" if is_absent else code, cause, hint) from error

    answer = guard.call(declared.plugin, what, guarded, may_refuse=True)
    if not isinstance(answer, result):
        raise guard.fault(
            declared.plugin, f"{what} must give a {result.__name__}, not {show(answer)}"
        )
    return answer
