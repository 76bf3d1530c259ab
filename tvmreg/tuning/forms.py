"""Instructions apart from the numbers of their variables.

One counter numbers a trace's variables, so a database has tens of thousands of different
instructions, and yet only some hundred forms. What is true of one holds for all of its form.
"""

import re
import sys
from functools import lru_cache
from typing import NamedTuple

from tvmreg.base.data import Json
from tvmreg.tuning.instruction_kinds import InstructionRow
from tvmreg.tuning.instructions import Instruction
from tvmreg.tuning.json_data import key_of

_is_numbered = re.compile(r"[blv][0-9]+").fullmatch


class Form(NamedTuple):
    """`key` has each variable's letter, and which are the same. `variables` are in their order."""

    key: bytes
    variables: list[str]
    inputs: list[Json]
    outputs: list[str]


def form_of(written: Json) -> Form | None:
    """None for what is no instruction, or may have variables inside a list."""
    if type(written) is not list or len(written) != 4:
        return None
    name, inputs, attrs, outputs = written
    if type(inputs) is not list or type(outputs) is not list:
        return None
    places: dict[str, int] = {}
    operands: list[Json] = []
    for operand in inputs + outputs:
        if type(operand) is str and _is_numbered(operand):
            # JSON has no tuples, so no other operand looks like this.
            operands.append((operand[0], places.setdefault(operand, len(places))))
        elif type(operand) is list and operand:
            return None
        else:
            operands.append(operand)
    return Form(key_of([name, attrs, len(inputs), operands]), list(places), inputs, outputs)


class Pattern(NamedTuple):
    """An instruction that was read, with its form."""

    instruction: Instruction
    form: Form

    @property
    def holds_for_its_form(self) -> bool:
        """A finding or an index map may name a variable, and a plugin's rule may go by its name."""
        read = self.instruction
        if read.kind is None or not read.kind.definition.stock or read.report.findings or read.maps:
            return False
        return read.row.inputs == read.native.inputs == self.form.inputs

    def filled(self, form: Form) -> Instruction:
        """The instruction with other variables. It shares the decisions that were found good."""
        read = self.instruction
        names = dict(zip(self.form.variables, form.variables, strict=True))
        row = native = InstructionRow(read.row.name, form.inputs, read.row.attrs, form.outputs)
        if read.native is not read.row:
            native = InstructionRow(read.native.name, form.inputs, read.native.attrs, form.outputs)
        return Instruction(
            row=row,
            native=native,
            kind=read.kind,
            needs=[_shared(names.get(name, name), sorts) for name, sorts in read.needs],
            makes=[_shared(names.get(name, name), sort) for name, sort in read.makes],
            maps=read.maps,
            samples=read.samples,
            is_outdated=read.is_outdated,
            is_special=read.is_special,
            takes=read.takes,
            report=read.report,
        )


@lru_cache(4096)
def _shared(variable: str, sorts: str) -> tuple[str, str]:
    """One object for all equal pairs keeps the reader's loop within the processor's cache."""
    return sys.intern(variable), sorts
