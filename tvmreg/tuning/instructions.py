"""One instruction on its own: brought up to date, and checked against its kind."""

import keyword
import re
from dataclasses import dataclass, field

from tvmreg.base.data import Json, plain, thaw
from tvmreg.base.findings import ConfigError, Report, Severity, refusal
from tvmreg.base.releases import NEWEST
from tvmreg.base.wording import show
from tvmreg.catalog.catalog import Catalog
from tvmreg.catalog.defs.instructions import Change, Upgrade
from tvmreg.catalog.unknown_names import unknown_name
from tvmreg.tuning.index_maps import IndexMap
from tvmreg.tuning.instruction_kinds import InstructionKind, InstructionRow
from tvmreg.tuning.json_data import check_data
from tvmreg.tuning.operand_types import NeededVariables
from tvmreg.tuning.operands import NOTHING, SORTS, Variable, leaves, maps_in, read_inputs

# In place of a sort's letter, for an output whose sort nobody states. It will do for any.
ANY_SORT = ""
_ALL_SORTS = "".join(SORTS.values())
_SAMPLED = re.compile(r"v[0-9]+")
# Stands for JSON that does not have the shape of an instruction.
_UNREAD = InstructionRow("", [], [], [])


@dataclass(slots=True)
class Instruction:
    """`row` is its JSON for the newest release, and `native` for the release that is read."""

    row: InstructionRow = _UNREAD
    native: InstructionRow = _UNREAD
    kind: InstructionKind | None = None
    needs: NeededVariables = field(default_factory=list)
    # The name of each output, with the letter of its sort.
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
    """Reads instructions that `release` wrote. With `may_be_newer`, some changes came early."""

    def __init__(self, catalog: Catalog, release: int, may_be_newer: bool) -> None:
        self._may_be_newer = may_be_newer
        self._catalog = catalog
        self._release = release
        self._declared = catalog.instructions
        self._renamed = {
            change.renamed_from: name
            for name, declared in self._declared.items()
            for change in declared.definition.changes
            if change.renamed_from and change.renamed_from not in self._declared
        }

    def read(self, written: Json) -> Instruction:
        """What is wrong with it is in its report. It has a kind only if nothing is."""
        instruction = Instruction()
        with instruction.report.part() as report:
            instruction.row = instruction.native = _row(written)
            self._fill(instruction, report)
        if instruction.kind is None:
            # Its outputs count as made all the same, or each use of them would be one more error.
            instruction.makes = [(name, ANY_SORT) for name in _likely_outputs(written)]
            instruction.needs = []
        return instruction

    def _fill(self, instruction: Instruction, report: Report) -> None:
        row = instruction.row
        name = self._renamed.get(row.name, row.name)
        if name not in self._declared:
            raise unknown_name(self._catalog, {"instruction": self._declared}, name, ())
        kind = InstructionKind(self._declared[name])
        if type(row.attrs) is not list and "attrs_from_json" not in kind.functions:
            message = f"expected a list, got {show(row.attrs)}"
            raise refusal("bad-instruction", message, path=("attrs",))
        if self._upgrade(instruction, kind, report):
            _check(instruction, kind)
            instruction.kind = kind
            is_plugins = not kind.definition.stock
            instruction.is_special = instruction.samples or bool(instruction.maps) or is_plugins

    def _upgrade(self, instruction: Instruction, kind: InstructionKind, report: Report) -> bool:
        """Whether the newest release has it. What only an older one has is fine for that one."""
        last = kind.definition.last_release
        if last < NEWEST:
            self._ends(report, last, f"TVM dropped this instruction in 0.{last + 1}")
            return False
        for change in kind.definition.changes:
            row = before = instruction.row
            if change.warning and self._is_before(change, kind, row):
                message = f"before TVM 0.{change.release}, {change.warning}"
                report.add("warning", "changed-meaning", (), message)
            if change.upgrade:
                try:
                    row = kind.run("the upgrade", _upgraded, change.upgrade, row)
                except ConfigError as error:
                    if error.findings[0].code != "bad-instruction":
                        raise
                    self._ends(report, change.release - 1, error.findings[0].message)
                    return False
            if row.name == change.renamed_from:
                row = row._replace(name=kind.name)
            instruction.row = row
            if change.release <= self._release and row != before:
                instruction.native, instruction.is_outdated = row, True
        return True

    def _is_before(self, change: Change, kind: InstructionKind, row: InstructionRow) -> bool:
        if self._release >= change.release:
            return False
        if not (self._may_be_newer and change.looks_new):
            return True
        return not kind.run("looks_new", change.looks_new, thaw(row.inputs), thaw(row.attrs))

    def _ends(self, report: Report, last: int, message: str) -> None:
        severity: Severity = "error" if last < self._release else "warning"
        report.add(severity, "not-in-release", (), message, f"TVM 0.{last} still replays it.")


def _row(written: Json) -> InstructionRow:
    """The outputs' names are checked last, once the kind has had its say."""
    match written:
        case [str(name), list(inputs), attrs, list(outputs)]:
            check_data(written)
            return InstructionRow(name, inputs, attrs, outputs)
    message = f"expected [kind, inputs, attrs, outputs], got {show(written)}"
    raise refusal("bad-instruction", message)


def _likely_outputs(written: Json) -> list[str]:
    match written:
        case [*_, list(outputs)]:
            return [name for name in outputs if type(name) is str and name != NOTHING]
    return []


def _upgraded(upgrade: Upgrade, row: InstructionRow) -> InstructionRow:
    inputs, attrs = upgrade(thaw(row.inputs), thaw(row.attrs))
    return row._replace(inputs=list(inputs), attrs=attrs)


def _check(instruction: Instruction, kind: InstructionKind) -> None:
    row = instruction.row
    inputs, attrs = read_inputs(row.inputs), kind.attrs(row.attrs)
    input_maps = maps_in(inputs)
    attr_maps = []
    if kind.call:
        for argument in kind.call.bind(inputs, attrs, instruction.needs):
            if argument.parameter.part == "attrs" and type(argument.value) is IndexMap:
                attr_maps.append(argument.value)
        kind.call.check_outputs(row.outputs)
        instruction.samples = kind.call.decision is not None
    else:
        instruction.needs = [(str(v), _ALL_SORTS) for v in leaves(inputs) if type(v) is Variable]
    instruction.maps = input_maps + attr_maps
    for index_map in input_maps:
        instruction.needs += ((n, SORTS["expr"]) for n in index_map.free if _SAMPLED.fullmatch(n))
    instruction.makes = _made(row.outputs, kind)
    kind.check(row, None)
    if write := kind.functions.get("attrs_as_json"):
        data = kind.run("attrs_as_json", write, attrs)
        try:
            instruction.row = row._replace(attrs=plain(data))
        except ConfigError as error:
            cause = error.findings[0].message
            raise kind.fault(f"attrs_as_json of {row.name} must give JSON data: {cause}") from None


def _made(outputs: list[str], kind: InstructionKind) -> list[tuple[str, str]]:
    made = []
    for number, name in enumerate(outputs):
        if type(name) is not str or not name.isidentifier() or keyword.iskeyword(name):
            message = f"{show(name)} is no name for a variable"
            raise refusal("bad-instruction", message, path=("outputs", number))
        if name != NOTHING:
            made.append((name, kind.call.makes if kind.call else _sort_by_name(name)))
    return made


def _sort_by_name(name: str) -> str:
    """TVM names a variable by the letter of its sort and a number."""
    letter, number = name[0], name[1:]
    return letter if letter in _ALL_SORTS and number.isdigit() else ANY_SORT
