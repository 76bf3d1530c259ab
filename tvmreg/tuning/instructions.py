"""One instruction on its own: brought up to date, and checked against its kind."""

import keyword
import re
from dataclasses import dataclass, field
from typing import Any

from tvmreg.base.data import plain, thaw
from tvmreg.base.findings import ConfigError, Report, Severity, refusal
from tvmreg.base.releases import NEWEST
from tvmreg.base.wording import show
from tvmreg.catalog.catalog import Catalog
from tvmreg.catalog.unknown_names import unknown_name
from tvmreg.tuning.calls import Needs
from tvmreg.tuning.index_maps import IndexMap
from tvmreg.tuning.kinds import Kind
from tvmreg.tuning.values import NOTHING, SORTS, Variable, check_data, leaves, read_input

# In place of a sort's letter, for an output whose sort nobody states. It will do for any.
ANY_SORT = ""
_ALL_SORTS = "".join(SORTS.values())
_SAMPLED = re.compile(r"v[0-9]+")


@dataclass(slots=True)
class Instruction:
    """`row` is its JSON for the newest release, and `native` for the release that is read."""

    row: list[Any]
    native: list[Any]
    kind: Kind | None = None
    needs: Needs = field(default_factory=list)
    makes: list[tuple[str, str]] = field(default_factory=list)
    maps: list[IndexMap] = field(default_factory=list)
    samples: bool = False
    is_outdated: bool = False
    # Whether a database asks more of it: it samples, has maps, or is a plugin's.
    is_special: bool = False
    # The keys of decisions that it was found to take.
    takes: set[bytes] = field(default_factory=set)
    # Their paths start inside the instruction.
    report: Report = field(default_factory=Report)


class Instructions:
    """Reads instructions that `release` wrote."""

    def __init__(self, catalog: Catalog, release: int) -> None:
        self._catalog = catalog
        self._release = release
        self._declared = catalog.instructions
        self._renamed = {
            change.renamed_from: name
            for name, declared in self._declared.items()
            for change in declared.definition.changes
            if change.renamed_from and change.renamed_from not in self._declared
        }

    def read(self, row: Any) -> Instruction:
        """What is wrong with it is in its report. It has a kind only if nothing is."""
        instruction = Instruction(row, row)
        with instruction.report.part() as report:
            self._fill(instruction, report)
        if instruction.kind is None and type(row) is list and row and type(row[-1]) is list:
            # Its outputs count as made all the same, or each use of them would be one more error.
            instruction.makes = [(n, ANY_SORT) for n in row[-1] if type(n) is str and n != NOTHING]
            instruction.needs = []
        return instruction

    def _fill(self, instruction: Instruction, report: Report) -> None:
        row = instruction.row
        if type(row) is not list or [type(row[n]) for n in (0, 1, 3) if len(row) == 4] != [
            str,
            list,
            list,
        ]:
            raise refusal(
                "bad-instruction", f"expected [kind, inputs, attrs, outputs], got {show(row)}"
            )
        check_data(row, ())
        name = self._renamed.get(row[0], row[0])
        if name not in self._declared:
            raise unknown_name(self._catalog, {"instruction": self._declared}, name, ())
        kind = Kind(self._declared[name])
        if type(row[2]) is not list and "attrs_from_json" not in kind.functions:
            raise refusal(
                "bad-instruction", f"expected a list, got {show(row[2])}", path=("attrs",)
            )
        if self._upgrade(instruction, kind, report):
            _check(instruction, kind)
            instruction.kind = kind
            instruction.is_special = bool(
                instruction.samples or instruction.maps or not kind.definition.stock
            )

    def _upgrade(self, instruction: Instruction, kind: Kind, report: Report) -> bool:
        """Whether the newest release has it. What only an older one has is fine for that one."""

        def ends(last: int, message: str) -> bool:
            severity: Severity = "error" if last < self._release else "warning"
            report.add(severity, "not-in-release", (), message, f"TVM 0.{last} still replays it.")
            return False

        until = kind.definition.last_release
        if until < NEWEST:
            return ends(until, f"TVM dropped this instruction in 0.{until + 1}")
        for change in kind.definition.changes:
            name, inputs, attrs, outputs = before = instruction.row
            if change.warning and self._release < change.release:
                message = f"before TVM 0.{change.release}, {change.warning}"
                report.add("warning", "changed-meaning", (), message)
            if upgrade := change.upgrade:
                try:
                    inputs, attrs = kind.run("the upgrade", _upgraded, upgrade, inputs, attrs)
                except ConfigError as error:
                    if error.findings[0].code != "bad-instruction":
                        raise
                    return ends(change.release - 1, error.findings[0].message)
            name = kind.name if name == change.renamed_from else name
            instruction.row = [name, inputs, attrs, outputs]
            if change.release <= self._release and instruction.row != before:
                instruction.native, instruction.is_outdated = instruction.row, True
        return True


def _upgraded(upgrade: Any, inputs: list[Any], attrs: Any) -> tuple[list[Any], Any]:
    inputs, attrs = upgrade(thaw(inputs), thaw(attrs))
    return list(inputs), attrs


def _check(instruction: Instruction, kind: Kind) -> None:
    name, written, written_attrs, outputs = instruction.row
    inputs = [read_input(value, ("inputs", n)) for n, value in enumerate(written)]
    attrs, values = kind.attrs(written_attrs), list(leaves(inputs))
    if call := kind.call:
        values += (value for p, value in call.bind(inputs, attrs, instruction.needs) if p.is_attr)
        call.check_outputs(outputs)
        instruction.samples = call.decision is not None
    else:
        instruction.needs = [(str(v), _ALL_SORTS) for v in values if type(v) is Variable]
    instruction.maps = [value for value in values if type(value) is IndexMap]
    for index_map in (value for value in leaves(inputs) if type(value) is IndexMap):
        instruction.needs += ((n, SORTS["expr"]) for n in index_map.free if _SAMPLED.fullmatch(n))
    for number, output in enumerate(outputs):
        if type(output) is not str or not output.isidentifier() or keyword.iskeyword(output):
            message = f"{show(output)} is no name for a variable"
            raise refusal("bad-instruction", message, path=("outputs", number))
        said = output[0] if output[0] in _ALL_SORTS and output[1:].isdigit() else ANY_SORT
        if output != NOTHING:
            instruction.makes.append((output, call.makes if call else said))
    kind.check(instruction.row, None)
    if write := kind.functions.get("attrs_as_json"):
        data = kind.run("attrs_as_json", write, attrs)
        try:
            instruction.row = [name, written, plain(data), outputs]
        except ConfigError as error:
            cause = error.findings[0].message
            raise kind.fault(f"attrs_as_json of {name} must give JSON data: {cause}") from None
